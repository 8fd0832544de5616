"""Formulas with narrow features, steps and level starts, against a likelihood on a fine grid."""

import math

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from scipy.integrate import cumulative_trapezoid, quad
from sklearn.exceptions import ConvergenceWarning

import skcosmo as sk
from skcosmo import Parameter, datasets

SN, DESI = datasets.load_pantheon_plus_compressed(), datasets.fetch_desi_dr2()
Z = np.linspace(0, 2.4, 4801)


def chi2(density, omega_m):
    """Return it with the supernovae's zero point and the ruler at their best."""
    radial = (omega_m * (1 + Z) ** 3 + (1 - omega_m) * density) ** -0.5
    transverse = cumulative_trapezoid(radial, Z, initial=0)
    d_m, d_h = np.interp(DESI.z, Z, transverse), np.interp(DESI.z, Z, radial)
    kinds = [DESI.quantity == "D_M", DESI.quantity == "D_H"]
    ruled = np.select(kinds, [d_m, d_h], np.cbrt(DESI.z * d_m**2 * d_h))
    residuals = SN.y - 5 * np.log10((1 + SN.z) * np.interp(SN.z, Z, transverse))
    grams = SN.cov.gram(np.c_[residuals, 1 + 0 * SN.z]), DESI.cov.gram(np.c_[DESI.y, ruled])
    return sum(gram[0, 0] - gram[0, 1] ** 2 / gram[1, 1] for gram in grams)


def model(density, *parameters, probes=(SN, DESI)):
    return sk.ParametricRegressor(density, parameters=parameters, probes=probes)


@pytest.mark.parametrize(("centre", "width"), [(1.1, 0.05), (1.3, 0.1), (0.3, 0.05)])
def test_a_narrow_bump_has_its_true_error(centre, width):
    def density(z, p):
        return 1 + p["A"] * np.exp(-(((z - centre) / width) ** 2))

    ensemble = sk.BootstrapRegressor(model(density, Parameter("A", 0.0)), 2000, random_state=0)
    draws = ensemble.fit(None, None).parameters_["A"]
    heights, matter = np.linspace(-3.4, 8, 300 if centre != 1.1 else 60), np.linspace(0.28, 0.33, 9)
    with np.errstate(invalid="ignore"):
        table = [[chi2(density(Z, {"A": a}), omega_m) for omega_m in matter] for a in heights]
    weights = np.nansum(np.exp(-np.array(table) / 2), axis=1)
    std = np.sqrt(np.cov(heights, aweights=weights, ddof=0))
    assert draws.std() == pytest.approx(std, rel=0.06)
    assert draws.mean() == pytest.approx(np.average(heights, weights=weights), abs=0.1 * std)


@pytest.mark.parametrize(
    ("density", "parameter", "candidates"),
    [
        (
            lambda z, p: 1 + 0.3 * np.exp(-(((z - p["x"]) / 0.05) ** 2)),
            Parameter("x", 1.0, bounds=(0.3, 2)),
            np.linspace(0.3, 2, 171),
        ),
        (lambda z, p: (1 + z) ** (p["x"] ** 2), Parameter("x", 0.0), np.linspace(0, 1, 51)),
    ],
    ids=["a narrow bump's place", "a level start"],
)
def test_the_best_fit_is_the_deepest_minimum(density, parameter, candidates):
    matter = np.linspace(0.28, 0.32, 11)
    least = min(chi2(density(Z, {"x": x}), omega_m) for x in candidates for omega_m in matter)
    assert model(density, parameter).fit(None, None).chi2_ == pytest.approx(least, abs=0.15)


class Transition(sk.Probe):
    smooth, parameters = True, (Parameter("size", 0.0),)

    def predict(self, universe, p):
        return universe.E(self.z) + p["size"] * np.exp(-(((self.z - 1.1) / 0.04) ** 2))


def test_a_smooth_probes_narrow_feature_is_followed():
    class RowByRow(Transition):
        smooth = False

    z = np.linspace(0.01, 2, 150)
    y = FlatLambdaCDM(70, 0.3).efunc(z) + 0.02 * np.random.default_rng(0).standard_normal(150)
    sizes = [
        model("lcdm", probes=[kind(z, y, 0.02**2 + 0 * z)]).fit(None, None).parameters_["size"]
        for kind in (Transition, RowByRow)
    ]
    assert sizes[0].item() == pytest.approx(sizes[1].item(), abs=5e-4)


