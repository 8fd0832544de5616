import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from skcosmo import (
    AbsoluteMagnitudeInference,
    BootstrapRegressor,
    IofZRegressor,
    MagnitudeANN,
    MCDropoutRegressor,
)

Z = np.array([[0.03], [0.2], [0.7], [1.4], [2.0], [2.6]])
seeds = st.integers(0, 2**31 - 1)
networks = st.sampled_from(
    [MagnitudeANN(), MagnitudeANN(parametrization="direct"), IofZRegressor()]
)


def ensembles(inner=networks):
    return st.builds(
        lambda kind, network: kind(network, 8),
        st.sampled_from([BootstrapRegressor, MCDropoutRegressor]),
        inner,
    )


def fitted(model, data, seed, shift=0):
    return clone(model).set_params(random_state=seed).fit(data.X, data.y + shift, cov=data.cov)


@given(model=networks | ensembles(), seed=seeds)
def test_row_order_does_not_matter(survey, model, seed):
    shuffled = survey[np.random.default_rng(seed).permutation(len(survey))]
    assert_allclose(
        fitted(model, shuffled, seed).predict(Z), fitted(model, survey, seed).predict(Z), atol=1e-7
    )


@given(model=networks | ensembles(), seed=seeds, shift=st.floats(-20, 20))
def test_a_constant_shifts_m_and_leaves_the_integral(survey, model, seed, shift):
    plain, shifted = fitted(model, survey, seed), fitted(model, survey, seed, shift)
    assert_allclose(shifted.predict(Z), plain.predict(Z) + shift, atol=1e-7)
    curves = [m.reconstruct(Z[:3], "I", omega_m=0.2).samples for m in (plain, shifted)]
    assert_allclose(*curves, atol=1e-5)


@given(seed=seeds, shift=st.floats(-0.5, 0.5))
def test_a_constant_shifts_the_absolute_magnitude(survey, seed, shift):
    inference = AbsoluteMagnitudeInference(BootstrapRegressor(n_estimators=8))
    plain, shifted = (fitted(inference, survey, seed, s).absolute_magnitude_ for s in (0, shift))
    assert shifted == pytest.approx(plain + shift, abs=1e-5)


@given(model=networks | ensembles(), seed=seeds)
def test_derivatives_match_finite_differences(survey, model, seed):
    model = fitted(model, survey, seed)
    difference = (model.predict(Z + 1e-6) - model.predict(Z - 1e-6)) / 2e-6
    assert_allclose(model.predict_derivative(Z), difference, rtol=1e-6, atol=1e-7)


@given(
    model=ensembles(st.sampled_from([MagnitudeANN(), IofZRegressor()])),
    seed=seeds,
    n=st.integers(4, 150),
)
def test_the_hubble_rate_is_positive(survey, model, seed, n):
    model = fitted(model, survey[:n], seed)
    assert (model.reconstruct(Z, "H", absolute_magnitude=-19.4).samples > 0).all()


@given(model=ensembles(), seed=seeds)
def test_predicted_covariances_are_positive_semidefinite(survey, model, seed):
    model = fitted(model, survey, seed)
    for predict in (model.predict, model.predict_derivative):
        cov = predict(Z, return_cov=True)[1]
        assert np.linalg.eigvalsh(cov).min() > -1e-12
        assert_allclose(np.sqrt(cov.diagonal()), predict(Z, return_std=True)[1])


@given(model=ensembles(), seed=seeds)
def test_the_same_seed_gives_the_same_result(survey, model, seed):
    first, second, other = (fitted(model, survey, s).predict(Z) for s in (seed, seed, seed + 1))
    assert_array_equal(first, second)
    assert not np.array_equal(first, other)


@given(model=ensembles(st.just(MagnitudeANN())), seed=seeds)
def test_a_row_of_samples_is_one_function_across_calls_and_quantities(survey, model, seed):
    model = fitted(model, survey, seed)
    m, slope, rate = (
        model.reconstruct(Z, q, absolute_magnitude=-19.4).samples for q in ("m", "dm/dz", "H")
    )
    assert_allclose(model.reconstruct(Z[2:3], "m").samples, m[:, 2:3], rtol=1e-13)
    z, distance = Z[:, 0], 10 ** ((m + 19.4 - 25) / 5)
    growth = (1 + z) * np.log(10) / 5 * distance * slope - distance
    assert_allclose(rate, 299_792.458 * (1 + z) ** 2 / growth, rtol=1e-3)


@given(factor=st.floats(1e-6, 1e6))
def test_sample_weights_are_relative(survey, factor):
    weights, model = survey.cov.errors**-2, MagnitudeANN(random_state=0)
    plain, scaled = (
        model.fit(survey.X, survey.y, sample_weight=f * weights).predict(Z) for f in (1, factor)
    )
    assert_allclose(scaled, plain, atol=1e-7)
