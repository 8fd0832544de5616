"""What the single fits and the ensembles share: fitting's frame, prediction and scoring."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from .._arrays import chunks
from .._checks import Array, Seed, as_generator, warn
from .._covariance import CovarianceLike, Description
from .._draws import Draws
from .._fitting.report import FitTables
from .._fitting.tension import CONFLICT
from .._likelihood import Setup, Universes, events
from .._likelihood.parameter_table import tabulate
from .._likelihood.universes import Known, Reader
from .._smooth_table import smooth_table
from .._summary import Summary
from .._units import as_floats, require_aligned
from ..datasets import Chronometers, Probe
from . import folds, tables
from .measurements import (
    FitArguments,
    Measurements,
    measurements,
    require_its_own_rows,
    require_kind,
    residuals_of,
    values,
)
from .pipelines import require_true_redshifts
from .tables import TableLike, as_table

#: Draws × redshifts that a prediction holds at once.
CELLS = 2**19


@contextmanager
def all_or_nothing(estimator: BaseEstimator) -> Iterator[None]:
    """Forget an estimator's earlier fit, but put it back if fitting fails or is interrupted."""
    before = dict(vars(estimator))
    for name in before:
        if name.endswith("_") and not name.startswith("_"):
            delattr(estimator, name)
    try:
        yield
    except BaseException:
        estimator.__dict__ = before
        raise


class RedshiftEstimator(BaseEstimator):
    """An estimator of X, a table with a redshift column, that takes ``cov`` when routed."""

    __metadata_request__fit = {"cov": True, "sample_weight": True}  # noqa: RUF012

    redshift_column_: int
    redshift_range_: tuple[float, float]
    report_: FitTables

    @property
    def fit_report_(self) -> pd.DataFrame:
        """One row per probe, by name, for the best fit.

        It has the probe's ``rows``, its ``chi2``, its effective degrees of freedom ``dof``, the
        ``pvalue`` of that χ², and its ``tension``: how far it lies from what the other probes
        predict with no cosmological model, in two-sided σ. That is zero if they predict nothing
        of it.
        """
        check_is_fitted(self, "report_")
        return self.report_.table.copy()

    @property
    def pulls_(self) -> pd.DataFrame:
        """One row per measurement, with its ``probe``, ``z``, ``value`` and ``predicted`` value.

        Its ``pull`` is how far it lies from what all other rows predict for it, in σ, with
        correlations and the fit's own freedom taken into account.
        """
        check_is_fitted(self, "report_")
        return self.report_.pulls.copy()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.target_tags.required = True
        return tags

    def _redshifts(self, X: TableLike) -> Array:
        """Check X against the one that was fitted, and return its redshifts."""
        check_is_fitted(self)
        X, column = as_table(X), self.redshift_column_
        if not tables.has_named_columns(X):
            X = check_array(X, dtype=np.float64, ensure_all_finite=False, input_name="X")
        if not hasattr(self, "n_features_in_"):  # only probes were fitted
            column, is_guess = tables.choose_column(X, None)
            if is_guess:
                raise ValueError(f"X must be one column of redshifts, not {X.shape[1]} columns.")
            return tables.redshifts(X, column)
        z = tables.redshifts(X, min(column, X.shape[1] - 1))
        validate_data(self, X, reset=False, skip_check_array=True)
        return z


def any_redshifts(estimator: RedshiftEstimator, X: TableLike) -> Array:
    """Also take the redshifts themselves, whatever table was fitted."""
    if tables.has_named_columns(X := as_table(X)) or np.ndim(X) > 1:
        return estimator._redshifts(X)
    check_is_fitted(estimator)
    return tables.redshifts(np.reshape(as_floats(X), (-1, 1)), 0)


