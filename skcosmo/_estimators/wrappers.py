"""Seeing through scikit-learn's Pipelines, searches and frozen estimators."""

from collections.abc import Iterator
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from .tables import TableLike

#: Any scikit-learn estimator, of ours or not.
type Estimator = Any
#: The estimators that have each kind of result.
_WHO_HAS = {
    "reconstruct": "our own estimators",
    "universes_": "our own regressors, and ensembles of them",
    "layer_bins": "an AbsoluteMagnitudeInference",
}


def is_search(estimator: Estimator) -> bool:
    """Tell ``GridSearchCV`` and its kin, also from other libraries."""
    return all(hasattr(estimator, name) for name in ("estimator", "cv", "refit"))


def wrapped(estimator: Estimator) -> Estimator | None:
    """Return the estimator that a Pipeline or search hands y and the errors to, unchanged."""
    if isinstance(estimator, Pipeline):
        return estimator.steps[-1][1]
    if not isinstance(estimator, FrozenEstimator) and is_search(estimator):
        return getattr(estimator, "best_estimator_", estimator.estimator)
    return None


def final_step(estimator: Estimator) -> Estimator:
    """Return the estimator that does the fitting, through any Pipelines and searches."""
    inner = wrapped(estimator)
    return estimator if inner is None else final_step(inner)


def fitted_step(estimator: Estimator, having: str = "reconstruct") -> Estimator:
    """Return the fit inside any wrappers, which must have the attribute ``having``."""
    model = final_step(estimator)
    if isinstance(model, FrozenEstimator):
        return fitted_step(model.estimator, having)
    check_is_fitted(model)
    if not hasattr(model, having):
        raise TypeError(f"This takes only {_WHO_HAS[having]}.")
    return model


def transformed(estimator: Estimator, X: TableLike) -> TableLike:
    """Return X as the :func:`final_step` of a fitted estimator gets it."""
    if isinstance(estimator, Pipeline) and len(estimator) > 1:
        X = estimator[:-1].transform(X)
    inner = wrapped(estimator)
    return X if inner is None else transformed(inner, X)


def all_inside(value: object) -> Iterator[Estimator]:
    """Yield an estimator, and every one that it holds at any depth."""
    if isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from all_inside(item)
    elif hasattr(value, "get_params"):
        yield value
        if isinstance(value, FrozenEstimator):  # its get_params stops at itself
            yield from all_inside(value.estimator)
        elif not isinstance(value, type):
            yield from all_inside(value.get_params(deep=False))
