"""A drift in M_B, the distance ladder, the quasars' fluxes, and fitted scatter."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from numpy.testing import assert_allclose
from scipy import stats
from scipy.integrate import cumulative_trapezoid
from scipy.optimize import approx_fprime, minimize
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV

import skcosmo as sk
from skcosmo import datasets, plots
from skcosmo.datasets import DistanceLadder, GaussianPrior, QuasarFluxes
from skcosmo.validation import coverage, evolution_test, fit_lcdm, lcdm_test

SN, DESI = datasets.load_pantheon_plus_compressed(), datasets.fetch_desi_dr2()
CHRONOMETERS, LCDM = datasets.load_chronometers(), FlatLambdaCDM(70, 0.3)
Z = np.array([0.2, 0.6, 1.2])
RELATION = {"slope": 0.55, "intercept": 26.6, "drift": 0.6, "scatter": 0.2}


def drifting(z):
    return -19.4 + 0.25 * np.log1p(z)


def bootstrap(estimator, n=200):
    return sk.BootstrapRegressor(estimator, n, random_state=0).fit(None, None)


@pytest.fixture(scope="module")
def precise():
    like = [data.with_errors_scaled(0.2) for data in (SN, DESI, CHRONOMETERS)]
    return datasets.make_mock(LCDM, like, absolute_magnitude=drifting, noise=False)


@pytest.mark.parametrize("form", ["free", "log"])
@pytest.mark.parametrize("kind", [sk.MagnitudeANN, sk.IofZRegressor, sk.ParametricRegressor])
def test_a_drift_is_told_from_the_distances(precise, kind, form):
    model = bootstrap(kind(probes=precise, magnitude_drift=form), 100)
    for name, truth in (("M_B", drifting(Z)), ("H", LCDM.H(Z).value)):
        curve = model.reconstruct(Z, name)
        assert (abs(curve.mean - truth) < 0.8 * curve.std).all()
    change = model.reconstruct(Z, "delta_M_B")
    assert change.mean[-1] > 4 * change.std[-1]
    assert ("assumed linear" in change.assumption) == (form == "log")


def test_the_drifts_quantities_are_one_function(precise):
    network = sk.MagnitudeANN(probes=precise, magnitude_drift="free")
    model = sk.MCDropoutRegressor(network, 50, random_state=0).fit(None, None)
    M_B, change, eta, m, mu = (
        model.reconstruct(Z, name).samples for name in ("M_B", "delta_M_B", "eta", "m", "mu")
    )
    assert_allclose(M_B - change, model.parameters_[["M_B"] * 3])
    assert_allclose(5 * np.log10(eta), change)
    assert_allclose(m - mu, M_B)
    rise = (model.reconstruct(Z + 1e-6, "m").samples - m) / 1e-6
    assert_allclose(model.reconstruct(Z, "dm/dz").samples, rise, rtol=1e-4)


def test_a_constant_magnitude_says_that_it_was_assumed():
    model = sk.MagnitudeANN(probes=[SN, CHRONOMETERS]).fit(None, None)
    for name in ("M_B", "delta_M_B", "eta"):
        assert "M_B assumed constant" in repr(model.reconstruct(Z, name))
    with pytest.raises(ValueError, match="needs supernovae"):
        sk.MagnitudeANN(probes=[DESI]).fit(None, None).reconstruct(Z, "eta")


@pytest.mark.parametrize("form", ["free", "log"])
@pytest.mark.parametrize(
    "estimator",
    [
        sk.MagnitudeANN(probes=[SN]),
        sk.MagnitudeANN(probes=[SN, datasets.load_cmb()]),
        sk.IofZRegressor(0.3, probes=[SN, GaussianPrior("H0", 70, 1)]),
        sk.ParametricRegressor(probes=[SN]),
    ],
)
def test_a_drift_that_nothing_separates_from_distance_is_refused(estimator, form):
    with pytest.raises(ValueError, match="cannot tell a drift"):
        estimator.set_params(magnitude_drift=form).fit(None, None)


@pytest.mark.parametrize("form", ["free", "log"])
def test_evolution_test_finds_a_drift_and_only_a_drift(precise, form):
    found, kept = (
        evolution_test(
            sk.MagnitudeANN(probes=probes, magnitude_drift=form), None, None, n_mocks=200
        )
        for probes in (precise, datasets.make_mock(LCDM, precise, noise=False))
    )
    assert found.sigma > 5
    assert kept.pvalue > 0.3


def test_a_drift_is_no_evidence_against_lcdm_if_it_is_fitted(precise):
    model = sk.MagnitudeANN(probes=precise, magnitude_drift="free")
    assert fit_lcdm(model, None, None).omega_m == pytest.approx(0.3, abs=0.002)
    assert lcdm_test(model, None, None, n_mocks=39, random_state=0).pvalue > 0.3


def test_coverage_takes_the_true_drift_from_the_function(precise):
    model = sk.BootstrapRegressor(sk.MagnitudeANN(probes=precise, magnitude_drift="log"), 30)
    options = {"absolute_magnitude": drifting, "n_mocks": 10, "random_state": 0}
    table = coverage(model, None, LCDM, ["M_B_drift", "M_B"], [1.0], **options).table
    assert_allclose(table["truth"], [0.25, drifting(1)], rtol=1e-6)
    assert (abs(table["pull_mean"]) < 1).all()


@pytest.fixture(scope="module")
def ladder(survey):
    is_calibrator = survey.z < 0.03
    y = np.where(is_calibrator, -19.3, survey.y)
    like = DistanceLadder(survey.z, y, np.asarray(survey.cov), is_calibrator=is_calibrator)
    return datasets.make_mock(LCDM, like, absolute_magnitude=-19.3, random_state=0)


def test_the_ladder_equals_a_dense_solve_however_it_is_passed(ladder):
    def chi2(p):
        modulus = FlatLambdaCDM(p[0], p[1]).distmod(ladder.z).value
        return ladder.cov.chi2(ladder.y - p[2] - np.where(ladder.is_calibrator, 0, modulus))

    expected = minimize(chi2, [70, 0.3, -19.3], method="Nelder-Mead", tol=1e-7)
    for model in (
        sk.ParametricRegressor(probes=[ladder]).fit(None, None),
        sk.ParametricRegressor().fit(ladder.X, ladder.y, cov=ladder.cov),
    ):
        assert_allclose(model.parameters_[["H0", "omega_m", "M_B"]].iloc[0], expected.x, rtol=1e-3)
        assert model.chi2_ == pytest.approx(expected.fun, abs=1e-3)


def test_calibrators_are_never_taken_for_the_hubble_flow(ladder):
    X, y = ladder.X, ladder.y
    for cov in (None, np.asarray(ladder.cov)):
        with pytest.raises(ValueError, match="calibrators"):
            sk.MagnitudeANN().fit(X, y, cov=cov)
    with pytest.raises(ValueError, match="Calibrators"):
        sk.MagnitudeANN().fit(X, y, cov=ladder.cov).score(X, y, cov=ladder.cov)
    with pytest.raises(ValueError, match="Calibrators"):
        GridSearchCV(sk.MagnitudeANN(), {"prior_scale": [1]}, cv=2).fit(X, y, cov=ladder.cov)
    with pytest.raises(ValueError, match="Only our own"):
        sk.BootstrapRegressor(LinearRegression()).fit(X, y, cov=ladder.cov)
    with pytest.raises(ValueError, match="measures M_B itself"):
        sk.AbsoluteMagnitudeInference().fit(X, y, cov=ladder.cov)
    with pytest.raises(ValueError, match="calibrators"):
        datasets.compress(ladder)
    with pytest.raises(ValueError, match="near −19 for calibrators"):
        replace(ladder, y=abs(y))


@pytest.fixture(scope="module")
def quasars():
    rng, n = np.random.default_rng(0), 400
    z = rng.uniform(0.7, 4, n)
    area = np.log10(4 * np.pi * LCDM.luminosity_distance(z).to_value("cm") ** 2)
    ultraviolet, errors = rng.normal(30.5, 0.5, n) - area, rng.uniform(0.02, 0.2, (2, n))
    like = QuasarFluxes(z, 0 * z, errors[0] ** 2, ultraviolet, errors[1], drift=True)
    return datasets.make_mock(LCDM, like, parameters=RELATION, random_state=0)


def test_the_quasars_fit_is_the_maximum_of_their_likelihood(quasars):
    def minus_two_log_likelihood(p):
        slope, intercept, drift, scatter, omega_m = p
        distance = FlatLambdaCDM(70, omega_m).luminosity_distance(quasars.z).to_value("cm")
        area = np.log10(4 * np.pi * distance**2)
        misses = quasars.y + area - intercept - drift * np.log10((1 + quasars.z) / 2.3)
        misses -= slope * (quasars.log_uv + area - 30.5)
        variances = quasars.cov.errors**2 + (slope * quasars.log_uv_error) ** 2 + scatter**2
        return np.sum(misses**2 / variances + np.log(variances)) + ((omega_m - 0.3) / 0.02) ** 2

    expected = minimize(minus_two_log_likelihood, [*RELATION.values(), 0.3], method="BFGS")
    # BFGS's own estimate of the curvature depends on its path, and so on rounding.
    slope_at = partial(approx_fprime, f=minus_two_log_likelihood, epsilon=1e-4)
    curvature = approx_fprime(expected.x, slope_at, 1e-4)
    errors, names = np.sqrt(2 * np.linalg.inv(curvature).diagonal()), [*RELATION, "omega_m"]
    probes = [quasars, GaussianPrior("omega_m", 0.3, 0.02)]
    model = bootstrap(sk.ParametricRegressor(probes=probes), 2000)
    assert (abs(model.estimator_.parameters_[names].iloc[0] - expected.x) < 0.2 * errors).all()
    assert model.estimator_.chi2_ == pytest.approx(expected.fun, abs=0.05)
    assert_allclose(model.parameters_[names].std(), errors, rtol=0.15)
    assert_allclose(expected.x[:4], [*RELATION.values()], atol=3 * errors[:4].max())


class Bursts(sk.Probe):
    parameters = (sk.Parameter("offset", 0.0),)

    def predict(self, universe, p):
        return 5 * np.log10((1 + self.z) * universe.D(self.z)) + p["offset"]


@pytest.mark.parametrize("n", [60, 400])
@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("start", [0.01, 10])
def test_any_probes_scatter_is_found_from_any_start(n, dense, start):
    class Scattered(Bursts):
        scatter = sk.Parameter("scatter", start)

    z = np.linspace(0.5, 2, n)
    cov = 0.2**2 * np.eye(n) + dense * 0.1**2 * np.exp(-abs(z[:, None] - z))
    data = datasets.make_mock(
        LCDM, Scattered(z, z, cov), parameters={"scatter": 0.5}, random_state=0
    )
    scatter = bootstrap(sk.MagnitudeANN(probes=[SN, data])).parameters_["scatter"]
    assert scatter.std() == pytest.approx(0.29 / 0.5 / np.sqrt(2 * n), rel=0.3)
    assert scatter.mean() == pytest.approx(0.5, abs=3 * scatter.std())


def test_a_scatter_that_is_not_there_gets_an_upper_limit(survey):
    model = bootstrap(sk.MagnitudeANN(probes=[survey.with_fitted_scatter()]))
    assert 0 < model.parameters_["scatter"].quantile(0.95) < 0.07


def test_a_forecast_has_the_scatter_that_it_was_made_with(quasars):
    exact = datasets.make_mock(LCDM, [quasars, SN], parameters=RELATION, noise=False)
    found = sk.ParametricRegressor(probes=exact).fit(None, None).parameters_.iloc[0]
    assert_allclose(found[[*RELATION]], [*RELATION.values()], rtol=2e-3)


def test_lcdm_beside_a_free_curve_fits_its_own_scatter(quasars):
    free = sk.MagnitudeANN(probes=[SN, quasars])
    alone = sk.ParametricRegressor(probes=free.probes).fit(None, None)
    assert fit_lcdm(free, None, None).chi2 == pytest.approx(alone.chi2_, abs=0.02)
    null = lcdm_test(free, None, None, n_mocks=99, random_state=0).null_distribution
    assert 1 < null.mean() < 6


def test_the_chronometers_systematics_can_cover_all_points():
    plain, usual, everywhere = (
        datasets.load_chronometers(systematics=choice).cov.errors for choice in (False, True, "all")
    )
    assert np.sum(usual > plain) == 15
    assert (everywhere > plain).all()
    assert_allclose(everywhere[usual > plain], usual[usual > plain])


def test_the_displays_show_the_fits(ladder, quasars, precise):
    model = bootstrap(sk.MagnitudeANN(probes=[ladder, quasars]), 50)
    flow = plots.LadderDisplay.from_estimator(model, ladder).flow
    assert np.average(flow.y, weights=flow.errors**-2) == pytest.approx(-19.3, abs=0.1)
    display = plots.QuasarDisplay.from_estimator(model, quasars)
    expected = np.interp(display.offsets.z, display.drift.z, display.drift.median)
    assert np.std((display.offsets.y - expected) / display.offsets.errors) < 1.5
    assert plots.ProbeDisplay.from_estimator(model, quasars).data.cov.errors.min() > 0.15
    model = bootstrap(sk.MagnitudeANN(probes=precise, magnitude_drift="free"), 50)
    assert plots.DriftDisplay.from_estimator(model).today == pytest.approx(-19.4, abs=0.03)


@pytest.mark.parametrize("kind", [sk.MagnitudeANN, sk.ParametricRegressor])
def test_errors_that_are_too_large_leave_the_scatter_its_true_upper_limit(kind):
    z = np.linspace(0.05, 1, 400)
    exact = datasets.make_hubble_diagram(LCDM, z, 0.2, noise=False)
    noise = np.random.default_rng(0).normal(0, 0.15, 400)
    data = datasets.HubbleDiagram(z, exact.y + noise, exact.cov).with_fitted_scatter()
    model = bootstrap(kind(probes=[data]), 1000)
    totals = 0.2**2 + np.linspace(0, 0.01, 2000)  # even in the scatter's square
    cumulative = np.cumsum(np.exp(-(np.sum(noise**2) / totals + 400 * np.log(totals / 0.04)) / 2))
    limit = np.sqrt(np.interp(0.95, cumulative / cumulative[-1], totals) - 0.2**2)
    assert model.parameters_["scatter"].quantile(0.95) == pytest.approx(limit, rel=0.2)
    assert plots.ProbeDisplay.from_estimator(model, data).data.cov.errors.min() > 0.2


def test_a_fitted_scatter_is_never_dropped(survey):
    with pytest.raises(ValueError, match="differ in a fitted scatter"):
        datasets.concatenate([survey[:70], survey[70:].with_fitted_scatter()])
    inference = sk.AbsoluteMagnitudeInference(chronometers=CHRONOMETERS.with_fitted_scatter())
    with pytest.raises(ValueError, match="need a joint fit"):
        inference.fit(SN.X, SN.y, cov=SN.cov)


class Standard(sk.Probe):
    parameters = (sk.Parameter("level", 0.0),)
    scatter = sk.Parameter("scatter", 0.3)

    def predict(self, universe, p):  # noqa: ARG002
        return p["level"]


FEW = np.random.default_rng(0).normal(0, 0.4, 10)
LEVELS = np.array([0.025, 0.16, 0.84, 0.975])


def test_members_of_a_small_sample_follow_students_distribution():
    few = Standard(np.linspace(0.1, 1, 10), FEW, np.full(10, 1e-6))
    draws = bootstrap(sk.MagnitudeANN(probes=[SN, few]), 6000).parameters_
    std = FEW.std(ddof=1)
    level = stats.t(9, FEW.mean(), std / np.sqrt(10)).ppf(LEVELS)
    assert_allclose(draws["level"].quantile(LEVELS) - FEW.mean(), level - FEW.mean(), rtol=0.08)
    scatter = std * np.sqrt(9 / stats.chi2(9).isf(LEVELS))
    assert_allclose(draws["scatter"].quantile(LEVELS), scatter, rtol=0.06)


@pytest.mark.parametrize("shared", [0.0, 0.1])
def test_the_posterior_of_a_small_sample_is_exact(shared):
    stated = np.diag(np.linspace(0.05, 0.3, 10) ** 2) + shared**2
    few = Standard(np.linspace(0.1, 1, 10), FEW, stated)
    draws = bootstrap(sk.ParametricRegressor(probes=[SN, few]), 4000).parameters_
    levels, scatters = np.linspace(-2, 2, 801), np.linspace(0.002, 3, 750)
    density = np.array(
        [
            s
            * stats.multivariate_normal(FEW, stated + s**2 * np.eye(10)).pdf(
                np.outer(levels, [1] * 10)
            )
            for s in scatters
        ]
    )
    variances = stated.diagonal() + scatters[:, None] ** 2
    density *= np.linalg.norm(1 / variances, axis=1)[:, None]  # Jeffreys's prior on the square
    for name, grid, axis in (("level", levels, 0), ("scatter", scatters, 1)):
        cumulative = cumulative_trapezoid(density.sum(axis), initial=0) / density.sum()
        found = np.interp(draws[name].quantile(LEVELS), grid, cumulative)
        assert (abs(found - LEVELS) < 3 * np.sqrt(LEVELS * (1 - LEVELS) / len(draws))).all()


def test_a_constant_magnitude_has_no_steps_either():
    z = np.geomspace(0.02, 1.5, 500)
    stepped = datasets.make_hubble_diagram(
        LCDM, z, 0.1, absolute_magnitude=lambda z: -19.4 + 0.2 * (z < 0.1), random_state=0
    )
    probes = [stepped, datasets.make_mock(LCDM, DESI, random_state=1)]
    model = sk.ParametricRegressor(probes=probes, magnitude_drift="log", magnitude_steps=[0.1])
    result = evolution_test(model, None, None, n_mocks=99, random_state=0)
    constant = sk.ParametricRegressor(probes=probes).fit(None, None)
    assert result.statistic == pytest.approx(constant.chi2_ - model.fit(None, None).chi2_, abs=0.05)
    further = evolution_test(model, None, None, steps=[0.5], n_mocks=99, random_state=0)
    assert "other steps or drift" in str(further)


def test_only_the_change_in_magnitude_has_a_scale_of_eta():
    model = bootstrap(sk.MagnitudeANN(probes=[SN, CHRONOMETERS], magnitude_drift="free"), 40)
    assert not plots.DriftDisplay.from_estimator(model).ax_.child_axes
    display = plots.DriftDisplay.from_estimator(model, change=True)
    display.figure_.canvas.draw()
    (scale,) = display.ax_.child_axes
    assert_allclose(scale.get_ylim(), 10 ** (np.array(display.ax_.get_ylim()) / 5))
