"""An ensemble's draws as plain arrays, and their order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._checks import Array, fingerprint


class Sample(NamedTuple):
    """Free curves (B, nodes of the extended grid), free parameters (B, P), and how each fared."""

    curves: Array
    parameters: Array
    #: On the real data.
    chi2: Array
    is_trusted: Array
    #: The white noise (B, M) that perturbed each member's data, if that is how they were resampled.
    noise: Array | None = None

    def take(self, members: slice | Array) -> "Sample":
        """Return some members."""
        return Sample(*(None if array is None else array[members] for array in self))  # type: ignore[arg-type]


def join(parts: Sequence[Sample]) -> Sample:
    """Join chunks of one ensemble, without their noise."""
    return Sample(*(np.concatenate(arrays) for arrays in list(zip(*parts, strict=True))[:4]))


def order_for(n: int, whitened_data: Array) -> Array:
    """Return an order of n draws that depends on the data.

    One seed gives two fits the same noise, draw for draw, and the spread of their difference would
    be far too small. In this order they are independent, and no mean or band changes.
    """
    return np.random.default_rng(fingerprint(whitened_data)).permutation(n)
