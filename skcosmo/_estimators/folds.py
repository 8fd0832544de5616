"""Giving ``score`` its fold's covariance when scikit-learn's metadata routing is off.

A search then slices ``cov`` for ``fit`` but passes nothing to ``score``, and an error in
``score`` only records NaN. So ``fit`` either keeps what ``score`` will need, or stops the search.
"""

import traceback
from typing import Any, NamedTuple

import numpy as np
from sklearn import get_config

from .._checks import Array
from .._covariance import Covariance

ROUTING_FIX = (
    "Call sklearn.set_config(enable_metadata_routing=True) and pass cov=Covariance(...), or pass "
    "the X, y and cov of one data set, such as HubbleDiagram(z, y, cov)."
)


class Fold(NamedTuple):
    """The whole covariance, its rows' z + iy, and the rows that were fitted."""

    whole: Covariance
    keys: Array
    fitted: Array

    def covariance(self, z: Array, y: Any) -> Covariance | None:
        """Return the covariance of these measurements, or None if they are not all known."""
        wanted = z + 1j * np.ravel(y)
        if np.array_equal(wanted, self.keys[self.fitted]):
            return self.whole[self.fitted]
        # A measurement can repeat: held-out rows go first, and each row is used once.
        held_out = np.ones(len(self.keys), dtype=bool)
        held_out[self.fitted] = False
        known, order = np.lexsort((~held_out, self.keys)), np.argsort(wanted, kind="stable")
        repeat = np.arange(len(z)) - np.searchsorted(wanted[order], wanted[order])
        place = np.searchsorted(self.keys[known], wanted[order]) + repeat
        rows = known[np.minimum(place, len(known) - 1)][np.argsort(order)]
        return self.whole[rows] if np.array_equal(self.keys[rows], wanted) else None


def remember_fold(z: Array, y: Any, cov: Any) -> Fold:
    """Return what ``score`` will need after the fit of one fold of an unrouted search."""
    if isinstance(cov, Covariance) and cov._parent:
        whole, rows = cov._parent
        if whole._labels:
            keys = whole._labels[0] + 1j * whole._labels[1]
            if np.array_equal(keys[rows], z + 1j * np.ravel(y)):
                return Fold(whole, keys, rows)
    raise ValueError(f"Cross-validation would fit with cov but score without it. {ROUTING_FIX}")


def in_unrouted_search() -> bool:
    """Tell whether scikit-learn is fitting a fold that it will score without ``cov``."""
    if get_config()["enable_metadata_routing"]:
        return False
    # Nothing else tells: a fold's slice of a plain array looks like any other array.
    return any(frame.f_code.co_name == "_fit_and_score" for frame, _ in traceback.walk_stack(None))
