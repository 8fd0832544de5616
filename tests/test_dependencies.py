"""skorch's callbacks, joblib's backends, polars and torch's modes work, or are refused by name."""

import json
import os
import subprocess
import sys

import joblib
import numpy as np
import polars as pl
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from skorch import callbacks
from threadpoolctl import threadpool_info

import skcosmo as sk
from skcosmo.validation import coverage

ADAM = {"solver": "adam", "max_iter": 20, "validation_fraction": 0.2, "random_state": 0}


def fit(model, data):
    return model.fit(data.X, data.y, cov=data.cov)


@pytest.mark.parametrize(
    ("callback", "works_with_adam"),
    [
        (callbacks.EpochScoring("r2"), False),
        (callbacks.BatchScoring("r2"), False),
        (callbacks.Freezer("*"), False),
        (callbacks.Initializer("*", torch.nn.init.zeros_), False),
        (callbacks.EarlyStopping(), True),
        (callbacks.Checkpoint(), True),
        (callbacks.GradientNormClipping(1e-12), True),
        (callbacks.LRScheduler("StepLR", step_size=1, gamma=0.1), True),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_callback_acts_or_is_refused_by_name(
    callback, works_with_adam, survey, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    name = type(callback).__name__
    for listed in (callback, ("named", callback)):
        with pytest.raises(ValueError, match=f"callback {name} cannot"):
            fit(sk.MagnitudeANN(callbacks=[listed]), survey)
    if not works_with_adam:
        with pytest.raises(ValueError, match=f"callback {name} cannot"):
            fit(sk.MagnitudeANN(callbacks=[callback], **ADAM), survey)
        return
    options = {**ADAM, "max_iter": 300 if name == "EarlyStopping" else 20}
    plain, changed = (
        fit(sk.MagnitudeANN(callbacks=c, **options), survey) for c in (None, [callback])
    )
    assert (tmp_path / "params.pt").exists() or changed.chi2_ != pytest.approx(
        plain.chi2_, abs=0.01
    )


@pytest.mark.parametrize(
    "model", [sk.MagnitudeANN(), sk.MagnitudeANN(**ADAM), sk.ParametricRegressor()], ids=repr
)
def test_progress_logs_and_checkpoints_work_with_every_solver(model, survey, tmp_path, capsys):
    expected = fit(model.set_params(callbacks=None), survey).chi2_
    saving = callbacks.Checkpoint("train_loss_best", dirname=tmp_path, load_best=True)
    model.set_params(callbacks=[callbacks.ProgressBar(), callbacks.PrintLog(), saving])
    assert fit(model, survey).chi2_ == expected
    printed = capsys.readouterr()
    assert "0%|" in printed.err
    assert "train_loss" in printed.out
    assert "Unable to save" not in printed.out
    assert "free" in torch.load(tmp_path / "params.pt")
    history = json.loads((tmp_path / "history.json").read_text())
    assert history[-1]["train_loss"] == min(model.loss_curve_)


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_every_backend_gives_the_same_draws_and_leaves_the_threads_alone(backend, survey):
    def threads():
        return torch.get_num_threads(), [pool["num_threads"] for pool in threadpool_info()]

    model = sk.BootstrapRegressor(None, 1200, random_state=0)
    expected, before = fit(model, survey).chi2_, threads()
    with joblib.parallel_config(backend=backend):
        assert_allclose(fit(model.set_params(n_jobs=2), survey).chi2_, expected, rtol=1e-9)
    assert threads() == before


@pytest.mark.parametrize("mode", [torch.inference_mode, torch.no_grad])
@pytest.mark.parametrize("options", [{}, ADAM], ids=["gauss-newton", "adam"])
def test_torchs_modes_do_not_matter(mode, options, survey):
    model = sk.MCDropoutRegressor(sk.MagnitudeANN(**options), 10, random_state=0)
    with mode():
        inside = fit(model, survey).predict(survey.X)
    assert_array_equal(inside, fit(model, survey).predict(survey.X))


def test_a_polars_table_is_as_good_as_any(survey):
    table = pl.DataFrame({"name": ["SN"] * 150, "zHD": survey.z, "m": survey.y})
    model = sk.AbsoluteMagnitudeInference(random_state=0)
    expected = fit(model, survey).transform(survey.X)
    assert_allclose(model.fit(table, table["m"], cov=survey.cov).transform(table), expected)
    other = sk.BootstrapRegressor(LinearRegression(), 5, random_state=0)
    slope = fit(other, survey).predict_derivative([[0.5]])
    other.fit(table[["zHD"]], table["m"], cov=survey.cov)
    assert other.reconstruct([0.5], "dm/dz").mean == pytest.approx(slope)


def test_a_checkpoint_follows_a_function_and_survives_damage(survey, lcdm, tmp_path):
    degree, calls = [2], []

    def features(z):
        calls.append(1)
        return np.log(z) ** np.arange(1, degree[0] + 1)

    def run(**options):
        polynomial = make_pipeline(FunctionTransformer(lambda z: features(z)), LinearRegression())
        model, calls[:] = sk.BootstrapRegressor(polynomial, 2), []
        return coverage(model, survey, lcdm, n_mocks=12, random_state=0, **options).table["bias"]

    first, n_calls = run(checkpoint=tmp_path), len(calls)
    assert_array_equal(run(checkpoint=tmp_path), first)
    assert len(calls) < n_calls / 10
    for damage, file in zip((b"", b"\x93NUMPY"), sorted(tmp_path.iterdir()), strict=True):
        file.write_bytes(damage)
    assert_array_equal(run(checkpoint=tmp_path), first)
    degree[0] = 4
    assert_array_equal(run(checkpoint=tmp_path), run())
    assert not np.allclose(run(), first)


def test_a_checkpoint_is_found_by_another_process(tmp_path):
    script = (
        "import sys, skcosmo as sk; from astropy.cosmology import Planck18;"
        "sk.validation.coverage(sk.BootstrapRegressor(None, 3), "
        "sk.datasets.load_pantheon_quasars_compressed(), Planck18, n_mocks=2, random_state=0, "
        "checkpoint=sys.argv[1])"
    )
    for seed in "13":
        environment = {**os.environ, "PYTHONHASHSEED": seed}
        subprocess.run([sys.executable, "-c", script, tmp_path], env=environment, check=True)
    assert len(list(tmp_path.iterdir())) == 1
