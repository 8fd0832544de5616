"""χ² of all probes, for many members at once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from .._arrays import consecutive
from .._batch import Operand
from .._checks import Array
from .._cosmology.gridded import Smoothed
from .._cosmology.universe import Universe
from .space import Space
from .terms import Term


@dataclass(frozen=True)
class Likelihood:
    """χ² = |r|² + chi2_floor, at points (B, K + P). r has M entries, over all terms."""

    space: Space
    terms: tuple[Term, ...]

    def __getitem__(self, members: slice | Array) -> Self:
        if isinstance(members, slice) and members == slice(None):
            return self
        terms = tuple(term[members] for term in self.terms)
        return replace(self, space=self.space[members], terms=terms)

    @cached_property
    def slices(self) -> list[slice]:
        """Each term's place among the M entries."""
        return consecutive(term.size for term in self.terms)

    @property
    def placed_terms(self) -> Iterator[tuple[Term, slice]]:
        """Each term with that place."""
        return zip(self.terms, self.slices, strict=True)

    @cached_property
    def targets(self) -> Array:
        """The compressed data (B, M), whose noise is white."""
        n_members = max(len(term.target) for term in self.terms)
        return np.hstack([term.target + np.zeros((n_members, 1)) for term in self.terms])

    @property
    def chi2_floor(self) -> Array:
        """The part of χ² that no universe can remove."""
        return sum((t.weight * t.chi2_floor + t.log_determinant for t in self.terms), np.zeros(1))

    def with_terms(self, terms: Iterable[Term]) -> Self:
        """Return the likelihood of other terms, in the same space."""
        return replace(self, terms=tuple(terms))

    def with_targets(self, targets: Array) -> Self:
        """Replace the data."""
        return self.with_terms(replace(t, target=targets[:, at]) for t, at in self.placed_terms)

    def without_rows(self) -> Self:
        """Forget the catalogues, so that nothing large travels to a worker."""
        return self.with_terms(replace(term, catalogue=None) for term in self.terms)

    def _predict(self, universe: Universe) -> Operand:
        parts = [part.predict(universe) for term in self.terms for part in term.predictors]
        return np.concatenate(parts) if len(parts) > 1 else parts[0]

    def _whiten(self, columns: Array) -> Array:
        """Apply each term's W to its entries of an array of shape (B, M, k)."""
        white = [t.whiten(columns[:, at]) for t, at in self.placed_terms]
        if len(white) == 1:
            return white[0]
        n_members = max(map(len, white))  # resampled rows give each member its own W
        white = [np.broadcast_to(part, (n_members, *part.shape[1:])) for part in white]
        return np.concatenate(white, axis=1)

    def _whiten_rows(self, rows: Array) -> Array:
        """Do the same for (B, M). The copy makes each member's row contiguous, for BLAS."""
        return self._whiten(rows.copy()[:, :, None])[:, :, 0]

    def predicted_targets(self, points: Array) -> Array:
        """Return the targets (B, M) that noise-free data of these points would have."""
        return self._whiten_rows(self.space.evaluate(self._predict, points))

    def linearize(self, points: Array) -> tuple[Array, Array]:
        """Return the residuals r (B, M), and their Jacobian J (B, M, K + P)."""
        predicted, slopes = self.space.linearize(self._predict, points)
        return self._whiten_rows(predicted) - self.targets, self._whiten(slopes)

    def misfit(self, points: Array) -> Array:
        """Return |r|², the part of χ² that some universe could remove."""
        return np.sum((self.predicted_targets(points) - self.targets) ** 2, axis=1)

    def chi2(self, points: Array) -> Array:
        """Return χ² for each member."""
        return self.misfit(points) + self.chi2_floor

    def chi2_by_term(self, point: Array) -> list[float]:
        """Return each term's χ² at one point (1, K + P)."""
        squares = (self.predicted_targets(point) - self.targets)[0] ** 2
        return [squares[at].sum() + term.chi2_floor.item() for term, at in self.placed_terms]

    def normal_equations(self, points: Array) -> tuple[Array, Array, Array]:
        """Return |r|², Jᵀr and JᵀJ for each member."""
        residuals, jacobian = self.linearize(points)
        for term, at in self.placed_terms:
            if term.weight != 1:
                residuals[:, at] *= term.weight**0.5
                jacobian[:, at] *= term.weight**0.5
        gradient = (residuals[:, None, :] @ jacobian)[:, 0]
        # The copy keeps numpy off its symmetric product, which is slower at these sizes.
        return np.sum(residuals**2, axis=1), gradient, jacobian.mT @ jacobian.copy()

    @property
    def largest_catalogue(self) -> Term | None:
        """The term whose rows go into mini-batches."""
        with_rows = [term for term in self.terms if term.catalogue is not None]
        return max(with_rows, key=lambda term: term.n_rows, default=None)

    @property
    def n_batch_rows(self) -> int:
        """The number of rows to cut into mini-batches."""
        return 1 if self.largest_catalogue is None else self.largest_catalogue.n_rows

    def batch(self, rows: Array) -> Self:
        """Keep some rows of the largest catalogue. The other terms count once per epoch."""
        largest, share = self.largest_catalogue, len(rows) / self.n_batch_rows
        if share == 1 or largest is None or largest.catalogue is None:
            return self
        cut = largest.from_catalogue(largest.catalogue, rows)
        return self.with_terms(
            cut if t is largest else replace(t, weight=share) for t in self.terms
        )

    def grid_error(self, point: Array) -> float:
        """Estimate the χ² that the grid's finite resolution is worth, at one point."""

        def change(universe: Universe) -> Operand:
            smoothed = Smoothed(universe, self.space.whole_grid)
            return self._predict(smoothed) - self._predict(universe)

        shifts = self.space.evaluate(change, point)
        return float(np.sum(self._whiten(shifts[:, :, None]) ** 2))
