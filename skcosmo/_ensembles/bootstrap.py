"""Error bars from refitting resampled data."""

from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import validate_data

from .._checks import MAX_MEMBERS, Seed, draw_seed, require_count, require_option
from .._covariance import Covariance
from .._draws import Draws
from .._estimators import NetworkRegressor, inputs
from .._estimators.base import summarize
from .._estimators.problem import Ensemble, Problem
from .._parallel import chunks
from . import general
from .base import ATTRIBUTES_DOC, EnsembleRegressor, final_step
from .members import train_members, white_noise


class BootstrapRegressor(EnsembleRegressor):
    __doc__ = f"""Give a regressor error bars, by refitting it to resampled data.

    Our networks, also at the end of a Pipeline, train all members at once, and each member is
    anchored to its own draw from the prior, so the band widens where data are thin. Any other
    regressor is fitted once per member. It reconstructs only ``"m"``, meaning its prediction,
    and ``"dm/dz"``, by central differences.

    Parameters
    ----------
    estimator : regressor, optional
        By default ``MagnitudeANN()``.
    n_estimators : int, default=200
        Number of members, and so of draws.
    resampling : {{"auto", "perturb", "rows"}}, default="auto"
        ``"perturb"`` adds noise with the data's covariance. ``"rows"`` draws rows with
        replacement, as paper 1 does, and needs independent errors. ``"auto"`` perturbs, except
        for another library's regressor without ``cov``.
    n_jobs : int, optional
        joblib workers for the chunks of a large ensemble. Results do not depend on it.
    random_state : int, Generator or RandomState, optional
        Seed.

    Attributes
    ----------
    {ATTRIBUTES_DOC}
    estimators_ : list of estimators
        Only for another library's regressor, which has no ``parameters_`` or ``chi2_``.

    Examples
    --------
    >>> from skcosmo import BootstrapRegressor, MagnitudeANN
    >>> from skcosmo.datasets import load_pantheon_plus_compressed
    >>> sn = load_pantheon_plus_compressed()
    >>> model = BootstrapRegressor(MagnitudeANN(), random_state=0).fit(sn.X, sn.y, cov=sn.cov)
    >>> m, m_std = model.predict([[0.5]], return_std=True)
    >>> m.round(1), m_std.round(2)
    (array([22.9]), array([0.01]))
    """

    def __init__(
        self,
        estimator: Any = None,
        n_estimators: int = 200,
        *,
        resampling: str = "auto",
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators
        self.resampling = resampling
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _prepare(self, network: Any) -> None:  # noqa: ARG002
        require_count(self.n_estimators, "n_estimators", 2, MAX_MEMBERS)
        require_option(self.resampling, "resampling", ("auto", "perturb", "rows"))

    def _draw(self, problem: Problem, rng: np.random.Generator, copies: int = 1) -> Ensemble:
        noise = np.tile(white_noise(self.n_estimators, problem, rng), (copies, 1))
        rows = self._resamples_rows(problem.rows.cov, known=True)
        return train_members(problem, Problem.random_networks, noise, rng, rows, self.n_jobs)

    def _resamples_rows(self, cov: Covariance, known: bool) -> bool:
        if self.resampling == "rows" and not cov.is_diagonal:
            raise ValueError("Only independent rows can be resampled. Use resampling='perturb'.")
        if self.resampling == "perturb" and not known:
            raise ValueError("resampling='perturb' needs cov for another library's regressor.")
        return self.resampling == "rows" or not known

    def _fit(self, X: Any, y: Any, cov: Any, sample_weight: Any, rng: np.random.Generator) -> Any:
        for stale in ("estimators_", "parameters_", "chi2_", "_history", "_noise"):
            self.__dict__.pop(stale, None)
        if isinstance(final_step(self._template), NetworkRegressor):
            return super()._fit(X, y, cov, sample_weight, rng)
        self._prepare(None)
        self.redshift_column_ = inputs.choose_column(X, None)[0]
        z = inputs.redshifts(X, self.redshift_column_)
        validate_data(self, X, y, skip_check_array=True)
        X = X if hasattr(X, "iloc") else np.asarray(X)
        rows = inputs.measurements(z, y, cov, sample_weight, self._unit)
        by_rows = self._resamples_rows(rows.cov, rows.absolute)
        kept = _safe_indexing(X, rows.kept)
        self.estimator_ = general.fit_clone(self.estimator, kept, rows.y, rows.cov, draw_seed(rng))
        self.estimators_ = general.fit_members(
            self.estimator, X, rows, self.n_estimators, by_rows, rng, self.n_jobs
        )
        self._first_row = inputs.first_row(X)
        self.redshift_range_, self.converged_ = (float(rows.z.min()), float(rows.z.max())), True

    @property
    def _unit(self) -> str | None:
        return super()._unit if isinstance(final_step(self._template), NetworkRegressor) else None

    def _reconstruct(self, X: Any, quantity: str, *known: Any) -> Draws:
        if not hasattr(self, "estimators_"):
            return super()._reconstruct(X, quantity, *known)
        require_option(quantity, "For another library's regressor, quantity", ("m", "dm/dz"))
        z, X = self._any_redshifts(X), inputs.as_table(X)
        if np.ndim(X) < 2:
            X = inputs.with_redshifts(self._first_row, self.redshift_column_, z)
        order = int(quantity == "dm/dz")
        samples = general.predictions(self.estimators_, X, z, self.redshift_column_, order)
        return Draws(z, samples, quantity, "", np.zeros(len(z), dtype=bool))

    def _predict(self, X: Any, order: int, std: bool = False, cov: bool = False) -> Any:
        if not hasattr(self, "estimators_") or (std and cov):
            return super()._predict(X, order, std, cov)
        n, X = len(self._redshifts(X)), inputs.as_table(X)
        X = X if hasattr(X, "iloc") else np.asarray(X)
        parts = (_safe_indexing(X, chunk) for chunk in chunks(n, n if cov else 4096))
        return summarize(
            (self.reconstruct(part, ("m", "dm/dz")[order]) for part in parts), std, cov
        )
