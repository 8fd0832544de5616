"""Whatever is done for speed gives the result of the plain way."""

import threading
from dataclasses import replace

import numpy as np
import pytest
from astropy.cosmology import FlatwCDM
from numpy.testing import assert_allclose, assert_array_equal
from skorch.callbacks import Callback
from threadpoolctl import threadpool_limits

import skcosmo as sk
from skcosmo import datasets
from skcosmo._engine import gauss_newton
from skcosmo.validation import _gains, influence, lcdm_test

SN = datasets.load_pantheon_plus_compressed()
DATA = {"X": SN.X, "y": SN.y, "cov": SN.cov}


def test_threads_change_no_digit(bao):
    def results(n_jobs):
        network = sk.IofZRegressor(probes=[bao])
        model = sk.BootstrapRegressor(network, 900, n_jobs=n_jobs, random_state=0).fit(**DATA)
        test = lcdm_test(network, **DATA, n_mocks=900, n_jobs=n_jobs, random_state=0)
        return model.reconstruct([0.5, 2], "E").samples, test.null_distribution, test.pvalue

    with threadpool_limits(2, "openmp"):
        for shared, alone in zip(results(None), results(1), strict=True):
            assert_array_equal(shared, alone)


@pytest.mark.parametrize("code", ["probe", "model", "callback"])
def test_a_users_code_stays_on_the_calling_thread(code, chronometers):
    threads = set()

    class Rates(sk.Probe):
        def predict(self, universe, _):
            threads.add(threading.get_ident())
            return universe.H(self.z)

    class Watcher(Callback):
        def on_epoch_end(self, *_, **__):
            threads.add(threading.get_ident())

    def density(z, p):
        threads.add(threading.get_ident())
        return (1 + z) ** p["n"]

    estimator = {
        "probe": sk.MagnitudeANN(probes=[Rates(chronometers.z, chronometers.y, chronometers.cov)]),
        "model": sk.ParametricRegressor(density, parameters=[sk.Parameter("n", 0.0)]),
        "callback": sk.MagnitudeANN(callbacks=[Watcher()]),
    }[code]
    lcdm_test(estimator, **DATA, n_mocks=1100, random_state=0)
    assert threads == {threading.get_ident()}


@pytest.mark.parametrize("estimator", [sk.IofZRegressor(), sk.ParametricRegressor("w0wa")])
def test_mocks_gain_what_fits_from_afar_and_to_the_end_gain(estimator, bao, monkeypatch):
    def gains(**settings):
        model = replace(estimator, probes=[bao], **settings)
        return lcdm_test(model, **DATA, n_mocks=150, random_state=0).null_distribution

    quick = gains()
    monkeypatch.setattr(_gains, "_TOLERANCE", 0)
    monkeypatch.setattr(_gains, "starts_of", lambda best, _: best.start)
    monkeypatch.setattr(gauss_newton, "_LAST_STEP", 0)
    misses = quick - gains(tol=1e-6)
    assert abs(misses.mean()) < 0.02
    assert misses.std() < 0.04


def test_influence_has_the_pvalue_of_a_test_of_the_rest(bao):
    far = datasets.make_mock(
        FlatwCDM(70, 0.3, w0=-0.75),
        [SN, bao],
        noise=False,
    )
    model = sk.ParametricRegressor("wcdm", probes=far)
    row = influence(model, None, None, z_edges=[], random_state=0).iloc[-1]
    rest = far[1][far[1].z < far[1].z.max()]
    alone = lcdm_test(model.set_params(probes=[far[0], rest]), None, None, random_state=1)
    assert alone.pvalue < 0.05
    assert row["pvalue"] == pytest.approx(alone.pvalue, abs=4 * alone.pvalue_std)


@pytest.mark.parametrize("steps", [None, [0.5]])
def test_many_rows_are_predicted_as_few_are(survey, steps):
    model = sk.BootstrapRegressor(sk.MagnitudeANN(magnitude_steps=steps), 20, random_state=0)
    model.fit(survey.X, survey.y, cov=survey.cov)
    X = np.append(np.random.default_rng(0).uniform(0, 4, 30_000), [0, 1e-9, 0.5, 0.49999])[:, None]
    for predict in (model.predict, model.predict_derivative):
        few = [predict(part, return_std=True) for part in np.array_split(X, 3)]
        assert_allclose(predict(X, return_std=True), np.hstack(few), rtol=1e-8)


def test_many_rows_are_transformed_as_few_are():
    inference = sk.AbsoluteMagnitudeInference(random_state=0).fit(**DATA)
    X = np.linspace(0, 3, 24_000)[:, None]
    few = [inference.transform(part) for part in np.array_split(X, 2)]
    assert_allclose(inference.transform(X), np.vstack(few), rtol=1e-8)
