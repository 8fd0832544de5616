"""What the two ensembles share."""

from abc import abstractmethod
from functools import partial

import numpy as np
from sklearn import config_context
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from .._checks import Array, draw_seed, require_between, warn
from .._covariance import Covariance
from .._draws import Draws
from .._estimators import CurveRegressor, MagnitudeANN, SingleFitRegressor
from .._estimators.base import RedshiftEstimator, any_redshifts, kind_of_y
from .._estimators.measurements import FitArguments
from .._estimators.tables import TableLike, as_table
from .._estimators.wrappers import Estimator, all_inside, final_step, transformed
from .._fitting import BestFit
from .._fitting.bumps import HEIGHT
from .._likelihood.parameter_table import tabulate
from .._likelihood.universes import Known, Reader
from ..datasets import Probe
from .prior_share import PriorShare, shares_of
from .sample import Sample, order_for, within_bounds

ENSEMBLE_DOC = """n_jobs : int, optional
        joblib workers for the chunks of a large ensemble, which by default run on threads. Results
        do not depend on it.
    random_state : int, Generator or RandomState, optional
        Seed.

    Attributes
    ----------
    estimator_ : estimator
        The best fit to the real data.
    parameters_ : DataFrame
        One row per draw of what the data determine, such as ``H0`` in km/s/Mpc, ``M_B`` in mag,
        ``r_d`` in Mpc, ``H0_r_d`` in km/s, and the parameters of the model and the probes.
    chi2_ : ndarray of shape (n_draws,)
        Each draw's χ² on the real data.
    converged_ : bool
        If false, ``fit`` gave a ``ConvergenceWarning``.
    redshift_range_ : tuple of float
        The lowest and highest redshift of the data."""


def fit_through_wrappers(estimator: Estimator, given: FitArguments) -> Estimator:
    """Fit one of our estimators inside any Pipelines and searches, which all get the errors."""
    if given.cov is not None and not isinstance(given.cov, Covariance) and given.y is not None:
        given = given._replace(cov=Covariance(given.cov))  # so that folds cut both axes
    with config_context(enable_metadata_routing=True):
        return estimator.fit(given.X, given.y, **given.errors)


def refitted_step(fitted: Estimator) -> SingleFitRegressor:
    """Return our estimator inside fitted Pipelines and searches."""
    inner = final_step(fitted)
    if not isinstance(inner, SingleFitRegressor) or not hasattr(inner, "best_fit_"):
        raise ValueError("A search must refit, and end in one of our estimators.")
    return inner


def require_plain_wrappers(estimator: Estimator, outer: str) -> None:
    """Refuse one of our estimators where its covariance or its probes would get lost."""
    inner = final_step(estimator)
    if isinstance(inner, SingleFitRegressor):
        return
    if any(isinstance(part, FrozenEstimator) for part in all_inside(inner)):
        raise ValueError(f"{outer} has to refit, but a FrozenEstimator never does. Unwrap it.")
    if isinstance(inner, EnsembleRegressor):
        raise ValueError(f"{type(inner).__name__} gives draws already. Do not wrap it in {outer}.")
    if ours := next((e for e in all_inside(inner) if isinstance(e, RedshiftEstimator)), None):
        raise ValueError(
            f"{outer} cannot reach the {type(ours).__name__} inside {type(inner).__name__}, so its "
            "covariance and probes would be lost. Only Pipelines and searches may lie between."
        )


