from dataclasses import replace

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM, Flatw0waCDM, w0waCDM
from numpy.testing import assert_allclose
from truth import true_curve

from skcosmo import BootstrapRegressor, HubbleRateANN, IofZRegressor, MagnitudeANN
from skcosmo._cosmology.grid import Grid
from skcosmo._cosmology.universe import QUANTITIES
from skcosmo.datasets import (
    Chronometers,
    GaussianPrior,
    make_hubble_diagram,
    make_mock,
    make_setting,
)

FLAT = [FlatLambdaCDM(70, 0.3), Flatw0waCDM(68, 0.3, w0=-1.5, wa=0.5)]
CURVED = [w0waCDM(72, 0.3, 0.55, w0=-0.9, wa=-0.3), w0waCDM(66, 0.32, 0.78, w0=-1.1, wa=0.2)]


def test_grid_integrates_and_differentiates_across_panels():
    grid, z = Grid.up_to(2.0, 16).extended, np.array([0, 0.3, 2.0, 2.5, 9, 28])
    x = np.log1p(z)
    assert_allclose(grid.interpolate(np.sin(grid.x), z), np.sin(x), atol=1e-10)
    assert_allclose(grid.interpolate(np.sin(grid.x), z, 1), np.cos(x), atol=1e-9)
    assert_allclose(grid.running_mean @ np.cos(grid.x), np.sinc(grid.x / np.pi), atol=1e-12)


@pytest.mark.parametrize("n_nodes", [2, 5, 16, 256])
def test_grid_gives_the_polynomial_on_its_nodes_beside_them_and_between(n_nodes):
    grid, rng = Grid.up_to(2.0, n_nodes), np.random.default_rng(0)
    polynomial = np.polynomial.Chebyshev(rng.normal(size=n_nodes), domain=[0, np.log(3)])
    z = np.concatenate([grid.z, np.nextafter(grid.z, 1), [1e-100, 1e-12], rng.uniform(0, 2, 50)])
    assert_allclose(grid.interpolate(polynomial(grid.x), z), polynomial(np.log1p(z)), atol=1e-9)


@pytest.mark.parametrize("network", [MagnitudeANN, IofZRegressor])
def test_compressed_chi2_equals_the_dense_one(network, survey, chronometers, bao):
    model = network(probes=[chronometers, bao, GaussianPrior("r_d", 147, 3)], random_state=0)
    model.fit(survey.X, survey.y, cov=survey.cov)
    ratios = [
        model.reconstruct(z, f"{q}/r_d").mean[0] for z, q in zip(bao.X, bao.quantity, strict=True)
    ]
    predictions = model.predict(survey.X), model.reconstruct(chronometers.z, "H").mean, ratios
    dense = ((model.parameters_["r_d"][0] - 147) / 3) ** 2
    for data, predicted in zip((survey, chronometers, bao), predictions, strict=True):
        dense += (data.y - predicted) @ np.linalg.solve(np.asarray(data.cov), data.y - predicted)
    assert model.chi2_ == pytest.approx(dense, abs=1e-4)


@pytest.mark.parametrize("universe", FLAT, ids=["LCDM", "CPL"])
@pytest.mark.parametrize("error", [1e-3, 1e-4])
@pytest.mark.parametrize(
    "model",
    [
        MagnitudeANN(random_state=0),
        MagnitudeANN(parametrization="direct", random_state=0),
        IofZRegressor(random_state=0),
        BootstrapRegressor(n_estimators=10, random_state=0),
    ],
    ids=repr,
)
def test_noise_free_distances_are_recovered(model, universe, error):
    data = make_hubble_diagram(universe, np.geomspace(0.01, 2.3, 300), error, noise=False)
    z = np.geomspace(0.012, 2.2, 41)
    predicted = model.fit(data.X, data.y, cov=data.cov).predict(z[:, None])
    assert_allclose(predicted, universe.distmod(z).value - 19.4, atol=1e-3)


