"""The distribution of Σ λᵢ εᵢ², for unit normal εᵢ and eigenvalues λᵢ > 0."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtri_exp

from ._checks import Array

#: Smaller eigenvalues add nothing but rounding error.
NEGLIGIBLE = 1e-3


def tilt_for(value: float, eigenvalues: Array) -> float:
    """Return the t for which variances 1/(1 − 2tλᵢ) make ``value`` the mean."""

    def excess(tilt: float) -> float:
        return float(np.sum(eigenvalues / (1 - 2 * tilt * eigenvalues))) - value

    limits = -len(eigenvalues) / value, (1 - 1e-12) / (2 * eigenvalues.max())
    return brentq(excess, *limits, xtol=1e-15)


def sigma_of(value: float, eigenvalues: Array) -> float:
    """Convert a value to two-sided σ, by the saddle-point approximation."""
    if value < NEGLIGIBLE * eigenvalues.sum():
        return 0.0
    if abs(value / eigenvalues.sum() - 1) < 1e-3:  # at the mean, the formula is 0/0
        value = 1.001 * eigenvalues.sum()
    value = min(value, 1e11 * eigenvalues.max())  # as far as a tilt can go
    tilt = tilt_for(value, eigenvalues)
    shrinking = 1 - 2 * tilt * eigenvalues
    root = np.sign(tilt) * np.sqrt(2 * tilt * value + np.log(shrinking).sum())
    curvature = tilt * np.sqrt(2 * np.sum((eigenvalues / shrinking) ** 2))
    one_sided = root + np.log(curvature / root) / root  # Barndorff-Nielsen's r*
    return float(-ndtri_exp(log_ndtr(-one_sided) - np.log(2)))


def value_at(sigma: float, eigenvalues: Array) -> float:
    """Invert :func:`sigma_of`, for 2σ or more."""
    mean = eigenvalues.sum()
    return brentq(lambda value: sigma_of(value, eigenvalues) - sigma, mean, 4 * sigma**2 * mean)
