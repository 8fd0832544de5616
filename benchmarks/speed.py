"""Time skcosmo beside its peers. Each job runs in a fresh process, one after another.

    pip install cobaya cosmofit && pip install --no-deps refann gp6
    python benchmarks/speed.py [--full] [JOB ...]

The data are ΛCDM mocks with the real catalogues' redshifts and covariance, so that every fit has
an accuracy; desi_jobs.py has the jobs on the real, compressed data. Times cover the factorisation,
the fit and the prediction, but no imports. Ours are medians of several runs. Without --full, ReFANN
and paper 2's recipe run a tenth of their steps.
"""

import argparse
import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import desi_jobs
import numpy as np
import pandas as pd
import peers
import torch
from common import LCDM, M_B, enlarged, show
from scipy import linalg
from sklearn.model_selection import GridSearchCV
from torch.utils.flop_counter import FlopCounterMode

import skcosmo as sk
from skcosmo import datasets
from skcosmo._engine import Members
from skcosmo.validation import lcdm_test

Z = np.linspace(0.05, 1.5, 100)


def supernovae():
    return datasets.make_mock(LCDM, datasets.fetch_pantheon_plus(), random_state=0)


def with_quasars():
    data = datasets.fetch_pantheon_quasars(free_zero_point=False)
    return datasets.make_mock(LCDM, data, random_state=0)


def bootstrap(data, cov=None, probes=None):
    """Return the headline job. The covariance goes in raw, so that its factorisation counts."""
    cov = np.asarray(data.cov) if cov is None else cov

    def run():
        model = sk.BootstrapRegressor(sk.MagnitudeANN(probes=probes), random_state=0)
        model.fit(data.X, data.y, cov=cov() if callable(cov) else cov)
        model.predict_derivative(Z[:, None], return_std=True)
        return model.predict(Z[:, None], return_std=True)[0], 1

    return run


def joint():
    probes = datasets.load_chronometers(), datasets.fetch_desi_dr2()
    return bootstrap(
        supernovae(), probes=[datasets.make_mock(LCDM, p, random_state=0) for p in probes]
    )


def magnitude():
    data = supernovae()
    matrix = np.asarray(data.cov)

    def run():
        inference = sk.AbsoluteMagnitudeInference(sk.MCDropoutRegressor(random_state=0))
        inference.fit(data.X, data.y, cov=matrix).layer_bins(), inference.cumulative_bins()
        return inference.estimator_.predict(Z[:, None]), 1

    return run


def scan():
    data = datasets.make_mock(LCDM, datasets.fetch_pantheon_quasars(), random_state=0)
    real = datasets.fetch_pantheon_quasars()  # far from ΛCDM, and so the slower fit

    def run(data=real):
        model = sk.BootstrapRegressor(sk.IofZRegressor(), 80, random_state=0)
        fits = sk.omega_m_scan(model, data.X, data.y, cov=data.cov).estimators
        curves = [{name: fit.reconstruct(Z, name) for name in ("I", "m")} for fit in fits]
        return curves[1]["m"].mean

    on_mock = run(data) + M_B
    return lambda: (run(), on_mock, 1)[1:]


def null_test():
    data = datasets.fetch_pantheon_quasars()
    return partial(
        lcdm_test, sk.IofZRegressor(), data.X, data.y, cov=data.cov, n_mocks=1000, random_state=0
    )


def search():
    data = supernovae()
    grid = {"hidden_layer_sizes": [(16,), (32, 32), (64, 64)], "prior_scale": [0.3, 1, 3, 10]}

    def run():
        found = GridSearchCV(sk.MagnitudeANN(random_state=0), grid).fit(
            data.X, data.y, cov=data.cov
        )
        return found.predict(Z[:, None]), 1

    return run


def large(n_rows):
    data = enlarged(datasets.fetch_pantheon_plus(), n_rows, 50)
    stored = data.cov._noise
    return bootstrap(data, lambda: sk.Covariance.from_errors(stored.errors, stored.systematics))


def dense():
    return enlarged(datasets.fetch_pantheon_plus(), 10_000, 50)


def predict():
    data, z = supernovae(), np.linspace(0.01, 2, 10**6)[:, None]
    model = sk.BootstrapRegressor(random_state=0).fit(data.X, data.y, cov=data.cov)
    return partial(model.predict, z, return_std=True)


