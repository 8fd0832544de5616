"""Paper 2's inference of M_B, as a transformer."""

from dataclasses import KW_ONLY, dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc
from sklearn.base import MetaEstimatorMixin, OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from .._arrays import chunks, fingerprint
from .._checks import MAX_ROWS, Array, Seed, as_generator, draw_seed, require_count, warn
from .._cosmology.parameters import M_B
from .._covariance import Covariance, CovarianceLike
from .._draws import Draws, draws_of
from .._ensembles import BootstrapRegressor
from .._estimators import SingleFitRegressor
from .._estimators.base import (
    CELLS,
    RedshiftEstimator,
    all_or_nothing,
    any_redshifts,
    kind_of_y,
)
from .._estimators.measurements import FitArguments
from .._estimators.tables import TableLike, as_table
from .._estimators.wrappers import Estimator, all_inside
from .._fitting.error_sizes import Goodness, judge_probe
from .._fitting.report import IS_JUDGING
from .._fitting.tension import TensionWarning
from .._hubble_law import hubble_rate, luminosity_distance
from .._likelihood.parameter_table import labelled
from .._parallel import small_matrices
from .._smooth_table import smooth_table
from .._summary import Summary
from .._units import as_floats
from ..datasets import Chronometers, DistanceLadder, HubbleDiagram, load_chronometers
from ..datasets._naming import as_probes
from ..datasets._standard_probes import MODULUS
from .bins import Bins, layer_masks
from .posterior import Comparison, Posterior
from .report import JointReport

PAPER_EDGES = (0.0, 0.5, 1.0, 1.5, 2.0)
_NEAR_ZERO = 1e-9
_COLUMNS = "luminosity_distance", "luminosity_distance_std", "H", "H_std"


