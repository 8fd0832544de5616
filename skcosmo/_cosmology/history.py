"""Fitted expansion histories: one row per draw, held at the grid's nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._checks import Array, as_floats, require, require_positive
from .._hubble_law import H_UNIT, MAG, is_distance_modulus
from . import formulas
from .expansion import Expansion, dark_energy_link
from .grid import Grid
from .likelihood import Likelihood

MISSING = {
    "log_H0": (
        "needs a distance scale, which these data do not give. Add chronometers or a "
        "GaussianPrior to probes=, or pass absolute_magnitude= or H0= to reconstruct."
    ),
    "offset": "needs supernovae. Add a HubbleDiagram to probes=, or pass absolute_magnitude=.",
    "log_rd": "needs BAO data among the probes.",
    "omega_m": "needs the matter density. Pass omega_m=, as a number or as one value per draw.",
}


class Undetermined(ValueError):
    """The fit lacks the probe that would determine a quantity."""


@dataclass(frozen=True)
class History:
    """The curves are the polynomials through their node values, so derivatives are exact."""

    grid: Grid
    #: "rate" (ln E), "distance" (ln D) and "I", where the network gives them.
    nodes: Mapping[str, Array]
    #: Only those that the fit determines or was given.
    parameters: Mapping[str, Array]
    steps: tuple[float, ...]

    @classmethod
    def from_outputs(
        cls, likelihood: Likelihood, outputs: Array, fitted: Array, steps: tuple[float, ...]
    ) -> Self:
        """Build from the networks' outputs on the extended grid and their free parameters."""
        grid, parameters = likelihood.grid.extended, likelihood.values(fitted)
        curves = Expansion(grid, likelihood.link, outputs, parameters)
        nodes = {"distance": curves.log_distance}
        if curves.log_rate is not None:
            nodes["rate"] = curves.log_rate
        if likelihood.link is dark_energy_link:
            nodes["I"] = curves.output
        else:
            del parameters["omega_m"]
        return cls(grid, nodes, parameters, steps)

    def __len__(self) -> int:
        return len(self.nodes["distance"])

    def __getitem__(self, rows: Any) -> Self:
        nodes, parameters = (
            {k: v[rows] for k, v in d.items()} for d in (self.nodes, self.parameters)
        )
        return replace(self, nodes=nodes, parameters=parameters)

    @property
    def z_max(self) -> float:
        """The highest redshift of the data."""
        return float(np.expm1(self.grid.edges[1]))

    def given(self, omega_m: Any = None, absolute_magnitude: Any = None, H0: Any = None) -> Self:
        """Add what the user knows from elsewhere, as numbers or one value per draw."""
        known, nodes = dict(self.parameters), dict(self.nodes)
        if omega_m is not None:
            known["omega_m"] = self._column(omega_m, "omega_m")
            if not ((known["omega_m"] >= 0) & (known["omega_m"] < 1)).all():
                raise ValueError("omega_m must be at least 0 and below 1.")
            nodes.pop("I", None)  # it belongs to the fit's own Ω_m
        if H0 is not None:
            if "log_H0" in known:
                raise ValueError("This fit has its own H0. Leave H0 out.")
            require_positive(rate := self._column(as_floats(H0, H_UNIT), "H0"), "H0")
            known["log_H0"] = np.log(rate)
        if absolute_magnitude is not None:
            magnitude = self._column(absolute_magnitude, "absolute_magnitude")
            if "offset" not in known:
                known["offset"] = formulas.offset_of(magnitude, self.parameter("log_H0"))
            elif "log_H0" not in known:
                if is_distance_modulus(known["offset"].mean()) != (abs(magnitude.mean()) < 10):
                    raise ValueError(
                        "absolute_magnitude must be near −19 for apparent magnitudes, and near 0 "
                        "for distance moduli. For those, H0= is plainer."
                    )
                known["log_H0"] = (formulas.offset_of(magnitude, 0) - known["offset"]) / MAG
            else:
                raise ValueError("This fit determines M_B itself. Leave absolute_magnitude out.")
        return replace(self, nodes=nodes, parameters=known)

    def _column(self, value: Any, name: str) -> Array:
        column = as_floats(value).reshape(-1, 1)
        if len(column) not in (1, len(self)) or not np.isfinite(column).all():
            raise ValueError(f"{name} must be one finite number, or one per draw ({len(self)}).")
        return column + np.zeros((len(self), 1))

    def parameter(self, name: str) -> Array:
        if name not in self.parameters:
            raise Undetermined(MISSING[name])
        return self.parameters[name]

    def constant(self, value: Any) -> Any:
        return value

    def curve(self, name: str, z: Array, order: int = 0) -> Array:
        """Interpolate a stored curve, or its order-th derivative by x = ln(1 + z)."""
        limit = np.expm1(self.grid.edges[-1])
        rule = f"at most {limit:.3g}, ten times the 1 + z of the last data"
        require(z <= limit, z, "Redshifts to predict at", rule)
        basis = self.grid.basis(z, order)
        used = self.grid.sizes[0] if z.max() <= self.z_max * (1 - 1e-12) else None
        return self.nodes[name][:, :used] @ basis[:, :used].T

    def log_distance(self, z: Array) -> Array:
        return self.curve("distance", z)

    def log_rate(self, z: Array, order: int = 0) -> Array:
        if "rate" in self.nodes:
            return self.curve("rate", z, order)
        # The direct network gives D, and 1/E = d(xD)/dz. Where a draw's distance stops growing,
        # its H has passed through infinity, and stays there.
        x, slope = np.log1p(z), self.curve("distance", z, 1)
        growth = np.maximum(1 + x * slope, 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            if order == 0:
                return x - self.log_distance(z) - np.log(growth)
            bend = (slope + x * self.curve("distance", z, 2)) / growth
        return np.where(growth > 0, 1 - slope - bend, np.inf)

    def magnitude_steps(self, z: Array) -> Array:
        """Return M_B(z) − M_B(0), in mag."""
        total = np.zeros((len(self), 1))
        for at in self.steps:
            total = total + self.parameter(formulas.step_name(at)) * (z >= at)
        return total


def stack(histories: Sequence[History]) -> History:
    """Join the draws of several chunks of one fit."""

    def join(parts: list[Mapping[str, Array]]) -> dict[str, Array]:
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    nodes, parameters = join([h.nodes for h in histories]), join([h.parameters for h in histories])
    return replace(histories[0], nodes=nodes, parameters=parameters)
