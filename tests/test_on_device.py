"""The path that a GPU takes, run on the CPU: the same results, and no bulk sent to the host."""

import math

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.base import clone

import skcosmo as sk
from skcosmo import datasets
from skcosmo._engine import adam, gauss_newton
from skcosmo._engine.on_device import OnDevice
from skcosmo._fitting import Problem
from skcosmo.validation import lcdm_test, phantom_test

SN, DESI, CMB = (
    datasets.load_pantheon_plus_compressed(),
    datasets.fetch_desi_dr2(),
    datasets.load_cmb(),
)
GROWTH = datasets.BAO([0.3, 0.8], [0.47, 0.45], [0.03**2] * 2, ["fsigma8"] * 2)
RATES = datasets.load_chronometers()


class OneAtATime(sk.Probe):
    def predict(self, universe, _):
        return [math.sqrt(universe.H(z)) for z in self.z]


class ManyRows(sk.Probe):
    def predict(self, universe, _):
        return np.tanh(universe.E(self.z) / 3)


Z = np.linspace(0.1, 1, 300)
MANY = ManyRows(Z, np.tanh((1 + 0.7 * Z) / 3) + 0.1 * np.sin(1e3 * Z), 0.1**2 + 0 * Z)
STAYING = {
    "rate": sk.MagnitudeANN(probes=[SN, RATES, DESI, CMB]),
    "integral": sk.IofZRegressor(probes=[SN, DESI, CMB]),
    "direct": sk.MagnitudeANN(probes=[SN], parametrization="direct"),
    "parametric": sk.ParametricRegressor("w0wa", probes=[SN, DESI, CMB]),
    "drift": sk.MagnitudeANN(probes=[SN, DESI], magnitude_drift="free"),
    "growth": sk.MagnitudeANN(probes=[SN, GROWTH, CMB, DESI]),
    "scatter": sk.HubbleRateANN(probes=[RATES.with_errors_scaled(0.3).with_fitted_scatter()]),
    "adam": sk.MagnitudeANN(probes=[SN, DESI], solver="adam", max_iter=5, batch_size=12),
}
PARTLY_ON_THE_HOST = {
    "curvature": sk.MagnitudeANN(probes=[SN, DESI], omega_k="fit"),
    "plain numbers": sk.MagnitudeANN(probes=[SN, OneAtATime([0.5], [9.6], [0.1])]),
    "many rows": sk.MagnitudeANN(probes=[SN, MANY]),
}


CASES = STAYING | PARTLY_ON_THE_HOST
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def draws(name, device="cpu"):
    model = sk.BootstrapRegressor(clone(CASES[name]).set_params(device=device), 40, random_state=0)
    model.fit(None, None)
    # The posterior's sampler runs on the host, and is chaotic in its start.
    compared = model.estimator_ if name == "parametric" else model
    return compared.reconstruct([0.5, 2], "E").samples


@pytest.mark.parametrize("name", CASES)
def test_a_step_stays_on_the_device(name, monkeypatch):
    expected, fetched, fetch = draws(name), [], OnDevice.__array__

    def counted(array, *_, **__):
        fetched.append(array.ndim)
        return fetch(array)

    monkeypatch.setattr(OnDevice, "__array__", counted)
    for solver in (adam, gauss_newton):
        monkeypatch.setattr(solver, "as_array", lambda tensor: OnDevice(tensor.detach()))
    assert_allclose(draws(name), expected, rtol=1e-5)
    assert (set(fetched) == {1}) == (name in STAYING)  # one loss for each member


def assert_same_mocks(found, expected):
    """Compare to the solver's tolerance, since a batch's size decides when last steps are tried."""
    assert np.quantile(abs(found.null_distribution - expected.null_distribution), 0.99) < 0.1
    assert found.pvalue == pytest.approx(expected.pvalue, rel=0.15)


def test_larger_batches_hold_the_same_mocks(monkeypatch):
    expected = lcdm_test(CASES["integral"], None, None, n_mocks=1100, random_state=0)
    monkeypatch.setattr(Problem, "chunks_at_once", 3)
    found = lcdm_test(CASES["integral"], None, None, n_mocks=1100, random_state=0)
    assert found.tail is not None
    assert_same_mocks(found, expected)


@needs_gpu
@pytest.mark.parametrize("name", CASES)
def test_a_gpu_gives_the_same_fit(name):
    assert_allclose(draws(name, "cuda"), draws(name), rtol=1e-5)


@needs_gpu
@pytest.mark.parametrize("test", [lcdm_test, phantom_test])
@pytest.mark.parametrize("name", ["rate", "integral", "parametric"])
def test_a_gpu_gives_the_same_mocks(name, test):
    models = (clone(CASES[name]).set_params(device=device) for device in ("cuda", "cpu"))
    assert_same_mocks(*(test(model, None, None, n_mocks=1100, random_state=0) for model in models))
