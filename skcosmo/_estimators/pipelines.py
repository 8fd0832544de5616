"""Refusing a Pipeline whose earlier steps turn the redshifts into something else.

Scaled redshifts look like any others, and scikit-learn tells a step nothing of its Pipeline. So
the Pipeline, and the X that it was given, are taken from the call stack.
"""

import traceback

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from .._arrays import thinning
from .._checks import Array
from .._hubble_law import C_LIGHT
from .._units import require_aligned
from .tables import TableLike, as_table, numeric_columns
from .wrappers import Estimator, all_inside

#: The steps are tried on about this many rows.
_SAMPLE = 200
#: A column up to this size may already be a redshift.
_PLAUSIBLE_REDSHIFT = 20


def require_true_redshifts(kind: type, z: Array, y: object) -> None:
    """Check z, which an estimator of this kind has received, against any Pipeline around it."""
    X = None
    steps: list[Estimator] = []
    for frame, _ in traceback.walk_stack(None):  # from the inside out
        if frame.f_code.co_name in ("fit", "fit_transform"):
            pipeline = frame.f_locals.get("self")
            if isinstance(pipeline, Pipeline) and len(frame.f_locals.get("X", ())) == len(z):
                holds = [any(isinstance(e, kind) for e in all_inside(s)) for _, s in pipeline.steps]
                if any(holds):
                    X = frame.f_locals["X"]
                    steps = [step for _, step in pipeline.steps[: holds.index(True)]] + steps
    if steps:
        require_aligned(X=X, y=y)
        _check(Pipeline([(f"step {i}", step) for i, step in enumerate(steps)]), X, z, y)


def _check(head: Pipeline, X: TableLike, z: Array, y: object) -> None:
    # The middle of the range: a step that scales by the sample does otherwise on these rows alone.
    middle = np.argsort(z)[len(z) // 4 : len(z) - len(z) // 4]
    rows = middle[thinning(len(middle), _SAMPLE)]
    sample = _safe_indexing(as_table(X), rows)
    columns = numeric_columns(sample).T

    def is_among(candidates: Array, tolerance: float) -> bool:
        return bool((abs(candidates - z[rows]) <= tolerance * (1 + z[rows])).all(axis=-1).any())

    if is_among(columns, 1e-9):
        return
    names = ", ".join(type(step).__name__ for _, step in head.steps)
    again = clone(head).fit_transform(sample, np.asarray(y)[rows])
    if not is_among(numeric_columns(again).T, 1e-9):
        raise ValueError(
            f"The Pipeline ({names}) scales the redshifts by the sample, but the fit needs true "
            "redshifts. Remove the scaler: the network scales its own input."
        )
    # A fixed function is the user's conversion, unless it starts from what is a redshift already.
    if ((columns > 0) & (columns < _PLAUSIBLE_REDSHIFT)).all(axis=1).any():
        with np.errstate(all="ignore"):
            usual = [columns, columns - 1, 1 / columns - 1, np.expm1(columns), 10**columns]
            usual += [columns / C_LIGHT, 10**columns - 1]
            if not is_among(np.array(usual), 0.005):  # frames differ by less
                raise ValueError(
                    f"The Pipeline ({names}) changes what look like redshifts, but the fit needs "
                    "true redshifts. Remove that step, or convert X before the Pipeline."
                )