@dataclass(eq=False, repr=False)
class AbsoluteMagnitudeInference(MetaEstimatorMixin, TransformerMixin, RedshiftEstimator):
    """Infer the supernovae's absolute magnitude M_B, with no cosmological model but flatness.

    Draws of m(z) and dm/dz give H(z) up to a factor 10^(M_B/5), which the chronometers fix
    (paper 2, Eqs. 4.1–4.2). The likelihood has the chronometers' covariance plus that of the
    draws.

    Parameters
    ----------
    estimator : BootstrapRegressor or MCDropoutRegressor, optional
        By default ``BootstrapRegressor(MagnitudeANN())``. It is cloned and fitted; wrap a fitted
        one in ``FrozenEstimator``.
    chronometers : Chronometers, optional
        By default :func:`~skcosmo.datasets.load_chronometers`.
    prior : (float, float) or None, default=(-21, -18)
        Bounds of the flat prior, in mag. A posterior that reaches one is an error.
    n_samples : int, default=10000
        Number of ``samples_``.
    random_state : int, Generator or RandomState, optional
        Seed of the samples, and of an estimator that has none. Without it, the estimator's.

    Attributes
    ----------
    absolute_magnitude_, absolute_magnitude_std_ : float
        The posterior's mean and standard deviation, in mag.
    samples_ : ndarray of shape (n_samples,)
        Independent samples of M_B, in mag.
    chi2_, dof_, pvalue_ : float, int, float
        The goodness of fit to the chronometers, at the posterior's peak.
    estimator_ : estimator
        The fitted reconstruction.
    chronometers_ : Chronometers
        The chronometers used.

    Examples
    --------
    >>> from skcosmo import AbsoluteMagnitudeInference
    >>> from skcosmo.datasets import load_pantheon_plus_compressed
    >>> sn = load_pantheon_plus_compressed()
    >>> inference = AbsoluteMagnitudeInference(random_state=0).fit(sn.X, sn.y, cov=sn.cov)
    >>> round(inference.absolute_magnitude_, 1)
    -19.4
    """

    estimator: Estimator = None
    chronometers: Chronometers | None = None
    _: KW_ONLY
    prior: tuple[float, float] | None = (-21, -18)
    n_samples: int = 10_000
    random_state: Seed = None

    def fit(
        self,
        X: TableLike,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        cov: CovarianceLike | None = None,
    ) -> Self:
        """Reconstruct m(z), and compare it with the chronometers.

        Parameters
        ----------
        X : array-like of shape (n, n_columns)
            The supernovae's redshifts.
        y : array-like of shape (n,)
            Their standardised apparent magnitudes, in mag.
        sample_weight, cov
            As for the estimator's ``fit``.

        Returns
        -------
        self
        """
        with all_or_nothing(self):
            chronometers, estimator = self.chronometers, self.estimator
            self.chronometers_ = load_chronometers() if chronometers is None else chronometers
            self.estimator_ = BootstrapRegressor() if estimator is None else clone(estimator)
            self._check_parameters()
            own_seed = getattr(self.estimator_, "random_state", 0)
            rng = as_generator(own_seed if self.random_state is None else self.random_state)
            if own_seed is None and not isinstance(self.estimator_, FrozenEstimator):
                self.estimator_.set_params(random_state=draw_seed(rng))
            given = FitArguments(as_table(X), y, cov, sample_weight)
            self.estimator_.fit(given.X, y, **given.errors)
            validate_data(self, given.X, y, skip_check_array=True)
            self.redshift_range_ = self.estimator_.redshift_range_
            self._infer(rng)
        return self

    def _check_parameters(self) -> None:
        if not hasattr(self.estimator_, "reconstruct"):
            raise TypeError("The estimator gives no draws. Wrap it in BootstrapRegressor.")
        require_count(self.n_samples, "n_samples", 1, MAX_ROWS)
        if not isinstance(self.chronometers_, Chronometers):
            raise TypeError("chronometers must be a Chronometers data set.")
        if self.chronometers_.scatter:
            raise ValueError("Chronometers with a fitted scatter need a joint fit, in probes=.")
        require_count(len(self.chronometers_), "The number of chronometers", 1, 5000)
        if self.prior is not None:
            _bounds_of(self.prior)  # refuses a wrong one before the fit
        for inner in all_inside(self.estimator_):
            if isinstance(inner, SingleFitRegressor):
                _require_supernovae_alone(inner)

    @small_matrices()
    def _infer(self, rng: np.random.Generator) -> None:
        chronometers, z = self.chronometers_, self.chronometers_.z
        m, slope = self._magnitudes(z)
        if len(m) == 1:
            warn(
                "The estimator gives one draw, so the error of M_B leaves out the supernovae's. "
                "Wrap it in BootstrapRegressor or MCDropoutRegressor."
            )
        refits = getattr(self.estimator_, "refits_", None)
        supernovae = refits.data if refits else self.estimator_.setup_.probes[0]
        if isinstance(supernovae, DistanceLadder):
            raise ValueError(f"{supernovae.name} measures M_B itself. Take it from parameters_.")
        # Another library's regressor has data of no kind, so the curve's level tells it.
        any_cov = Covariance(np.ones(len(z)))
        curve = HubbleDiagram(np.maximum(z, _NEAR_ZERO), m.mean(axis=0), any_cov)
        self.comparison_ = comparison = Comparison.of(chronometers, m, slope)
        self.posterior_ = posterior = self._posterior(getattr(supernovae, "kind", curve.kind))
        self.absolute_magnitude_, self.absolute_magnitude_std_ = posterior.mean, posterior.std
        self.seed_ = [draw_seed(rng), fingerprint(curve.y, chronometers.y)]
        rng = np.random.default_rng(self.seed_)  # so that other data get independent samples
        self.samples_ = posterior.quantile(rng.random(self.n_samples))
        self.paired_magnitudes_ = comparison.paired_magnitudes(posterior, rng)[:, None]
        self.chi2_, self.dof_ = float(comparison.likelihood.chi2(posterior.mode)), len(z) - 1
        self.pvalue_ = float(chdtrc(self.dof_, self.chi2_)) if self.dof_ else 1.0
        self.report_ = report = JointReport(supernovae, chronometers)
        if IS_JUDGING.get():
            judge_probe(chronometers, Goodness(self.chi2_, self.dof_))
            if conflict := report.conflict(self.chi2_):
                warn(f"{conflict} See fit_report_.", TensionWarning)

    def _posterior(self, kind: str) -> Posterior:
        """Return the posterior of M_B, for magnitudes of this kind, unless the prior cuts it."""
        pivot, are_moduli = self.comparison_.pivot, kind == MODULUS
        low, high = (pivot - 30, pivot + 30) if self.prior is None else _bounds_of(self.prior)
        posterior = Posterior(self.comparison_.likelihood, low, high)
        if self.prior is not None and (posterior.reaches_edge or not low < pivot < high):
            cause = "y looks like distance moduli, which hold no M_B" if are_moduli else "Widen it"
            raise ValueError(
                f"The posterior of M_B reaches the edge of the prior [{low:g}, {high:g}]: the data "
                f"put it near {pivot:.1f}. {cause}. With prior=None it is a free offset."
            )
        if are_moduli:
            warn("y looks like distance moduli: this is their offset, not M_B.")
        return posterior

    def _magnitudes(self, z: Array) -> tuple[Array, Array]:
        """Return draws of m and dm/dz. They have a limit at z = 0, where this stops just short."""
        z = np.maximum(z, _NEAR_ZERO)
        # Universes skip the prior's share, which is not needed here.
        source: Estimator = getattr(self.estimator_, "universes_", self.estimator_)
        m, slope = (source.reconstruct(z, name).samples for name in ("m", "dm/dz"))
        return m, slope

    def _redshifts(self, X: TableLike) -> Array:
        check_is_fitted(self)
        return self.estimator_._redshifts(X)

    def interval(self, level: float = 0.68) -> tuple[float, float]:
        """Compute the central interval of M_B.

        Parameters
        ----------
        level : float, default=0.68
            The probability that it holds.

        Returns
        -------
        lower, upper : float
            In mag.
        """
        check_is_fitted(self)
        return self.posterior_.interval(level)

    def summary(self) -> Summary:
        """Tabulate the median and central intervals of M_B, in mag, as the ensembles do.

        Returns
        -------
        DataFrame
        """
        check_is_fitted(self)
        levels = (np.arange(2000) + 0.5) / 2000
        draws = pd.DataFrame({M_B.name: self.posterior_.quantile(levels)})
        assert isinstance(self.report_, JointReport)
        has_conflict = bool(self.report_.conflict(self.chi2_))
        return Summary.of(labelled(draws, {M_B.name: M_B}), has_conflict)

    def posterior(self, n_draws: int | None = None) -> pd.Series:
        """Tabulate the posterior density, in 1/mag, against M_B in mag.

        Parameters
        ----------
        n_draws : int, optional
            Use only this many of the draws, to see whether there were enough (paper 2, Fig. 5).

        Returns
        -------
        Series
        """
        check_is_fitted(self)
        posterior, comparison = self.posterior_, self.comparison_
        if n_draws is not None:
            require_count(n_draws, "n_draws", 1, len(comparison.rates))
            fewer = replace(comparison, rates=comparison.rates[:n_draws])
            posterior = Posterior(fewer.likelihood, *posterior.magnitudes[[0, -1]])
        index = pd.Index(posterior.magnitudes, name="M_B")
        return pd.Series(posterior.density, index, name="density")

    def reconstruct(self, X: TableLike, quantity: str) -> Draws:
        """Evaluate a curve draw by draw, each draw with its own M_B from the posterior.

        Parameters
        ----------
        X : array-like of shape (n, n_columns) or (n,)
            Redshifts.
        quantity : str
            ``"H"`` in km/s/Mpc, ``"d_L"`` in Mpc, or one that the estimator gives without M_B.

        Returns
        -------
        Draws
        """
        z = any_redshifts(self, X)
        if quantity not in ("H", "d_L"):
            return self.estimator_.reconstruct(X, quantity)
        curve = self._scaled(z)[quantity]
        if getattr(self.estimator_, "shares_", None) is None:
            return curve
        # The share depends on the spread of M_B, but not on its level.
        setup, magnitudes = self.estimator_.setup_, self.paired_magnitudes_
        usual = magnitudes - magnitudes.mean() + setup.parameters[setup.candles.zero_point].start
        scaled = self.estimator_.reconstruct(z, quantity, absolute_magnitude=usual)
        return replace(curve, prior_share=scaled.prior_share)

    def _scaled(self, z: Array) -> dict[str, Draws]:
        m, slope = self._magnitudes(z)
        modulus = m - self.paired_magnitudes_
        rate = hubble_rate(np.maximum(z, _NEAR_ZERO), modulus, slope)
        return {
            "d_L": draws_of(luminosity_distance(modulus) * (z > 0), z, "d_L", "Mpc"),
            "H": draws_of(rate, z, "H", "km/s/Mpc"),
        }

    def transform(self, X: TableLike) -> Array:
        """Compute the luminosity distance and H(z), with errors that include that of M_B.

        Parameters
        ----------
        X : array-like of shape (n, n_columns)
            Redshifts.

        Returns
        -------
        ndarray of shape (n, 4)
            d_L and its 1σ error in Mpc, then H and its 1σ error in km/s/Mpc.
        """
        z, is_ours = self._redshifts(X), getattr(self.estimator_, "refits_", None) is None
        return smooth_table(self._moments, z) if is_ours else self._moments(z)

    def _moments(self, z: Array) -> Array:
        result = np.empty((len(z), len(_COLUMNS)))
        for chunk in chunks(len(z), CELLS // len(self.paired_magnitudes_) + 1):
            distance, rate = self._scaled(z[chunk]).values()
            result[chunk] = np.column_stack([distance.mean, distance.std, rate.mean, rate.std])
        return result

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Name the columns of :meth:`transform`.

        Parameters
        ----------
        input_features : array-like of str, optional
            Only checked against the names seen in ``fit``.

        Returns
        -------
        ndarray of shape (4,)
        """
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        return np.array(_COLUMNS, dtype=object)

    def layer_bins(self, edges: ArrayLike = PAPER_EDGES, *, return_cov: bool = False) -> Any:
        """Infer M_B from the chronometers in each layer of redshift (paper 2, Table 2).

        Parameters
        ----------
        edges : array-like, default=(0, 0.5, 1, 1.5, 2)
            The layers' limits.
        return_cov : bool, default=False
            Also return the covariance between the layers.

        Returns
        -------
        table : DataFrame
            ``z``, the mid-range of the layer's chronometers; then in mag ``M_B``, ``M_B_std``,
            and the 68% interval ``lower``, ``upper``.
        cov : ndarray of shape (n_layers, n_layers)
            In mag². Only if asked for.
        """
        check_is_fitted(self)
        z = self.chronometers_.z
        masks = layer_masks(z, edges)
        if beyond := [z[mask].min() for mask in masks if z[mask].min() > self.redshift_range_[1]]:
            warn(
                f"The supernovae end at z = {self.redshift_range_[1]:.3g}, so layers from "
                f"z = {beyond[0]:.3g} on test the extrapolation and not M_B."
            )
        return Bins.of_layers(self.comparison_, self.posterior_.mode, edges).report(return_cov)

    def cumulative_bins(self, first: int = 6, *, return_cov: bool = False) -> Any:
        """Infer M_B from all chronometers up to each redshift (paper 2, Fig. 7).

        Parameters
        ----------
        first : int, default=6
            Number of chronometers in the first bin.
        return_cov : bool, default=False
            Also return the covariance between the bins.

        Returns
        -------
        DataFrame or tuple
            As for :meth:`layer_bins`, with ``z`` the bin's highest redshift.
        """
        check_is_fitted(self)
        require_count(first, "first", 1, len(self.chronometers_))
        return Bins.cumulative(self.comparison_, self.posterior_.mode, first).report(return_cov)

    def layer_samples(self, edges: ArrayLike = PAPER_EDGES) -> pd.DataFrame:
        """Draw joint samples of the layers' M_B, in mag, as for a corner plot.

        Parameters
        ----------
        edges : array-like, default=(0, 0.5, 1, 1.5, 2)
            The layers' limits.

        Returns
        -------
        DataFrame of shape (n_samples, n_layers)
        """
        check_is_fitted(self)
        bins = Bins.of_layers(self.comparison_, self.posterior_.mode, edges)
        names = [f"M_B({low:g} < z < {high:g})" for low, high in pairwise(as_floats(edges))]
        samples = bins.sample(self.n_samples, np.random.default_rng(self.seed_))
        return pd.DataFrame(samples, columns=names)


def _bounds_of(prior: tuple[float, float]) -> list[float]:
    bounds = [as_floats(bound, "mag").item() for bound in prior]
    if not (len(bounds) == 2 and -np.inf < bounds[0] < bounds[1] < np.inf):
        raise ValueError(f"prior must be (lowest, highest) or None, not {prior!r}.")
    return bounds


def _require_supernovae_alone(model: SingleFitRegressor) -> None:
    if kind_of_y(model) is not HubbleDiagram:
        raise ValueError(f"This method reconstructs magnitudes, not with {type(model).__name__}.")
    settings = {
        "probes": as_probes(model.probes),
        "omega_k": model.omega_k != 0,
        "magnitude_steps": model.magnitude_steps is not None and np.size(model.magnitude_steps),
        "magnitude_drift": model.magnitude_drift,
    }
    for name, is_set in settings.items():
        if is_set:
            raise ValueError(
                f"This method takes supernovae alone in a flat universe, but {name} is set. "
                "A joint fit has M_B in its own parameters_."
            )
