from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import sklearn
from astropy.cosmology import Flatw0waCDM
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import skcosmo as sk
from skcosmo import plots
from skcosmo.datasets import GaussianPrior, make_hubble_diagram
from skcosmo.metrics import delta_lcdm, distance_response
from skcosmo.validation import fit_lcdm


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def inference(survey, chronometers):
    return sk.AbsoluteMagnitudeInference(None, chronometers, random_state=0).fit(
        survey.X, survey.y, cov=survey.cov
    )


@pytest.fixture(scope="module")
def integral(survey):
    return sk.BootstrapRegressor(sk.IofZRegressor(), 50, random_state=0).fit(
        survey.X, survey.y, cov=survey.cov
    )


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def test_a_curve_has_its_median_bands_units_and_prior_range(inference, survey):
    model, ax, z = inference.estimator_, plt.subplots()[1], np.linspace(0.1, 3, 30)
    lcdm = fit_lcdm(model, survey.X, survey.y, cov=survey.cov)
    display = plots.CurveDisplay.from_estimator(
        model, "m", z, reference=lcdm, difference=True, ax=ax
    )
    assert display.ax_ is ax
    assert_allclose(ax.lines[0].get_ydata(), model.reconstruct(z, "m").median - lcdm.curve(z, "m"))
    assert "[mag]" in ax.get_ylabel()
    assert {"68%", "95%", "set by the prior"} <= set(legend(ax))
    assert display.set_by_prior[[2, -1]].tolist() == [False, True]


def test_the_priors_share_grows_away_from_the_data(inference):
    model = inference.estimator_
    share = model.prior_share(model.reconstruct([0.1, 20], "E"))
    assert share[0] < 0.5 < share[1]


def test_users_text_stays_text(inference, survey):
    data = replace(survey, name=r"_cost $\nonsense{ in US$")
    display = plots.CurveDisplay.from_estimator(inference, "m", data=data, label="$x^$")
    display.figure_.canvas.draw()
    assert {r" _cost \$\nonsense{ in US\$, binned", r"\$x^\$"} <= set(legend(display.ax_))


def test_regimes_follow_the_median_of_w(integral):
    display = plots.IntegralDisplay.from_estimator(integral)
    z = np.linspace(0, 3, 301)
    w = replace(display.w, z=z, samples=(z - 2)[None])
    regimes = replace(display, w=w).regimes
    assert regimes["regime"].tolist() == ["phantom", "decaying", "matter-like"]
    assert_allclose(regimes["z_high"], [1, 2, 3])


def drawn(display, panel=0):
    display.figure_.canvas.draw()
    ax = np.ravel(display.ax_)[panel]
    assert ax.get_xlabel() or ax.texts or ax.get_title()
    return ax


def line(ax, label):
    """Return the x and y of the line, or of the error bars' points, that the legend so names."""
    artist = next(a for a in [*ax.lines, *ax.containers] if a.get_label().startswith(label))
    return np.array((artist if hasattr(artist, "get_data") else artist.lines[0]).get_data(), float)


def band(ax, label, x):
    """Return the lower and upper edge of a filled band at x."""
    vertices = next(c for c in ax.collections if c.get_label() == label).get_paths()[0].vertices
    heights = vertices[np.isclose(vertices[:, 0], x), 1]
    return heights.min(), heights.max()


def test_a_curve_shows_its_bands_its_data_and_astropys_reference(inference, chronometers, lcdm):
    z = np.linspace(0.1, 1.9, 10)
    ax = drawn(
        plots.CurveDisplay.from_estimator(inference, "H", z, data=chronometers, reference=lcdm)
    )
    samples = inference.reconstruct(z, "H").samples
    assert_allclose(line(ax, "reconstruction"), [z, np.median(samples, axis=0)])
    assert_allclose(
        band(ax, "95%", z[3]), np.quantile(samples[:, 3], [0.025, 0.975], method="hazen")
    )
    assert_allclose(line(ax, "reference")[1], lcdm.H(z).value)
    assert_allclose(line(ax, chronometers.name), [chronometers.z, chronometers.y])


def test_w_is_drawn_for_the_given_density(inference, lcdm):
    model, z = inference.estimator_, [0.1, 0.3]
    ax = drawn(plots.CurveDisplay.from_estimator(model, "w", z, omega_m=0.25, reference=lcdm))
    assert_allclose(line(ax, "reconstruction")[1], model.reconstruct(z, "w", omega_m=0.25).median)
    assert_allclose(line(ax, "reference")[1], -1)


