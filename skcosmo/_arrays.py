"""Small operations on arrays that several layers share."""

import hashlib
from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ._checks import Array


def chunks(total: int, size: int) -> list[slice]:
    """Cut ``range(total)`` into slices. They depend on nothing else, so results never do."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def consecutive(sizes: Iterable[int]) -> list[slice]:
    """Return the places of parts of these sizes, laid end to end."""
    return [slice(start, stop) for start, stop in pairwise([0, *accumulate(sizes)])]


def thinning(n_rows: int, most: int) -> slice:
    """Return the slice that takes at most so many rows, evenly from all."""
    return slice(None, None, n_rows // most + 1)


def of_members(array: Any, members: slice | Array) -> Any:
    """Index the axis of members, unless it has length 1 because all share the array."""
    return array if len(array) == 1 else array[members]


def variances_of(slopes: Array, covariance: Array) -> Array:
    """Propagate a covariance (k, k) to n results, given their derivatives (n, k)."""
    return np.sum(slopes @ covariance * slopes, axis=1)


def row_keys(*columns: Array) -> Array:
    """Return a number for each row that only equal rows share, and that is quick to sort."""
    return np.sum([np.pi**power * column for power, column in enumerate(columns)], axis=0)


def fingerprint(*arrays: Array) -> int:
    """Return a number that differs between arrays, unless they agree to three decimals."""
    rounded = (np.round(array, 3) + 0.0 for array in arrays)  # the sum turns −0 into 0
    return int.from_bytes(hashlib.sha256(b"".join(a.tobytes() for a in rounded)).digest()[:8])
