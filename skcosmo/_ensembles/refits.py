"""The bootstrap of any other library's regressor: one fit per member, through joblib."""

from annotationlib import Format
from dataclasses import dataclass
from inspect import Parameter, signature
from typing import Self

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from .._arrays import chunks
from .._checks import Array, draw_seed, require_option
from .._covariance import Covariance, standardized
from .._draws import Draws
from .._estimators.measurements import Measurements, as_probe
from .._estimators.tables import TableLike, with_redshifts
from .._estimators.wrappers import Estimator
from .._fitting.error_sizes import judge_curve
from .._fitting.report import IS_JUDGING, report_table
from .._parallel import run_tasks
from ..datasets import Probe
from .sample import order_for


def seeded(estimator: Estimator, seed: int) -> Estimator:
    """Return a clone in which every ``random_state`` is this seed."""
    model = clone(estimator)
    names = [name for name in model.get_params() if name.split("__")[-1] == "random_state"]
    return model.set_params(**dict.fromkeys(names, seed))


def _error_arguments(model: Estimator, cov: Covariance) -> dict[str, object]:
    """Return as much of the covariance as a regressor's ``fit`` can take, under its name there."""
    if isinstance(model, Pipeline):
        name, last = model.steps[-1]
        return {f"{name}__{key}": value for key, value in _error_arguments(last, cov).items()}
    arguments = signature(model.fit, annotation_format=Format.FORWARDREF).parameters
    if "cov" in arguments:
        return {"cov": cov}
    passes_on = any(argument.kind is Parameter.VAR_KEYWORD for argument in arguments.values())
    inner = getattr(model, "estimator", getattr(model, "regressor", None))
    if "sample_weight" not in arguments and passes_on and hasattr(inner, "fit"):
        return _error_arguments(inner, cov)
    return {"sample_weight": cov.errors**-2} if passes_on or "sample_weight" in arguments else {}


def fit_with_errors(model: Estimator, X: TableLike, y: Array, cov: Covariance) -> Estimator:
    """Fit any regressor, with the covariance if it takes one, and otherwise with weights."""
    with config_context(enable_metadata_routing=False):
        return model.fit(X, y, **_error_arguments(model, cov))


@dataclass(frozen=True)
class Refits:
    """A regressor's fit to the real data, and its members' fits to resampled data."""

    best: Estimator
    members: list[Estimator]
    column: int
    #: One row of the fitted table, to fill the other columns where only redshifts are given.
    first_row: TableLike
    #: The real data, whether their errors are absolute, and the best fit to them.
    data: Probe
    is_absolute: bool
    predicted: Array

    @classmethod
    def fit(
        cls,
        estimator: Estimator,
        X: TableLike,
        column: int,
        rows: Measurements,
        n_members: int,
        by_rows: bool,
        rng: np.random.Generator,
        n_jobs: int | None,
    ) -> Self:
        """Fit copies of a regressor. X has only the rows that were kept."""
        best = fit_with_errors(seeded(estimator, draw_seed(rng)), X, rows.y, rows.cov)
        data, predicted = as_probe(rows, Probe), np.ravel(best.predict(X))
        if rows.absolute and X.shape[1] == 1 and IS_JUDGING.get():
            judge_curve(data, rows.cov.chi2(rows.y - predicted))
        seeds = np.array([draw_seed(rng) for _ in range(n_members)])
        seeds = seeds[order_for(n_members, rows.y / rows.cov.errors)]
        tasks = [(estimator, X, rows, by_rows, seeds[at].tolist()) for at in chunks(n_members, 8)]
        parts = run_tasks(_fit_chunk, tasks, n_jobs, "members")
        members = [model for part in parts for model in part]
        refits = cls(best, members, column, _safe_indexing(X, [0]), data, rows.absolute, predicted)
        if rows.absolute:
            refits._require_use_of_errors(X, rows)
        return refits

    @property
    def table(self) -> pd.DataFrame:
        """Report χ². How many degrees of freedom another library's regressor takes is not known."""
        data = self.data
        chi2 = data.cov.chi2(data.y - self.predicted) if self.is_absolute else np.nan
        return report_table([data.name], rows=len(data), chi2=chi2, tension=0.0)

    @property
    def pulls(self) -> pd.DataFrame:
        """Report each row's pull, with the fit taken as exact."""
        data, nothing = self.data, np.empty((len(self.data), 0))
        pulls = standardized(data.cov, data.y - self.predicted, nothing, np.empty((0, 0)))
        columns = {"probe": data.name, "z": data.z, "quantity": "", "value": data.y}
        pulls = pulls if self.is_absolute else np.nan * pulls
        return pd.DataFrame(columns).assign(predicted=self.predicted, pull=pulls)

    def _require_use_of_errors(self, X: TableLike, rows: Measurements) -> None:
        """Refuse a fit that is less precise than single rows, as no weighted one is."""
        some = np.arange(0, len(rows.y), len(rows.y) // 100 + 1)
        spread = _predictions(self.members[:20], _safe_indexing(X, some)).std(axis=0)
        if np.median(spread / rows.cov.errors[some]) > 2.5:
            raise ValueError(
                f"{type(self.best).__name__} does not use the errors, so the least precise rows "
                "decide its fit. Use a regressor whose fit takes sample_weight or cov, or cut "
                "those rows."
            )

    def curve(self, X: TableLike, z: Array, quantity: str) -> Draws:
        """Return each member's prediction ("m") or its derivative ("dm/dz")."""
        require_option(quantity, "For another library's regressor, quantity", ("m", "dm/dz"))
        if X is None:
            X = with_redshifts(self.first_row, self.column, z)
        if quantity == "m":
            samples = _predictions(self.members, X)
        elif hasattr(self.best, "predict_derivative"):
            samples = np.array([model.predict_derivative(X) for model in self.members])
        else:
            step = 1e-4 * np.maximum(z, 1e-4)
            low, high = np.maximum(z - step, 0), z + step
            below, above = (with_redshifts(X, self.column, at) for at in (low, high))
            rise = _predictions(self.members, above) - _predictions(self.members, below)
            samples = rise / (high - low)
        return Draws(z, samples, quantity, "", np.zeros(len(z), dtype=bool))


def _predictions(models: list[Estimator], X: TableLike) -> Array:
    return np.array([np.ravel(model.predict(X)) for model in models])


def _fit_chunk(
    estimator: Estimator, X: TableLike, rows: Measurements, by_rows: bool, seeds: list[int]
) -> list[Estimator]:
    models = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        if by_rows:
            drawn = rng.integers(len(rows.y), size=len(rows.y))
            data = _safe_indexing(X, drawn), rows.y[drawn], rows.cov[drawn]
        else:
            data = X, rows.y + rows.cov.sample(1, rng)[0], rows.cov
        models.append(fit_with_errors(seeded(estimator, seed), *data))
    return models
