"""Time each kind of joint fit as an estimator, in a Pipeline and on the command line.

    python benchmarks/interfaces.py

The supernovae are 1000 or 1,000,000 mock rows. Each fit has 500 members. A command also reads their
file, and runs its tests; its imports are not counted.
"""

import io
import tempfile
import warnings
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from astropy.cosmology import FlatLambdaCDM
from common import show
from features import seconds
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import skcosmo as sk
from skcosmo import datasets
from skcosmo.cli import main

DESI, CMB = datasets.fetch_desi_dr2(), datasets.load_cmb()
#: The estimator's settings, and the command's further words.
FITS = {
    "DESI and the CMB": ({"probes": [DESI, CMB]}, "desi-dr2 cmb"),
    "a free drift": (
        {"probes": [DESI], "magnitude_drift": "free"},
        "desi-dr2 --magnitude-drift free",
    ),
    "the ladder": ({"probes": [datasets.fetch_pantheon_plus_shoes()]}, "pantheon-plus-shoes"),
    "quasar fluxes": (
        {"probes": [datasets.fetch_quasar_fluxes(drift=True)]},
        "quasar-fluxes-drift",
    ),
    "growth": ({"probes": [datasets.fetch_sdss_dr16()]}, "sdss-dr16"),
}


def command(*words):
    with redirect_stdout(io.StringIO()):
        assert main(["expansion", "--data", *words]) == 0


def times(n_rows, table):
    z = np.random.default_rng(0).uniform(0.01, 2, n_rows)
    sn = datasets.make_hubble_diagram(FlatLambdaCDM(68.2, 0.302), z, 0.15, random_state=0)
    pd.DataFrame({"z": z, "m": sn.y, "err": 0.15}).to_csv(table, float_format="%.6f", index=False)
    for name, (settings, words) in FITS.items():
        model = sk.BootstrapRegressor(sk.MagnitudeANN(**settings), 500, random_state=0)
        pipeline = make_pipeline(FunctionTransformer(), model)
        jobs = {
            "estimator": partial(model.fit, sn.X, sn.y, cov=sn.cov),
            "Pipeline": partial(pipeline.fit, sn.X, sn.y, bootstrapregressor__cov=sn.cov),
            "command": partial(command, str(table), *words.split()),
        }
        yield {"with": name, "rows": f"{n_rows:,}"} | {k: seconds(job) for k, job in jobs.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore", sk.TensionWarning)
    command("pantheon-plus-compressed")  # for its imports
    with tempfile.TemporaryDirectory() as scratch:
        rows = [row for n in (1000, 1_000_000) for row in times(n, Path(scratch, "sn.csv"))]
    show("Seconds", pd.DataFrame(rows).sort_values("with", kind="stable"))
