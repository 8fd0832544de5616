"""Assembling probes and a model into a likelihood, and refusing what cannot be fitted."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from .._batch import Operand
from .._checks import MAX_REDSHIFT, Array, require_positive
from .._cosmology.grid import Grid
from .._cosmology.models import Model
from .._cosmology.parameters import (
    COSMOLOGICAL,
    M_B,
    REMEDIES,
    Parameter,
    UnknownParameter,
    step_parameter,
)
from .._cosmology.universe import Candles, Universe
from ..datasets._naming import NamedProbe, NamedProbes, correlated_groups, name_probes
from ..datasets._overlap import is_summary, require_independent
from ..datasets._probe import Probe
from ..datasets._standard_probes import ParameterProbe
from .degeneracy import Degeneracy
from .likelihood import Likelihood
from .space import Space
from .terms import Term

_NO_CURVATURE = (
    "These data do not determine the curvature, which shows only in distances against expansion "
    "rates. To fit it, add BAO with both D_M and D_H, or use supernovae together with chronometers."
)


class _Listener(Universe):
    """A coasting universe that notes how far a formula reaches, and which parameters it reads."""

    def __init__(self, values: Mapping[str, float], candles: Candles) -> None:
        super().__init__(values, candles)
        self.redshifts: list[float] = []
        self.names: set[str] = set()

    def parameter(self, name: str) -> Operand:
        self.names.add(name)
        return super().parameter(name)

    def log_rate(self, z: Array, order: int = 0) -> Array:
        return self.log_distance(z) + (1 if order else np.log1p(z))

    def log_distance(self, z: Array, order: int = 0) -> Array:  # noqa: ARG002
        self.redshifts += [z.min(), z.max()] if z.size else []
        return np.zeros(z.shape)


@dataclass(frozen=True)
class Setup:
    """What is fitted to what."""

    probes: tuple[Probe, ...]
    model: Model
    #: The parameters that the user has fixed.
    fixed: Mapping[str, float]
    #: The redshifts at which M_B may jump.
    steps: tuple[float, ...] = ()

    @cached_property
    def named(self) -> NamedProbes:
        """The probes, with their names and their parameters' columns."""
        own = [*self.model.parameters, *map(step_parameter, self.steps)]
        return name_probes(self.probes, [parameter.name for parameter in own])

    @cached_property
    def groups(self) -> list[list[NamedProbe]]:
        """The probes of each term."""
        return [[self.named.probes[i] for i in group] for group in correlated_groups(self.probes)]

    @cached_property
    def candles(self) -> Candles:
        """The first Hubble diagram's zero point, and the steps in it."""
        return Candles(next(iter(self.named.zero_points), M_B.name), self.steps)

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """Every parameter that the universe has, whether or not the data determine it."""
        found = {k: v for k, v in self.named.parameters.items() if k not in COSMOLOGICAL}
        found.setdefault(self.candles.zero_point, M_B)
        found |= COSMOLOGICAL
        for declared in (*self.named.parameters.values(), *self.model.parameters):
            if declared.name in COSMOLOGICAL:  # it can only be given another start and bounds
                declared = found[declared.name].starting_like(declared)
            found[declared.name] = declared
        return found | {step.name: step for step in map(step_parameter, self.steps)}

    def _listener(self) -> _Listener:
        starts = {name: parameter.start for name, parameter in self.parameters.items()}
        return _Listener({**starts, **self.fixed}, self.candles)

    @cached_property
    def _needs(self) -> list[_Listener]:
        """What each probe asks of a universe."""
        listeners = []
        for named in self.named.probes:
            listeners.append(listener := self._listener())
            probe = named.probe
            if probe.smooth and len(probe) > 2:  # its first and last redshift tell all
                named = named._replace(probe=probe[[probe.z.argmin(), probe.z.argmax()]])
            try:
                with np.errstate(all="ignore"):
                    named.predict(listener)
            except UnknownParameter as error:
                raise ValueError(f"{named.name}: {error}{self._hint(error.name)}") from None
        return listeners

    def _hint(self, missing: str) -> str:
        if missing == M_B.name and self.candles.zero_point.endswith("mu_offset"):
            return " M_B needs apparent magnitudes, not distance moduli."
        return ""

    @cached_property
    def redshift_range(self) -> tuple[float, float]:
        """The lowest and highest redshift at which some probe asks for the universe."""
        asked = np.array([z for listener in self._needs for z in listener.redshifts])
        if not (asked > 0).any():
            raise ValueError("There are no data to fit, only priors.")
        if not ((asked >= 0) & (asked <= MAX_REDSHIFT)).all():
            raise ValueError(
                f"A probe asks for redshifts from {asked.min():g} to {asked.max():g}, but they "
                f"must be between 0 and {MAX_REDSHIFT}."
            )
        return float(asked.min()), float(asked.max())

    def check(self) -> None:
        """Refuse data that count twice, priors that bear on nothing, and empty layers."""
        for a, b in combinations(self.probes, 2):
            require_independent(a, b)
        for diagram in self.named.diagrams:
            require_positive(diagram.probe.z, "The redshifts of magnitudes")
        self._check_priors()
        if self.steps:
            self._check_steps()

    def _check_priors(self) -> None:
        pairs = list(zip(self.probes, self._needs, strict=True))
        read = {n for p, needs in pairs if not isinstance(p, ParameterProbe) for n in needs.names}
        for prior in (probe for probe in self.probes if isinstance(probe, ParameterProbe)):
            for name in prior.quantity.tolist():
                if name in self.fixed:
                    raise ValueError(
                        f"{prior.name} cannot be used, since {name} is fixed at "
                        f"{self.fixed[name]:g}. Let it be fitted, or leave the prior out."
                    )
                if name in ("M_B", "r_d") and name not in read:
                    raise ValueError(f"A prior on {name} {REMEDIES[name]}")

    def _check_steps(self) -> None:
        diagrams = [named.probe for named in self.named.diagrams]
        if not diagrams:
            raise ValueError("Steps in M_B need a Hubble diagram.")
        for diagram in diagrams:
            if is_summary(diagram):  # type: ignore[arg-type]
                raise ValueError(
                    f"Steps in M_B need single supernovae, but {diagram.name} is compressed or "
                    "binned, which smooths a step away. Use the full catalogue."
                )
        layers = np.searchsorted(self.steps, np.concatenate([d.z for d in diagrams]), "right")
        counts = np.bincount(layers, minlength=len(self.steps) + 1)
        if not counts.all():
            edges, empty = (0, *self.steps, np.inf), counts.argmin()
            raise ValueError(f"The bin from z = {edges[empty]:g} to {edges[empty + 1]:g} is empty.")

    def terms(self, grid: Grid) -> tuple[Term, ...]:
        """Compress the data."""
        return tuple(Term.of(group, grid, self._listener()) for group in self.groups)

    def likelihood(self, grid: Grid, terms: tuple[Term, ...]) -> tuple[Likelihood, Degeneracy]:
        """Return the likelihood, with one parameter held for each flat direction."""
        space = Space(self.model, grid, self.candles, self.parameters, self.fixed)
        degeneracy = Degeneracy.of(Likelihood(space, terms))
        held = {name: self.parameters[name].start for name in degeneracy.to_hold()}
        return Likelihood(space.with_fixed(held), terms), degeneracy

    def require_enough_data(self, degeneracy: Degeneracy) -> None:
        """Refuse a fit that leaves undetermined what it was asked to find."""
        if "omega_k" not in self.fixed and (
            not degeneracy.is_determined("omega_k")
            or (self.model.has_curve and degeneracy.curve_can_imitate("omega_k"))
        ):
            raise ValueError(_NO_CURVATURE)
        wanted = [step_parameter(z).name for z in self.steps]
        if not self.model.has_curve:
            own = [p.name for p in self.model.parameters if p.name not in COSMOLOGICAL]
            wanted += ["omega_m", *own]
        for name in wanted:
            degeneracy.require_parameter(name)
