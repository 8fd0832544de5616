"""Giving ``score`` its fold's covariance when scikit-learn's metadata routing is off.

A search then slices ``cov`` for ``fit`` but passes nothing to ``score``. A slice of a data set's
covariance knows the whole, so ``fit`` keeps it and ``score`` looks its own rows up there.

A slice of a plain array knows nothing, and an error in ``score`` would only be recorded as NaN. So
``fit`` has to stop such a search, and only the call stack tells that there is one.
"""

import traceback

import numpy as np
import pandas as pd
from sklearn import get_config

from .._checks import Array
from .._covariance import Covariance, Description, described
from .measurements import require_scorable

ROUTING_FIX = (
    "Call sklearn.set_config(enable_metadata_routing=True) and pass cov=Covariance(matrix), or "
    "pass the X, y and cov of one data set, such as HubbleDiagram(z, y, cov)."
)


def fold_of(cov: object) -> Description | None:
    """Return what ``score`` will need if this is a fold, and refuse a fold that it cannot score."""
    origin = described(cov)
    if cov is not None and _will_be_scored():
        if origin is not None:
            require_scorable(origin.data, origin.data.y)
        elif not get_config()["enable_metadata_routing"]:
            raise ValueError(
                f"Cross-validation would fit with cov but score without it. {ROUTING_FIX}"
            )
    return origin if origin is not None and origin.rows is not None else None


def _will_be_scored() -> bool:
    for frame, _ in traceback.walk_stack(None):
        if frame.f_globals.get("__name__", "").startswith("sklearn.model_selection"):
            return "predict" not in frame.f_code.co_name  # cross_val_predict scores nothing
    return False


def covariance_of(fold: Description, z: Array, y: Array) -> Covariance | None:
    """Return the covariance of these rows of the fold's data set, or None if they are not in it."""
    assert fold.rows is not None
    is_held_out = np.ones(len(fold.cov), dtype=bool)
    is_held_out[fold.rows] = False
    held_out = np.flatnonzero(is_held_out)
    for rows in (held_out, fold.rows):
        if len(rows) == len(z) and np.allclose(fold.data.z[rows], z, rtol=1e-9, atol=0):
            return fold.cov[rows]

    # Rows can repeat: held-out ones go first, and each is used once. A wrapper or a permutation
    # test may have changed y, and then the redshifts have to tell.
    order = np.append(held_out, fold.rows)
    known = pd.DataFrame({"z": fold.data.z[order].round(9), "y": fold.data.y[order], "row": order})
    wanted = pd.DataFrame({"z": z.round(9), "y": y})
    for keys in (["z", "y"], ["z"]):
        left, right = (t.assign(repeat=t.groupby(keys).cumcount()) for t in (wanted, known))
        found = left.merge(right, on=[*keys, "repeat"], how="left")["row"]
        if found.notna().all():
            return fold.cov[found.to_numpy(int)]
    return None
