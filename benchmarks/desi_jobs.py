"""speed.py's jobs on DESI DR2, the CMB and the compressed Pantheon+, which cobaya gets too."""

from functools import partial
from importlib import import_module
from itertools import count

import numpy as np
from astropy.cosmology import Flatw0waCDM
from chain import run_chain

import skcosmo as sk
from skcosmo import datasets
from skcosmo.validation import influence, lcdm_test, phantom_test


def probes():
    return [
        datasets.load_pantheon_plus_compressed(),
        datasets.fetch_desi_dr2(),
        datasets.load_cmb(),
    ]


def report(name, means, errors):
    print(f"{name}: w0 = {means[0]:.3f} ± {errors[0]:.3f}, wa = {means[1]:.3f} ± {errors[1]:.3f}")


def cobaya():
    import_module("cobaya.run")
    data, seeds = probes(), count()

    def run():
        chain = run_chain(*data, next(seeds))
        points, weights = chain[["w0", "wa"]].to_numpy(), chain["weight"]
        errors = np.sqrt(np.cov(points.T, aweights=weights).diagonal())
        report("cobaya", np.average(points, 0, weights), errors)

    return run


def cosmofit():
    """Return its own chain, on its own copies of DESI DR2, Pantheon+ and Planck's distances."""
    package, compat = import_module("cosmofit"), import_module("cosmofit.compat")
    start = {"H0": 67.5, "Omega_m": 0.31, "Omega_b": 0.0487, "w0": -0.85, "wa": -0.5}

    def run():
        names = ["desi", "pantheon", "planck"]
        fit = package.Fitter(package.CPL, names, list(start), start, compute_rd=True)
        fit.best_fit()
        compat.sample_on_core(fit, "mcmc", {"Rminus1_stop": 0.01}, seed=0)

    return run


def w0wa():
    model = sk.BootstrapRegressor(sk.ParametricRegressor("w0wa", probes=probes()), 1000)
    seeds = count()

    def run():
        draws = model.set_params(random_state=next(seeds)).fit(None, None).parameters_
        report("ours", *draws[["w0", "wa"]].agg(["mean", "std"]).to_numpy())

    return run


def free():
    model = sk.BootstrapRegressor(sk.IofZRegressor(probes=probes()), 500, random_state=0)
    return lambda: model.fit(None, None).reconstruct(np.linspace(0, 2.3, 100), "w")


def five_sigma():
    truth = Flatw0waCDM(66.2, 0.326, w0=-0.655, wa=-1.2, Ob0=0.049)
    model = sk.IofZRegressor(probes=datasets.make_mock(truth, probes(), noise=False))
    seeds = count()

    def run():
        result = lcdm_test(model, None, None, random_state=next(seeds))
        print(f"{result.sigma:.2f}σ, with p known to {result.pvalue_std / result.pvalue:.0%}")

    return run


def analysis(with_influence):
    """Make a row of both tables in docs/desi.md, and perhaps the free curve's influence."""
    network = sk.IofZRegressor(probes=probes())

    def run():
        for estimator in (network, sk.ParametricRegressor("w0wa", probes=network.probes)):
            model = sk.BootstrapRegressor(estimator, random_state=0).fit(None, None)
            model.summary(), model.crossing_redshift(), model.reconstruct([0.5, 1, 2], "f_DE")
            for test in (lcdm_test, phantom_test):
                test(estimator, None, None, random_state=0)
        if with_influence:
            influence(network, None, None, random_state=0)

    return run


JOBS = {
    "cobaya": cobaya,
    "w0wa": w0wa,
    "free w": free,
    "5 sigma": five_sigma,
    "tables": partial(analysis, with_influence=False),
    "whole analysis": partial(analysis, with_influence=True),
}