class CurveRegressor(RegressorMixin, RedshiftEstimator, ABC):
    """A regressor whose fit is one or more draws of the expansion history."""

    __metadata_request__score = {"cov": True, "sample_weight": True}  # noqa: RUF012

    random_state: Seed
    parameters_: pd.DataFrame
    setup_: Setup
    universes_: Universes
    fold_: Description | None

    @property
    @abstractmethod
    def _measures(self) -> type[Probe] | None:
        """The kind of data that y is, or None for another library's regressor."""

    @property
    def _unit(self) -> str | None:
        return None if self._measures is None else self._measures.unit

    @abstractmethod
    def _fit(self, given: FitArguments, rng: np.random.Generator) -> None:
        """Set the fitted attributes."""

    def _measurements(
        self, given: FitArguments, column: int | str | None
    ) -> tuple[Array, Measurements, bool]:
        """Return all of X's redshifts, the checked rows, and whether the column is a guess."""
        self.redshift_column_, is_guess = tables.choose_column(given.X, column)
        z = tables.redshifts(given.X, self.redshift_column_)
        validate_data(self, given.X, given.y, skip_check_array=True)
        require_true_redshifts(RedshiftEstimator, z, given.y)
        return z, measurements(z, given, self._unit), is_guess

    def fit(
        self,
        X: TableLike,
        y: ArrayLike | None,
        *,
        sample_weight: ArrayLike | None = None,
        cov: CovarianceLike | None = None,
    ) -> Self:
        """Fit the curve.

        Parameters
        ----------
        X : array-like, DataFrame or astropy table of shape (n, n_columns)
            Redshifts, in the column ``redshift_column``. With ``X=None`` and ``y=None``, only
            the ``probes`` are fitted.
        y : array-like of shape (n,)
            Magnitudes or distance moduli in mag; for ``HubbleRateANN``, H in km/s/Mpc. A quantity
            is converted to that unit, which is also that of the predictions.
        sample_weight : array-like of shape (n,), optional
            Relative inverse variances. The overall noise level is then estimated from the data,
            as it is with neither argument.
        cov : Covariance, or array-like of shape (n, n) or (n,), optional
            The absolute covariance of y, or its variances, in the square of y's unit.

        Returns
        -------
        self
        """
        require_aligned(X=X, y=y, cov=cov, sample_weight=sample_weight)
        with all_or_nothing(self):
            fold = folds.fold_of(cov)
            given = FitArguments(as_table(X), y, cov, sample_weight)
            self._fit(given, as_generator(self.random_state))
            self.fold_ = fold
        return self

    def reconstruct(
        self,
        X: TableLike,
        quantity: str,
        *,
        omega_m: ArrayLike | None = None,
        absolute_magnitude: ArrayLike | None = None,
        H0: ArrayLike | None = None,
    ) -> Draws:
        """Evaluate any curve that the fit determines, draw by draw.

        Parameters
        ----------
        X : array-like of shape (n, n_columns) or (n,)
            Redshifts, up to ten times the 1 + z of the last data.
        quantity : str
            In mag: ``"m"``, ``"dm/dz"``, ``"mu"``, ``"M_B"``, ``"delta_M_B"``.
            In km/s/Mpc: ``"H"``, ``"dH/dz"``.
            In Mpc: ``"D_M"``, ``"D_H"``, ``"D_V"``, ``"d_L"``, ``"d_A"``. Without unit: ``"E"``,
            ``"Om"``, ``"q"``, ``"f_DE"``, ``"I"``, ``"w"``, ``"D"`` (H₀ D_M/c), ``"D_M/r_d"``,
            ``"D_H/r_d"``, ``"D_V/r_d"``, ``"fsigma8"``, the distance-duality ratio ``"eta"``
            and the curvature diagnostic ``"Ok"``. In Gyr:
            ``"lookback_time"``.
        omega_m : float or array-like of shape (n_draws,), optional
            Ω_m, which ``"f_DE"``, ``"I"`` and ``"w"`` need unless the fit has its own.
        absolute_magnitude, H0 : float or array-like of shape (n_draws,), optional
            M_B in mag (zero for distance moduli), or H₀ in km/s/Mpc. Either gives a scale to a
            fit that has none.

        Returns
        -------
        Draws
            A single fit has one draw.
        """
        z, known = any_redshifts(self, X), Known(omega_m, absolute_magnitude, H0)
        (curve,) = self._curves(as_table(X), z, quantity, known, len(z))
        if quantity == "w" and omega_m is None and self.setup_.model.assumed_omega_m:
            warn(
                f"No probe determines Ω_m, so w(z) has {curve.assumption}, and its band leaves out "
                "that uncertainty. Add load_cmb() or GaussianPrior('omega_m', ...) to probes=, or "
                "state the assumption with omega_m=."
            )
        share = self._prior_share_of(lambda some: some.curve(z, quantity).samples, z, known)
        return replace(curve, prior_share=share)

    def _prior_share_of(self, read: Reader, z: Array, known: Known) -> Array | None:  # noqa: ARG002
        """Return the prior's share in the uncertainty of some results, if there is a prior."""
        return None

    def _curves(
        self,
        X: TableLike,  # noqa: ARG002
        z: Array,
        quantity: str,
        known: Known,
        size: int | None = None,
    ) -> Iterator[Draws]:
        """Yield the draws of a quantity, for ``size`` rows at a time or a cache's worth."""
        universes = self.universes_.given(known)
        universes.require_quantity(z, quantity)
        for rows in chunks(len(z), size or max(CELLS // len(universes), 1)):
            yield universes.curve(z[rows], quantity)

    def predict_probe(self, probe: Probe) -> Draws:
        """Evaluate a probe's formula for its own rows, draw by draw.

        Parameters
        ----------
        probe : Probe
            One that was fitted, or any other whose parameters the fit determines.

        Returns
        -------
        Draws
            In the probe's unit, and without its noise.
        """
        check_is_fitted(self, "universes_")
        named = self.setup_.named.find(probe)
        curve = self.universes_.predict(named)
        share = self._prior_share_of(lambda some: some.predict(named).samples, curve.z, Known())
        return replace(curve, prior_share=share)

    def acceleration_redshift(self) -> Array:
        """Find where the acceleration begins: the lowest redshift where q turns positive.

        Returns
        -------
        ndarray of shape (n_draws,)
            Infinite for a draw that still accelerates at the last data, and zero for one that
            never does; so summarise with quantiles.
        """
        check_is_fitted(self, "universes_")
        return events.acceleration_redshift(self.universes_)

    def crossing_redshift(self, *, omega_m: ArrayLike | None = None) -> Array:
        """Find the redshift, within the data, where w passes through −1.

        There the dark-energy density turns. Of a draw's several crossings, this is the one at the
        density's highest peak or, if it has no peak, at its deepest trough.

        A free curve crosses in most draws even in ΛCDM, so that share is no evidence. To ask
        whether the data need w < −1, use :func:`~skcosmo.validation.phantom_test`.

        Parameters
        ----------
        omega_m : float or array-like of shape (n_draws,), optional
            As for :meth:`reconstruct`.

        Returns
        -------
        ndarray of shape (n_draws,)
            Infinite for a draw that does not cross; so summarise with quantiles.
        """
        check_is_fitted(self, "universes_")
        return events.crossing_redshift(self.universes_.given(Known(omega_m)))

    def summary(self) -> Summary:
        """Tabulate each parameter's median and central intervals.

        Returns
        -------
        DataFrame
            One row per column of ``parameters_``, with ``median``, ``lower_68``, ``upper_68``,
            ``lower_95``, ``upper_95`` and ``unit``, and for an ensemble of networks
            ``prior_share``. A single fit has no intervals. It prints, shows in a notebook and gives
            ``to_latex()`` rounded to its errors, with a star where the prior sets them. Notes
            under it name what was fixed, and say if the data disagree.
        """
        check_is_fitted(self, "parameters_")
        names = tabulate(self.universes_).columns

        def read(universes: Universes) -> Array:
            return tabulate(universes)[names].to_numpy(float)

        share = self._prior_share_of(read, np.zeros(len(names)), Known())
        if share is not None:  # that of a column which the user has added is not known
            share = pd.Series(share, names).reindex(self.parameters_.columns).to_numpy()
        has_conflict = (self.fit_report_["tension"] > CONFLICT).any()
        assumption = " and ".join(self.universes_.fixed_values)
        return Summary.of(self.parameters_, has_conflict, assumption, share)

    def _predict(
        self, X: TableLike, *, derivative: bool, std: bool = False, cov: bool = False
    ) -> Array | tuple[Array, Array]:
        if std and cov:
            raise ValueError("At most one of return_std and return_cov can be requested.")
        z, name = self._redshifts(X), "H" if self._measures is Chronometers else "m"
        quantity = f"d{name}/dz" if derivative else name
        if cov:
            (curve,) = self._curves(as_table(X), z, quantity, Known(), len(z))
            return curve.mean, curve.cov

        def moments(z: Array) -> Array:
            curves = self._curves(as_table(X), z, quantity, Known())
            return np.hstack([[c.mean, c.std] if std else [c.mean] for c in curves]).T

        table = moments(z) if self._measures is None else smooth_table(moments, z)
        return (table[:, 0], table[:, 1]) if std else table[:, 0]

    def score(
        self,
        X: TableLike,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        cov: CovarianceLike | None = None,
    ) -> float:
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
        rows = rows_to_score(self, FitArguments(X, y, cov, sample_weight))
        residuals = residuals_of(rows, np.asarray(self._predict(X, derivative=False)))
        columns = [residuals, rows.y - rows.y.mean(), np.ones(len(rows.y))]
        gram = rows.cov.gram(np.column_stack(columns))
        about_constant = gram[1, 1] - gram[1, 2] ** 2 / gram[2, 2]
        return float(1 - gram[0, 0] / about_constant) if about_constant > 0 else 0.0

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # on data that are no Hubble diagram
        return tags


def kind_of_y(estimator: object) -> type[Probe] | None:
    """Return the kind of data that one of our regressors takes as y."""
    return estimator._measures if isinstance(estimator, CurveRegressor) else None


def rows_to_score(model: CurveRegressor, given: FitArguments) -> Measurements:
    """Return the measurements, with their part of a fold's covariance if none is given."""
    require_aligned(X=given.X, y=given.y, cov=given.cov, sample_weight=given.sample_weight)
    z = model._redshifts(given.X)
    if not given.errors and model.fold_:
        given = given._replace(
            cov=folds.covariance_of(model.fold_, z, values(given.y, model._unit))
        )
    rows = measurements(z, given, model._unit)
    require_its_own_rows(rows)
    if model._measures is not None:
        require_kind(rows, model._measures)
    return rows
