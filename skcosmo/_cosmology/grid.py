"""Chebyshev nodes in x = ln(1 + z), on which every curve is held, integrated and interpolated."""

from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev, legendre

from .._arrays import consecutive
from .._batch import Operand
from .._checks import Array, require
from .recombination import GRID_END

MOST_NODES = 256
#: Beyond the data, curves continue on three short panels, to ten times the last 1 + z.
_OUTER_NODES = 12
_OUTER_EDGES = np.log(10) * np.array([0, 0.2, 0.55, 1])
#: A fit asks for the same few redshifts at every step. Matrices of up to this many rows are kept.
_CACHED_ROWS, _CACHED_MATRICES = 2048, 64
#: Stands for the distance between a node and a row that lies on it, by which we divide.
_NO_GAP = 1e-100


class _Rule(NamedTuple):
    """Matrices that act on values at the nodes of [0, 1]."""

    nodes: Array
    barycentric: Array
    to_coefficients: Array
    derivative: Array
    running_mean: Array


def _lobatto_points(n: int) -> Array:
    return -np.cos(np.linspace(0, np.pi, n))


def chebyshev_redshifts(start: float, stop: float, n: int) -> Array:
    """Return the redshifts of n nodes between two values of x, without a grid's matrices."""
    return np.expm1(start + (stop - start) * (_lobatto_points(n) + 1) / 2)


def even_redshifts(last: float, n: int) -> Array:
    """Return n redshifts from zero to the last, evenly spaced in x."""
    return np.expm1(np.linspace(0, np.log1p(last), n))


@cache
def _rule(n: int) -> _Rule:
    t = _lobatto_points(n)
    inverse = np.linalg.inv(chebyshev.chebvander(t, n - 1))
    derivative = 2 * chebyshev.chebvander(t, n - 2) @ chebyshev.chebder(inverse)
    # Gauss-Legendre on [0, x] is exact here, and has no 0/0 at the first node.
    points, weights = legendre.leggauss(n)
    inside = chebyshev.chebvander(np.outer(t + 1, points + 1) / 2 - 1, n - 1)
    barycentric = (-1.0) ** np.arange(n)
    barycentric[[0, -1]] /= 2
    return _Rule((t + 1) / 2, barycentric, inverse, derivative, weights / 2 @ inside @ inverse)


class _Panel(NamedTuple):
    """A range of x, and the place of its nodes among all."""

    rule: _Rule
    nodes: slice
    start: float
    width: float

    def basis(self, x: Array, order: int) -> Array:
        """Return the matrix (rows, nodes), by the barycentric formula (Berrut, Trefethen 2004)."""
        gaps = (x - self.start) / self.width - self.rule.nodes[:, None]  # (nodes, rows)
        gaps += _NO_GAP
        shares = np.divide(self.rule.barycentric[:, None], gaps, out=gaps)
        shares *= 1 / shares.sum(axis=0)
        if order == 0:
            return shares.T
        return shares.T @ np.linalg.matrix_power(self.rule.derivative / self.width, order)


