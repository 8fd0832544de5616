"""The universes that a fit chooses among, and the coordinates in which a solver sees them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from .._batch import Inputs, Values, evaluate, linearize
from .._checks import Array
from .._cosmology.grid import Grid
from .._cosmology.gridded import bounded_exp
from .._cosmology.models import Model
from .._cosmology.parameters import Parameter
from .._cosmology.universe import Candles, OfUniverse, Universe

#: The free curves' key among the inputs of a formula. The others are the parameters' names.
CURVES = "the free curves"


@dataclass(frozen=True)
class Space:
    """A point is K values of free curves at the nodes, and then P free parameters.

    The curves are the model's, if it has one, and then the candles' drift, if that is free.
    A ``logarithmic`` parameter's coordinate is its logarithm, and a ``squared`` one's its square.
    """

    model: Model
    grid: Grid
    candles: Candles
    parameters: Mapping[str, Parameter]
    #: The values of the parameters that are not fitted: one for all members, or one for each.
    fixed: Mapping[str, float | Array]
    #: Whether the universes continue from the last data to the CMB.
    is_early: bool = False
    #: Whether the model or any probe is a user's own.
    has_users_formulas: bool = False

    @cached_property
    def free(self) -> tuple[str, ...]:
        """The names of the P parameters."""
        return tuple(name for name in self.parameters if name not in self.fixed)

    @property
    def has_free_drift(self) -> bool:
        """Whether the last curve is the candles'."""
        return self.candles.drift == "free"

    @property
    def curve_names(self) -> list[str]:
        """The free curves, in their order."""
        is_free = {"expansion": self.model.has_curve, "drift": self.has_free_drift}
        return [name for name in is_free if is_free[name]]

    @cached_property
    def n_curve_values(self) -> int:
        """K: the number of values of all free curves."""
        return len(self.grid) * len(self.curve_names)

    def position(self, name: str) -> int:
        """Return a free parameter's place in the point."""
        return self.n_curve_values + self.free.index(name)

    def points(self, curves: Array, coordinates: Array) -> Array:
        """Join curves (B, number of curves, at least this grid's nodes) and parameters (B, P)."""
        nodes = curves[:, :, : len(self.grid)].reshape(len(curves), self.n_curve_values)
        return np.hstack([nodes, coordinates])

    @cached_property
    def is_logarithmic(self) -> Array:
        """For each of the P parameters."""
        return np.array([self.parameters[name].logarithmic for name in self.free], dtype=bool)

    @cached_property
    def is_squared(self) -> Array:
        """For each of the P parameters."""
        return np.array([self.parameters[name].squared for name in self.free], dtype=bool)

    @property
    def start(self) -> Array:
        """The coordinates (P,) at which the parameters start."""
        return self.coordinates(np.array([self.parameters[name].start for name in self.free]))

    @cached_property
    def bounds(self) -> Array:
        """The lowest and highest coordinates (2, P) of the parameters."""
        values = [self.parameters[name].bounds for name in self.free]
        return self.coordinates(np.reshape(values, (-1, 2)).T)

    @np.errstate(divide="ignore")
    def coordinates(self, values: Array) -> Array:
        """Convert the parameters' values (..., P) to their coordinates."""
        positive = np.maximum(values, 0)
        plain_or_squared = np.where(self.is_squared, positive**2, values)
        return np.where(self.is_logarithmic, np.log(positive), plain_or_squared)

    def of_parameters(self, array: Array) -> Array:
        """Return the parameters' part (..., P) of an array (..., K + P)."""
        return array[..., self.n_curve_values :]

    def values(self, points: Array) -> Array:
        """Return the free parameters' values (B, P)."""
        coordinates = self.of_parameters(points)
        values = np.where(self.is_logarithmic, bounded_exp(coordinates), coordinates)
        if (squared := self.is_squared).any():  # kept just above zero, where they have no slope
            values[:, squared] = np.sqrt(values[:, squared].clip(0) + 1e-12 * self.start[squared])
        return values

    def is_allowed(self, points: Array) -> Array:
        """Tell where the model's prior is not zero, beyond each parameter's own bounds."""
        return np.broadcast_to(self.model.is_allowed(self.inputs(points)), len(points))

    def scattered(self, coordinates: Array, rng: np.random.Generator) -> Array:
        """Move each parameter (B, P) that has two bounds to anywhere between them."""
        lowest, highest = self.bounds
        is_bounded, moved = np.isfinite(highest - lowest), coordinates.copy()
        shape = len(moved), is_bounded.sum()
        moved[:, is_bounded] = rng.uniform(lowest[is_bounded], highest[is_bounded], shape)
        return moved

    def with_fixed(self, values: Mapping[str, float | Array]) -> Self:
        """Fix further parameters, or change the values of fixed ones."""
        return replace(self, fixed={**self.fixed, **values})

    def __getitem__(self, members: slice | Array) -> Self:
        by_member = {k: v[members] for k, v in self.fixed.items() if isinstance(v, np.ndarray)}
        return self.with_fixed(by_member) if by_member else self

    @cached_property
    def extended(self) -> Self:
        """The same space with the free curve beyond the data, if it is free there."""
        return self if self.is_early else replace(self, grid=self.grid.extended)

    @property
    def whole_grid(self) -> Grid:
        """The grid on which the universes are held."""
        return self.grid.to_recombination if self.is_early else self.grid

    def inputs(self, points: Array) -> Inputs:
        """Name the parts of points (B, K + P), and add the fixed parameters."""
        named = {**self.fixed, **dict(zip(self.free, self.values(points).T, strict=True))}
        inputs = {name: named[name] for name in self.parameters}
        return {**inputs, CURVES: points[:, : self.n_curve_values]}

    def universe(self, inputs: Values) -> Universe:
        """Return the universe that a formula's inputs stand for."""
        values = {name: inputs[name] for name in self.parameters}
        n_nodes, curves, candles = len(self.grid), inputs[CURVES], self.candles
        curve = curves[:n_nodes] - curves[0] if self.model.has_curve else None
        if self.has_free_drift:
            drift = curves[-n_nodes:] - curves[-n_nodes]
            beyond = np.zeros(len(self.whole_grid) - n_nodes) + drift[-1]  # it stays as it is
            nodes = np.concatenate([drift, beyond]) if len(beyond) else drift
            candles = candles._replace(curve=partial(self.whole_grid.interpolate, nodes))
        return self.model.universe(self.whole_grid, curve, values, candles)

    def evaluate(self, formula: OfUniverse, points: Array) -> Array:
        """Return a formula's result (B, n) in the universes of points (B, K + P)."""
        return evaluate(lambda inputs: formula(self.universe(inputs)), self.inputs(points))

    def linearize(
        self, formula: OfUniverse, points: Array, by_curve: bool = True
    ) -> tuple[Array, Array]:
        """Return a formula's result (B, n), and its derivatives (B, n, K + P), or (B, n, P)."""
        varied = (CURVES, *self.free) if self.n_curve_values and by_curve else self.free
        inputs = self.inputs(points)
        result, slopes = linearize(lambda named: formula(self.universe(named)), inputs, varied)
        values = self.values(points)
        by_coordinate = np.where(self.is_logarithmic, values, 1)
        by_coordinate[:, self.is_squared] = 0.5 / values[:, self.is_squared]
        of_curves = np.ones((len(points), slopes.shape[2] - len(self.free)))
        by_coordinate = np.concatenate([of_curves, by_coordinate], axis=1)
        return result, np.multiply(slopes, by_coordinate[:, None, :], order="C")
