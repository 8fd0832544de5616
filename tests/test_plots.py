from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import skcosmo as sk
from skcosmo import plots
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
    assert {r" _cost \$\nonsense{ in US\$", r"\$x^\$"} <= set(legend(display.ax_))


def test_regimes_follow_the_median_of_w(integral):
    display = plots.IntegralDisplay.from_estimator(integral)
    z = np.linspace(0, 3, 301)
    w = replace(display.w, z=z, samples=(z - 2)[None])
    regimes = replace(display, w=w).regimes
    assert regimes["regime"].tolist() == ["phantom", "decaying", "matter-like"]
    assert_allclose(regimes["z_high"], [1, 2, 3])


def test_every_display_draws_with_labelled_axes(inference, integral, survey, chronometers, lcdm):
    band = pd.DataFrame({"error": [0.1, 0.2], "z_low": 0, "z_high": np.inf, "mean": 0, "std": 1})
    displays = [
        plots.CurveDisplay.from_estimator(inference, "H", data=chronometers, reference=lcdm),
        plots.CurveDisplay.from_estimator(inference.estimator_, "w", omega_m=0.3, reference=lcdm),
        plots.DrawsDisplay.from_estimator(inference, "dm/dz", chronometers.z),
        plots.CorrelationDisplay.from_estimator(inference, chronometers.z),
        plots.TrainingCurveDisplay.from_estimator(inference),
        plots.PosteriorDisplay.from_estimator(inference, [50, 100]),
        plots.WhiskerDisplay.from_estimator(inference),
        plots.MagnitudeBinsDisplay.from_estimator(inference, truth=lambda _: -19.4),
        plots.MagnitudeBinsDisplay.from_estimator(inference, cumulative=True),
        plots.CornerDisplay.from_estimator(inference),
        plots.OmegaMScanDisplay.from_estimator(integral, survey, truth=lcdm),
        plots.DeltaLCDMDisplay.from_estimator(integral, survey.X, band),
        plots.DistanceResponseDisplay.from_estimator(integral),
        plots.CoverageDisplay.from_estimator(integral, survey, lcdm, n_mocks=2),
    ]
    for display in displays:
        display.figure_.canvas.draw()
        last = np.ravel(display.ax_)[-1]
        assert last.has_data()
        assert last.get_xlabel() or last.texts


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
