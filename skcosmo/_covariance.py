"""A covariance matrix that slices by rows and columns at once."""

from collections.abc import Sequence
from copy import copy
from itertools import combinations_with_replacement
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike
from scipy.linalg import blas

from ._arrays import chunks, variances_of
from ._checks import (
    MAX_DENSE_ROWS,
    MAX_ROWS,
    Array,
    Seed,
    as_generator,
    require_between,
    require_count,
    require_finite,
    require_positive,
)
from ._noise import Blocks, Dense, LowRank, Noise, TallMatrix
from ._units import Unit, as_floats, standard_unit, unit_of

#: Largest asymmetry, as a correlation coefficient, that counts as rounding in a file.
_ASYMMETRY = 1e-4
#: Below this it is left as it is.
_ROUNDING = 1e-10
_TILE = 200


class Covariance:
    """Covariance of a set of measurements: dense, diagonal, or diagonal plus low rank.

    ``cov[rows]`` cuts rows and columns together, which is what lets scikit-learn give each
    cross-validation fold its own matrix. ``np.asarray(cov)`` is the dense matrix; the package
    itself never makes a diagonal or low-rank covariance dense.

    Parameters
    ----------
    matrix : array-like of shape (n, n) or (n,)
        A symmetric positive-definite matrix, or variances, in the square of the
        measurements' unit.

    Examples
    --------
    >>> import numpy as np
    >>> from skcosmo import Covariance
    >>> cov = Covariance.from_errors([1, 2, 3], systematics=[[1], [1], [1]])
    >>> np.asarray(cov[[0, 2]])
    array([[ 2.,  1.],
           [ 1., 10.]])
    """

    _noise: Noise
    #: For a slice: the covariance that it was cut from, and its rows there.
    _parent: tuple[Covariance, Array] | None = None
    #: For a data set's covariance: that data set.
    _describes: Any = None
    #: The errors' unit, if they came with one. Otherwise it is that of the measurements.
    _unit: Unit | None = None

    def __init__(self, matrix: ArrayLike) -> None:
        shape = np.shape(matrix)
        if len(shape) not in (1, 2) or shape[0] != shape[-1]:
            raise ValueError(
                f"A covariance must be a square matrix or a vector of variances, not of shape "
                f"{shape}. Cut rows and columns together: Covariance(matrix)[rows] does. In "
                "cross-validation, pass cov=Covariance(matrix) for that reason."
            )
        limit = MAX_ROWS if len(shape) == 1 else MAX_DENSE_ROWS
        require_count(shape[0], "The number of rows of the covariance", 1, limit)
        if (squared_unit := unit_of(matrix)) is not None:
            self._unit = standard_unit(squared_unit**0.5)
            if any(power % 1 for power in self._unit.powers):
                raise ValueError(
                    f"The covariance is in {squared_unit}, which is no square. If these are errors "
                    "σ, pass σ², or Covariance.from_errors(σ)."
                )
        matrix = as_floats(matrix, None if self._unit is None else self._unit**2)
        variances = matrix if matrix.ndim == 1 else matrix.diagonal()
        require_positive(variances, "The variances of a positive definite covariance")
        if matrix.ndim == 1 or (not matrix[0, 1:].any() and np.count_nonzero(matrix) == shape[0]):
            self._noise = LowRank(np.sqrt(variances), np.empty((shape[0], 0)))
        else:
            self._noise = Dense(_symmetrized(matrix))
            self._noise.factor  # noqa: B018 (refuses a matrix that is not positive definite)

    @classmethod
    def from_errors(cls, sigma: ArrayLike, systematics: ArrayLike | None = None) -> Self:
        """Build diag(sigma²) + U Uᵀ.

        Parameters
        ----------
        sigma : array-like of shape (n,)
            Independent 1σ errors, in the measurements' unit.
        systematics : array-like of shape (n, k) or (n,), optional
            U: each column is the 1σ shift of all rows from one systematic, in the same unit.
            It can be gigabytes, so it is not copied: do not change it afterwards.

        Returns
        -------
        Covariance
        """
        if np.ndim(sigma) != 1:
            raise ValueError(f"sigma must hold one error per row, not shape {np.shape(sigma)}.")
        require_count(np.size(sigma), "The number of rows of the covariance", 1, MAX_ROWS)
        if systematics is None:
            systematics = np.empty((np.size(sigma), 0))
        # Both are in the unit of whichever has one.
        unit = unit_of(sigma) or unit_of(systematics)
        sigma, shifts = as_floats(sigma, unit).copy(), as_floats(systematics, unit)
        require_positive(sigma, "Errors")
        if shifts.ndim not in (1, 2) or len(shifts) != len(sigma):
            raise ValueError(f"systematics must have {len(sigma)} rows, not shape {shifts.shape}.")
        noise = LowRank(sigma, shifts[:, None] if shifts.ndim == 1 else shifts)
        require_finite(noise.variances, "Systematics")
        if unit is None:
            return cls._from_noise(noise)
        return cls._from_noise(noise.scaled(unit.to(standard_unit(unit))), standard_unit(unit))

    @classmethod
    def _from_noise(cls, noise: Noise, unit: Unit | None = None) -> Self:
        cov = cls.__new__(cls)
        cov._noise, cov._unit = noise, unit
        return cov

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of the matrix, (n, n)."""
        return len(self), len(self)

    @property
    def errors(self) -> Array:
        """The square root of the diagonal, in the measurements' unit."""
        return np.sqrt(self._noise.variances)

    @property
    def is_diagonal(self) -> bool:
        """Whether the errors are independent."""
        return self._noise.independent

    def chi2(self, residuals: ArrayLike) -> float:
        """Compute rᵀ C⁻¹ r.

        Parameters
        ----------
        residuals : array-like of shape (n,)
            r, in the measurements' unit.

        Returns
        -------
        float
        """
        return self.gram(as_floats(residuals, self._unit).reshape(len(self), 1)).item()

    def gram(self, matrix: ArrayLike | TallMatrix) -> Array:
        """Compute Aᵀ C⁻¹ A, the normal matrix of generalised least squares.

        Parameters
        ----------
        matrix : array of shape (n, k), or callable
            A, or a function that returns ``A[rows]``, so that A is never held whole.

        Returns
        -------
        ndarray of shape (k, k)
        """
        if callable(matrix):
            return self._noise.gram(matrix)
        whole = as_floats(matrix, self._unit)
        return self._noise.gram(lambda rows: whole[rows])

    def whiten(self, matrix: ArrayLike) -> Array:
        """Compute W A, for a W with Wᵀ W = C⁻¹, so that the result's noise is white.

        Parameters
        ----------
        matrix : array-like of shape (n, k)
            A, in the measurements' unit.

        Returns
        -------
        ndarray of shape (n, k)
        """
        return self._noise.whiten(as_floats(matrix, self._unit))

    def scaled(self, factor: float) -> Self:
        """Multiply every error by a factor, and so the matrix by its square.

        Parameters
        ----------
        factor : float
            Above zero.

        Returns
        -------
        Covariance
        """
        factor = require_between(factor, "factor", 0, np.inf)
        return self._from_noise(self._noise.scaled(factor), self._unit)

    def sample(self, n_samples: int = 1, random_state: Seed = None) -> Array:
        """Draw Gaussian noise with this covariance.

        Parameters
        ----------
        n_samples : int, default=1
            Number of realisations.
        random_state : int, Generator or RandomState, optional
            Seed.

        Returns
        -------
        ndarray of shape (n_samples, n)
            In the measurements' unit.
        """
        return self._noise.sample(n_samples, as_generator(random_state))

    def __len__(self) -> int:
        return len(self._noise.variances)

    def __getitem__(self, key: Any) -> Self:
        if isinstance(key, tuple):
            if len(key) != 2 or key[1] is not Ellipsis:  # scikit-learn asks for [rows, ...]
                raise IndexError("cov[rows] cuts both axes. For entries, use np.asarray(cov).")
            key = key[0]
        if isinstance(key, slice):  # in a time that does not grow with the whole
            rows = np.arange(*key.indices(len(self)))
        else:
            rows = np.atleast_1d(np.arange(len(self))[key])
        if len(rows) == 0:
            raise ValueError("The selection holds no rows.")
        cut = self._from_noise(self._noise.take(rows), self._unit)
        cut._parent = self, rows
        return cut

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        require_count(len(self), "The number of rows of a dense covariance", 1, MAX_DENSE_ROWS)
        return self._noise.dense().astype(dtype or float, copy=False)

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return self  # immutable, and scikit-learn's clone would copy it for every fit

    def __repr__(self) -> str:
        form, error = "independent" if self.is_diagonal else "correlated", np.median(self.errors)
        return f"<Covariance of {len(self)} rows, {form}, median error {error:.3g}>"

    def _root(self) -> tuple[Covariance, Array]:
        if self._parent is None:
            return self, np.arange(len(self))
        root, rows = self._parent[0]._root()
        return root, rows[self._parent[1]]


