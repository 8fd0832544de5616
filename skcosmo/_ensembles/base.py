"""What the two ensembles share."""

import warnings
from abc import abstractmethod
from typing import Any

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata
from sklearn.base import MetaEstimatorMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, validate_data

from .._checks import Array, as_generator
from .._cosmology.parameters import report
from .._draws import Draws
from .._estimators import CurveRegressor, MagnitudeANN, NetworkRegressor
from .._estimators.inputs import as_table
from .._estimators.problem import Ensemble, Problem

ATTRIBUTES_DOC = """estimator_ : estimator
        The best fit to the real data.
    parameters_ : DataFrame
        One row per draw of what the data determine: ``H0`` in km/s/Mpc, ``M_B`` in mag, ``r_d``
        in Mpc, and any fitted ``omega_k`` and steps in M_B.
    chi2_ : ndarray of shape (n_draws,)
        Each draw's χ² on the real data.
    converged_ : bool
        If false, ``fit`` gave a ``ConvergenceWarning``.
    redshift_range_ : tuple of float
        The lowest and highest redshift of the data."""


def final_step(estimator: Any) -> Any:
    """Return the estimator that does the fitting, through any Pipelines."""
    return final_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def transformed(estimator: Any, X: Any, y: Any = None, fit: bool = False) -> Any:
    """Return X as :func:`final_step` gets it."""
    if not isinstance(estimator, Pipeline):
        return X
    if len(estimator) > 1:
        head = estimator[:-1]
        X = head.fit_transform(X, y) if fit else head.transform(X)
        estimator.steps[:-1] = head.steps
    return transformed(estimator[-1], X, y, fit)


class EnsembleRegressor(MetaEstimatorMixin, CurveRegressor):
    """Joint draws of a network's curve. The network may end a Pipeline."""

    estimator: Any

    @abstractmethod
    def _draw(self, problem: Problem, rng: np.random.Generator) -> Ensemble:
        """Make the draws."""

    def predict(self, X: Any, return_std: bool = False, return_cov: bool = False) -> Any:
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
            In y's unit.
        std or cov : ndarray of shape (n,) or (n, n)
            Only if asked for.
        """
        return self._predict(X, 0, return_std, return_cov)

    def predict_derivative(self, X: Any, return_std: bool = False, return_cov: bool = False) -> Any:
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
        return self._predict(X, 1, return_std, return_cov)

    def prior_share(self, curve: Draws) -> Array:
        """Estimate how much of a curve's variance comes from the prior, and not from the data.

        It is the share that the noise added to each draw's data does not explain.

        Parameters
        ----------
        curve : Draws
            From this fit's :meth:`reconstruct`.

        Returns
        -------
        ndarray of shape (n,)
            From 0 to 1. NaN with too few draws, or if they were not made by perturbing the data.
        """
        check_is_fitted(self)
        noise, n = getattr(self, "_noise", None), len(curve.samples)
        if noise is None or n < noise.shape[1] + 20:
            return np.full(len(curve.z), np.nan)
        # Normal scores, so that a skewed or singular quantity does not count as unexplained.
        scores = ndtri((rankdata(curve.samples.round(12), axis=0) - 0.5) / n)
        unexplained = scores - noise @ np.linalg.lstsq(noise, scores)[0]
        return np.minimum(np.sum(unexplained**2, axis=0) / (n - noise.shape[1]), 1)

    @property
    def _template(self) -> Any:
        return MagnitudeANN() if self.estimator is None else self.estimator

    @property
    def _target(self) -> str:
        return getattr(final_step(self._template), "_target", "m")

    def _prepare(self, network: NetworkRegressor) -> None:
        """Check the parameters, and adjust the cloned network before its fit."""

    def _fit(self, X: Any, y: Any, cov: Any, sample_weight: Any, rng: np.random.Generator) -> Any:
        problem = self._fit_best(X, y, cov, sample_weight, rng)
        self._store(problem, self._draw(problem, rng))

    def _fit_best(
        self, X: Any, y: Any, cov: Any, weights: Any, rng: np.random.Generator
    ) -> Problem:
        self.estimator_ = clone(self._template)
        network = final_step(self.estimator_)
        self._prepare(network)
        own = rng if network.random_state is None else as_generator(network.random_state)
        problem = network._fit(transformed(self.estimator_, X, y, fit=True), y, cov, weights, own)
        if X is not None:
            validate_data(self, X, y, skip_check_array=True)
        self.redshift_column_, self.redshift_range_ = (
            network.redshift_column_,
            network.redshift_range_,
        )
        return problem

    def _store(self, problem: Problem, draws: Ensemble) -> None:
        n, n_failed = len(draws.sound), np.sum(~draws.sound)
        self.converged_ = bool(n_failed == 0)
        if n_failed:
            # If most failed, training was cut short on purpose or cannot work, and none stand out.
            keep = draws.sound if 2 * n_failed < n else np.isfinite(draws.chi2)
            if not keep.any():
                raise FloatingPointError("Training diverged. Check y's unit and the parameters.")
            draws = draws.take(keep)
            fate = "were left out" if 2 * n_failed < n else "make the errors unreliable"
            message = f"{n_failed} of {n} members did not converge, and {fate}. Raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        self._history, self.chi2_, self._noise = draws.history, draws.chi2, draws.noise
        self.parameters_ = report(draws.history, problem.likelihood.free)

    def _redshifts(self, X: Any) -> Array:
        check_is_fitted(self)
        if isinstance(self.estimator_, Pipeline) and isinstance(
            final_step(self.estimator_), NetworkRegressor
        ):
            return final_step(self.estimator_)._redshifts(transformed(self.estimator_, as_table(X)))
        return super()._redshifts(X)
