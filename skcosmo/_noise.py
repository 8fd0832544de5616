"""The storage forms of a covariance matrix, behind one small interface."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import linalg

from ._arrays import chunks
from ._checks import Array
lazy from ._parallel import threads

#: Gives the requested rows of a tall matrix, so that the whole never has to exist.
type TallMatrix = Callable[[slice | Array], Array]

_CHUNK = 4096


class Noise(Protocol):
    """A positive-definite matrix C."""

    variances: Array
    independent: bool

    def row_variances(self) -> Array:
        """Return the diagonal without the systematics, where those are stored apart."""

    def dense(self) -> Array:
        """Return C."""

    def take(self, rows: Array) -> Noise:
        """Return the matrix of these rows and columns."""

    def gram(self, matrix: TallMatrix) -> Array:
        """Return Aᵀ C⁻¹ A."""

    def whiten(self, matrix: Array) -> Array:
        """Return W A, for some W with Wᵀ W = C⁻¹."""

    def solve(self, matrix: Array) -> Array:
        """Return C⁻¹ A."""

    def precisions(self) -> Array:
        """Return the diagonal of C⁻¹."""

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Return n rows of Gaussian noise."""

    def scaled(self, factor: float) -> Noise:
        """Return the matrix for errors that are ``factor`` times as large."""

    def widened(self, variances: Array) -> Noise:
        """Return the matrix with these added to its diagonal."""

    def log_determinant(self) -> float:
        """Return ln det C."""


class Dense:
    """Every entry stored."""

    independent = False

    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix
        self.variances = matrix.diagonal()

    def __reduce__(self) -> tuple[type, tuple[Array]]:
        return Dense, (self.matrix,)  # without the factor, which would double the size

    @cached_property
    def factor(self) -> Array:
        """The Cholesky factor, in the lower triangle. The upper one is never read."""
        # The transpose is the same matrix in LAPACK's memory order, which saves a copy.
        factor, failed_at = linalg.lapack.dpotrf(self.matrix.T, lower=True, clean=False)
        if not failed_at:
            # Rounding lets a singular matrix through, with pivots that are only rounding error.
            tiny = factor.diagonal() ** 2 < 1e-13 * self.variances
            failed_at = tiny.argmax() + 1 if tiny.any() else 0
        if failed_at:
            raise ValueError(
                f"The covariance is not positive definite (it fails at row {failed_at - 1}). "
                "Does it hold only the systematics, or the same row twice?"
            )
        return factor

    def row_variances(self) -> Array:
        return self.variances

    def dense(self) -> Array:
        return self.matrix.copy()

    def take(self, rows: Array) -> Dense:
        return Dense(self.matrix.take(rows, axis=0).take(rows, axis=1))

    def gram(self, matrix: TallMatrix) -> Array:
        white = self.whiten(matrix(slice(None)))
        return linalg.blas.dgemm(1.0, white, white, trans_a=True)  # numpy's threads would fight

    def whiten(self, matrix: Array) -> Array:
        return linalg.blas.dtrsm(1.0, self.factor, matrix, lower=True)

    def solve(self, matrix: Array) -> Array:
        return linalg.cho_solve((self.factor, True), matrix, check_finite=False)

    def precisions(self) -> Array:
        return linalg.lapack.dpotri(self.factor, lower=True)[0].diagonal().copy()

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        normal = rng.standard_normal((n, len(self.matrix)))
        return linalg.blas.dtrmm(1.0, self.factor, normal.T, lower=True).T

    def scaled(self, factor: float) -> Dense:
        return Dense(factor**2 * self.matrix)

    def widened(self, variances: Array) -> Dense:
        return Dense(self.matrix + np.diag(variances))

    def log_determinant(self) -> float:
        return 2 * np.log(self.factor.diagonal()).sum()


