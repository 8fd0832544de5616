"""The bootstrap of any other library's regressor: one fit per member, through joblib."""

from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from .._checks import Array, draw_seed
from .._covariance import Covariance
from .._estimators.inputs import Rows, with_redshifts
from .._parallel import chunks, run_tasks


def fit_clone(estimator: Any, X: Any, y: Array, cov: Covariance | None, seed: int) -> Any:
    """Fit a seeded copy, with as much of the covariance as its ``fit`` can take."""
    model = clone(estimator)
    names = [name for name in model.get_params() if name.split("__")[-1] == "random_state"]
    model.set_params(**dict.fromkeys(names, seed))
    step, prefix = model, ""
    while isinstance(step, Pipeline):
        prefix, step = f"{prefix}{step.steps[-1][0]}__", step[-1]
    errors: dict[str, Any] = {}
    if cov is not None and has_fit_parameter(step, "cov"):
        errors = {f"{prefix}cov": cov}
    elif cov is not None and has_fit_parameter(step, "sample_weight"):
        errors = {f"{prefix}sample_weight": cov.errors**-2}
    with config_context(enable_metadata_routing=False):
        return model.fit(X, y, **errors)


def fit_members(
    estimator: Any,
    X: Any,
    rows: Rows,
    n: int,
    resample_rows: bool,
    rng: np.random.Generator,
    n_jobs: int | None,
) -> list[Any]:
    """Fit n copies, each to its own resampling of the data."""
    seeds = [draw_seed(rng) for _ in range(n)]
    tasks = [(estimator, X, rows, resample_rows, seeds[chunk]) for chunk in chunks(n, 8)]
    return [model for part in run_tasks(_fit_chunk, tasks, n_jobs, "members") for model in part]


def _fit_chunk(
    estimator: Any, X: Any, rows: Rows, resample_rows: bool, seeds: list[int]
) -> list[Any]:
    models = []
    for seed in seeds:
        rng, pick, y, cov = np.random.default_rng(seed), np.arange(len(rows.y)), rows.y, rows.cov
        if resample_rows:
            pick = rng.choice(pick, len(pick))
            y, cov = y[pick], cov[pick]
        else:
            y = y + cov.sample(1, rng)[0]
        models.append(fit_clone(estimator, _safe_indexing(X, rows.kept[pick]), y, cov, seed))
    return models


def predictions(models: list[Any], X: Any, z: Array, column: int, order: int) -> Array:
    """Return each member's values, or its derivative: its own if it has one, else a difference."""
    if order == 0:
        return np.array([np.ravel(model.predict(X)) for model in models])
    if hasattr(models[0], "predict_derivative"):
        return np.array([model.predict_derivative(X) for model in models])
    step = 1e-4 * np.maximum(z, 1e-4)
    low, high = np.maximum(z - step, 0), z + step
    below, above = (
        predictions(models, with_redshifts(X, column, at), at, column, 0) for at in (low, high)
    )
    return (above - below) / (high - low)