def test_a_smooth_probe_with_too_narrow_a_feature_is_refused():
    class Spike(Transition):
        def predict(self, universe, p):
            return universe.E(self.z) + p["size"] * np.exp(-(((self.z - 1.1) / 0.005) ** 2))

    z = np.linspace(0.01, 2, 1500)
    mock = datasets.make_mock(FlatLambdaCDM(70, 0.3), Spike(z, z, 0.02**2 + 0 * z), random_state=0)
    with pytest.raises(ValueError, match="smooth = False"):
        model("lcdm", probes=[mock]).fit(None, None)


def with_formula(formula, parameter, is_smooth=False):
    class Own(sk.Probe):
        smooth, parameters = is_smooth, (parameter,)

        def predict(self, universe, p):
            return formula(self.z, universe, p[parameter.name])

    rates = datasets.load_chronometers()
    return Own(rates.z, rates.y, rates.cov)


@pytest.mark.parametrize(
    "probes",
    [
        [with_formula(lambda z, u, x: u.H(z) * (1 + x * u.q(z)), Parameter("x", 0.0))],
        [
            with_formula(lambda z, u, x: u.H(z) + 20 * np.maximum(z - x, 0), Parameter("x", 2.0)),
            datasets.GaussianPrior("x", 1.5, 0.5),
        ],
        [
            with_formula(
                lambda z, u, x: u.H(z) + z * math.log(1 - x),
                Parameter("x", 0.0, bounds=(-2, 2)),
                True,
            ),
            datasets.GaussianPrior("x", 0, 0.1),
        ],
    ],
    ids=["no slope for a zero curve", "no slope at the start", "raises within its bounds"],
)
def test_an_awkward_probe_fits_better_than_lcdm_without_it(probes):
    network = sk.MagnitudeANN(probes=[SN, DESI, *probes]).fit(None, None)
    assert network.converged_
    assert (
        network.chi2_
        < model("lcdm", probes=[SN, DESI, datasets.load_chronometers()]).fit(None, None).chi2_
    )


def test_a_fit_that_no_step_improves_has_not_converged():
    def misleading(z, universe, x):  # so slight a slope sends x far out of its range
        return universe.H(z) * (1 + 1e-8 * x * z + np.where(abs(x) > 1, np.nan, 0.0))

    network = sk.MagnitudeANN(probes=[SN, DESI, with_formula(misleading, Parameter("x", 0.0))])
    with pytest.warns(ConvergenceWarning):
        network.fit(None, None)


def test_a_step_at_a_fixed_place_fits_beside_chronometers():
    def density(z, p):
        return np.where(z < 0.8, 1.0, 1 + p["A"])

    rates = datasets.load_chronometers()
    found = model(density, Parameter("A", 0.0), probes=[SN, DESI, rates]).fit(None, None)
    best = found.parameters_.iloc[0]
    expected = chi2(density(Z, best), best["omega_m"])
    assert found.fit_report_["chi2"][:2].sum() == pytest.approx(expected, abs=0.15)


def test_a_feature_that_no_grid_follows_is_refused():
    def density(z, p):
        return 1 + p["A"] * np.exp(-(((z - 1) / 0.002) ** 2))

    with pytest.raises(ValueError, match="too narrow"):
        model(density, Parameter("A", 0.0)).fit(None, None)


@pytest.mark.parametrize("priors", [[], [datasets.GaussianPrior("place", 2, 0.5)]])
def test_a_fitted_step_is_refused_with_its_cause(priors):
    class Stepped(sk.Probe):
        parameters = (Parameter("place", 1.0),)

        def predict(self, universe, p):
            return universe.H(self.z) + np.where(self.z < p["place"], 0, 10)

    rates = datasets.load_chronometers()
    for estimator in (
        model(
            lambda z, p: np.where(z < p["place"], 1.0, -1.0),
            Parameter("place", 1.7),
            probes=[SN, DESI, *priors],
        ),
        sk.MagnitudeANN(probes=[SN, Stepped(rates.z, rates.y, rates.cov), *priors]),
    ):
        with pytest.raises(ValueError, match="place only in jumps"):
            estimator.fit(None, None)


def test_a_density_that_loops_over_redshifts_gives_every_quantity():
    def density(z, p):
        return np.exp([quad(lambda at: p["n"] / (1 + at), 0, one)[0] for one in z])

    looped = model(density, Parameter("n", 0.1), probes=[SN]).fit(None, None)
    named = sk.ParametricRegressor("wcdm", probes=[SN]).fit(None, None)
    times = [fit.reconstruct([1], "lookback_time", H0=70).mean for fit in (looped, named)]
    assert times[0] == pytest.approx(times[1], rel=1e-4)
