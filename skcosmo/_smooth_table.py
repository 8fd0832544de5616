"""Evaluating a costly, smooth function of redshift at very many rows."""

from collections.abc import Callable

import numpy as np
from scipy.interpolate import CubicSpline

from ._checks import Array

_N_INTERVALS, _TOLERANCE = 2048, 1e-10


def smooth_table(function: Callable[[Array], Array], z: Array) -> Array:
    """Return ``function(z)``, of shape (n, k), to ten digits.

    A spline in ln(1 + z) stands in for it, except where it misses, as at steps and poles.
    """
    x = np.log1p(z)
    if len(z) < 10 * _N_INTERVALS or np.ptp(x) < 1e-6:
        return function(z)
    fine = np.linspace(x.min(), x.max(), 2 * _N_INTERVALS + 1)
    exact = function(np.expm1(fine))
    knots, middles = fine[::2], fine[1::2]
    spline = CubicSpline(knots, np.nan_to_num(exact[::2], posinf=0, neginf=0))
    is_close = np.isclose(spline(middles), exact[1::2], rtol=_TOLERANCE, atol=0).all(axis=1)
    table, is_missed = spline(x), ~is_close[np.searchsorted(knots[1:-1], x)]
    if is_missed.any():
        table[is_missed] = function(z[is_missed])
    return table