@np.errstate(invalid="ignore")
def _symmetrized(matrix: Array) -> Array:
    """Average with the transpose, in tiles that stay in cache, and refuse real asymmetry."""
    result, errors = np.array(matrix, order="C"), np.sqrt(matrix.diagonal())
    # One product from each side shows any asymmetry, in a fifth of the time (Freivalds 1977).
    vector = np.random.default_rng(0).uniform(1, 2, len(matrix)) / errors
    left, right = (blas.dgemv(1.0, result.T, vector, trans=side) for side in (0, 1))
    if (abs(left - right) <= _ROUNDING * errors).all():
        return result
    require_finite(matrix, "The covariance")
    for rows, columns in combinations_with_replacement(chunks(len(matrix), _TILE), 2):
        tile, mirror = matrix[rows, columns], matrix[columns, rows].T.copy()
        excess = abs(tile - mirror) / np.outer(errors[rows], errors[columns])
        if excess.max() > _ASYMMETRY:
            i, j = np.argwhere(excess == excess.max())[0] + [rows.start, columns.start]
            raise ValueError(
                f"The covariance is not symmetric: entry ({i}, {j}) is {matrix[i, j]:g} but its "
                f"mirror image is {matrix[j, i]:g}."
            )
        mean = (tile + mirror) / 2
        result[rows, columns], result[columns, rows] = mean, mean.T
    return result


