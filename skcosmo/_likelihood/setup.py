"""Assembling probes and a model into a likelihood."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._checks import MAX_REDSHIFT
from .._cosmology.grid import Grid
from .._cosmology.models import FreeRate, Model
from .._cosmology.parameters import (
    COSMOLOGICAL,
    EARLY,
    GROWTH_INDEX,
    M_B,
    RADIATION,
    W_BEYOND,
    Parameter,
)
from .._cosmology.recombination import GRID_END
from .._cosmology.universe import Candles
from ..datasets._naming import NamedProbe, NamedProbes, correlated_groups, name_probes
from ..datasets._needs import Listener, Needs, needs_of
from ..datasets._probe import Probe
from .degeneracy import Degeneracy
from .likelihood import Likelihood
from .space import Space
from .terms import Term

#: Where the first panel ends for a model that is fitted to the CMB alone.
_USUAL_REACH = 3.0


def is_users(formula: object) -> bool:
    """Tell a user's own probe or function from one of ours."""
    return not str(getattr(formula, "__module__", "")).startswith("skcosmo.")


@dataclass(frozen=True)
class Setup:
    """What is fitted to what."""

    probes: tuple[Probe, ...]
    model: Model
    #: The parameters that the user has fixed.
    fixed: Mapping[str, float]
    #: The redshifts at which M_B may jump.
    steps: tuple[float, ...] = ()
    #: ``"log"`` or ``"free"``, if M_B may drift.
    drift: str | None = None

    @property
    def candle_parameters(self) -> list[Parameter]:
        """Those of the steps and the drift in M_B."""
        return Candles(steps=self.steps, drift=self.drift).parameters

    @cached_property
    def named(self) -> NamedProbes:
        """The probes, with their names and their parameters' columns."""
        reserved = [*self.model.parameters, *self.candle_parameters]
        return name_probes(self.probes, [parameter.name for parameter in reserved])

    @cached_property
    def groups(self) -> list[list[NamedProbe]]:
        """The probes of each term."""
        return [[self.named.probes[i] for i in group] for group in correlated_groups(self.probes)]

    @cached_property
    def candles(self) -> Candles:
        """The first Hubble diagram's zero point, and how it may change."""
        return Candles(next(iter(self.named.zero_points), M_B.name), self.steps, self.drift)

    @cached_property
    def _late_parameters(self) -> dict[str, Parameter]:
        found = {k: v for k, v in self.named.parameters.items() if k not in COSMOLOGICAL}
        found.setdefault(self.candles.zero_point, M_B)
        found |= COSMOLOGICAL
        for declared in (*self.named.parameters.values(), *self.model.parameters):
            if declared.name in COSMOLOGICAL:  # it can only be given another start and bounds
                declared = found[declared.name].starting_like(declared)
            found[declared.name] = declared
        return found | {parameter.name: parameter for parameter in self.candle_parameters}

    @cached_property
    def _starts(self) -> dict[str, float]:
        return {name: p.start for name, p in self._late_parameters.items()} | dict(self.fixed)

    @cached_property
    def needs(self) -> list[Needs]:
        """What each probe asks of a universe."""
        return [needs_of(named, self._starts, self.candles) for named in self.named.probes]

    @property
    def has_fitted_scatter(self) -> bool:
        """Whether any probe's covariance depends on parameters."""
        return any(probe.scatter for probe in self.probes)

    def reads(self, name: str) -> bool:
        """Tell whether any probe's formula reads a parameter itself."""
        return any(name in needs.parameters for needs in self.needs)

    @cached_property
    def is_early(self) -> bool:
        """Whether the fit reaches the early universe, and so has radiation and computes r_d."""
        return any(needs.is_early for needs in self.needs)

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """Every parameter that the universe has, whether or not the data determine it."""
        late = dict(self._late_parameters)
        if self.is_early:
            del late["r_d"]
            return late | {name: p for name, p in EARLY.items() if name not in late}
        if self.model.has_curve and self.reads(GROWTH_INDEX.name):
            # Growth alone has σ₈ nearly as a power of Ω_m. Linear steps would stall at Ω_m = 0.
            late["omega_m"] = replace(late["omega_m"], logarithmic=True)
        return late

    @cached_property
    def redshift_range(self) -> tuple[float, float]:
        """The lowest and highest redshift at which some probe asks for the late universe."""
        asked = np.array([z for needs in self.needs for z in needs.redshifts])
        if not ((asked >= 0) & (asked <= GRID_END)).all():
            raise ValueError(
                f"A probe asks for redshifts from {asked.min():g} to {asked.max():g}, but they "
                f"must be between 0 and {GRID_END:g}."
            )
        late = asked[asked <= MAX_REDSHIFT]
        if (late > 0).any():
            return float(late.min()), float(late.max())
        if not len(asked):
            raise ValueError("There are no data to fit, only priors.")
        if self.model.has_curve:
            raise ValueError("A free curve needs late-time data, such as supernovae or BAO.")
        return 0.0, _USUAL_REACH

    def model_free(self, probes: Sequence[Probe] | None = None) -> Setup:
        """Return the same probes, or some of them, with a free expansion rate as their model."""
        probes = self.probes if probes is None else tuple(probes)
        # A probe's formula may read the parameters of the model and of other probes.
        declared = {*name_probes(probes).parameters, *EARLY}
        declared |= {parameter.name for parameter in self.candle_parameters}
        others = tuple(p for name, p in self.parameters.items() if name not in declared)
        kept = "omega_k", GROWTH_INDEX.name
        fixed = {name: value for name, value in self.fixed.items() if name in kept}
        return Setup(probes, FreeRate(others), fixed, self.steps, self.drift)

    def space(self, grid: Grid) -> Space:
        """Return the space in which only what the user or the physics fixes is fixed."""
        fixed = {**self.fixed, RADIATION.name: RADIATION.start}
        if not self.reads(W_BEYOND.name):  # a prior on it frees it
            fixed[W_BEYOND.name] = W_BEYOND.start
        formulas = [getattr(self.model, "density", self.model), *self.probes]
        is_early, has_users = self.is_early, any(map(is_users, formulas))
        return Space(self.model, grid, self.candles, self.parameters, fixed, is_early, has_users)

    def terms(self, grid: Grid) -> tuple[Term, ...]:
        """Compress the data."""
        universe = Listener(self._starts, self.candles)
        return tuple(Term.of(group, grid, universe) for group in self.groups)

    def likelihood(self, grid: Grid, terms: tuple[Term, ...]) -> tuple[Likelihood, Degeneracy]:
        """Return the likelihood, with one parameter held for each flat direction."""
        space = self.space(grid)
        # Radiation depends on H₀, but far too weakly to count as a measurement of it.
        degeneracy = Degeneracy.of(Likelihood(space.with_fixed({RADIATION.name: 0.0}), terms))
        held = {name: self.parameters[name].start for name in degeneracy.to_hold()}
        return Likelihood(space.with_fixed(held), terms), degeneracy


def flat_and_free(*probes: Probe) -> Setup:
    """Return the setup of a free expansion rate with no curvature."""
    return Setup(probes, FreeRate(), {"omega_k": 0.0})
