"""What the data do not determine gets no number."""

from dataclasses import replace

import numpy as np
import pytest

import skcosmo as sk
from skcosmo.datasets import Chronometers, GaussianPrior, make_hubble_diagram
from skcosmo.validation import fit_lcdm, lcdm_test

NETWORKS = [sk.MagnitudeANN, sk.IofZRegressor]


@pytest.mark.parametrize("network", NETWORKS)
def test_curvature_needs_distances_against_rates(network, survey, chronometers, bao):
    radial, transverse = (bao[bao.quantity == name] for name in ("D_H", "D_M"))
    today = Chronometers([0], [70], [1.0])
    isotropic = replace(transverse, y=[13.0, 19.7, 25.0, 31.0], quantity=["D_V"] * 4)
    for probes in (
        [radial],
        [transverse],
        [isotropic],
        [radial, chronometers],
        [survey, transverse],
        [survey, today],
        [survey, radial[[1]]],
        [survey, GaussianPrior("H0", 70, 1)],
    ):
        with pytest.raises(ValueError, match="do not determine the curvature"):
            network(probes=probes, omega_k="fit").fit(None, None)
    for probes in ([bao], [survey, radial], [survey, chronometers], [survey, bao[bao.z == 0.9]]):
        model = sk.BootstrapRegressor(network(probes=probes, omega_k="fit"), 50, random_state=0)
        curvature = model.fit(None, None).parameters_["omega_k"]
        assert 0.02 < curvature.std() < 0.7
        assert abs(curvature.mean()) < 3 * curvature.std()


def test_a_prior_or_a_model_determines_the_curvature(survey):
    network = sk.MagnitudeANN(probes=[survey, GaussianPrior("omega_k", 0.01, 0.02)], omega_k="fit")
    draws = sk.BootstrapRegressor(network, random_state=0).fit(None, None).parameters_["omega_k"]
    assert (draws.mean(), draws.std()) == pytest.approx((0.01, 0.02), abs=0.002)
    assert (
        "omega_k"
        in sk.ParametricRegressor(probes=[survey], omega_k="fit").fit(None, None).parameters_
    )


def test_a_model_needs_as_many_measurements_as_it_has_parameters(bao, chronometers):
    for probes in ([bao[[0]]], [chronometers[[3]]], [bao[[0]], GaussianPrior("H0", 70, 1)]):
        with pytest.raises(ValueError, match="do not determine omega_m"):
            fit_lcdm(sk.MagnitudeANN(probes=probes), None, None)
    with pytest.raises(ValueError, match="do not determine omega_m"):
        lcdm_test(sk.MagnitudeANN(probes=[bao[[0]]]), None, None)
    with pytest.raises(ValueError, match="do not determine"):
        sk.ParametricRegressor("w0wa", probes=[bao[:3]]).fit(None, None)
    pair = fit_lcdm(sk.MagnitudeANN(probes=[bao[bao.z == 0.9]]), None, None)
    assert pair.omega_m == pytest.approx(0.3, abs=3 * pair.omega_m_std)
    assert pair.omega_m_std > 0.02


def test_a_parameter_that_nothing_reads_is_refused(survey):
    model = sk.ParametricRegressor(lambda z, _: 1 + 0 * z, parameters=[sk.Parameter("n", 0.0)])
    with pytest.raises(ValueError, match=r"n\. No prediction depends on it"):
        model.fit(survey.X, survey.y)


def test_a_step_between_two_surveys_is_their_zero_points(lcdm):
    near, far = (
        make_hubble_diagram(lcdm, np.linspace(*span, 50), 0.1, random_state=seed)
        for seed, span in enumerate([(0.02, 0.4), (0.6, 1.2)])
    )
    with pytest.raises(ValueError, match=r"do not determine delta_M_B\(0.5\)"):
        sk.MagnitudeANN(probes=[near, far], magnitude_steps=[0.5]).fit(None, None)


def test_a_scale_that_is_given_moves_all_that_depends_on_it(survey, bao):
    model = sk.MagnitudeANN(probes=[bao]).fit(survey.X, survey.y, cov=survey.cov)
    pinned = sk.MagnitudeANN(probes=[bao, GaussianPrior("H0", 60, 1e-3)])
    pinned.fit(survey.X, survey.y, cov=survey.cov)
    magnitude = pinned.parameters_["M_B"][0]
    for name in ("H", "m", "M_B", "D_M/r_d", "d_L"):
        for known in ({"H0": 60}, {"absolute_magnitude": magnitude}):
            found = model.reconstruct([0.7], name, **known).mean
            assert found == pytest.approx(pinned.reconstruct([0.7], name).mean, rel=2e-4)