type CovarianceLike = Covariance | ArrayLike


def as_covariance(cov: CovarianceLike, y: ArrayLike, unit: Unit | None = None) -> Covariance:
    """Accept every form that ``cov`` may take, and convert it as ``as_floats(y, unit)`` does y."""
    if not isinstance(cov, Covariance):
        cov = Covariance(cov if np.ndim(cov) else np.atleast_1d(cov))
    if len(cov) != np.size(y):
        raise ValueError(f"The covariance has {len(cov)} rows, but the data have {np.size(y)}.")
    # A data set's covariance was converted with its values. Any other bare one is in y's unit.
    given = cov._unit or (None if described(cov) else unit_of(y))
    if given is None:
        return cov
    if unit is None:
        unit = standard_unit(unit_of(y) or given)
    factor = given.to(unit)
    return cov if factor == 1 else Covariance._from_noise(cov._noise.scaled(factor))


def floored(cov: Covariance, least_errors: Array) -> Covariance:
    """Raise each row's own error to at least the given one."""
    missing = np.maximum(least_errors**2 - cov._noise.row_variances(), 0)
    # Never cov itself, whose data set would then travel to every worker.
    return widened(cov, missing) if missing.any() else Covariance._from_noise(cov._noise)


def widened(cov: Covariance, variances: Array) -> Covariance:
    """Add independent variances to the rows."""
    return Covariance._from_noise(cov._noise.widened(variances))