class EnsembleRegressor(MetaEstimatorMixin, CurveRegressor):
    """Joint draws around one of our fits, which may lie inside Pipelines and searches."""

    estimator: Estimator
    shares_: PriorShare | None

    @abstractmethod
    def _prepare(self, inner: Estimator) -> None:
        """Check the parameters, and adjust the cloned final step before its fit."""

    @abstractmethod
    def _draw(self, best: BestFit, rng: np.random.Generator) -> Sample:
        """Make the draws."""

    def predict(
        self, X: TableLike, return_std: bool = False, return_cov: bool = False
    ) -> Array | tuple[Array, Array]:
        """Average the draws of the curve.

        Parameters
        ----------
        X : array-like of shape (n, n_columns)
            Redshifts.
        return_std, return_cov : bool, default=False
            Also return the curve's 1σ error, or its covariance between the redshifts.

        Returns
        -------
        mean : ndarray of shape (n,)
            In mag, or for ``HubbleRateANN`` in km/s/Mpc.
        std or cov : ndarray of shape (n,) or (n, n)
            Only if asked for.
        """
        return self._predict(X, derivative=False, std=return_std, cov=return_cov)

    def predict_derivative(
        self, X: TableLike, return_std: bool = False, return_cov: bool = False
    ) -> Array | tuple[Array, Array]:
        """Average the draws of the curve's derivative by redshift.

        Parameters
        ----------
        X, return_std, return_cov
            As for :meth:`predict`.

        Returns
        -------
        ndarray or tuple
            As for :meth:`predict`.
        """
        return self._predict(X, derivative=True, std=return_std, cov=return_cov)

    def prior_share(self, curve: Draws) -> Array:
        """Tell how much of a curve's uncertainty the prior sets, and not the data.

        It counts the part of the band that the prior fills in, and the error from a bump in H of
        width 0.3 that the data could not have noticed. Above one half, plots hatch the band and
        tables star it, since a rough universe may lie outside it.

        Parameters
        ----------
        curve : Draws
            From this fit's :meth:`reconstruct`.

        Returns
        -------
        ndarray of shape (n,)
            From 0 to 1, and 1 beyond the data. NaN for a fit with no prior on a curve.
        """
        check_is_fitted(self)
        return np.full(len(curve.z), np.nan) if curve.prior_share is None else curve.prior_share

    def resolution(self, X: TableLike, *, height: float = HEIGHT) -> Array:
        """Find how narrow a feature these data could have shown, at each redshift.

        The feature is a bump that adds ``height`` × exp[−(Δz/width)²] to ln H. It shows if the
        reconstruction would recover half of it. Each row of the data counts as measured at one
        redshift, so the width of a BAO bin is a further limit.

        Parameters
        ----------
        X : array-like of shape (n, n_columns) or (n,)
            Redshifts of the bump's centre.
        height : float, default=0.05
            The bump's height, relative to H.

        Returns
        -------
        ndarray of shape (n,)
            The least width in z, from 0.02 to 2. Infinite if none shows, as beyond the data.
        """
        z = any_redshifts(self, X)
        if self.shares_ is None or not self.setup_.model.has_curve:
            raise TypeError("Only networks that are fitted under a prior have a resolution.")
        return self.shares_.resolution(z, require_between(height, "height", 0, 1))

    def _has_prior(self, best: BestFit) -> bool:
        """Tell whether the members are networks under a prior."""
        return bool(best.problem.priors) and best.problem.solver.is_exact

    def _prior_share_of(self, read: Reader, z: Array, known: Known) -> Array | None:
        return None if self.shares_ is None else self.shares_.of(read, z, known)

    @property
    def _measures(self) -> type[Probe] | None:
        return kind_of_y(final_step(template_of(self)))

    def _fit(self, given: FitArguments, rng: np.random.Generator) -> None:
        best = fit_inner(self, given, rng)
        draw = partial(self._draw, best, rng)
        store_sample(self, best, within_bounds(draw(), best.space, draw))

    def _redshifts(self, X: TableLike) -> Array:
        check_is_fitted(self)
        inner = final_step(self.estimator_)
        if inner is self.estimator_ or not isinstance(inner, SingleFitRegressor):
            return super()._redshifts(X)
        return inner._redshifts(transformed(self.estimator_, as_table(X)))


def template_of(ensemble: EnsembleRegressor) -> Estimator:
    """Return the estimator that an ensemble clones."""
    return MagnitudeANN() if ensemble.estimator is None else ensemble.estimator


def fit_inner(
    ensemble: EnsembleRegressor, given: FitArguments, rng: np.random.Generator
) -> BestFit:
    """Fit an ensemble's ``estimator_`` to the real data."""
    require_plain_wrappers(template_of(ensemble), type(ensemble).__name__)
    estimator = clone(template_of(ensemble))
    inner = final_step(estimator)
    ensemble._prepare(inner)
    seed = draw_seed(rng)
    if inner.random_state is None:
        inner.set_params(random_state=seed)
    ensemble.estimator_ = fit_through_wrappers(estimator, given)
    inner = refitted_step(estimator)
    if given.X is not None:
        validate_data(ensemble, given.X, given.y, skip_check_array=True)
    ensemble.redshift_column_ = inner.redshift_column_
    ensemble.redshift_range_ = inner.redshift_range_
    ensemble.report_ = inner.report_
    best = inner.best_fit_
    ensemble.shares_ = shares_of(best) if ensemble._has_prior(best) else None
    return best


def store_sample(ensemble: EnsembleRegressor, best: BestFit, sample: Sample) -> None:
    """Give an ensemble its draws, less any that cannot be trusted."""
    n, n_failed = len(sample.chi2), np.sum(~sample.is_trusted)
    ensemble.converged_ = bool(n_failed == 0)
    if n_failed:
        # If most failed, training was cut short on purpose or cannot work, and none stand out.
        keep = sample.is_trusted if 2 * n_failed < n else np.isfinite(sample.chi2)
        if not keep.any():
            raise FloatingPointError("Training diverged. Check y's unit and the parameters.")
        sample = sample.take(keep)
        fate = "were left out" if 2 * n_failed < n else "make the errors unreliable"
        warn(
            f"{n_failed} of {n} members did not converge, and {fate}. Raise max_iter.",
            ConvergenceWarning,
        )
    sample = sample.take(order_for(len(sample.chi2), best.likelihood.targets))
    ensemble.chi2_, ensemble.setup_ = sample.chi2, best.setup
    ensemble.universes_ = best.universes(sample.curves, sample.parameters)
    ensemble.parameters_ = tabulate(ensemble.universes_)
