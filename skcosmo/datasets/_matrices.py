"""Reading a covariance matrix, and telling what kind of matrix a file holds."""

import re
from itertools import takewhile
from math import isqrt
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy import linalg

from .._arrays import thinning
from .._checks import MAX_DENSE_ROWS, Array, require_count, require_finite
from .._covariance import Covariance
from ._bad_file import BadFile
from ._formats import FITS, as_text, fits_data, read_bytes, refuse_a_stand_in
from ._tables import COMMENT_MARK, mostly_numbers

KINDS = ("total", "systematics", "inverse")
_DECLARE = "Unless it is the 'total' after all, declare it with"


def read_matrix(path: Path, n_rows: int) -> Array:
    """Read an n × n matrix: text with or without its size first, FITS, .npy, or DES's .npz."""
    require_count(n_rows, "The number of rows of a dense covariance", 1, MAX_DENSE_ROWS)
    refuse_a_stand_in(path)
    if path.suffix.lower() in (".npy", ".npz"):
        values = _read_binary(path)
    elif (contents := read_bytes(path)).startswith(FITS):
        values = np.array(fits_data(contents).tolist()).ravel()
    else:
        values = _read_numbers(as_text(contents))
    extra, index = len(values) - n_rows**2, np.arange(n_rows)
    if extra in (1, 2) and (values[:extra] == n_rows).all():
        values = values[extra:]
    elif extra in (n_rows, 2 * n_rows) and np.array_equal(values[:n_rows], index):
        values = values[n_rows:].reshape(n_rows, -1)[:, -n_rows:]  # with pandas' labels
    elif extra:
        question = "Was the table cut without it, or does it list indices too?"
        raise ValueError(
            f"the matrix has the wrong size. The table's {n_rows} rows need {n_rows**2:,} values, "
            f"but the file has {len(values):,} (about {isqrt(len(values))} rows). "
            + (question if extra > 0 else "Is it truncated, or a cell empty?")
        )
    matrix = np.array(values, dtype=float).reshape(n_rows, n_rows)
    require_finite(matrix, "The matrix")
    return matrix


def _read_binary(path: Path) -> Array:
    try:
        stored = np.load(path, mmap_mode="r")
        if isinstance(stored, np.ndarray):
            return stored.reshape(-1)
        with stored:
            values = stored["cov" if "cov" in stored else stored.files[0]]
            if "nsn" not in stored:
                return values.reshape(-1)
            matrix = np.zeros((stored["nsn"].item(),) * 2)
    except (BadZipFile, EOFError, ValueError) as error:
        raise ValueError("the file is empty, truncated or not a NumPy array.") from error
    matrix[np.triu_indices(len(matrix))] = values
    return (matrix + np.triu(matrix, 1).T).reshape(-1)


def _read_numbers(text: str) -> Array:
    *top, remainder = re.sub(f"{COMMENT_MARK}.*", "", text).split("\n", 100)
    titles = takewhile(lambda line: not mostly_numbers(re.findall(r'[^\s,;"]+', line)), top)
    text = "\n".join([*top[len([*titles]) :], remainder])
    if "." not in text and not re.search(r",[\deE+-]+,", text):  # decimal commas
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    text = text.translate(str.maketrans(',;"', "   "))
    try:
        return np.fromstring(text, sep=" ") if text.strip() else np.empty(0)
    except ValueError:
        culprit = re.search(r"\S*[^\d\s.eE+-]\S*", text)
        shown = f", such as {culprit[0][:20]!r}" if culprit else ""
        raise ValueError(f"the matrix holds entries that are not numbers{shown}.") from None


def total_covariance(matrix: Array, kind: str, errors: Array | None) -> Covariance:
    """Turn a matrix of a known kind into the total covariance."""
    if kind == "systematics":
        if errors is None:
            raise ValueError("a matrix of systematics needs an error column to be added to.")
        return Covariance(matrix + np.diag(errors**2))
    cov = Covariance(matrix)
    return Covariance(linalg.inv(np.asarray(cov))) if kind == "inverse" else cov


def require_total(
    matrix: Array, errors: Array | None, errors_are_rough: bool, z: Array, smooth: Array | None
) -> None:
    """Refuse a matrix that plainly is an inverse, or holds only the systematics.

    The yardstick is the error column or, without one, the scatter of ``smooth`` about a curve.
    A total is at least the errors squared, unless they are rough: Pantheon+'s is half of that.
    """
    diagonal = matrix.diagonal()
    if len(z) > 2 and np.allclose(diagonal, 1, rtol=1e-6):
        raise ValueError("the matrix holds correlations. Multiply it by the errors on both sides.")
    if errors is not None:
        as_total = np.quantile(np.sort(diagonal) / np.sort(errors**2), 0.25)  # in any row order
        as_inverse = np.median(diagonal * errors**2)
    elif smooth is not None and len(z) >= 10 and (diagonal > 0).all():
        squares = _scatter(z, smooth)
        as_total, as_inverse = 1 / np.median(squares / diagonal), np.median(squares * diagonal)
        as_total *= 15  # this yardstick is the rougher one
    else:
        return
    least = 0.001 if as_total > 1500 else 0.05  # so far off, even a poor yardstick will tell
    if not 0.1 < as_total < 30 and least < as_inverse < 20:
        raise BadFile(f"the matrix looks like an inverse. {_DECLARE}", "cov_kind", "inverse")
    if as_total < (0.25 if errors_are_rough else 0.8):
        cause = "the matrix is smaller than the data's errors, as if it held only the systematics."
        raise BadFile(f"{cause} {_DECLARE}", "cov_kind", "systematics")


def require_row_order(totals: Array, errors: Array) -> None:
    """Refuse total errors that do not belong to the error column row by row."""
    logs, median_ratio = np.log([totals, errors]), np.median(totals / errors)
    can_tell = len(errors) >= 20 and (logs.std(axis=1) > 0.1).all()
    is_unrelated = can_tell and np.corrcoef(logs)[0, 1] < 0.4
    if median_ratio < 1.7 and (
        is_unrelated or np.mean(totals < 0.55 * min(median_ratio, 1) * errors) > 0.05
    ):
        raise ValueError(
            "the matrix's diagonal does not follow the error column. Was the table sorted without "
            "it? If they do belong together, remove that column, or declare a total matrix as such."
        )


def require_honest_errors(errors: Array, z: Array, smooth: Array) -> None:
    """Refuse independent errors that plainly leave out most of the scatter."""
    errors, z, smooth = (column[thinning(len(z), 20_000)] for column in (errors, z, smooth))
    if len(z) >= 20 and (excess := np.sqrt(np.median(_scatter(z, smooth, errors) / errors**2))) > 3:
        raise BadFile(
            f"the values scatter {excess:.0f} times more than the errors say. Does the column hold "
            "variances, or leave out the intrinsic scatter? Add that with",
            "scatter",
        )


def _scatter(z: Array, smooth: Array, errors: Any = 1.0) -> Array:
    """Return squared residuals about a polynomial, scaled so that their median is a variance."""
    design = chebvander(2 * np.log1p(z) / np.log1p(z.max()) - 1, min(len(z) // 4, 10))
    residuals = smooth - design @ np.linalg.lstsq((design.T / errors).T, smooth / errors)[0]
    return np.maximum(residuals**2, 1e-30) / 0.455  # the median of χ² for one point