@pytest.mark.parametrize("universe", FLAT + CURVED, ids=["LCDM", "CPL", "open", "closed"])
@pytest.mark.parametrize("network", [MagnitudeANN, IofZRegressor])
def test_every_quantity_of_a_noise_free_universe_is_recovered(network, universe, bao):
    z = np.linspace(0.01, 2.4, 200)
    supernovae = make_hubble_diagram(universe, z, 3e-4, noise=False)
    rates = make_mock(universe, Chronometers(z, z, np.full(len(z), 0.02**2)), noise=False)
    probes = [rates, make_mock(universe, replace(bao, cov=np.full(len(bao), 1e-5)), noise=False)]
    own = {"omega_m": universe.Om0} if network is IofZRegressor else {}
    model = network(probes=probes, omega_k="fit", random_state=0, **own)
    model.fit(supernovae.X, supernovae.y, cov=supernovae.cov)

    found, at = model.parameters_.iloc[0], np.array([0.1, 0.5, 1.0, 1.5])
    expected = [universe.H0.value, -19.4, 147, universe.Ok0]
    assert_allclose(found[["H0", "M_B", "r_d", "omega_k"]], expected, rtol=3e-4, atol=1e-3)
    for name in QUANTITIES.keys() - {"fsigma8"}:  # which test_growth.py has
        curve = model.reconstruct(at, name, omega_m=None if own else universe.Om0)
        tolerance = {"w": 0.04, "q": 4e-3, "I": 4e-3, "f_DE": 1.2e-2, "Om": 2e-3, "Ok": 1e-3}.get(
            name, 0
        )
        rtol = 2e-3 if name == "dH/dz" else 3e-4
        assert_allclose(
            curve.mean, true_curve(universe, name, at), rtol=rtol, atol=tolerance, err_msg=name
        )
    turn = model.acceleration_redshift()
    assert true_curve(universe, "q", turn) == pytest.approx(0, abs=2e-3)


def test_fixed_curvature_gives_the_true_rate_from_supernovae_alone():
    universe, z = CURVED[0], np.linspace(0.01, 2, 200)
    data = make_hubble_diagram(universe, z, 1e-3, noise=False)
    model = MagnitudeANN(omega_k=universe.Ok0, random_state=0).fit(data.X, data.y, cov=data.cov)
    assert_allclose(model.reconstruct(z[::20], "E").mean, universe.efunc(z[::20]), rtol=2e-3)


@pytest.mark.parametrize("name", "AB")
def test_ideal_settings_recover_the_integral(name):
    data, universe = make_setting(name)
    z, w0, wa = np.linspace(0, 2, 21), *((-1, 0) if name == "A" else (-1.5, 0.5))
    model = IofZRegressor(fit_intercept=False, H0=universe.H0.value, random_state=0)
    curve = model.fit(data.X, data.y, cov=data.cov).reconstruct(z, "I")
    assert_allclose(curve.mean, (1 + w0 + wa) * np.log1p(z) - wa * z / (1 + z), atol=0.01)
    assert curve.mean[0] == pytest.approx(0, abs=1e-12)


def test_direct_and_rate_networks_agree_on_derived_quantities(lcdm):
    data = make_hubble_diagram(lcdm, np.linspace(0.01, 2, 300), 1e-3, noise=False)
    model = MagnitudeANN(parametrization="direct", random_state=0).fit(data.X, data.y, cov=data.cov)
    z = np.array([0.2, 0.7, 1.3])
    for name in ("E", "q", "Om"):
        assert_allclose(model.reconstruct(z, name).mean, true_curve(lcdm, name, z), atol=0.01)


def test_hubble_rate_network_recovers_chronometers(lcdm):
    z = np.linspace(0, 2, 40)
    data = make_mock(lcdm, Chronometers(z, z, np.full(40, 0.05**2)), noise=False)
    model = HubbleRateANN(random_state=0).fit(data.X, data.y, cov=data.cov)
    assert_allclose(model.predict(data.X), data.y, rtol=1e-3)
    exact = 1.5 * 0.3 * 70**2 * (1 + z) ** 2 / data.y
    assert_allclose(model.predict_derivative(data.X)[2:-2], exact[2:-2], rtol=0.01)


def test_the_grid_grows_with_precision_and_says_when_it_is_too_coarse(lcdm):
    data = make_hubble_diagram(lcdm, np.linspace(0.01, 2.5, 500), 1e-4, noise=False)
    with pytest.warns(UserWarning, match="5 nodes are too few"):
        MagnitudeANN(n_nodes=5, random_state=0).fit(data.X, data.y, cov=data.cov)
    y = data.y + 0.004 * np.tanh((data.z - 0.5) / 0.15)
    fits = [
        MagnitudeANN(random_state=0).fit(data.X, y, cov=np.full(500, e**2)) for e in (0.1, 1e-4)
    ]
    assert fits[0].n_nodes_ < fits[1].n_nodes_
    assert_allclose(fits[1].predict(data.X), y, atol=3e-4)
