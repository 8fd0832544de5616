"""The seed changes no conclusion."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import skcosmo as sk
from skcosmo.datasets import GaussianPrior, load_chronometers, make_mock
from skcosmo.validation import evolution_test, lcdm_test

N = 300
LOGARITHM = make_pipeline(
    FunctionTransformer(lambda z: np.hstack([np.log(z), z, z**2])), LinearRegression()
)


def correlation(first, second):
    return abs(np.corrcoef(np.ravel(first), np.ravel(second))[0, 1])


@pytest.mark.parametrize(
    "model",
    [
        sk.BootstrapRegressor(None, N),
        sk.BootstrapRegressor(sk.ParametricRegressor(), N),
        sk.BootstrapRegressor(LOGARITHM, N),
        sk.MCDropoutRegressor(None, N),
    ],
    ids=["network", "parametric", "other", "dropout"],
)
def test_draws_from_different_data_are_independent_under_one_seed(model, survey, lcdm):
    mocks = [make_mock(lcdm, survey, random_state=seed) for seed in (1, 2)]
    model.set_params(random_state=0)
    draws = [model.fit(d.X, d.y, cov=d.cov).reconstruct([0.5], "m").samples for d in mocks]
    assert correlation(*draws) < 3.5 / np.sqrt(N)


def test_another_probe_is_other_data_too(survey):
    models = (
        sk.BootstrapRegressor(
            sk.MagnitudeANN(probes=[GaussianPrior("H0", mean, 1)]), N, random_state=0
        )
        for mean in (67, 73)
    )
    draws = [m.fit(survey.X, survey.y, cov=survey.cov).parameters_["H0"] for m in models]
    assert np.std(draws[1] - draws[0]) == pytest.approx(np.sqrt(2), rel=0.15)


def test_samples_of_the_absolute_magnitude_from_different_data_are_independent(survey, lcdm):
    def infer(seed):
        sn, cc = (make_mock(lcdm, d, random_state=seed) for d in (survey, load_chronometers()))
        return sk.AbsoluteMagnitudeInference(None, cc, random_state=0).fit(sn.X, sn.y, cov=sn.cov)

    fits = infer(1), infer(2)
    assert correlation(*(fit.samples_ for fit in fits)) < 0.04
    assert correlation(*(fit.layer_samples().iloc[:, 0] for fit in fits)) < 0.04
    assert correlation(*(fit.reconstruct([0.3], "H").samples for fit in fits)) < 0.25


@pytest.mark.parametrize("network", [sk.MagnitudeANN, sk.IofZRegressor])
def test_the_best_fit_and_the_statistic_do_not_depend_on_the_seed(network, survey, bao):
    data = {"X": survey.X, "y": survey.y, "cov": survey.cov}
    found = [
        (
            network(probes=[bao], random_state=seed).fit(**data).chi2_,
            lcdm_test(network(probes=[bao]), **data, n_mocks=9, random_state=seed).statistic,
        )
        for seed in (0, 1, 2, None)
    ]
    assert np.ptp(found, axis=0) == pytest.approx([0, 0], abs=1e-9)


@pytest.mark.parametrize("method", ["bins", "joint"])
def test_nor_does_the_statistic_of_evolution(survey, method):
    results = [
        evolution_test(
            sk.AbsoluteMagnitudeInference(random_state=seed),
            survey.X,
            survey.y,
            cov=survey.cov,
            method=method,
            random_state=seed,
        )
        for seed in range(3)
    ]
    assert np.ptp([result.statistic for result in results]) < 1e-9
    assert len({result.null_distribution[0] for result in results}) == 3


@pytest.mark.parametrize("network", [sk.MagnitudeANN, sk.IofZRegressor])
def test_the_best_fit_is_typical_of_its_ensemble(network, survey, bao):
    model = sk.BootstrapRegressor(network(probes=[bao]), 1000, random_state=0)
    model.fit(survey.X, survey.y, cov=survey.cov)
    z = np.linspace(0.05, 2.2, 12)
    draws, best = model.reconstruct(z, "E"), model.estimator_.reconstruct(z, "E")
    assert (abs(best.mean - draws.median) < draws.std / 3).all()
