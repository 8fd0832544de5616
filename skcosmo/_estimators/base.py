"""What the networks and the ensembles share: fitting's frame, prediction and scoring."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from .._checks import Array, Seed, as_floats, as_generator
from .._cosmology import quantities
from .._cosmology.history import History
from .._draws import Draws
from .._hubble_law import H_UNIT
from .._parallel import chunks
from . import inputs
from .folds import Fold, in_unrouted_search, remember_fold

#: Draws × redshifts that a prediction holds at once.
CELLS = 2**19


class RedshiftEstimator(BaseEstimator):
    """An estimator of X, a table with a redshift column, that takes ``cov`` when routed."""

    __metadata_request__fit = {"cov": True, "sample_weight": True}  # noqa: RUF012

    redshift_column_: int

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.target_tags.required = True
        return tags

    def _redshifts(self, X: Any) -> Array:
        """Check X against the one that was fitted, and return its redshifts."""
        check_is_fitted(self)
        X = inputs.as_table(X)
        if not hasattr(X, "iloc") or X.ndim != 2:
            X = check_array(X, dtype=np.float64, ensure_all_finite=False, input_name="X")
        z = inputs.redshifts(X, min(self.redshift_column_, X.shape[1] - 1))
        validate_data(self, X, reset=False, skip_check_array=True)
        return z

    def _any_redshifts(self, X: Any) -> Array:
        """Also take the redshifts themselves, whatever table was fitted."""
        if np.ndim(X := inputs.as_table(X)) > 1:
            return self._redshifts(X)
        check_is_fitted(self)
        return inputs.redshifts(np.reshape(as_floats(X), (-1, 1)), 0)


class CurveRegressor(RegressorMixin, RedshiftEstimator, ABC):
    """A regressor whose fit is one or more draws of the expansion history."""

    __metadata_request__score = {"cov": True, "sample_weight": True}  # noqa: RUF012

    random_state: Seed
    parameters_: pd.DataFrame
    _history: History
    _fold: Fold | None = None

    @property
    @abstractmethod
    def _target(self) -> str:
        """The quantity that y measures: "m" or "H"."""

    @property
    def _unit(self) -> str | None:
        return "mag" if self._target == "m" else H_UNIT

    @abstractmethod
    def _fit(self, X: Any, y: Any, cov: Any, sample_weight: Any, rng: np.random.Generator) -> Any:
        """Set the fitted attributes."""

    def fit(self, X: Any, y: Any, *, sample_weight: Any = None, cov: Any = None) -> Self:
        """Fit the curve.

        Parameters
        ----------
        X : array-like, DataFrame or astropy table of shape (n, n_columns)
            Redshifts, in the column ``redshift_column``. With ``X=None`` and ``y=None``, only
            the ``probes`` are fitted.
        y : array-like of shape (n,)
            Magnitudes or distance moduli in mag; for ``HubbleRateANN``, H in km/s/Mpc.
        sample_weight : array-like of shape (n,), optional
            Relative inverse variances. The overall noise level is then estimated from the data,
            as it is with neither argument.
        cov : Covariance, or array-like of shape (n, n) or (n,), optional
            The absolute covariance of y, or its variances, in the square of y's unit.

        Returns
        -------
        self
        """
        with inputs.all_or_nothing(self):
            X = inputs.as_table(X)
            self._fit(X, y, cov, sample_weight, as_generator(self.random_state))
            needs_fold = cov is not None and in_unrouted_search()
            self._fold = remember_fold(self._redshifts(X), y, cov) if needs_fold else None
        return self

    def reconstruct(
        self,
        X: Any,
        quantity: str,
        *,
        omega_m: Any = None,
        absolute_magnitude: Any = None,
        H0: Any = None,
    ) -> Draws:
        """Evaluate any curve that the fit determines, draw by draw.

        Parameters
        ----------
        X : array-like of shape (n, n_columns) or (n,)
            Redshifts, up to ten times the 1 + z of the last data.
        quantity : str
            In mag: ``"m"``, ``"dm/dz"``, ``"mu"``, ``"M_B"``. In km/s/Mpc: ``"H"``, ``"dH/dz"``.
            In Mpc: ``"D_M"``, ``"D_H"``, ``"D_V"``, ``"d_L"``, ``"d_A"``. Without unit: ``"E"``,
            ``"Om"``, ``"q"``, ``"I"``, ``"w"``, ``"D"`` (H₀ D_M/c), ``"D_M/r_d"``, ``"D_H/r_d"``
            and ``"D_V/r_d"``.
        omega_m : float or array-like of shape (n_draws,), optional
            Ω_m, which ``"I"`` and ``"w"`` need unless the fit has its own.
        absolute_magnitude, H0 : float or array-like of shape (n_draws,), optional
            M_B in mag (zero for distance moduli), or H₀ in km/s/Mpc. Either gives a scale to a
            fit that has none.

        Returns
        -------
        Draws
            A bare network has one draw.
        """
        return self._reconstruct(X, quantity, omega_m, absolute_magnitude, H0)

    def _reconstruct(self, X: Any, quantity: str, *known: Any) -> Draws:
        z = self._any_redshifts(X)
        return quantities.reconstruct(self._history.given(*known), z, quantity)

    def acceleration_redshift(self) -> Array:
        """Find where the acceleration begins: the lowest redshift where q turns positive.

        Returns
        -------
        ndarray of shape (n_draws,)
            Infinite for a draw that still accelerates at the last data, and zero for one that
            never does; so summarise with quantiles.
        """
        check_is_fitted(self)
        return quantities.acceleration_redshift(self._history)

    def _predict(self, X: Any, order: int, std: bool = False, cov: bool = False) -> Any:
        if std and cov:
            raise ValueError("At most one of return_std and return_cov can be requested.")
        z, quantity = self._redshifts(X), f"d{self._target}/dz" if order else self._target
        size = len(z) if cov else max(CELLS // len(self._history), 1)
        curves = (
            quantities.reconstruct(self._history, z[c], quantity) for c in chunks(len(z), size)
        )
        return summarize(curves, std, cov)

    def score(self, X: Any, y: Any, *, sample_weight: Any = None, cov: Any = None) -> float:
        """Compute R² = 1 − χ²(y − prediction) / χ²(y − the best constant).

        Parameters
        ----------
        X, y, sample_weight, cov
            As for :meth:`fit`. With neither weights nor ``cov``, this is the ordinary R². In
            cross-validation, each fold gets its own part of the ``cov`` that was passed.

        Returns
        -------
        float
        """
        rows = self._residuals(X, y, sample_weight, cov)
        y = inputs.values(y, self._unit)[rows.kept]
        gram = rows.cov.gram(np.column_stack([rows.y, y - y.mean(), np.ones(len(y))]))
        about_constant = gram[1, 1] - gram[1, 2] ** 2 / gram[2, 2]
        return float(1 - gram[0, 0] / about_constant) if about_constant > 0 else 0.0

    def _residuals(self, X: Any, y: Any, weights: Any, cov: Any) -> inputs.Rows:
        """Return the measurements, with y − prediction in place of y."""
        z = self._redshifts(X)
        if cov is None and weights is None and self._fold:
            cov = self._fold.covariance(z, y)
        rows = inputs.measurements(z, y, cov, weights, self._unit)
        return rows._replace(y=rows.y - self._predict(X, 0)[rows.kept])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # on data that are no Hubble diagram
        return tags


def summarize(curves: Any, std: bool, cov: bool) -> Any:
    """Join chunks of draws into a mean, with its error or covariance if asked for."""
    means, spreads = [], []
    for curve in curves:
        means.append(curve.mean)
        if std or cov:
            spreads.append(curve.std if std else curve.cov)
    return (np.concatenate(means), np.concatenate(spreads)) if spreads else np.concatenate(means)