def many(job, n_jobs):
    data = datasets.load_pantheon_plus_compressed()
    arguments, shared = (data.X, data.y), {"n_jobs": n_jobs, "random_state": 0}
    if job == "members":
        return partial(sk.BootstrapRegressor(None, 5000, **shared).fit, *arguments, cov=data.cov)
    return partial(lcdm_test, sk.MagnitudeANN(), *arguments, cov=data.cov, n_mocks=10**4, **shared)


def cumulative(n_rows):
    data, z = supernovae(), np.linspace(0.05, 2, n_rows)
    plan = datasets.Survey("H", z, sk.Covariance.from_errors(10 + 5 * z, 3 + z))
    inference = sk.AbsoluteMagnitudeInference(None, datasets.make_mock(LCDM, plan, random_state=0))
    return inference.set_params(random_state=0).fit(data.X, data.y, cov=data.cov).cumulative_bins


def quasar_fluxes(n_rows=None):
    quasars, rng = datasets.fetch_quasar_fluxes(drift=True), np.random.default_rng(0)
    if n_rows:
        rows = rng.integers(len(quasars), size=n_rows)
        z, variances = quasars.z[rows] * rng.uniform(0.98, 1, n_rows), quasars.cov.errors[rows] ** 2
        ultraviolet = quasars.log_uv[rows], quasars.log_uv_error[rows]
        like = datasets.QuasarFluxes(z, quasars.y[rows], variances, *ultraviolet, drift=True)
        quasars = datasets.make_mock(LCDM, like, random_state=0)
    probes = [datasets.load_pantheon_plus_compressed(), datasets.fetch_desi_dr2(), quasars]
    return partial(
        sk.BootstrapRegressor(sk.MagnitudeANN(probes=probes), random_state=0).fit, None, None
    )


def cholesky(data):
    return partial(linalg.cholesky, np.asarray(data.cov).T, True, check_finite=False)


def peer(function, load, **options):
    data = load()
    shift = M_B * (data.kind == "distance modulus")

    def run():
        predicted, factor = function(data, Z, **options)
        return predicted + shift, factor

    return run


def command(*words):
    def run():
        with tempfile.TemporaryDirectory() as folder:
            line = [word.format(folder) for word in words]
            subprocess.run([sys.executable, *line], check=True, capture_output=True)

    return run


def matrix_products():
    torch.set_num_threads(1)
    matrix = torch.randn(2000, 2000, dtype=torch.float64)
    return partial(torch.matmul, matrix, matrix)


def kernel():
    """Return one training of 200 members alone."""
    data = supernovae()
    best = sk.MagnitudeANN().fit(data.X, data.y, cov=data.cov).best_fit_
    problem, start = best.problem, best.start.parameters.repeat(200, axis=0)
    networks = problem.prior.draw(problem.likelihood.space.grid, 200, np.random.default_rng(0))
    return partial(problem.solver.train, Members(start, (networks,)), problem.likelihood)


def jobs(share):
    """Map each job to the function that prepares it, and its number of runs."""
    cli = partial(command, "-m", "skcosmo")
    return {
        "bootstrap": (lambda: bootstrap(supernovae()), 15),
        "Cholesky": (lambda: cholesky(supernovae()), 15),
        "joint": (joint, 5),
        "magnitude": (magnitude, 5),
        "scan": (scan, 5),
        "lcdm_test": (null_test, 5),
        "search": (search, 3),
        "1e5 rows": (partial(large, 10**5), 5),
        "1e6 rows": (partial(large, 10**6), 5),
        "dense 1e4": (lambda: bootstrap(dense()), 3),
        "Cholesky 1e4": (lambda: cholesky(dense()), 3),
        **{name: (prepare, 5) for name, prepare in desi_jobs.JOBS.items()},
        "cosmofit": (desi_jobs.cosmofit, 1),
        "5000 members": (partial(many, "members", None), 5),
        "5000 members, one thread": (partial(many, "members", 1), 5),
        "1e4 mocks": (partial(many, "mocks", None), 5),
        "1e4 mocks, one thread": (partial(many, "mocks", 1), 5),
        "cumulative 800": (partial(cumulative, 800), 3),
        "cumulative 5000": (partial(cumulative, 5000), 1),
        "quasar fluxes": (quasar_fluxes, 5),
        "1e5 quasar fluxes": (partial(quasar_fluxes, 10**5), 5),
        "predict 1e6": (predict, 3),
        "skcosmo magnitude": (partial(cli, "magnitude", "--out", "{}"), 3),
        "skcosmo dark-energy": (partial(cli, "dark-energy", "--out", "{}"), 3),
        "skcosmo expansion": (partial(cli, "expansion", "--out", "{}"), 3),
        "skcosmo expansion, CMB": (
            partial(cli, "expansion", "--data", "des-dovekie", "desi-dr2", "cmb", "--out", "{}"),
            3,
        ),
        "skcosmo --help": (partial(cli, "--help"), 3),
        "imports": (partial(command, "-c", "import torch, sklearn, matplotlib"), 3),
        "kernel": (kernel, 5),
        "matmul 2000": (matrix_products, 5),
        "scikit-learn GP": (partial(peer, peers.scikit_learn, supernovae), 3),
        "scikit-learn GP, quasars": (partial(peer, peers.scikit_learn, with_quasars), 1),
        "gp6": (partial(peer, peers.gp6, supernovae), 1),
        "ReFANN": (partial(peer, peers.refann, supernovae, share=share), 1),
        "paper 2": (partial(peer, peers.paper_2, supernovae, share=share), 1),
        "paper 1": (partial(peer, peers.paper_1, with_quasars), 1),
    }


