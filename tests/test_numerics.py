"""Extreme but legitimate settings give the right numbers."""

import numpy as np
import pytest
from astropy.cosmology import Planck18
from numpy.testing import assert_allclose

import skcosmo as sk
from skcosmo import datasets
from skcosmo.datasets import Chronometers, GaussianPrior, HubbleDiagram
from skcosmo.validation import coverage, evolution_test

CHRONOMETERS, SUPERNOVAE = datasets.load_chronometers(), datasets.load_pantheon_plus_compressed()


def band(network, quantity, z, n=200):
    draws = (
        sk.BootstrapRegressor(network, n, random_state=0).fit(None, None).reconstruct(z, quantity)
    )
    return draws.mean, draws.std


def assert_same_band(found, expected, sigmas=0.1, rtol=0.1):
    assert (abs(found[0] - expected[0]) < sigmas * expected[1]).all()
    assert_allclose(found[1], expected[1], rtol=rtol)


@pytest.mark.parametrize("error", [1e-8, 1e-14])
@pytest.mark.parametrize(("z", "rate"), [(0, 70), (0.6, 96)])
@pytest.mark.parametrize("dense", [False, True])
def test_a_pinned_rate_leaves_the_other_rows_their_say(error, z, rate, dense):
    def pinned(size):
        data = datasets.concatenate([CHRONOMETERS, Chronometers([z], [rate], [size**2])])
        data = Chronometers(data.z, data.y, np.asarray(data.cov)) if dense else data
        return sk.HubbleRateANN(probes=[data], n_nodes=24)

    assert_same_band(band(pinned(error), "H", [0.3, 1]), band(pinned(0.01), "H", [0.3, 1]))
    assert band(pinned(error), "H", [z]) == pytest.approx((rate, 0), abs=0.03)  # the grid's


@pytest.mark.parametrize("model", [sk.MagnitudeANN, sk.IofZRegressor])
@pytest.mark.filterwarnings("ignore:The data disagree")  # the pinned rows keep their noise
def test_a_pinned_magnitude_prior_or_distance_does_too(model, survey, bao):
    def pinned(size):
        variances = survey.cov.errors**2
        variances[survey.z.argsort()[100]] = size**2
        sn = HubbleDiagram(survey.z, survey.y, variances)
        exact = datasets.BAO(
            bao.z, bao.y, np.where(bao.z == 0.3, size, bao.cov.errors) ** 2, bao.quantity
        )
        return model(probes=[sn, exact, GaussianPrior("r_d", 147, size)], n_nodes=24)

    assert_same_band(band(pinned(1e-9), "H", [0.2, 1.5]), band(pinned(1e-3), "H", [0.2, 1.5]), 0.15)


@pytest.mark.parametrize("depth", [4, 16])
@pytest.mark.parametrize("network", [sk.MagnitudeANN, sk.IofZRegressor])
def test_the_prior_does_not_shrink_with_depth(network, depth):
    usual = network(probes=[SUPERNOVAE])
    deep = network(probes=[SUPERNOVAE], hidden_layer_sizes=usual.hidden_layer_sizes[:1] * depth)
    (mean, std), (usual_mean, usual_std) = (band(m, "q", [0, 0.5], 100) for m in (deep, usual))
    assert (abs(mean - usual_mean) < 0.7 * std).all()
    assert (0.8 * usual_std < std).all()
    assert (std < 2.3 * usual_std).all()


def test_steps_are_refused_on_compressed_data_however_they_come(survey, chronometers):
    stepped = sk.MagnitudeANN(magnitude_steps=[0.5])
    for data in (SUPERNOVAE, datasets.compress(survey, 100)):
        with pytest.raises(ValueError, match="need single supernovae"):
            stepped.fit(data.X, data.y + 0.2 * (data.z > 9), cov=data.cov)
    with pytest.raises(ValueError, match="need single supernovae"):
        stepped.fit(SUPERNOVAE.X, SUPERNOVAE.y, cov=np.asarray(SUPERNOVAE.cov))
    with pytest.raises(ValueError, match="need single supernovae"):
        evolution_test(
            sk.MagnitudeANN(probes=[SUPERNOVAE, chronometers]), None, None, method="joint"
        )


def test_the_truth_of_dark_energy_holds_the_mocks_radiation_and_neutrinos():
    data = datasets.make_hubble_diagram(
        Planck18, np.linspace(0.01, 2.3, 3000), 2e-4, random_state=0
    )
    model = sk.BootstrapRegressor(sk.IofZRegressor(Planck18.Om0), 20)
    names, z = ["I", "w", "f_DE"], np.array([1.0, 1.8])
    table = coverage(model, data, Planck18, names, z, n_mocks=6, random_state=0).table
    assert (abs(table["pull_mean"]) < 1.5).all()
    remainder = (Planck18.efunc(z) ** 2 - Planck18.Om0 * (1 + z) ** 3) / (1 - Planck18.Om0)
    assert_allclose(table["truth"][:2], np.log(remainder) / 3)
    assert (table["truth"][:2] > 10 * table["mean_error"][:2]).all()
