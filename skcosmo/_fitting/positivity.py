"""What a fit of I(z) owes to its dark energy being positive, which makes matter a floor under E."""

import warnings
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._batch import Operand
from .._checks import Array
from .._cosmology.gridded import WithMatter
from .._cosmology.models import FreeIntegral, FreeRate
from .._cosmology.universe import Universe
from .best_fit import BestFit, fit_again, fit_beside, fit_on
from .priors import USUAL_RATE
from .report import IS_JUDGING

ASSUMED_OMEGA_M, _LOWER_OMEGA_M = 0.3, (0.25, 0.2, 0.15, 0.1, 0.05)
#: A value is excluded if a lower one fits better by the first χ², and allowed below the second.
_EXCLUDED, _ALLOWED = 6.0, 1.0
#: Data that press on the floor squeeze the dark energy below this share of today's.
_SQUEEZED = 0.5
#: A negative f_DE of this × (1 + z)³, which is about a thousandth of E, costs 1 in χ².
_SOFTNESS = 1e-3


def _presses_on_the_floor(best: BestFit) -> bool:
    nodes = best.problem.likelihood.space.grid.z
    return bool(best.universes().first().f_DE(nodes).min() < _SQUEEZED)


def with_allowed_matter(best: BestFit) -> BestFit:
    """Lower an assumed Ω_m that the data exclude."""
    is_assumed = best.setup.model.assumed_omega_m and best.problem.solver.is_exact
    if not (is_assumed and _presses_on_the_floor(best)):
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
        warnings.warn(
            f"These data exclude Ω_m = {ASSUMED_OMEGA_M} unless dark energy is negative, so "
            f"{omega_m} is assumed. Choose omega_m=, or add a probe that determines it.",
            stacklevel=4,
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


@dataclass(frozen=True)
class _Density:
    """f_DE less some level, at this Ω_m or the universe's own."""

    z: Array
    omega_m: float | None
    level: Array | float = 0.0

    def __call__(self, universe: Universe) -> Operand:
        split = universe if self.omega_m is None else WithMatter(universe, self.omega_m)
        return split.f_DE(self.z) - self.level


class Floored(NamedTuple):
    """A free rate that is kept above the floor, and whether it lay below."""

    fit: BestFit
    was_below: bool


def with_the_floor(free: BestFit, omega_m: float | None) -> Floored | None:
    """Keep a free rate's dark energy positive, at this Ω_m or its own. None if it is safely so.

    It is kept 1σ above zero, which is about where a posterior that is cut off there has its mean.
    """
    space = free.problem.likelihood.space
    density = _Density(space.grid.z, omega_m)
    linearized = space.linearize(lambda inputs: density(space.universe(inputs)), free.point)
    values, slopes = (array[0] for array in linearized)  # (K,) and (K, K + P)
    errors = np.sqrt(np.sum(slopes @ free.covariance * slopes, axis=1).clip(0))
    if (values >= errors).all():
        return None
    excess = replace(density, level=errors)
    problem = free.problem.keeping_positive(excess, _SOFTNESS * (1 + space.grid.z) ** 3)
    return Floored(fit_on(free.setup, problem, free.degeneracy), bool(values.min() < 0))
