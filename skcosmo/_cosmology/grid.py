"""Chebyshev nodes in x = ln(1 + z), on which every curve is held, integrated and interpolated."""

from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev, legendre

from .._checks import Array

#: Beyond the data, curves continue on three short panels, to ten times the last 1 + z.
_OUTER_NODES = 12
_OUTER_EDGES = np.log(10) * np.array([0, 0.2, 0.55, 1])


class _Rule(NamedTuple):
    """Matrices that act on values at the nodes of [0, 1]."""

    nodes: Array
    to_coefficients: Array
    derivative: Array
    running_mean: Array


@cache
def _rule(n: int) -> _Rule:
    t = -np.cos(np.linspace(0, np.pi, n))
    inverse = np.linalg.inv(chebyshev.chebvander(t, n - 1))
    derivative = 2 * chebyshev.chebvander(t, n - 2) @ chebyshev.chebder(inverse)
    # Gauss-Legendre on [0, x] is exact here, and has no 0/0 at the first node.
    points, weights = legendre.leggauss(n)
    inside = chebyshev.chebvander(np.outer(t + 1, points + 1) / 2 - 1, n - 1)
    return _Rule((t + 1) / 2, inverse, derivative, weights / 2 @ inside @ inverse)


class Grid:
    """Panels of Chebyshev-Lobatto nodes. Training uses one, from z = 0 to the last data."""

    def __init__(self, edges: Array, sizes: tuple[int, ...]) -> None:
        self.edges, self.sizes = edges, sizes
        self._panels = [
            (_rule(size), slice(stop - size, stop), start, width)
            for size, stop, start, width in zip(
                sizes, np.cumsum(sizes), edges, np.diff(edges), strict=False
            )
        ]
        self.x = np.concatenate([at + width * rule.nodes for rule, _, at, width in self._panels])

    @classmethod
    def up_to(cls, z_max: float, n_nodes: int) -> "Grid":
        """Return the training grid."""
        return cls(np.array([0, np.log1p(z_max)]), (n_nodes,))

    @cached_property
    def extended(self) -> "Grid":
        """The training grid, followed by the panels beyond the data."""
        edges = np.append(0, self.edges[1] + _OUTER_EDGES)
        return Grid(edges, self.sizes + (_OUTER_NODES,) * (len(edges) - 2))

    def __len__(self) -> int:
        return len(self.x)

    def __reduce__(self) -> tuple[type, tuple[Array, tuple[int, ...]]]:
        return Grid, (self.edges, self.sizes)

    @cached_property
    def running_mean(self) -> Array:
        """The matrix that takes f to (1/x) ∫₀ˣ f dx."""
        matrix, so_far = np.zeros((len(self), len(self))), np.zeros(len(self))
        for rule, own, start, width in self._panels:
            x = self.x[own, None]
            share = np.divide(start, x, out=np.zeros_like(x), where=x > 0)
            matrix[own] = share * so_far
            matrix[own, own] = (1 - share) * rule.running_mean
            so_far = so_far * start / (start + width)
            so_far[own] = rule.running_mean[-1] * width / (start + width)
        return matrix

    def basis(self, z: Array, order: int = 0) -> Array:
        """Return the matrix that takes node values to their order-th x-derivative at z."""
        x = np.log1p(z)
        if len(self._panels) == 1:
            return self._panel_basis(0, x, order)
        matrix, panel = np.zeros((len(x), len(self))), np.searchsorted(self.edges[1:-1], x)
        for index in np.unique(panel):
            rows = panel == index
            matrix[rows, self._panels[index][1]] = self._panel_basis(index, x[rows], order)
        return matrix

    def _panel_basis(self, index: int, x: Array, order: int) -> Array:
        rule, _, start, width = self._panels[index]
        weights = rule.to_coefficients @ np.linalg.matrix_power(rule.derivative / width, order)
        return chebyshev.chebvander(2 * (x - start) / width - 1, len(rule.nodes) - 1) @ weights

    def tail(self, values: Array) -> Array:
        """Return the two highest polynomials' share of a curve: the size of the grid's error."""
        to_coefficients = self._panels[0][0].to_coefficients
        return values @ to_coefficients[-2:].T @ np.linalg.inv(to_coefficients)[:, -2:].T