class LowRank:
    """diag(errors²) + U Uᵀ, where U may have no columns."""

    def __init__(self, errors: Array, systematics: Array) -> None:
        self.errors, self.systematics = errors, systematics
        self.independent = systematics.shape[1] == 0
        self.variances = self.row_variances() + np.einsum("ij,ij->i", systematics, systematics)

    def row_variances(self) -> Array:
        return self.errors**2

    def dense(self) -> Array:
        return np.diag(self.row_variances()) + self.systematics @ self.systematics.T

    def take(self, rows: Array) -> LowRank:
        return LowRank(self.errors[rows], self.systematics[rows])

    def gram(self, matrix: TallMatrix) -> Array:
        def whitened(rows: slice) -> Array:
            return matrix(rows) * (1 / self.errors[rows, None])

        def products(rows: slice, white: Array) -> Array:
            """Return Bᵀ B for these rows of B = [U A] / errors."""
            shifts = self.systematics[rows] * (1 / self.errors[rows, None])
            cross = shifts.T @ white
            return np.block([[shifts.T @ shifts, cross], [cross.T, white.T @ white]])

        first, *others = chunks(len(self.errors), _CHUNK)
        total = products(first, whitened(first))
        if others:  # this thread builds the next rows, while the pool multiplies
            with threads() as pool:
                total += sum(pool.map(products, others, map(whitened, others), buffersize=4))
        rank = self.systematics.shape[1]  # Woodbury's identity
        inner, cross = total[:rank, :rank] + np.eye(rank), total[:rank, rank:]
        return total[rank:, rank:] - cross.T @ np.linalg.solve(inner, cross)

    @cached_property
    def _modes(self) -> tuple[Array, Array]:
        """The directions (n, k) in which systematics add noise, and the share to take out."""
        directions, sizes, _ = np.linalg.svd(self.systematics / self.errors[:, None], False)
        return directions, 1 - (1 + sizes**2) ** -0.5

    def whiten(self, matrix: Array) -> Array:
        white = matrix / self.errors[:, None]
        if not self.independent:
            directions, shares = self._modes
            white -= (directions * shares) @ (directions.T @ white)
        return white

    def solve(self, matrix: Array) -> Array:
        # W is a symmetric matrix times the inverse errors.
        return self.whiten(self.errors[:, None] * self.whiten(matrix)) / self.errors[:, None]

    def precisions(self) -> Array:
        directions, shares = self._modes
        return (1 - directions**2 @ (shares * (2 - shares))) / self.row_variances()

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        noise = rng.standard_normal((n, len(self.errors))) * self.errors
        return noise + rng.standard_normal((n, self.systematics.shape[1])) @ self.systematics.T

    def scaled(self, factor: float) -> LowRank:
        return LowRank(factor * self.errors, factor * self.systematics)

    def widened(self, variances: Array) -> LowRank:
        return LowRank(np.sqrt(self.row_variances() + variances), self.systematics)

    def log_determinant(self) -> float:
        return 2 * (np.log(self.errors).sum() - np.log1p(-self._modes[1]).sum())


class Blocks:
    """Mutually independent parts. Row i of the whole belongs to part ``owner[i]``."""

    def __init__(self, parts: Sequence[Noise], owner: Array) -> None:
        self.parts, self.owner = parts, owner
        self.rows = [np.flatnonzero(owner == index) for index in range(len(parts))]
        self.independent = all(part.independent for part in parts)
        self.variances = self._join([part.variances for part in parts])

    def _pieces(self) -> Iterator[tuple[Noise, Array]]:
        return zip(self.parts, self.rows, strict=True)

    def _join(self, pieces: Sequence[Array]) -> Array:
        return np.concatenate(pieces, axis=-1)[..., np.argsort(np.concatenate(self.rows))]

    def row_variances(self) -> Array:
        return self._join([part.row_variances() for part in self.parts])

    def dense(self) -> Array:
        matrix = np.zeros((len(self.owner), len(self.owner)))
        for part, rows in self._pieces():
            matrix[np.ix_(rows, rows)] = part.dense()
        return matrix

    def take(self, rows: Array) -> Blocks:
        within = self._join([np.arange(len(part)) for part in self.rows])[rows]
        kept, owner = np.unique(self.owner[rows], return_inverse=True)
        return Blocks([self.parts[k].take(within[owner == i]) for i, k in enumerate(kept)], owner)

    def gram(self, matrix: TallMatrix) -> Array:
        def share(part: Noise, rows: Array) -> Array:
            return part.gram(lambda within: matrix(rows[within]))

        return np.sum([share(part, rows) for part, rows in self._pieces()], axis=0)

    def whiten(self, matrix: Array) -> Array:
        return self._join([part.whiten(matrix[rows]).T for part, rows in self._pieces()]).T

    def solve(self, matrix: Array) -> Array:
        return self._join([part.solve(matrix[rows]).T for part, rows in self._pieces()]).T

    def precisions(self) -> Array:
        return self._join([part.precisions() for part in self.parts])

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        return self._join([part.sample(n, rng) for part in self.parts])

    def scaled(self, factor: float) -> Blocks:
        return Blocks([part.scaled(factor) for part in self.parts], self.owner)

    def widened(self, variances: Array) -> Blocks:
        return Blocks([part.widened(variances[rows]) for part, rows in self._pieces()], self.owner)

    def log_determinant(self) -> float:
        return sum(part.log_determinant() for part in self.parts)
