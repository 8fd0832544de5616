"""The bootstrap of any other library's regressor: one fit per member, through joblib."""

from annotationlib import Format
from collections.abc import Iterator
from dataclasses import dataclass
from inspect import Parameter, signature
from typing import Self

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from .._arrays import chunks, thinning
from .._checks import Array, draw_seed, require_option
from .._covariance import Covariance, described, standardized, weights_of
from .._draws import Draws, draws_of
from .._estimators.measurements import FitArguments, Measurements, as_probe, require_its_own_rows
from .._estimators.tables import TableLike, has_named_columns, with_redshifts
from .._estimators.wrappers import Estimator
from .._fitting.error_sizes import judge_curve
from .._fitting.report import IS_JUDGING, pulls_table, report_table
from .._parallel import run_tasks
from ..datasets import Probe
from ..datasets._naming import name_probes
from .sample import order_for

NEEDS_INDEPENDENT_ROWS = "Only many independent rows can be resampled. Use resampling='perturb'."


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
    return {"sample_weight": weights_of(cov)} if passes_on or "sample_weight" in arguments else {}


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
        pulls = pulls if self.is_absolute else np.nan * pulls
        return pulls_table(name_probes([data]).probes, self.predicted, pulls)

    def curves(self, X: TableLike, z: Array, quantity: str, size: int) -> Iterator[Draws]:
        """Yield each member's prediction ("m") or its derivative ("dm/dz"), for so many rows."""
        require_option(quantity, "For another library's regressor, quantity", ("m", "dm/dz"))
        X = _indexable(X)
        for rows in chunks(len(z), size):
            if len(X.shape) == 2:
                table = _safe_indexing(X, rows)
            else:
                table = with_redshifts(self.first_row, self.column, z[rows])
            yield draws_of(self._samples(table, z[rows], quantity), z[rows], quantity)

    def _samples(self, X: TableLike, z: Array, quantity: str) -> Array:
        if quantity == "m":
            return _predictions(self.members, X)
        if hasattr(self.best, "predict_derivative"):
            return np.array([model.predict_derivative(X) for model in self.members])
        step = 1e-4 * np.maximum(z, 1e-4)
        low, high = np.maximum(z - step, 0), z + step
        below, above = (with_redshifts(X, self.column, at) for at in (low, high))
        rise = _predictions(self.members, above) - _predictions(self.members, below)
        return rise / (high - low)


@dataclass(frozen=True)
class RefitJob:
    """A regressor, the rows that were kept, and whether they are drawn anew or perturbed."""

    estimator: Estimator
    X: TableLike
    rows: Measurements
    by_rows: bool

    @classmethod
    def of(
        cls, estimator: Estimator, given: FitArguments, rows: Measurements, resampling: str
    ) -> Self:
        """Refuse data that such a regressor cannot fit, or that cannot be resampled in this way."""
        require_its_own_rows(rows)
        if (origin := described(given.cov)) and (origin.data.linear_in or origin.data.scatter):
            raise ValueError(f"Only our own estimators can fit {origin.data.name}.")
        if resampling == "rows" and not rows.cov.is_diagonal:
            raise ValueError(NEEDS_INDEPENDENT_ROWS)
        if resampling == "perturb" and not rows.absolute:
            raise ValueError("resampling='perturb' needs cov for another library's regressor.")
        kept = _safe_indexing(_indexable(given.X), rows.kept)
        return cls(estimator, kept, rows, resampling == "rows" or not rows.absolute)

    def run(self, column: int, n: int, rng: np.random.Generator, n_jobs: int | None) -> Refits:
        """Fit the real data, and n members."""
        X, rows = self.X, self.rows
        best = fit_with_errors(seeded(self.estimator, draw_seed(rng)), X, rows.y, rows.cov)
        data, predicted = as_probe(rows, Probe), np.ravel(best.predict(X))
        if rows.absolute and X.shape[1] == 1 and IS_JUDGING.get():
            judge_curve(data, rows.cov.chi2(rows.y - predicted))
        seeds = np.array([draw_seed(rng) for _ in range(n)])[order_for(n, rows.y / rows.cov.errors)]
        tasks = [(seeds[at].tolist(),) for at in chunks(n, 8)]
        members = [m for part in run_tasks(self._members, tasks, n_jobs, "members") for m in part]
        if rows.absolute:
            self._require_use_of_errors(members)
        return Refits(best, members, column, _safe_indexing(X, [0]), data, rows.absolute, predicted)

    def _members(self, seeds: list[int]) -> list[Estimator]:
        models, y, cov = [], self.rows.y, self.rows.cov
        for seed in seeds:
            rng = np.random.default_rng(seed)
            if self.by_rows:
                drawn = rng.integers(len(y), size=len(y))
                data = _safe_indexing(self.X, drawn), y[drawn], cov[drawn]
            else:
                data = self.X, y + cov.sample(1, rng)[0], cov
            models.append(fit_with_errors(seeded(self.estimator, seed), *data))
        return models

    def _require_use_of_errors(self, members: list[Estimator]) -> None:
        """Refuse a fit that is less precise than single rows, as no weighted one is."""
        some = thinning(len(self.rows.y), 100)
        spread = _predictions(members[:20], _safe_indexing(self.X, some)).std(axis=0)
        if np.median(spread / self.rows.cov.errors[some]) > 2.5:
            raise ValueError(
                f"{type(members[0]).__name__} does not use the errors, so the least precise rows "
                "decide its fit. Use a regressor whose fit takes sample_weight or cov, or cut "
                "those rows."
            )


def _indexable(X: TableLike) -> TableLike:
    return X if has_named_columns(X) else np.asarray(X)


def _predictions(models: list[Estimator], X: TableLike) -> Array:
    return np.array([np.ravel(model.predict(X)) for model in models])
