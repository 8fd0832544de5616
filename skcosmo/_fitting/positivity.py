"""What a fit of I(z) owes to its dark energy being positive, which makes matter a floor under E."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import nnls

from .._arrays import variances_of
from .._batch import Operand
from .._checks import Array, warn
from .._cosmology.gridded import WithMatter, log_rate_of
from .._cosmology.models import FreeIntegral, FreeRate
from .._cosmology.universe import Universe
from .best_fit import BestFit
from .fits import fit_again, fit_beside
from .priors import USUAL_RATE
from .report import IS_JUDGING

ASSUMED_OMEGA_M, _LOWER_OMEGA_M = 0.3, (0.25, 0.2, 0.15, 0.1, 0.05)
#: A value is excluded if a lower one fits better by the first χ², and allowed below the second.
_EXCLUDED, _ALLOWED = 6.0, 1.0
#: Data that press on the floor squeeze the dark energy below this share of today's.
_SQUEEZED = 0.5
#: The floor gives way by this many σ under a unit force.
_SOFTNESS = 0.03


def with_allowed_matter(best: BestFit) -> BestFit:
    """Lower an assumed Ω_m that the data exclude."""
    is_assumed = best.setup.model.assumed_omega_m and best.problem.solver.is_exact
    if not (is_assumed and best.universe.f_DE(best.space.grid.z).min() < _SQUEEZED):
        return best

    def assuming(omega_m: float) -> BestFit:
        model = FreeIntegral(best.setup.model.parameters, omega_m)
        return fit_again(best, replace(best.setup, model=model))

    lowest = assuming(_LOWER_OMEGA_M[-1])
    if best.chi2 - lowest.chi2 < _EXCLUDED:
        return best
    for omega_m in _LOWER_OMEGA_M:
        if (lowered := assuming(omega_m)).chi2 - lowest.chi2 < _ALLOWED:
            break
    if IS_JUDGING.get():
        warn(
            f"These data exclude Ω_m = {ASSUMED_OMEGA_M} unless dark energy is negative, so "
            f"{omega_m} is assumed. Choose omega_m=, or add a probe that determines it."
        )
    return lowered


def has_lowered_matter(best: BestFit) -> bool:
    """Tell whether the data have excluded the Ω_m that is assumed by default."""
    return best.setup.model.assumed_omega_m not in (None, ASSUMED_OMEGA_M)


def with_free_rate(best: BestFit) -> BestFit:
    """Fit a free expansion rate in place of I(z). Its dark energy may be negative."""
    assert best.problem.prior is not None
    setup = replace(best.setup, model=FreeRate(best.setup.model.parameters))
    return fit_beside(best, setup, USUAL_RATE.scaled(best.problem.prior.scale))


class Floor(NamedTuple):
    """What the floor does to a free rate."""

    #: How it would shift the point (K + P,).
    shift: Array
    #: How many σ the rate lies above it, at these redshifts.
    clearance: Array
    z: Array

    def is_within_band(self, z: Array) -> Array:
        """Tell where the rate's 95% band reaches the floor, which then is the edge of I's band."""
        return np.interp(z, self.z, self.clearance) < 2


def floor_under(free: BestFit, omega_m: float | None) -> Floor:
    """Keep a linearised free rate's dark energy positive, at this Ω_m or its own.

    It is kept 1σ above zero, which is about where a posterior that is cut off there has its mean.
    """
    z = free.space.grid.z[1:]

    def height(universe: Universe) -> Operand:
        """Of ln E above the floor, where it has no dark energy."""
        universe = universe if omega_m is None else WithMatter(universe, omega_m)
        return universe.log_rate(z) - log_rate_of(z, 0.0, universe.split)

    values, slopes = free.linearize(height)  # (n,), (n, K + P)
    errors = np.sqrt(variances_of(slopes, free.covariance).clip(1e-30))
    slopes, shortfalls = slopes / errors[:, None], 1 - values / errors  # both in σ
    # The floor pushes up at each node, with the forces that cost the least χ² (the dual problem).
    correlation = slopes @ free.covariance @ slopes.T + _SOFTNESS**2 * np.eye(len(values))
    root = np.linalg.cholesky(correlation)
    forces = nnls(root.T, np.linalg.solve(root, shortfalls))[0]
    return Floor(free.covariance @ slopes.T @ forces, values / errors, z)
