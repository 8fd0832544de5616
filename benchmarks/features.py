"""Time every other public feature, on 1000 and on 1,000,000 supernovae.

python benchmarks/features.py
"""

import tempfile
import time
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from common import LCDM, show
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_validate

import skcosmo as sk
from skcosmo import datasets, export, metrics, plots, validation


def features(n_rows, folder):
    z = np.random.default_rng(0).uniform(0.01, 2, n_rows)
    sn = datasets.make_hubble_diagram(LCDM, z, 0.15, random_state=0)
    pd.DataFrame({"z": z, "m": sn.y, "err": 0.15}).to_csv(
        table := folder / "sn.csv", float_format="%.6f"
    )
    data = {"X": sn.X, "y": sn.y, "cov": sn.cov}
    inference = sk.AbsoluteMagnitudeInference(random_state=0).fit(**data)
    integral = sk.BootstrapRegressor(sk.IofZRegressor(), random_state=0).fit(**data)
    probes = datasets.make_mock(
        LCDM, [datasets.fetch_desi_dr2(), datasets.load_cmb()], random_state=1
    )
    free = sk.BootstrapRegressor(sk.IofZRegressor(probes=probes), random_state=0)
    w0wa = sk.BootstrapRegressor(sk.ParametricRegressor("w0wa", probes=probes), random_state=0)
    drifting = sk.BootstrapRegressor(sk.MagnitudeANN(probes=probes[:1], magnitude_drift="free"))
    return {
        "read_hubble_diagram": lambda: datasets.read_hubble_diagram(table),
        "make_mock": lambda: datasets.make_mock(LCDM, sn),
        "compress": lambda: datasets.compress(sn),
        "cut and concatenate": lambda: datasets.concatenate([sn[z < 1], sn[z >= 1]]),
        "MagnitudeANN": lambda: sk.MagnitudeANN().fit(**data),
        "MagnitudeANN, noise level estimated": lambda: sk.MagnitudeANN().fit(sn.X, sn.y),
        "MagnitudeANN, 100 epochs of Adam": lambda: sk.MagnitudeANN(
            solver="adam", max_iter=100
        ).fit(**data),
        "dropout, 500 draws": lambda: sk.MCDropoutRegressor().fit(**data),
        "bootstrap, 5000 members": lambda: sk.BootstrapRegressor(None, 5000).fit(**data),
        "bootstrap, 50 members by rows": lambda: sk.BootstrapRegressor(
            None, 50, resampling="rows"
        ).fit(**data),
        "bootstrap, 10 LinearRegressions": lambda: sk.BootstrapRegressor(
            LinearRegression(), 10
        ).fit(**data),
        "score": partial(integral.score, **data),
        "cross_validate": lambda: cross_validate(
            sk.MagnitudeANN(), sn.X, sn.y, params={"cov": sn.cov}
        ),
        "transform": lambda: inference.transform(sn.X),
        "delta_lcdm": lambda: metrics.delta_lcdm(integral, sn.X),
        "omega_m_scan": partial(sk.omega_m_scan, integral, **data),
        "lcdm_test": partial(validation.lcdm_test, integral, **data),
        "evolution_test": partial(validation.evolution_test, inference, **data),
        "evolution_test, joint search": partial(
            validation.evolution_test, inference, **data, method="joint", steps="search"
        ),
        "bootstrap with BAO and the CMB": partial(free.fit, **data),
        "its fit_report_ and pulls_": lambda: (free.fit_report_, free.pulls_),
        "its phantom_test": partial(validation.phantom_test, free, **data),
        "its influence, 15 parts, 99 mocks": partial(
            validation.influence, free, **data, n_mocks=99
        ),
        "w₀w_a posterior with BAO and the CMB": partial(w0wa.fit, **data),
        "bootstrap with BAO and a free drift": partial(drifting.fit, **data),
        "its evolution_test": partial(validation.evolution_test, drifting, **data),
        "bootstrap with a fitted scatter": lambda: sk.BootstrapRegressor(
            sk.MagnitudeANN(probes=[sn.with_errors_scaled(0.5).with_fitted_scatter()])
        ).fit(None, None),
        "to_astropy and background": lambda: (export.to_astropy(free), export.background(free)),
        "a Survey's noise-free mock": lambda: datasets.make_mock(
            LCDM, datasets.Survey("H", z, 0.1, relative=True), noise=False
        ),
        "coverage, 10 mocks": lambda: validation.coverage(
            inference.estimator_, sn, LCDM, n_mocks=10
        ),
        "CurveDisplay with the data, saved": lambda: plots.CurveDisplay.from_estimator(
            integral, "m", data=sn
        ).figure_.savefig(folder / "m.pdf"),
    }


def seconds(function):
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


if __name__ == "__main__":
    plt.switch_backend("agg")
    torch.optim.Adam([torch.ones(1)])  # its import is no part of any job
    with tempfile.TemporaryDirectory() as scratch:
        times = {
            f"{n:,} rows": {name: seconds(job) for name, job in features(n, Path(scratch)).items()}
            for n in (1000, 1_000_000)
        }
    show("Seconds", pd.DataFrame(times).reset_index(names="feature"))
