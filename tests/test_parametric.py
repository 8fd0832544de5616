"""Parametric models: their best fits, and draws that are a true posterior."""

import emcee
import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM, FlatwCDM, LambdaCDM, w0waCDM
from numpy.testing import assert_allclose
from scipy.integrate import cumulative_trapezoid
from truth import C, true_curve

import skcosmo as sk
from skcosmo import Parameter, datasets
from skcosmo._cosmology.universe import QUANTITIES
from skcosmo.datasets import GaussianPrior, make_mock
from skcosmo.validation import coverage, lcdm_test


@pytest.mark.parametrize(
    ("model", "universe", "expected"),
    [
        ("lcdm", FlatLambdaCDM(70, 0.27), {}),
        ("lcdm", LambdaCDM(70, 0.27, 0.8), {"omega_k": -0.07}),
        ("wcdm", FlatwCDM(66, 0.33, w0=-0.8), {"w0": -0.8}),
        (
            "w0wa",
            w0waCDM(72, 0.3, 0.55, w0=-0.9, wa=-0.6),
            {"w0": -0.9, "wa": -0.6, "omega_k": 0.15},
        ),
    ],
)
def test_every_quantity_of_a_noise_free_universe(
    model, universe, expected, survey, chronometers, bao
):
    probes = [make_mock(universe, data, noise=False) for data in (survey, chronometers, bao)]
    omega_k = "fit" if "omega_k" in expected else 0
    fit = sk.ParametricRegressor(model, probes=probes, omega_k=omega_k, tol=1e-12).fit(None, None)
    rate = universe.H0.value
    truth = {"H0": rate, "M_B": -19.4, "r_d": 147, "omega_m": universe.Om0, "H0_r_d": 147 * rate}
    truth["omega_m_h2"] = universe.Om0 * universe.h**2
    assert fit.parameters_.iloc[0].to_dict() == pytest.approx(truth | expected, rel=1e-5)
    z = np.array([0.1, 1.0, 2.2, 6])
    for name in QUANTITIES.keys() - {"fsigma8"} - ({"Ok"} if omega_k == 0 else set()):
        found = fit.reconstruct(z, name).mean
        assert_allclose(found, true_curve(universe, name, z), rtol=2e-5, atol=1e-5, err_msg=name)


def test_a_users_function_equals_the_named_model(survey, bao):
    def power_law(z, p):
        return (1 + z) ** p["n"]

    own = sk.ParametricRegressor(power_law, parameters=[Parameter("n", 0.0)], probes=[survey, bao])
    named = sk.ParametricRegressor("wcdm", probes=[survey, bao]).fit(None, None)
    assert own.fit(None, None).chi2_ == pytest.approx(named.chi2_, abs=1e-6)
    assert own.parameters_["n"][0] == pytest.approx(3 * (1 + named.parameters_["w0"][0]), abs=1e-3)


def test_a_density_may_change_sign():
    def switch(z, p):
        return np.tanh((p["at"] - z) / 0.3) / np.tanh(p["at"] / 0.3)

    z = np.linspace(0.05, 2.5, 60)
    rate = 70 * np.sqrt(0.3 * (1 + z) ** 3 + 0.7 * switch(z, {"at": 1.7}))
    probes = [datasets.Chronometers(z, rate, np.ones(60), mock="exact")]
    model = sk.ParametricRegressor(switch, parameters=[Parameter("at", 1.4)], probes=probes)
    assert model.fit(None, None).parameters_["at"][0] == pytest.approx(1.7, abs=1e-3)
    assert_allclose(model.reconstruct(z, "f_DE").mean, switch(z, {"at": 1.7}), atol=3e-3)
    assert model.reconstruct([1, 2], "w").singular.tolist() == [False, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "cpl"}, "'lcdm', 'wcdm', 'w0wa'"),
        ({"model": lambda z, _: 2 + z}, r"f_DE\(0\) is 2"),
        ({"model": lambda z, p: p["a"] + z, "parameters": [Parameter("a", 1.0)]}, r"f_DE\(0\)"),
        ({"model": lambda z, p: (1 + z) ** p["n"]}, "not among its parameters"),
        ({"parameters": [Parameter("wa", 0.0)]}, "A parameter of 'lcdm'"),
    ],
)
def test_a_faulty_model_is_named(options, message, survey):
    with pytest.raises(ValueError, match=message):
        sk.ParametricRegressor(**options).fit(survey.X, survey.y)


def test_the_best_fit_keeps_within_bounds(survey, bao):
    narrow = [Parameter("w0", -0.4, bounds=(-0.5, 0))]
    bounded = sk.ParametricRegressor("w0wa", parameters=narrow, probes=[survey, bao]).fit(
        None, None
    )
    pinned = sk.ParametricRegressor("w0wa", probes=[survey, bao, GaussianPrior("w0", -0.5, 1e-5)])
    assert bounded.parameters_["w0"][0] == -0.5
    assert bounded.chi2_ == pytest.approx(pinned.fit(None, None).chi2_, abs=1e-3)
    bounded.set_params(model="wcdm")
    with pytest.warns(UserWarning, match="beyond the bounds of w0"):
        sk.BootstrapRegressor(bounded, 20, random_state=0).fit(None, None)


