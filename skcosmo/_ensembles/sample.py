"""An ensemble's draws as plain arrays, and their order."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .._arrays import fingerprint
from .._checks import Array
from .._likelihood.space import Space

_MAX_ROUNDS = 40


class Sample(NamedTuple):
    """Free curves (B, curves, nodes of the extended grid), parameters (B, P), and their fate."""

    curves: Array
    parameters: Array
    #: On the real data.
    chi2: Array
    is_trusted: Array

    def take(self, members: slice | Array) -> Sample:
        """Return some members."""
        return Sample(*(array[members] for array in self))


def join_samples(parts: Sequence[Sample]) -> Sample:
    """Join chunks of one ensemble."""
    return Sample(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def within_bounds(sample: Sample, space: Space, draw_more: Callable[[], Sample]) -> Sample:
    """Replace the members that stopped at a parameter's bound.

    They would have gone beyond it, so the rest are the posterior that is cut off there. Left in,
    they would pile up on the bound, and make the error far too small.
    """
    lowest, highest = space.bounds

    def inside(one: Sample) -> Array:
        return ~((one.parameters <= lowest) | (one.parameters >= highest))  # NaN is judged later

    def accepted(one: Sample) -> Sample:
        return one.take(np.flatnonzero(inside(one).all(axis=1)))

    if not (culprits := ~inside(sample).all(axis=0)).any():
        return sample
    n, kept = len(sample.chi2), [accepted(sample)]
    for _ in range(_MAX_ROUNDS):
        kept.append(accepted(draw_more()))
        if sum(len(part.chi2) for part in kept) >= n:
            return join_samples(kept).take(slice(n))
    raise ValueError(
        f"The data put {', '.join(np.array(space.free)[culprits])} beyond its bounds in nearly "
        "every draw. Widen them, or fit a ParametricRegressor."
    )


def order_for(n: int, whitened_data: Array) -> Array:
    """Return an order of n draws that depends on the data.

    One seed gives two fits the same noise, draw for draw, and the spread of their difference would
    be far too small. In this order they are independent, and no mean or band changes.
    """
    return np.random.default_rng(fingerprint(whitened_data)).permutation(n)
