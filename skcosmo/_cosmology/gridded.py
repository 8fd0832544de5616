"""Universes that are held as values at the grid's nodes. Their curves are the polynomials."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.special import hyp0f1

from .._batch import Operand, Values
from .._checks import Array
from .densities import dark_energy_today, other_densities
from .grid import Grid
from .growth import growth_at_nodes
from .universe import Candles, Universe, differentiate


def bounded_exp(exponent: Operand) -> Operand:
    """Exponentiate, but keep wild trial steps and far extrapolations finite."""
    return np.exp(np.clip(exponent, -60.0, 60.0))


def log_rate_of(z: Array, dark: Operand, values: Values) -> Operand:
    """Return ln E, given the dark energy's part of E² (paper 1, Eq. 2)."""
    return 0.5 * np.log(np.clip(other_densities(z, values) + dark, 1e-12, np.inf))


def density_change(z: Array, last: Operand, values: Values) -> Operand:
    """Return the change in I from the last late-time data to z: by default none."""
    return (1 + values.get("w_beyond", -1)) * np.log((1 + z) / (1 + last))


def continued_log_rate(z: Array, last: Operand, last_log_rate: Operand, values: Values) -> Operand:
    """Return ln E beyond a free curve, whose dark energy goes on from its last density."""
    dark = bounded_exp(2 * last_log_rate) - other_densities(last, values)
    return log_rate_of(z, dark * np.exp(3 * density_change(z, last, values)), values)


class GriddedUniverse(Universe):
    """Known on a grid. Structure began to grow long before its last data."""

    grid: Grid
    distance_nodes: Operand

    def log_distance(self, z: Array, order: int = 0) -> Operand:
        return self.grid.interpolate(self.distance_nodes, z, order)

    def log_rate_beyond(self, z: Array) -> Operand:
        """Return ln E from the last data to recombination."""
        last = np.array([self.grid.last_data])
        return continued_log_rate(z, last, self.log_rate(last), self.values)

    @cached_property
    def _growth_nodes(self) -> Operand:
        grid, n_first = self.grid.for_growth, self.grid.sizes[0]
        rates = self.log_rate(grid.z[:n_first]), self.log_rate_beyond(grid.z[n_first:])
        return growth_at_nodes(grid, np.concatenate(rates), self.values)

    def growth(self, z: Array) -> Operand:
        return self.grid.for_growth.interpolate(self._growth_nodes, z)


class RateUniverse(GriddedUniverse):
    """Given by ln E at the nodes. Distances follow by integration."""

    def __init__(self, grid: Grid, rate_nodes: Operand, values: Values, candles: Candles) -> None:
        super().__init__(values, candles)
        self.grid, self.rate_nodes = grid, rate_nodes

    @cached_property
    def distance_nodes(self) -> Operand:
        """ln(H₀ D_M / cx) at the nodes."""
        x, omega_k = self.grid.x, self.values["omega_k"]
        integrand = bounded_exp(x - self.rate_nodes)  # dz/E = (1 + z) dx/E
        distance = np.clip(self.grid.running_mean @ integrand, 1e-30, np.inf)
        if not (isinstance(omega_k, float) and omega_k == 0):
            # Curvature multiplies the flat distance χ by sinh(√u)/√u, with u = Ω_k χ² of either
            # sign. The antipode of a closed universe is at u = −π².
            u = np.clip(omega_k * (x * distance) ** 2, -9.8, 900.0)
            distance = distance * hyp0f1(1.5, u / 4)
        return np.log(distance)

    def log_rate(self, z: Array, order: int = 0) -> Operand:
        return self.grid.interpolate(self.rate_nodes, z, order)


class ContinuedUniverse(RateUniverse):
    """Free up to the last data, from where its dark energy goes on to the CMB."""

    def dark_energy_density(self, z: Array) -> Operand:
        # Far out, what matter and radiation leave of E² would be only the grid's error.
        last = self.grid.last_data
        change = density_change(np.maximum(z, last), last, self.values)
        return super().dark_energy_density(np.minimum(z, last)) * np.exp(3 * change)


class DensityUniverse(RateUniverse):
    """Given by the dark-energy density, as a function of redshift."""

    def __init__(
        self,
        grid: Grid,
        density: Callable[[Array], Operand],
        values: Values,
        candles: Candles,
    ) -> None:
        self._density, self._dark_today = density, dark_energy_today(values)
        rate_nodes = log_rate_of(grid.z, self._dark_today * density(grid.z), values)
        super().__init__(grid, rate_nodes, values, candles)

    def dark_energy_density(self, z: Array) -> Operand:
        return self._density(z)

    def log_rate_beyond(self, z: Array) -> Operand:
        return log_rate_of(z, self._dark_today * self._density(z), self.values)


