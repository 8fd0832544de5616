"""χ² of all probes, compressed so that its cost does not depend on the number of objects."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._checks import Array
from .expansion import Expansion, Link
from .grid import Grid
from .probes import Observable


@dataclass(frozen=True)
class Term:
    """One probe's χ² = |R g(state @ design) − t|² + rest, exactly.

    R (``factor``), t (``target``) and ``rest`` lead with an axis of members, of length 1 if
    all members share them.
    """

    design: Array
    exponential: bool
    factor: Array
    target: Array
    rest: Array

    @classmethod
    def compress(
        cls, seen: Observable, rows: Array | None = None, noise: Array | None = None
    ) -> Self:
        """Reduce the measurements, or some rows of them, with their full covariance.

        ``noise`` of shape (n, B) is added to the values, and gives each member its own target.
        """
        cov = seen.cov if rows is None else seen.cov[rows]

        def augmented(own: Any) -> Array:
            own = own if rows is None else rows[own]
            values = seen.values[own, None] + (0 if noise is None else noise[own])
            return np.hstack([seen.basis(own), values])

        return cls._from_gram(seen, cov.gram(augmented)[None])

    @classmethod
    def resample(cls, seen: Observable, counts: Array, rows: Any = slice(None)) -> Self:
        """Reduce independent measurements, of which member b drew row i ``counts[b, i]`` times."""
        white = np.column_stack([seen.basis(rows), seen.values[rows]]) / seen.cov.errors[rows, None]
        return cls._from_gram(seen, np.array([white.T * own @ white for own in counts[:, rows]]))

    @classmethod
    def _from_gram(cls, seen: Observable, gram: Array) -> Self:
        m = seen.design.shape[1]
        # The symmetric root exists for fewer rows than nodes, and ignores the rows' order.
        squares, axes = np.linalg.eigh(gram[:, :m, :m])
        measured = squares > 1e-14 * squares[:, -1:]
        roots = np.sqrt(np.where(measured, squares, 1))[:, None, :]
        axes = axes * measured[:, None, :]
        target = (gram[:, m:, :m] @ (axes / roots) @ axes.mT).reshape(-1, m)
        rest = gram[:, m:, m:].diagonal(axis1=1, axis2=2).ravel() - np.sum(target**2, axis=1)
        return cls(seen.design, seen.exponential, axes * roots @ axes.mT, target, rest.clip(0))

    def observed(self, state: Array) -> Array:
        """Return g(state @ design)."""
        linear = state @ self.design
        return np.exp(np.minimum(linear, 100)) if self.exponential else linear

    def whiten(self, observed: Array) -> Array:
        """Return R g."""
        return (self.factor @ observed[:, :, None])[:, :, 0]

    def weighted(self, weight: float) -> Self:
        """Multiply the χ² by ``weight``."""
        root = np.sqrt(weight)
        return replace(
            self, factor=root * self.factor, target=root * self.target, rest=weight * self.rest
        )

    def __getitem__(self, members: Any) -> Self:
        own = (select(array, members) for array in (self.factor, self.target, self.rest))
        return type(self)(self.design, self.exponential, *own)


@dataclass(frozen=True)
class Likelihood:
    """χ² as a function of a point: the network's output at the nodes, then the free parameters."""

    grid: Grid
    link: Link | None
    #: Every parameter's fixed or starting value, for each member or for all.
    parameters: Mapping[str, Array]
    free: tuple[str, ...]
    terms: tuple[Term, ...]

    def __getitem__(self, members: Any) -> Self:
        parameters = {name: select(value, members) for name, value in self.parameters.items()}
        return replace(self, parameters=parameters, terms=tuple(t[members] for t in self.terms))

    def with_targets(self, targets: Array) -> Self:
        """Replace the data by ``targets``, which holds all terms' t side by side."""
        own = np.hsplit(targets, np.cumsum([term.target.shape[1] for term in self.terms])[:-1])
        terms = [replace(term, target=t) for term, t in zip(self.terms, own, strict=True)]
        return replace(self, terms=tuple(terms))

    @property
    def targets(self) -> Array:
        """All terms' t side by side. Its noise is white."""
        n = max(len(term.target) for term in self.terms)
        return np.hstack([term.target + np.zeros((n, 1)) for term in self.terms])

    def predicted_targets(self, point: Array) -> Array:
        """Return the targets that noise-free data of this point would have."""
        state = self.state(point)[1]
        return np.hstack([term.whiten(term.observed(state)) for term in self.terms])

    def misfit(self, point: Array) -> Array:
        """Return the part of χ² that some curve could remove."""
        return np.sum((self.predicted_targets(point) - self.targets) ** 2, axis=1)

    @property
    def rest(self) -> Array:
        """The part of χ² that no curve can remove."""
        return sum((term.rest for term in self.terms), np.zeros(1))

    def chi2(self, point: Array) -> Array:
        """Return χ² for each member."""
        return self.misfit(point) + self.rest

    def values(self, fitted: Array) -> dict[str, Array]:
        """Return all parameters as columns, given the free ones."""
        values = {**self.parameters, **dict(zip(self.free, fitted.T, strict=True))}
        return {name: value[:, None] + np.zeros((len(fitted), 1)) for name, value in values.items()}

    def state(self, point: Array) -> tuple[Expansion, Array]:
        """Return the curves, and the state vector that the terms' designs act on."""
        k = len(self.grid)
        values = self.values(point[:, k:])
        curves = Expansion(self.grid, self.link, point[:, :k], values)
        log_rate = np.zeros_like(curves.output) if curves.log_rate is None else curves.log_rate
        one = np.ones((len(point), 1))
        return curves, np.hstack([log_rate, curves.log_distance, *values.values(), one])

    def __call__(self, point: Array) -> tuple[Array, Array, Array]:
        """Return the misfit |r|², Jᵀr and JᵀJ for each member, where J = dr/d(point)."""
        k, names = len(self.grid), list(self.parameters)
        curves, state = self.state(point)
        of_state = np.zeros((*state.shape, point.shape[1]))
        curves.jacobian(self.free, of_state[:, : 2 * k])
        for column, name in enumerate(self.free, k):
            of_state[:, 2 * k + names.index(name), column] = 1

        residuals, jacobians = [], []
        for term in self.terms:
            observed = term.observed(state)
            residuals.append(term.whiten(observed) - term.target)
            if term.exponential:
                jacobians.append(term.factor @ (observed[:, :, None] * (term.design.T @ of_state)))
            else:
                jacobians.append(term.factor @ term.design.T @ of_state)
        residual, jacobian = np.hstack(residuals), np.concatenate(jacobians, axis=1)
        misfit = np.sum(residual**2, axis=1)
        # The copy keeps numpy off its symmetric product, which is slower at these sizes.
        return misfit, (residual[:, None, :] @ jacobian)[:, 0], jacobian.mT @ jacobian.copy()

    def grid_error(self, point: Array) -> float:
        """Estimate the χ² that the grid's finite resolution is worth."""
        k, state = len(self.grid), self.state(point)[1]
        smoother = state.copy()
        for curve in (slice(k), slice(k, 2 * k)):
            smoother[:, curve] -= self.grid.tail(state[:, curve])
        shifts = [
            term.whiten(term.observed(state) - term.observed(smoother)) for term in self.terms
        ]
        return float(np.sum(np.hstack(shifts) ** 2))


def select(array: Array, members: Any) -> Array:
    """Index the axis of members, unless it has length 1 because all share the array."""
    return array if len(array) == 1 else array[members]