def test_single_draws_and_their_correlations(inference):
    z = [0.2, 0.6, 1.1]
    m, slope = (inference.reconstruct(z, name).samples for name in ("m", "dm/dz"))
    ax = drawn(plots.DrawsDisplay.from_estimator(inference, "dm/dz", z, n_draws=7))
    assert_allclose([draw.get_ydata() for draw in ax.lines[:7]], slope[:7])
    assert_allclose(line(ax, "mean")[1], slope.mean(axis=0))
    ax = drawn(plots.CorrelationDisplay.from_estimator(inference, z))
    assert_allclose(ax.images[0].get_array(), np.corrcoef(np.hstack([m, slope]).T))


def test_the_training_curve_ends_just_above_the_fits_chi2(inference):
    loss = line(drawn(plots.TrainingCurveDisplay.from_estimator(inference)), "training")[1]
    network = inference.estimator_.estimator_
    assert len(loss) == network.n_iter_
    assert network.chi2_ < loss[-1] < network.chi2_ + 5 < loss[0]


def test_the_posterior_and_the_whiskers_show_the_inferred_magnitude(inference):
    ax = drawn(plots.PosteriorDisplay.from_estimator(inference, [50, 100]))
    magnitude, density = line(ax, "all draws")
    assert np.trapezoid(density, magnitude) == pytest.approx(1)
    assert magnitude[density.argmax()] == pytest.approx(inference.absolute_magnitude_, abs=0.01)
    assert not np.allclose(line(ax, "50 draws")[1], density)
    ax = drawn(plots.WhiskerDisplay.from_estimator(inference))
    ours = ax.containers[-1].lines[2][0].get_segments()[0]
    assert_allclose(ours[:, 0], inference.interval(0.68))
    assert ax.get_yticklabels()[int(ours[0, 1])].get_text() == "This fit"


def test_the_bins_and_their_corner_plot(inference):
    layers = inference.layer_bins()
    ax = drawn(plots.MagnitudeBinsDisplay.from_estimator(inference, truth=lambda z: -19.4 + z))
    assert_allclose(line(ax, "layers"), layers[["z", "M_B"]].T)
    assert_allclose(np.diff(line(ax, "truth"), axis=0), -19.4)
    ax = drawn(plots.MagnitudeBinsDisplay.from_estimator(inference, cumulative=True))
    assert_allclose(line(ax, "cumulative"), inference.cumulative_bins()[["z", "M_B"]].T)
    corner = plots.CornerDisplay.from_estimator(inference)
    drawn(corner, -1)
    for panel, row in zip(corner.ax_.diagonal(), layers.itertuples(), strict=True):
        mean, std = map(float, panel.get_title().strip("$").split(r"\pm"))
        assert (mean, std) == pytest.approx((row.M_B, row.M_B_std), abs=0.02)