class RoughDensityUniverse(DensityUniverse):
    """The same, for a density whose features would make the polynomial through ln E ring."""

    def log_rate(self, z: Array, order: int = 0) -> Operand:
        return differentiate(self.log_rate, z) if order else self.log_rate_beyond(z)  # exact


class IntegralUniverse(RateUniverse):
    """Given by I at the nodes, so the dark energy is positive."""

    def __init__(
        self,
        grid: Grid,
        integral_nodes: Operand,
        split: Values,
        values: Values,
        candles: Candles,
    ) -> None:
        self._dark_today = dark_energy_today(split)
        rate_nodes = log_rate_of(grid.z, self._dark_today * bounded_exp(3 * integral_nodes), split)
        super().__init__(grid, rate_nodes, values, candles)
        self._integral_nodes, self.split = integral_nodes, split

    def log_rate(self, z: Array, order: int = 0) -> Operand:
        # Between the nodes, the polynomial through ln E would not quite agree with that through I.
        if order:
            return differentiate(self.log_rate, z)
        density = bounded_exp(3 * self.dark_energy_integral(z))
        return log_rate_of(z, self._dark_today * density, self.split)

    def dark_energy_density(self, z: Array) -> Operand:
        return np.exp(3 * self.dark_energy_integral(z))

    def dark_energy_integral(self, z: Array) -> Operand:
        return self.grid.interpolate(self._integral_nodes, z)

    def equation_of_state(self, z: Array) -> Operand:
        return self.grid.interpolate(self._integral_nodes, z, 1) - 1


class DistanceUniverse(GriddedUniverse):
    """Given by ln(H₀ D_M / cx) at the nodes, and flat. The rate follows from 1/E = dD/dz."""

    def __init__(
        self, grid: Grid, distance_nodes: Operand, values: Values, candles: Candles
    ) -> None:
        super().__init__(values, candles)
        self.grid, self.distance_nodes = grid, distance_nodes

    def log_rate(self, z: Array, order: int = 0) -> Operand:
        # Where the distance stops growing, H has passed through infinity, and stays there.
        x, first = np.log1p(z), self.log_distance(z, 1)
        stretch = np.maximum(1 + x * first, 0)
        if order == 0:
            return x - self.log_distance(z) - np.log(stretch)
        bend = (first + x * self.log_distance(z, 2)) / stretch
        return np.where(stretch > 0, 1 - first - bend, np.inf)


class WithMatter(Universe):
    """Another universe's expansion, split into matter and dark energy at a different Ω_m."""

    def __init__(self, universe: Universe, omega_m: Operand) -> None:
        super().__init__(universe.values, universe.candles)
        self._universe, self.split = universe, {**universe.values, "omega_m": omega_m}

    def log_rate(self, z: Array, order: int = 0) -> Operand:
        return self._universe.log_rate(z, order)

    def log_distance(self, z: Array, order: int = 0) -> Operand:
        return self._universe.log_distance(z, order)

    def growth(self, z: Array) -> Operand:
        return self._universe.growth(z)  # as it was fitted


class Smoothed(Universe):
    """Another universe without the grid's two highest polynomials, to measure the grid's error."""

    def __init__(self, universe: Universe, grid: Grid) -> None:
        super().__init__(universe.values, universe.candles)
        self._universe, self._grid = universe, grid

    def _smooth(self, curve: Callable[[Array], Operand], z: Array, order: int) -> Operand:
        return self._grid.interpolate(self._grid.smoothing @ curve(self._grid.z), z, order)

    def log_rate(self, z: Array, order: int = 0) -> Operand:
        return self._smooth(self._universe.log_rate, z, order)

    def log_distance(self, z: Array, order: int = 0) -> Operand:
        return self._smooth(self._universe.log_distance, z, order)

    def dark_energy_density(self, z: Array) -> Operand:
        return self._universe.dark_energy_density(z)

    def growth(self, z: Array) -> Operand:
        return self._universe.growth(z)

    def magnitude_drift(self, z: Array, order: int = 0) -> Operand:
        if self.candles.curve is None:
            return super().magnitude_drift(z, order)
        return self._smooth(self._universe.magnitude_drift, z, order)
