"""What a fit of I(z) owes to its dark energy being positive, which makes matter a floor under E."""

import warnings
from dataclasses import replace

from .._cosmology.models import FreeIntegral, FreeRate
from .best_fit import BestFit, fit_again
from .priors import LENIENT
from .report import IS_JUDGING

ASSUMED_OMEGA_M, _LOWER_OMEGA_M = 0.3, (0.25, 0.2, 0.15, 0.1, 0.05)
#: A value is excluded if a lower one fits better by the first χ², and allowed below the second.
_EXCLUDED, _ALLOWED = 6.0, 1.0
#: Data that press on the floor squeeze the dark energy below this share of today's.
_SQUEEZED = 0.5


def _presses_on_the_floor(best: BestFit) -> bool:
    if not (isinstance(best.setup.model, FreeIntegral) and best.problem.solver.is_exact):
        return False
    nodes = best.problem.likelihood.space.grid.z
    return bool(best.universes().first().f_DE(nodes).min() < _SQUEEZED)


def with_allowed_matter(best: BestFit) -> BestFit:
    """Lower an assumed Ω_m that the data exclude."""
    if not (best.setup.model.assumed_omega_m and _presses_on_the_floor(best)):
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


def without_the_floor(best: BestFit) -> BestFit | None:
    """Fit a free expansion rate, whose dark energy may be negative, if that could matter."""
    setup, assumed = best.setup, best.setup.model.assumed_omega_m
    if not (has_lowered_matter(best) or _presses_on_the_floor(best)):
        return None
    fixed = {**setup.fixed, "omega_m": ASSUMED_OMEGA_M} if assumed else setup.fixed
    free = replace(setup, model=FreeRate(setup.model.parameters), fixed=fixed)
    return fit_again(best, free, LENIENT.scaled(0.3))