#: The first job's time over the second's, and the target for that ratio.
RATIOS = [
    ("scikit-learn GP", "bootstrap", "≥ 20"),
    ("ReFANN", "bootstrap", "≥ 500"),
    ("gp6", "bootstrap", "≥ 20"),
    ("paper 2", "magnitude", "≥ 100"),
    ("scikit-learn GP, quasars", "scan", "≥ 8"),
    ("paper 1", "scan", ""),
    ("scikit-learn GP, quasars", "lcdm_test", "≥ 1"),
    ("scikit-learn GP", "search", "≥ 1"),
    ("bootstrap", "Cholesky", "≤ 2.5"),
    ("cobaya", "w0wa", "≥ 30"),
    ("cosmofit", "w0wa", ""),
    ("cobaya", "free w", "≥ 20"),
    ("cobaya", "5 sigma", "≥ 8"),
    ("cobaya", "whole analysis", "≥ 1"),
    ("5000 members, one thread", "5000 members", "≥ 1.6"),
    ("1e4 mocks, one thread", "1e4 mocks", "≥ 1.6"),
    ("1e5 quasar fluxes", "quasar fluxes", "≤ 15"),
    ("joint", "bootstrap", "≤ 2"),
    ("1e6 rows", "bootstrap", "≤ 15"),
    ("1e6 rows", "1e5 rows", "≤ 10"),
    ("dense 1e4", "Cholesky 1e4", "≤ 1.5"),
    *((f"skcosmo {name}", "imports", "≤ 2") for name in ("magnitude", "dark-energy", "expansion")),
]


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )


def measure(name, share):
    prepare, runs = jobs(share)[name]
    if name.startswith(("ReFANN", "paper")):
        torch.optim.Adam([torch.nn.Parameter(torch.ones(1))])  # its import is no part of the job
    run, times = prepare(), []
    before = peak_megabytes()
    for _ in range(runs):
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
    curve, factor = result if type(result) is tuple and np.isscalar(result[1]) else (np.nan, 1)
    return {
        "job": name + " (extrapolated)" * bool(factor > 1),
        "seconds": np.median(times) * factor,
        "peak MB": round(peak_megabytes()),
        "MB beyond input": round(peak_megabytes() - before),
        "RMS error [mag]": np.sqrt(np.mean((curve - LCDM.distmod(Z).value - M_B) ** 2)),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("job", nargs="*", help=", ".join(jobs(1)))
    arguments, rows = parser.parse_args(), {}
    for name in arguments.job or jobs(1):
        print(f"Timing {name}", file=sys.stderr)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            try:
                rows[name] = pool.submit(measure, name, 1 if arguments.full else 0.1).result()
            except ModuleNotFoundError as error:
                print(f"{name} will not run: {error}")
    show("Jobs", pd.DataFrame(rows.values()))
    seconds = {name: row["seconds"] for name, row in rows.items()}
    ratios = [
        (f"{a} / {b}", seconds[a] / seconds[b], goal) for a, b, goal in RATIOS if {a, b} <= {*rows}
    ]
    show("Ratios of time", pd.DataFrame(ratios, columns=["jobs", "ratio", "target"]))
    if {"kernel", "matmul 2000"} <= {*rows}:
        run = kernel()
        with FlopCounterMode(display=False) as counter:
            run()
        ours = counter.get_total_flops() / seconds["kernel"]
        peak = 2 * 2000**3 / seconds["matmul 2000"]
        print(f"\nOn one thread, training does {ours / 1e9:.1f} GFLOP/s of {peak / 1e9:.0f}.")