class Grid:
    """Panels of Chebyshev-Lobatto nodes. The first reaches from z = 0 to the last data."""

    def __init__(self, edges: Array, sizes: tuple[int, ...]) -> None:
        self.edges, self.sizes = edges, sizes
        self._panels = [
            _Panel(_rule(sizes[i]), nodes, edges[i], edges[i + 1] - edges[i])
            for i, nodes in enumerate(consecutive(sizes))
        ]
        self.x = np.concatenate([p.start + p.width * p.rule.nodes for p in self._panels])
        self.z = np.expm1(self.x)
        self._matrices: dict[tuple[bytes, int], Array] = {}

    @classmethod
    def up_to(cls, z_max: float, n_nodes: int) -> Grid:
        """Return a grid of one panel."""
        return cls(np.array([0, np.log1p(z_max)]), (n_nodes,))

    @cached_property
    def extended(self) -> Grid:
        """The first panel, followed by the panels beyond the data."""
        edges = np.append(0, self.edges[1] + _OUTER_EDGES)
        return Grid(edges, self.sizes[:1] + (_OUTER_NODES,) * (len(edges) - 2))

    @cached_property
    def to_recombination(self) -> Grid:
        """The first panel, followed by one that reaches beyond the CMB."""
        edges = np.append(self.edges[:2], np.log1p(GRID_END))
        return Grid(edges, (self.sizes[0], max(3 * self.sizes[0] // 2, 24)))

    @cached_property
    def for_growth(self) -> Grid:
        """The same range, with a panel of its own for where dark energy fades."""
        last, end = self.to_recombination.edges[1:]
        return Grid(np.array([0, last, last + (end - last) / 4, end]), (self.sizes[0], 14, 16))

    @property
    def last_data(self) -> float:
        """The redshift at which the first panel ends."""
        return float(np.expm1(self.edges[1]))

    def __len__(self) -> int:
        return len(self.x)

    def __reduce__(self) -> tuple[type, tuple[Array, tuple[int, ...]]]:
        return Grid, (self.edges, self.sizes)

    @cached_property
    def running_mean(self) -> Array:
        """The matrix that takes f to (1/x) ∫₀ˣ f dx."""
        matrix, mean_so_far = np.zeros((len(self), len(self))), np.zeros(len(self))
        for rule, nodes, start, width in self._panels:
            x = self.x[nodes, None]
            earlier_share = np.divide(start, x, out=np.zeros_like(x), where=x > 0)
            matrix[nodes] = earlier_share * mean_so_far
            matrix[nodes, nodes] = (1 - earlier_share) * rule.running_mean
            mean_so_far = mean_so_far * start / (start + width)
            mean_so_far[nodes] = rule.running_mean[-1] * width / (start + width)
        return matrix

    def basis(self, z: Array, order: int = 0) -> Array:
        """Return the matrix that takes node values to their order-th x-derivative at z.

        It has columns only as far as the last panel that z reaches.
        """
        x, ends = np.log1p(z), self.edges[1:] * (1 + 1e-12)
        if x.max(initial=0) <= ends[0]:
            return self._panels[0].basis(x, order)
        rule = f"at most {self.z[-1]:.3g}, ten times the 1 + z of the last data"
        require(x <= self.edges[-1] * (1 + 1e-9), z, "Redshifts to predict at", rule)
        panel_of = np.searchsorted(ends[:-1], x)
        last = panel_of.max()
        matrix = np.zeros((len(x), self._panels[last].nodes.stop))
        for index, panel in enumerate(self._panels[: last + 1]):
            matrix[panel_of == index, panel.nodes] = panel.basis(x[panel_of == index], order)
        return matrix

    def _cached_basis(self, z: Array, order: int) -> Array:
        if len(z) > _CACHED_ROWS:
            return self.basis(z, order)
        key = z.tobytes(), order
        if (matrix := self._matrices.get(key)) is None:
            if len(self._matrices) >= _CACHED_MATRICES:
                self._matrices.clear()
            matrix = self._matrices[key] = self.basis(z, order)
        return matrix

    def interpolate(self, nodes: Operand, z: Array, order: int = 0) -> Operand:
        """Evaluate the polynomials through node values, or their order-th x-derivative, at z."""
        matrix = self._cached_basis(z.ravel(), order)
        values = matrix @ (nodes if matrix.shape[1] == len(nodes) else nodes[: matrix.shape[1]])
        return values if z.ndim == 1 else values.reshape(z.shape)

    @cached_property
    def smoothing(self) -> Array:
        """The matrix that drops each panel's two highest polynomials: about the grid's error."""
        matrix = np.zeros((len(self), len(self)))
        for rule, nodes, _, _ in self._panels:
            to_values = np.linalg.inv(rule.to_coefficients)
            matrix[nodes, nodes] = to_values[:, :-2] @ rule.to_coefficients[:-2]
        return matrix