def log_posterior(points, bao, sn):
    """w₀w_a by the trapezoid rule, for points (Ω_m, w₀, w_a, H₀r_d), with a free zero point."""
    omega_m, w0, wa, scale = points.T[:, :, None]
    z = np.expm1(np.linspace(0, np.log1p(2.4), 160))

    def rate(z):
        dark = (1 + z) ** (3 * (1 + w0 + wa)) * np.exp(-3 * wa * z / (1 + z))
        return np.sqrt(abs(omega_m * (1 + z) ** 3 + (1 - omega_m) * dark))

    ratio = cumulative_trapezoid(1 / rate(z), z, initial=0) / np.maximum(z, 1e-9)
    ratio[:, 0] = 1

    def distance(at):
        return at * (ratio @ interpolation(at, z))

    transverse, radial = distance(bao.z), 1 / rate(bao.z)
    choices = [transverse, radial, np.cbrt(bao.z * transverse**2 * radial)]
    predicted = np.select([bao.quantity == q for q in ("D_M", "D_H", "D_V")], choices) * C / scale
    residuals = bao.y - predicted
    chi2 = np.sum(residuals @ np.linalg.inv(bao.cov) * residuals, axis=1)
    if sn is not None:
        residuals = sn.y - 5 * np.log10((1 + sn.z) * distance(sn.z))
        residuals -= residuals.mean(axis=1, keepdims=True)
        chi2 += np.sum(residuals @ np.linalg.inv(np.asarray(sn.cov) + 100) * residuals, axis=1)
    inside = (
        (omega_m > 0) & (omega_m < 1) & (abs(w0 + 1) < 2) & (wa > -3) & (wa < 2) & (w0 + wa < 0)
    )
    return np.where(inside[:, 0], -chi2 / 2, -np.inf)


def interpolation(at, z):
    place = np.interp(at, z, np.arange(len(z)))
    return np.maximum(1 - abs(np.arange(len(z))[:, None] - place), 0)


@pytest.mark.usefixtures("downloads")
@pytest.mark.parametrize("with_supernovae", [False, True])
def test_w0wa_draws_equal_a_long_emcee_run(with_supernovae):
    bao = datasets.fetch_desi_dr2()
    sn = datasets.load_pantheon_plus_compressed() if with_supernovae else None
    rng = np.random.RandomState(0)
    start = rng.normal([0.32, -0.8, -0.7, 9800], [0.01, 0.05, 0.2, 50], (200, 4))
    moves = [(emcee.moves.DEMove(), 0.5), (emcee.moves.StretchMove(), 0.5)]
    sampler = emcee.EnsembleSampler(
        200, 4, log_posterior, moves=moves, args=(bao, sn), vectorize=True
    )
    sampler.run_mcmc(emcee.State(start, random_state=rng.get_state()), 3000)
    chain = sampler.get_chain(discard=600, flat=True)

    model = sk.ParametricRegressor("w0wa", probes=[bao, sn] if with_supernovae else [bao])
    draws = sk.BootstrapRegressor(model, 2000, random_state=0).fit(None, None).parameters_
    draws = draws[["omega_m", "w0", "wa", "H0_r_d"]]
    assert (abs(draws.mean() - chain.mean(axis=0)) < 0.1 * chain.std(axis=0)).all()
    assert_allclose(draws.std(), chain.std(axis=0), rtol=0.1)
    assert_allclose(draws.corr(), np.corrcoef(chain.T), atol=0.08)


@pytest.mark.usefixtures("downloads")
@pytest.mark.parametrize(
    ("name", "gain"),
    [(None, 4.65), ("pantheon_plus", 4.86), ("union3", 10.03), ("des_dovekie", 7.16)],
)
def test_desi_without_the_cmb_gives_the_reference_values(name, gain):
    probes = [datasets.fetch_desi_dr2(), *([getattr(datasets, f"fetch_{name}")()] if name else [])]
    model = sk.BootstrapRegressor(
        sk.ParametricRegressor("w0wa", probes=probes), 2000, random_state=0
    )
    assert lcdm_test(model, None, None, n_mocks=9).statistic == pytest.approx(gain, abs=0.02)
    if name == "des_dovekie":
        draws = model.fit(None, None).parameters_[["w0", "wa"]]
        assert (abs(draws.mean() - [-0.844, -0.49]) < 0.1 * draws.std()).all()
        assert_allclose(draws.std(), [0.070, 0.50], rtol=0.1)


def test_a_posterior_with_no_end_gives_no_draws(chronometers):
    def saturating(z, p):
        return 1 + 0.05 * np.tanh(p["a"]) * z

    model = sk.ParametricRegressor(
        saturating, parameters=[Parameter("a", 0.0)], probes=[chronometers]
    )
    with pytest.raises(ValueError, match=r"posterior of .*a could not be sampled"):
        sk.BootstrapRegressor(model, random_state=0).fit(None, None)
    model.set_params(parameters=[Parameter("a", 0.0, bounds=(-2, 2))])
    draws = sk.BootstrapRegressor(model, 1000, random_state=0).fit(None, None).parameters_["a"]
    assert draws.std() == pytest.approx(4 / np.sqrt(12), rel=0.07)  # the prior's


def test_the_gain_of_w0wa_follows_wilks_on_precise_data(survey, bao, lcdm):
    probes = [make_mock(lcdm, d.with_errors_scaled(0.1), random_state=0) for d in (survey, bao)]
    gains = lcdm_test(sk.ParametricRegressor("w0wa", probes=probes), None, None, random_state=0)
    assert gains.null_distribution.mean() == pytest.approx(2, abs=0.2)
    with pytest.raises(ValueError, match="against itself"):
        lcdm_test(sk.ParametricRegressor(probes=probes), None, None)


def test_coverage_checks_a_models_parameters(survey, bao):
    model = sk.BootstrapRegressor(sk.ParametricRegressor("wcdm", probes=[bao]), 100)
    truth = FlatwCDM(70, 0.3, w0=-0.8)
    table = coverage(
        model, survey, truth, ["w0", "omega_m", "H0_r_d"], n_mocks=50, random_state=0
    ).table
    assert_allclose(table["truth"], [-0.8, 0.3, 70 * 147])
    assert table["pull_std"].between(0.75, 1.3).all()
