"""Turning what users pass to ``fit`` and ``predict`` into redshifts, values and a covariance."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from .._checks import (
    MAX_ROWS,
    Array,
    as_floats,
    require,
    require_count,
    require_finite,
    require_redshifts,
)
from .._covariance import Covariance, as_covariance
from .._hubble_law import MAG, hubble_law
from ..datasets._columns import REDSHIFT, find
from ..datasets._tables import Table


class Rows(NamedTuple):
    """Checked measurements. ``cov`` is known only up to a factor unless ``absolute``."""

    z: Array
    y: Array
    cov: Covariance
    absolute: bool
    #: Their positions in what the user passed.
    kept: Array


@contextmanager
def all_or_nothing(estimator: Any) -> Iterator[None]:
    """Put the estimator back as it was if fitting fails or is interrupted."""
    before = dict(vars(estimator))
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


def as_table(X: Any) -> Any:
    """Turn astropy tables and masked arrays into forms that scikit-learn reads right."""
    if hasattr(X, "colnames"):
        return X.to_pandas()
    return as_floats(X, "") if np.ma.is_masked(X) else X


def choose_column(X: Any, column: int | str | None) -> tuple[int, bool]:
    """Return the position of the redshifts in X, and whether it is only a guess."""
    shape = X.shape if hasattr(X, "shape") else np.asarray(X).shape
    if len(shape) != 2 or (column is None and shape[1] <= 1):
        return 0, False
    names = list(map(str, X.columns)) if hasattr(X, "columns") else None
    given = column if column is None or isinstance(column, str) else int(column)
    try:
        found = find(Table(names, range(shape[1]), ()), "redshift_column", REDSHIFT, given)
    except ValueError as error:
        raise ValueError(f"In X, {str(error).partition(' (--')[0]}") from None
    return found or 0, found is None


def check_guess(X: Any, y: Array) -> None:
    """Object to taking column 0 of a wide X: refuse if y follows the Hubble law in another."""
    table = X if hasattr(X, "iloc") else pd.DataFrame(np.asarray(X))
    columns = table.head(1000).apply(pd.to_numeric, errors="coerce").to_numpy(float)
    y = y[:1000, None]
    with np.errstate(all="ignore"):
        follows = np.std(y - hubble_law(columns), axis=0) < y.std() / 3
    if follows.any() and not follows[0] and y.min() > 5:
        column = follows.argmax()
        raise ValueError(
            f"In X, column {column} looks like the redshift. Set redshift_column={column}."
        )
    warnings.warn(
        f"X has {len(follows)} columns, and column 0 is taken as the redshift. "
        "Set redshift_column to choose one.",
        stacklevel=2,
    )


def redshifts(X: Any, column: int) -> Array:
    """Return the redshift column. A DataFrame's other columns may hold anything."""
    if hasattr(X, "iloc") and X.ndim == 2:
        X, column = X.iloc[:, [column]], 0
    table = check_array(X, dtype=np.float64, ensure_all_finite=False, input_name="X")
    require_count(len(table), "The number of rows", 1, MAX_ROWS)
    require_finite(table if table.shape[1] > 1 else table[:, 0], "X")
    lowest = table.min(axis=1)
    require(lowest >= 0, lowest, "Negative values in data are refused: redshifts", "at least 0")
    require_redshifts(z := table[:, column].copy())
    return z


def first_row(X: Any) -> Any:
    """Return a copy of X's first row, as a table."""
    return X.iloc[:1].copy() if hasattr(X, "iloc") else np.array(np.asarray(X)[:1])


def with_redshifts(X: Any, column: int, z: Array) -> Any:
    """Return a table like X at other redshifts, with its first row in any other columns."""
    rows = np.arange(len(z)) if len(z) == len(X) else np.zeros(len(z), int)
    if hasattr(X, "iloc"):
        table = X.iloc[rows].copy()
        table.isetitem(column, z)
        return table
    table = np.asarray(X, dtype=float)[rows]
    table[:, column] = z
    return table


def values(y: Any, unit: str | None) -> Array:
    """Return y as finite numbers in ``unit``."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if hasattr(y, "unit") or np.ma.is_masked(y):
        y = as_floats(y, *[unit] if unit else ())
    require_finite(y := as_floats(column_or_1d(y, warn=True)), "y")
    return y


def measurements(z: Array, y: Any, cov: Any, sample_weight: Any, unit: str | None) -> Rows:
    """Check y and its errors, and drop the rows that have no weight or no finite magnitude."""
    y = values(y, unit)
    check_consistent_length(z, y)
    keep = np.ones(len(z), dtype=bool)
    if cov is not None and sample_weight is not None:
        raise ValueError("Pass cov or sample_weight, not both.")
    if absolute := cov is not None:
        cov = as_covariance(cov, len(z))
        own = cov._labels[0] if cov._labels else z
        if not np.array_equal(own, z) and np.array_equal(np.sort(own), np.sort(z)):
            raise ValueError("The rows are not in the order of cov. data[order] reorders both.")
    else:
        weights = np.ones(len(z)) if sample_weight is None else as_floats(sample_weight)
        if weights.shape != z.shape:
            raise ValueError(f"sample_weight must have shape {z.shape}, not {weights.shape}.")
        require(np.isfinite(weights) & (weights >= 0), weights, "sample_weight", "at least 0")
        if not (keep := weights > 0).any():
            raise ValueError("Every sample_weight is zero.")
        cov = Covariance(1 / np.where(keep, weights, 1))
    if unit == "mag" and (at_zero := keep & (z == 0)).any():
        message = f"Dropped {at_zero.sum()} rows at z = 0, where the magnitude is infinite."
        warnings.warn(message, stacklevel=2)
        keep &= ~at_zero
    index = np.flatnonzero(keep)
    return Rows(z[index], y[index], cov if keep.all() else cov[index], absolute, index)


def require_a_curve(z: Array, rows: Rows, magnitudes: bool) -> None:
    """Refuse data that cannot be a curve against redshift."""
    if (distinct := len(np.unique(z[:1000]))) < 3 and (distinct := len(np.unique(z))) < 3:
        raise ValueError(
            f"A fit needs at least 3 distinct redshifts, but n_samples={len(z)} has {distinct}."
        )
    z, y = rows.z, rows.y
    if z.min() > 5 and y.min() > 0 and y.max() < 20:
        as_magnitudes, as_rates = z - MAG * np.log(y), np.log(z / (1 + y))
        if as_magnitudes.std() < z.std() / 2 or as_rates.std() < np.log(z).std() * 0.7:
            raise ValueError("X and y look swapped. X holds the redshifts.")
    if (
        magnitudes
        and y.min() > 0
        and np.ptp(y) > 60
        and np.std(np.log(y / z)) < np.log(y).std() / 2
    ):
        raise ValueError("y looks like distances. Pass magnitudes: 5 log10(d_L / Mpc) + 25.")