def test_the_scan_shows_each_density(integral, survey):
    truth = Flatw0waCDM(70, 0.3, w0=-0.9, wa=0)
    display = plots.OmegaMScanDisplay.from_estimator(integral, survey, truth=truth)
    z, low = line(drawn(display), r"$\Omega_m$ = 0.2")
    assert_allclose(low, display.scan.estimators[0].reconstruct(z, "I").median)
    assert low[len(z) // 2] > line(drawn(display), r"$\Omega_m$ = 0.4")[1][len(z) // 2]
    assert_allclose(line(drawn(display), "truth")[1], 0.1 * np.log1p(z), atol=1e-12)
    assert_allclose(line(drawn(display, 1), survey.name)[1], survey.y)
    assert_allclose(drawn(display, 2).lines[0].get_data(), [[0.2, 0.3, 0.4], display.scan.loss])


def test_delta_lcdm_and_the_distance_response(integral, survey):
    mocks = pd.DataFrame({"error": [0.1, 0.2], "z_low": 0, "z_high": 1, "mean": 0.5, "std": [1, 2]})
    ax = drawn(plots.DeltaLCDMDisplay.from_estimator(integral, survey.X, mocks))
    assert line(ax, "data")[1] == delta_lcdm(integral, survey.X, z_range=(0, 1))
    assert band(ax, "95%", 0.2) == (-3.5, 4.5)
    z, response = line(
        drawn(plots.DistanceResponseDisplay.from_estimator(integral)), r"$\Omega_m$ = 0.2"
    )
    assert z[-1] == survey.z.max()
    assert_allclose(response, distance_response(z, 0.2))


def test_coverage_is_drawn_against_redshift(integral, survey, lcdm):
    display = plots.CoverageDisplay.from_estimator(
        integral, survey, lcdm, n_mocks=6, random_state=0
    )
    table = display.result.table
    assert_allclose(line(drawn(display), "$m$, 68%"), table[["z", "coverage_68"]].T)
    assert_allclose(line(drawn(display, 1), "$m$, bias")[1], table["bias"] / table["mean_error"])


def test_curves_on_one_axes_differ_and_data_must_measure_the_quantity(inference, survey, lcdm):
    ax = plots.CurveDisplay.from_estimator(inference, "E").ax_
    plots.CurveDisplay.from_estimator(inference, "E", ax=ax, label="again")
    assert ax.lines[0].get_color() != ax.lines[1].get_color()
    with pytest.raises(ValueError, match="no measurements of q"):
        plots.CurveDisplay.from_estimator(inference, "q", data=survey)
    display = plots.CurveDisplay.from_estimator(
        inference, "m", reference=type(lcdm)(50, 0.3), difference=True
    )
    assert abs(display.ax_.lines[0].get_ydata()).min() < 0.01


def test_many_residuals_are_binned_with_their_covariance(lcdm):
    z = np.linspace(0.02, 1.5, 3000)
    data = make_hubble_diagram(lcdm, z, 0.15, random_state=0)
    model = sk.BootstrapRegressor(None, 40, random_state=0).fit(data.X, data.y, cov=data.cov)
    options = {"data": data, "reference": lcdm, "difference": True, "absolute_magnitude": -19.4}
    ax = drawn(plots.CurveDisplay.from_estimator(model, "m", **options))
    points, _, (bars,) = ax.containers[0]
    errors = np.ptp(np.array(bars.get_segments())[..., 1], axis=1) / 2
    assert 15 < len(errors) < 30
    assert np.sum(errors**-2) == pytest.approx(3000 / 0.15**2)
    assert np.mean((points.get_ydata() / errors) ** 2) == pytest.approx(1, abs=0.8)


def test_bao_are_drawn_over_a_fiducial_model_beside_other_references(bao, lcdm):
    model = sk.BootstrapRegressor(sk.MagnitudeANN(probes=[bao]), 40).fit(None, None)
    references = {"fiducial": lcdm, "other": Flatw0waCDM(70, 0.3, w0=-0.8)}
    options = {"data": bao, "reference": references, "ratio": True}
    ax = drawn(plots.CurveDisplay.from_estimator(model, "D_M/r_d", **options))
    rows = bao[bao.quantity == "D_M"]
    fiducial = lcdm.comoving_distance(rows.z).value / 147
    assert_allclose(line(ax, bao.name)[1], rows.y / fiducial, rtol=1e-5)
    assert_allclose(line(ax, "fiducial")[1], 1)
    assert np.all(line(ax, "other")[1] < 1)


def test_overlaid_draws_differ_in_print_and_the_legend_hides_none(integral):
    curve, ax = integral.reconstruct(np.linspace(0.1, 1, 9), "E"), None
    for shift in range(3):
        ax = drawn(plots.CurveDisplay(curve - shift, label=f"less {shift}").plot(ax))
    assert_allclose(line(ax, "less 2")[1], curve.median - 2)
    medians = [artist for artist in ax.lines if artist.get_gid() == "median"]
    assert len({m.get_color() for m in medians}) == 3
    assert len({str(m._unscaled_dash_pattern) for m in medians}) == 3
    assert ax.get_legend().get_window_extent().y0 >= ax.get_window_extent().y1


def test_contours_hold_their_share_of_a_gaussian():
    rng, cov = np.random.default_rng(0), [[0.0036, -0.012], [-0.012, 0.05]]
    draws, fresh = (rng.multivariate_normal([-0.8, -0.6], cov, n) for n in (1000, 20_000))
    ax = drawn(plots.ContourDisplay(pd.DataFrame(draws, columns=["w0", "wa"])).plot())
    shares = [path.contains_points(fresh).mean() for path in ax.collections[-1].get_paths()]
    assert_allclose(shares, [0.95, 0.68], atol=0.03)
    assert_allclose(line(ax, "ΛCDM"), [[-1], [0]])


def test_influence_shows_each_part(bao):
    model = sk.MagnitudeANN(probes=[bao])
    display = plots.InfluenceDisplay.from_estimator(model, None, None, n_mocks=19, random_state=0)
    left, right = drawn(display), drawn(display, 1)
    assert left.get_yticklabels()[1].get_text() == f"without {bao.name}: z = 0.3"
    assert_allclose(line(left, "all data")[0], display.table["sigma"].iloc[0])
    assert_allclose(right.lines[0].get_xdata(), display.table["H0_r_d_shift"])


def test_a_display_draws_into_a_subfigure(tmp_path):
    figure = plt.figure()
    curve = sk.Draws(np.arange(3.0), np.eye(3), "q", "", np.zeros(3, bool))
    plots.CurveDisplay(curve).plot(figure.subfigures(1, 2)[0].subplots()).figure_.savefig(
        tmp_path / "whole.png"
    )
    assert figure.axes[0].get_legend() is not None


@pytest.fixture(scope="module")
def searched_pipeline(survey, chronometers):
    probes = [chronometers, GaussianPrior("omega_m", 0.3, 0.02)]
    model = sk.BootstrapRegressor(sk.IofZRegressor(probes=probes), 30, random_state=0)
    pipeline = make_pipeline(FunctionTransformer(), model)
    search = GridSearchCV(pipeline, {"bootstrapregressor__random_state": [0]}, cv=2)
    with sklearn.config_context(enable_metadata_routing=True):
        return search.fit(survey.X, survey.y, cov=survey.cov)


OF_ANY_FIT = {
    plots.CurveDisplay: ("H",),
    plots.IntegralDisplay: (),
    plots.DistanceResponseDisplay: (),
    plots.TrainingCurveDisplay: (),
    plots.DrawsDisplay: ("m", [0.1, 0.5]),
    plots.CorrelationDisplay: ([0.1, 0.5],),
    plots.WhiskerDisplay: (),
    plots.DriftDisplay: (),
    plots.CornerDisplay: (),
    plots.ContourDisplay: ("H0", "omega_m"),
}


def pixels(display):
    display.figure_.canvas.draw()
    return np.array(display.figure_.canvas.buffer_rgba())


@pytest.mark.parametrize(("kind", "arguments"), OF_ANY_FIT.items())
def test_a_display_shows_the_fit_inside_pipelines_and_searches(searched_pipeline, kind, arguments):
    bare = kind.from_estimator(searched_pipeline.best_estimator_[-1], *arguments)
    wrapped = kind.from_estimator(FrozenEstimator(searched_pipeline), *arguments)
    assert np.array_equal(pixels(bare), pixels(wrapped))


@pytest.mark.parametrize(("kind", "arguments"), OF_ANY_FIT.items())
def test_a_display_names_what_it_needs(survey, kind, arguments):
    with pytest.raises(NotFittedError):
        kind.from_estimator(sk.BootstrapRegressor(), *arguments)
    with pytest.raises(TypeError, match="only our own"):
        kind.from_estimator(LinearRegression().fit(survey.X, survey.y), *arguments)


def test_probes_references_and_metrics_see_through_wrappers(
    searched_pipeline, survey, chronometers
):
    bare = searched_pipeline.best_estimator_[-1]
    display = plots.ProbeDisplay.from_estimator(searched_pipeline, chronometers)
    assert_allclose(display.predicted.samples, bare.reconstruct(chronometers.z, "H").samples)
    ratio = plots.CurveDisplay.from_estimator(bare, "H", reference=searched_pipeline, ratio=True)
    assert_allclose(ratio.ax_.lines[0].get_ydata(), 1)
    for X in (survey.X, survey.z):
        assert delta_lcdm(searched_pipeline, X) == delta_lcdm(bare, survey.X)


def test_a_joint_fit_has_a_whisker_but_no_layers(searched_pipeline):
    model = searched_pipeline.best_estimator_[-1]
    whisker = plots.WhiskerDisplay.from_estimator(model)
    expected = np.quantile(model.parameters_["M_B"], [0.5, 0.16, 0.84])
    assert_allclose([whisker.mean, *whisker.interval], expected)
    with pytest.raises(ValueError, match="needs draws"):
        plots.WhiskerDisplay.from_estimator(model.estimator_)
    for kind in (plots.PosteriorDisplay, plots.MagnitudeBinsDisplay):
        with pytest.raises(TypeError, match="AbsoluteMagnitudeInference"):
            kind.from_estimator(model)
