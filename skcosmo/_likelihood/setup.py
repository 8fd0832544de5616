"""Assembling probes and a model into a likelihood, and refusing what cannot be fitted."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from .._checks import MAX_REDSHIFT, require_positive
from .._cosmology.grid import Grid
from .._cosmology.models import FreeRate, Model
from .._cosmology.parameters import (
    COSMOLOGICAL,
    EARLY,
    GROWTH_INDEX,
    LOG_DRIFT,
    M_B,
    RADIATION,
    REMEDIES,
    W_BEYOND,
    Parameter,
)
from .._cosmology.recombination import GRID_END
from .._cosmology.universe import Candles
from ..datasets._naming import NamedProbe, NamedProbes, correlated_groups, name_probes
from ..datasets._needs import Listener, Needs, needs_of
from ..datasets._overlap import is_summary, require_independent
from ..datasets._probe import Probe
from ..datasets._standard_probes import ParameterProbe
from .degeneracy import Degeneracy
from .likelihood import Likelihood
from .space import Space
from .terms import Term

#: Where the first panel ends for a model that is fitted to the CMB alone.
_USUAL_REACH = 3.0
_NO_CURVATURE = (
    "These data do not determine the curvature, which shows only in distances against expansion "
    "rates. To fit it, add BAO with both D_M and D_H, or use supernovae together with chronometers."
)
_NO_DRIFT = (
    "These data cannot tell a drift in M_B from a change in the distances. Add a probe that holds "
    "the expansion by itself, such as BAO or chronometers."
)
_NO_GROWTH_INDEX = (
    "With a free expansion, growth cannot tell its index from Ω_m. Add the CMB or a prior on "
    "omega_m, or fit a parametric model."
)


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
    def _of_candles(self) -> list[Parameter]:
        return Candles(steps=self.steps, drift=self.drift).parameters

    @cached_property
    def named(self) -> NamedProbes:
        """The probes, with their names and their parameters' columns."""
        reserved = [*self.model.parameters, *self._of_candles]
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
        return found | {parameter.name: parameter for parameter in self._of_candles}

    @cached_property
    def _starts(self) -> dict[str, float]:
        return {name: p.start for name, p in self._late_parameters.items()} | dict(self.fixed)

    @cached_property
    def _needs(self) -> list[Needs]:
        return [needs_of(named, self._starts, self.candles) for named in self.named.probes]

    @property
    def has_fitted_scatter(self) -> bool:
        """Whether any probe's covariance depends on parameters."""
        return any(probe.scatter for probe in self.probes)

    def reads(self, name: str) -> bool:
        """Tell whether any probe's formula reads a parameter itself."""
        return any(name in needs.parameters for needs in self._needs)

    @cached_property
    def is_early(self) -> bool:
        """Whether the fit reaches the early universe, and so has radiation and computes r_d."""
        return any(needs.is_early for needs in self._needs)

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
        asked = np.array([z for needs in self._needs for z in needs.redshifts])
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

    def check(self) -> None:
        """Refuse data that count twice, priors that bear on nothing, and empty layers."""
        for a, b in combinations(self.probes, 2):
            require_independent(a, b)
        for diagram in self.named.diagrams:
            require_positive(diagram.probe.z, "The redshifts of magnitudes")
        self._check_priors()
        if self.is_early:
            self._check_early_mocks()
        if self.steps:
            self._check_steps()
        if self.drift and not self.named.diagrams:
            raise ValueError("A drift in M_B needs a Hubble diagram.")
        if GROWTH_INDEX.name in self.parameters and not self.reads(GROWTH_INDEX.name):
            raise ValueError(f"growth_index {REMEDIES['sigma8']}")
        if self.model.has_curve and GROWTH_INDEX.name in self.parameters:
            self._check_growth_index()

    def _check_growth_index(self) -> None:
        pair = {"omega_m", GROWTH_INDEX.name}
        apart = [needs.parameters for needs in self._needs if "sigma8" not in needs.parameters]
        if not (self.is_early or any(pair.intersection(held) for held in (self.fixed, *apart))):
            raise ValueError(_NO_GROWTH_INDEX)

    def _check_priors(self) -> None:
        pairs = list(zip(self.probes, self._needs, strict=True))
        read = {
            n for p, needs in pairs if not isinstance(p, ParameterProbe) for n in needs.parameters
        }
        for prior in (probe for probe in self.probes if isinstance(probe, ParameterProbe)):
            for name in prior.quantity.tolist():
                if name == W_BEYOND.name and not (self.is_early and self.model.has_curve):
                    raise ValueError(
                        "w_beyond belongs to a free curve that is fitted with the CMB."
                    )
                if name in self.fixed:
                    raise ValueError(
                        f"{prior.name} cannot be used, since {name} is fixed at "
                        f"{self.fixed[name]:g}. Let it be fitted, or leave the prior out."
                    )
                if (
                    name in ("M_B", "r_d", "sigma8")
                    and name not in read
                    and name in self.parameters
                ):
                    raise ValueError(f"A prior on {name} {REMEDIES[name]}")

    def _check_early_mocks(self) -> None:
        pairs = zip(self.probes, self._needs, strict=True)
        rulers = [p for p, needs in pairs if needs.is_early or "r_d" in needs.parameters]
        horizons = [p.true_sound_horizon for p in rulers if p.true_sound_horizon is not None]
        if horizons and np.ptp(horizons) > 0.02:
            warnings.warn(
                f"These mocks have r_d from {min(horizons):.2f} to {max(horizons):.2f} Mpc. To "
                "simulate one universe, pass all probes to make_mock in one list.",
                stacklevel=2,
            )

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

    def model_free(self, probes: Sequence[Probe] | None = None) -> Setup:
        """Return the same probes, or some of them, with a free expansion rate as their model."""
        probes = self.probes if probes is None else tuple(probes)
        # A probe's formula may read the parameters of the model and of other probes.
        declared = {*name_probes(probes).parameters, *EARLY}
        declared |= {parameter.name for parameter in self._of_candles}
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
        has_users = any(map(is_users, formulas))
        return Space(
            self.model, grid, self.candles, self.parameters, fixed, self.is_early, has_users
        )

    def terms(self, grid: Grid) -> tuple[Term, ...]:
        """Compress the data."""
        return tuple(
            Term.of(group, grid, Listener(self._starts, self.candles)) for group in self.groups
        )

    def likelihood(self, grid: Grid, terms: tuple[Term, ...]) -> tuple[Likelihood, Degeneracy]:
        """Return the likelihood, with one parameter held for each flat direction."""
        space = self.space(grid)
        # Radiation depends on H₀, but far too weakly to count as a measurement of it.
        degeneracy = Degeneracy.of(Likelihood(space.with_fixed({RADIATION.name: 0.0}), terms))
        held = {name: self.parameters[name].start for name in degeneracy.to_hold()}
        return Likelihood(space.with_fixed(held), terms), degeneracy

    def require_enough_data(self, degeneracy: Degeneracy, terms: tuple[Term, ...]) -> None:
        """Refuse a fit that leaves undetermined what it was asked to find."""
        if "omega_k" not in self.fixed and (
            not degeneracy.is_determined("omega_k")
            or (degeneracy.space.n_curve and degeneracy.curve_can_imitate("omega_k"))
        ):
            raise ValueError(_NO_CURVATURE)
        of_model = [p.name for p in self.model.parameters if p.name not in COSMOLOGICAL]
        of_model += [] if self.model.has_curve else ["omega_m"]
        for name in [parameter.name for parameter in self._of_candles] + of_model:
            degeneracy.require_parameter(name)
        if self.drift and self._drift_is_distance(degeneracy.space.grid, terms, of_model):
            raise ValueError(_NO_DRIFT)

    def _drift_is_distance(self, grid: Grid, terms: tuple[Term, ...], of_model: list[str]) -> bool:
        """Tell whether a free expansion can undo a drift, or a free drift a model's parameter."""
        drift, names = ("log", [LOG_DRIFT.name]) if self.model.has_curve else ("free", of_model)
        degeneracy = replace(self, drift=drift).likelihood(grid, terms)[1]
        return any(degeneracy.curve_can_imitate(n) for n in names if n in degeneracy.space.free)
