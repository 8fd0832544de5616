from dataclasses import replace

import emcee
import numpy as np
import pandas as pd
import pytest
from astropy.cosmology import FlatLambdaCDM
from numpy.testing import assert_allclose
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skcosmo import AbsoluteMagnitudeInference, BootstrapRegressor, MagnitudeANN
from skcosmo.datasets import load_chronometers, make_hubble_diagram, make_mock
from skcosmo.validation import evolution_test


@pytest.fixture(scope="module")
def inference(survey, chronometers):
    model = AbsoluteMagnitudeInference(chronometers=chronometers, random_state=0)
    return model.fit(survey.X, survey.y, cov=survey.cov)


def test_the_posterior_equals_an_emcee_run(inference, chronometers):
    z, cc = chronometers.z, np.asarray(chronometers.cov)
    m, slope = (inference.estimator_.reconstruct(z, name).samples for name in ("m", "dm/dz"))
    distance = 10 ** ((m - 25) / 5)
    rates = 299_792.458 * (1 + z) ** 2 / (distance * ((1 + z) * np.log(10) / 5 * slope - 1))
    mean, cov = rates.mean(axis=0), np.cov(rates.T)

    def log_posterior(point):
        scale = 10 ** (point[0] / 5)
        residuals, total = chronometers.y - scale * mean, cc + scale**2 * cov
        value = -0.5 * (residuals @ np.linalg.solve(total, residuals) + np.linalg.slogdet(total)[1])
        return value if -21 < point[0] < -18 else -np.inf

    rng = np.random.RandomState(0)
    sampler = emcee.EnsembleSampler(16, 1, log_posterior)
    sampler.run_mcmc(
        emcee.State(rng.normal(-19.4, 0.1, (16, 1)), random_state=rng.get_state()), 2500
    )
    chain = sampler.get_chain(discard=200, flat=True)[:, 0]
    assert inference.absolute_magnitude_ == pytest.approx(chain.mean(), abs=0.008)
    assert inference.absolute_magnitude_std_ == pytest.approx(chain.std(), rel=0.06)
    assert_allclose(inference.interval(0.68), np.quantile(chain, [0.16, 0.84]), atol=0.012)
    assert inference.samples_.std() == pytest.approx(inference.absolute_magnitude_std_, rel=0.03)


def test_noise_free_data_give_the_true_magnitude_and_curves(lcdm, chronometers):
    data = make_hubble_diagram(
        lcdm, np.linspace(0.01, 2, 300), 0.003, absolute_magnitude=-19.1, noise=False
    )
    exact = make_mock(lcdm, replace(chronometers, cov=np.full(32, 0.01)), noise=False)
    model = AbsoluteMagnitudeInference(chronometers=exact, random_state=0).set_output(
        transform="pandas"
    )
    z = np.array([0, 0.3, 1.2])
    table = model.fit(data.X, data.y, cov=data.cov).transform(z[:, None])
    assert model.absolute_magnitude_ == pytest.approx(-19.1, abs=1e-3)
    assert list(table) == ["luminosity_distance", "luminosity_distance_std", "H", "H_std"]
    assert_allclose(table["luminosity_distance"], lcdm.luminosity_distance(z).value, rtol=1e-3)
    assert_allclose(table["H"], lcdm.H(z).value, rtol=2e-3)
    assert (model.dof_, round(model.pvalue_, 3)) == (31, 1)


def test_errors_of_the_curves_include_that_of_the_magnitude(inference):
    _, _, rate, error = inference.transform([[0.3]])[0]
    assert error / rate == pytest.approx(
        inference.absolute_magnitude_std_ * np.log(10) / 5, rel=0.2
    )


def test_distance_moduli_reach_the_priors_edge(survey):
    with pytest.raises(ValueError, match=r"edge of the prior.*distance moduli"):
        AbsoluteMagnitudeInference().fit(survey.X, survey.y + 19.4, cov=survey.cov)
    with pytest.raises(ValueError, match="edge of the prior"):
        AbsoluteMagnitudeInference(prior=(-19.45, -18)).fit(survey.X, survey.y, cov=survey.cov)


