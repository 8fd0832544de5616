"""What each kind of measurement observes. A new probe is one function here."""

from collections.abc import Callable
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from .._checks import Array, require_positive
from .._covariance import Covariance
from .._hubble_law import hubble_law
from ..datasets import BAO, Chronometers, GaussianPrior, HubbleDiagram
from . import formulas
from .grid import Grid


class Symbols:
    """The state (ln E, ln D, parameters, 1), as the columns of an identity matrix."""

    def __init__(self, grid: Grid, names: tuple[str, ...], steps: tuple[float, ...]) -> None:
        self.grid, self.names, self.steps, self.z = grid, names, steps, np.expm1(grid.x)
        k = len(grid)
        self._rate, self._distance, self._rest = np.hsplit(
            np.eye(2 * k + len(names) + 1), [k, 2 * k]
        )

    def log_rate(self, z: Array) -> Array:
        return self._rate @ self.grid.basis(z).T

    def log_distance(self, z: Array) -> Array:
        return self._distance @ self.grid.basis(z).T

    def parameter(self, name: str) -> Array:
        return self._rest[:, [self.names.index(name)]]

    def constant(self, value: Any) -> Array:
        return self._rest[:, -1:] * value


class Observable(NamedTuple):
    """The model ``values = basis(rows) @ g(state @ design) + noise``; g is exp or nothing."""

    design: Array
    exponential: bool
    basis: Callable[[Any], Array]
    values: Array
    cov: Covariance


@singledispatch
def observe(data: Any, state: Symbols) -> Observable:  # noqa: ARG001
    """Return the model of a probe's measurements."""
    raise TypeError(
        f"A probe must be a HubbleDiagram, Chronometers, BAO or GaussianPrior, not {data!r}."
    )


@observe.register
def _magnitudes(data: HubbleDiagram, state: Symbols) -> Observable:
    require_positive(data.z, "The redshifts of magnitudes")
    remainder = data.y - hubble_law(data.z)
    level = remainder.mean()  # taken out of both sides, so that χ² loses no digits
    smooth = formulas.magnitude_remainder(state, state.z) - state.constant(level)
    steps = [state.parameter(formulas.step_name(z)) for z in state.steps]

    def basis(rows: Any) -> Array:
        z = data.z[rows]
        curve = state.grid.basis(z)
        return np.hstack([curve, z[:, None] >= state.steps]) if steps else curve

    return Observable(np.hstack([smooth, *steps]), False, basis, remainder - level, data.cov)


@observe.register
def _chronometers(data: Chronometers, state: Symbols) -> Observable:
    design = formulas.log_hubble_rate(state, state.z)
    return Observable(design, True, lambda rows: state.grid.basis(data.z[rows]), data.y, data.cov)


@observe.register
def _bao(data: BAO, state: Symbols) -> Observable:
    rows = zip(data.quantity, data.X, strict=True)
    design = np.hstack([formulas.log_distance(state, name, z) for name, z in rows])
    design = design - state.parameter("log_rd")
    return Observable(design, True, np.eye(len(data)).__getitem__, data.y, data.cov)


@observe.register
def _prior(prior: GaussianPrior, state: Symbols) -> Observable:
    if prior.parameter == "M_B":
        design = formulas.absolute_magnitude(state)
    elif prior.parameter == "H0":
        design = state.parameter("log_H0")
    else:
        design = formulas.log_sound_horizon(state)
    values, cov = np.array([prior.mean]), Covariance.from_errors([prior.std])
    return Observable(design, prior.parameter != "M_B", np.eye(1).__getitem__, values, cov)
