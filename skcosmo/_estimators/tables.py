"""Finding the redshifts in X, whatever kind of table it is."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import check_array

from .._checks import (
    MAX_ROWS,
    Array,
    require,
    require_count,
    require_finite,
    require_redshifts,
    warn,
)
from .._hubble_law import follows_hubble_law
from .._units import as_floats, unit_of
from ..datasets._columns import HELIOCENTRIC, REDSHIFT, UnclearColumn, find
from ..datasets._tables import Table

#: An array, a pandas or polars DataFrame, or an astropy table.
type TableLike = Any


def as_table(X: TableLike) -> TableLike:
    """Turn astropy tables, quantities and masked arrays into what scikit-learn reads right."""
    if hasattr(X, "colnames"):
        return X.to_pandas()
    return as_floats(X) if np.ma.is_masked(X) or unit_of(X) is not None else X


def has_named_columns(X: TableLike) -> bool:
    """Tell a DataFrame of any library from an array."""
    return hasattr(X, "columns")


def numeric_columns(X: TableLike) -> Array:
    """Return X as (n, columns) floats, with NaN for text."""
    frame = pd.DataFrame(np.asarray(X, dtype=object if has_named_columns(X) else None))
    return frame.apply(pd.to_numeric, errors="coerce").to_numpy(float)


def choose_column(X: TableLike, column: int | str | None) -> tuple[int, bool]:
    """Return the position of the redshifts in X, and whether it is only a guess."""
    shape = X.shape if hasattr(X, "shape") else np.asarray(X).shape
    if len(shape) != 2 or (column is None and shape[1] <= 1):
        return 0, False
    names = list(map(str, X.columns)) if has_named_columns(X) else None
    given = column if column is None or isinstance(column, str) else int(column)
    header = Table(names, [()] * shape[1], ())
    try:
        found = find(header, "redshift", (*REDSHIFT, HELIOCENTRIC), given)
    except UnclearColumn as error:
        raise ValueError(f"In X, {error.cause} redshift_column=.") from None
    except ValueError as error:
        raise ValueError(f"In X, {error}") from None
    return found or 0, found is None


def check_guess(X: TableLike, y: Array) -> None:
    """Object to taking column 0 of a wide X: refuse if y follows the Hubble law in another."""
    columns = numeric_columns(X[:1000] if hasattr(X, "shape") else np.asarray(X)[:1000])
    follows = np.array([follows_hubble_law(column, y[:1000]) for column in columns.T])
    if follows.any() and not follows[0] and y.min() > 5:
        column = follows.argmax()
        raise ValueError(
            f"In X, column {column} looks like the redshift. Set redshift_column={column}."
        )
    warn(
        f"X has {len(follows)} columns, and column 0 is taken as the redshift. "
        "Set redshift_column to choose one."
    )


def redshifts(X: TableLike, column: int) -> Array:
    """Return the redshift column. A DataFrame's other columns may hold anything."""
    if has_named_columns(X):
        X, column = _safe_indexing(X, [column], axis=1), 0
    table = check_array(X, dtype=np.float64, ensure_all_finite=False, input_name="X")
    require_count(len(table), "The number of rows", 1, MAX_ROWS)
    require_finite(table if table.shape[1] > 1 else table[:, 0], "X")
    lowest = table.min(axis=1)
    require(lowest >= 0, lowest, "Negative values in data are refused: redshifts", "at least 0")
    require_redshifts(z := table[:, column].copy())
    return z


def with_redshifts(X: TableLike, column: int, z: Array) -> TableLike:
    """Return a table like X at other redshifts, with its first row in any other columns."""
    rows = np.arange(len(z)) if len(z) == len(X) else np.zeros(len(z), int)
    if hasattr(X, "iloc"):
        table = X.iloc[rows].copy()
        table.isetitem(column, z)
        return table
    if has_named_columns(X):  # polars
        return X[rows].with_columns(**{X.columns[column]: z})
    table = np.asarray(X, dtype=float)[rows]
    table[:, column] = z
    return table