def test_bins(inference):
    layers, cov = inference.layer_bins([0, 0.5, 1, 1.5, 2], return_cov=True)
    assert list(layers) == ["z", "M_B", "M_B_std", "lower", "upper"]
    assert_allclose(layers["z"], [0.275, 0.746, 1.234, 1.748], atol=1e-3)
    assert cov[0, 1] > 0  # through the chronometers' systematics
    assert_allclose(inference.layer_samples().cov(), cov, atol=0.06 * cov.max(), rtol=0.1)

    cumulative = inference.cumulative_bins()
    assert (len(cumulative), cumulative["z"][0]) == (27, 0.1993)
    assert cumulative["M_B"].iloc[-1] == pytest.approx(inference.absolute_magnitude_, abs=1e-4)
    assert cumulative["M_B"][12] == pytest.approx(layers["M_B"][0], abs=1e-6)
    with pytest.raises(ValueError, match="bin from z = 2 to 3 is empty"):
        inference.layer_bins([0, 2, 3])


def test_cumulative_bins_are_layers_that_start_at_zero(inference, chronometers):
    table, cov = inference.cumulative_bins(return_cov=True)
    own_cov = inference.comparison_.linearized(inference.posterior_.mode)[1]
    weights = np.zeros((len(table), len(chronometers)))
    for row, (z, *numbers) in zip(weights, table.to_numpy(), strict=True):
        assert_allclose(inference.layer_bins([0, z]).iloc[0, 1:], numbers, atol=1e-6)
        inside = chronometers.z <= z
        row[inside] = np.linalg.inv(own_cov[np.ix_(inside, inside)]).sum(axis=0)
    dense = weights @ own_cov @ weights.T
    scales = table["M_B_std"].to_numpy() / np.sqrt(dense.diagonal())
    assert_allclose(cov, dense * np.outer(scales, scales), rtol=1e-6)


def test_a_frozen_estimator_is_not_refitted(inference, survey, chronometers):
    frozen = AbsoluteMagnitudeInference(FrozenEstimator(inference.estimator_), chronometers)
    assert frozen.fit(survey.X, survey.y + 1).absolute_magnitude_ == inference.absolute_magnitude_


def test_any_regressor_and_any_table_will_do(inference, survey, chronometers):
    def features(table):
        return np.column_stack([np.log(table["z"]), table["z"], table["z"] ** 2])

    polynomial = BootstrapRegressor(
        make_pipeline(FunctionTransformer(features), LinearRegression()), 30
    )
    model = AbsoluteMagnitudeInference(polynomial, chronometers, random_state=0)
    model.fit(pd.DataFrame({"name": "SN", "z": survey.z}), survey.y, cov=survey.cov)
    assert model.absolute_magnitude_ == pytest.approx(inference.absolute_magnitude_, abs=0.06)


def test_unsound_estimators_are_named(survey, chronometers):
    joint = BootstrapRegressor(MagnitudeANN(probes=[chronometers]))
    with pytest.raises(ValueError, match="supernovae alone"):
        AbsoluteMagnitudeInference(joint).fit(survey.X, survey.y)
    with pytest.warns(UserWarning, match="one draw"):
        AbsoluteMagnitudeInference(MagnitudeANN()).fit(survey.X, survey.y)


def test_chronometers_beyond_the_supernovae_say_nothing_of_evolution(survey, chronometers):
    near, pvalues = survey[survey.z < 1], []
    for boost in (1, 1.5):
        shifted = replace(chronometers, y=chronometers.y * np.where(chronometers.z > 1, boost, 1))
        model = AbsoluteMagnitudeInference(None, shifted, random_state=0)
        pvalues.append(evolution_test(model, near.X, near.y, cov=near.cov, random_state=0).pvalue)
    assert pvalues[0] == pytest.approx(pvalues[1], abs=0.02)
    with pytest.warns(UserWarning, match="test the extrapolation"):
        model.fit(near.X, near.y, cov=near.cov).layer_bins()


def test_draws_that_run_away_beyond_the_supernovae_leave_m_b_alone():
    truth, z = FlatLambdaCDM(70, 0.3), np.linspace(0.02, 0.3, 100)
    sn = make_hubble_diagram(truth, z, 0.1, absolute_magnitude=-19.35, noise=False)
    cc = make_mock(truth, load_chronometers(), noise=False)
    model = BootstrapRegressor(MagnitudeANN(prior_scale=6))
    every, nearby = (
        AbsoluteMagnitudeInference(model, rows, random_state=0).fit(sn.X, sn.y, cov=sn.cov)
        for rows in (cc, cc[cc.z < 0.3])
    )
    assert every.absolute_magnitude_ == pytest.approx(-19.35, abs=every.absolute_magnitude_std_)
    assert 0.6 < every.absolute_magnitude_std_ / nearby.absolute_magnitude_std_ < 1