def weights_of(cov: Covariance) -> Array:
    """Return each row's 1/σ², which takes no account of correlations."""
    return 1 / cov._noise.variances


def log_determinant(cov: Covariance) -> float:
    """Return ln det C."""
    return float(cov._noise.log_determinant())


def precision_and_weighted(cov: Covariance, residuals: Array) -> tuple[Array, Array]:
    """Return the diagonal of C⁻¹, and C⁻¹ r."""
    return cov._noise.precisions(), cov._noise.solve(residuals[:, None])[:, 0]


def standardized(cov: Covariance, residuals: Array, slopes: Array, fitted: Array) -> Array:
    """Return how far each row lies from what all other rows and the fit predict for it, in σ.

    ``slopes`` (n, k) are the predictions' derivatives by k fitted numbers, whose covariance is
    ``fitted``. A row that alone determines one of them gets zero.
    """
    weighted = cov._noise.solve(np.column_stack([residuals, slopes]))
    precisions = cov._noise.precisions()
    variances = precisions - variances_of(weighted[:, 1:], fitted)
    is_checked = variances > 1e-3 * precisions
    return np.where(is_checked, weighted[:, 0] / np.sqrt(np.where(is_checked, variances, 1)), 0)


def least_squares(cov: Covariance, basis: TallMatrix, values: Array) -> tuple[Array, Array]:
    """Fit values (n,) by a basis (n, k), and return the k coefficients and their covariance."""
    gram = cov.gram(lambda rows: np.column_stack([basis(rows), values[rows]]))
    covariance = np.linalg.inv(gram[:-1, :-1])
    return covariance @ gram[:-1, -1], covariance


def join(parts: Sequence[Covariance]) -> Covariance:
    """Stack covariances. Slices of one matrix get their correlations back."""
    if len(parts) == 1:
        return parts[0]
    origins = [part._root() for part in parts]
    roots = list({id(root._noise): root._noise for root, _ in origins}.values())
    owner = np.concatenate([np.full(len(rows), roots.index(root._noise)) for root, rows in origins])
    rows = np.concatenate([rows for _, rows in origins])
    if len(roots) == 1:
        return origins[0][0][rows]
    blocks = [root.take(rows[owner == index]) for index, root in enumerate(roots)]
    return Covariance._from_noise(Blocks(blocks, owner))


def are_disjoint_slices(first: Covariance, second: Covariance) -> bool:
    """Tell whether both are cut from one matrix and share no row of it."""
    (root, rows), (other, other_rows) = first._root(), second._root()
    return root._noise is other._noise and not np.isin(rows, other_rows).any()


class Description(NamedTuple):
    """The data set that a covariance was cut from, its covariance, and the rows of the cut."""

    data: Any
    cov: Covariance
    #: None if nothing was cut.
    rows: Array | None

    @property
    def z(self) -> Array:
        """The data set's redshifts in these rows."""
        return self.data.z if self.rows is None else self.data.z[self.rows]

    @property
    def y(self) -> Array:
        """Its values in them."""
        return self.data.y if self.rows is None else self.data.y[self.rows]


def described(cov: object) -> Description | None:
    """Find the data set that a covariance belongs to, if any."""
    rows = None
    while isinstance(cov, Covariance):
        if cov._describes is not None:
            return Description(cov._describes, cov, rows)
        if cov._parent is None:
            break
        cov, within = cov._parent
        rows = within if rows is None else within[rows]
    return None


def describing(cov: Covariance, data: object) -> Covariance:
    """Return the same covariance, now knowing the data set that it belongs to."""
    known = copy(cov)
    known._describes = data
    return known
