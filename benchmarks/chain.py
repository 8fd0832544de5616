"""cobaya's MCMC at its best: w₀w_a with a lean numpy likelihood, on compressed supernovae."""

import numpy as np
from numpy.polynomial.legendre import leggauss

from skcosmo._cosmology.densities import MASSIVE_NEUTRINO, other_densities
from skcosmo._cosmology.recombination import early_scales
from skcosmo._hubble_law import C_LIGHT

#: Each parameter's prior, a start within its posterior, and a step of about its conditional width.
PARAMETERS = {
    "H0": (50, 90, 67.5, 0.1),
    "omega_m": (0.1, 0.6, 0.31, 0.001),
    "omega_b_h2": (0.018, 0.026, 0.0222, 0.0001),
    "w0": (-3, 1, -0.85, 0.01),
    "wa": (-3, 2, -0.5, 0.03),
}


def log_likelihood(sn, bao, cmb):
    """Return ln L as a function of the parameters, with the supernovae's zero point minimised."""
    # One Gauss-Legendre rule between each pair of neighbouring redshifts, up to recombination.
    x = np.unique(np.log1p([0, *sn.z, *bao.z, 5, 12, 30, 80, 200, 500, 1090]))
    points, weights = leggauss(4)
    inside = np.expm1(x[:-1, None] + np.diff(x)[:, None] * (points + 1) / 2)
    steps = np.diff(x)[:, None] * weights / 2 * (1 + inside)
    z = np.concatenate([inside.ravel(), bao.z, [1090]])
    at_sn, at_bao = (np.searchsorted(x, np.log1p(data.z)) - 1 for data in (sn, bao))
    of_sn, of_bao, of_cmb = (np.linalg.inv(np.asarray(data.cov)) for data in (sn, bao, cmb))
    of_sn -= np.outer(of_sn.sum(0), of_sn.sum(0)) / of_sn.sum()
    is_transverse, is_radial = bao.quantity == "D_M", bao.quantity == "D_H"

    def evaluate(H0, omega_m, omega_b_h2, w0, wa):
        if w0 + wa >= 0:
            return -np.inf
        values = {"H0": H0, "omega_m": omega_m, "omega_k": 0.0, "radiation": 1.0}
        dark = (1 + z) ** (3 * (1 + w0 + wa)) * np.exp(-3 * wa * z / (1 + z))
        squared = other_densities(z, values) + (1 - other_densities(0.0, values)) * dark
        radial = C_LIGHT / H0 / np.sqrt(squared)
        transverse = np.cumsum(np.sum(steps * radial[: inside.size].reshape(inside.shape), axis=1))
        cold = omega_m * (H0 / 100) ** 2 - MASSIVE_NEUTRINO
        early = early_scales(omega_b_h2, cold)

        d_m, d_h = transverse[at_bao], radial[inside.size : -1]
        ruled = np.where(
            is_transverse, d_m, np.where(is_radial, d_h, np.cbrt(bao.z * d_m**2 * d_h))
        )
        angle = early["r_star"] / (transverse[-1] + radial[-1] * (early["z_star"] - 1090))
        misses = (
            sn.y - 5 * np.log10((1 + sn.z) * transverse[at_sn]),
            bao.y - ruled / early["r_d"],
            cmb.y - [angle, omega_b_h2, cold],
        )
        return -sum(r @ of @ r for r, of in zip(misses, (of_sn, of_bao, of_cmb), strict=True)) / 2

    return evaluate


def run_chain(sn, bao, cmb, seed):
    """Sample to R − 1 < 0.01, and return the later 70% of the chain, with its column ``weight``."""
    from cobaya import run

    parameters = {
        name: {"prior": {"min": low, "max": high}, "ref": start, "proposal": step}
        for name, (low, high, start, step) in PARAMETERS.items()
    }
    settings = {
        "likelihood": {"all": log_likelihood(sn, bao, cmb)},
        "params": parameters,
        "sampler": {"mcmc": {"Rminus1_stop": 0.01, "max_tries": np.inf, "seed": seed}},
        "debug": 40,  # only errors
    }
    return run(settings)[1].samples(skip_samples=0.3).data
