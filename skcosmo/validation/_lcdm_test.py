"""The test of whether flat ΛCDM is enough."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from .._checks import Array, Seed, require_option
from .._covariance import CovarianceLike
from .._ensembles.base import refitted_step
from .._estimators import ParametricRegressor
from .._estimators.measurements import FitArguments
from .._estimators.tables import TableLike, as_table
from .._estimators.wrappers import Estimator, all_inside, is_search
from .._files import PathLike
from ..datasets import Probe
from ..datasets._mocks import noise_free
from ..metrics import delta_lcdm
from ._campaign import Campaign, documented
from ._gains import significance
from ._lcdm_fit import lcdm_beside, name_of, require_an_alternative
from ._mock_fits import MockFits
from ._models import exact_fit, single_fit_in, without_draws
from ._result import SignificanceResult


@documented
def lcdm_test(
    estimator: Estimator,
    X: TableLike,
    y: ArrayLike | None,
    *,
    cov: CovarianceLike | None = None,
    statistic: str = "chi2",
    z_range: tuple[float, float] = (0, np.inf),
    n_mocks: int = 999,
    n_jobs: int | None = None,
    checkpoint: PathLike | None = None,
    random_state: Seed = None,
) -> SignificanceResult:
    """Test flat ΛCDM against the free curve, or against a parametric model.

    Mocks of the best-fit ΛCDM, probes included, go through the same two fits as the data. An
    estimator's fixed ``omega_k`` holds for ΛCDM too.

    Parameters
    ----------
    estimator : regressor
        One of our estimators, an ensemble or Pipeline around one, or another library's regressor
        of magnitudes. It is cloned. A search is repeated for every mock, which is slow.
    X, y, cov
        As for ``fit``.
    statistic : {"chi2", "delta_lcdm"}, default="chi2"
        The gain in χ² of the best fit over ΛCDM; or paper 1's Δ_ΛCDM, tested on both
        sides, which needs an ensemble of ``IofZRegressor`` and one whole ensemble per mock.
    z_range : (float, float), default=(0, inf)
        The rows that Δ_ΛCDM averages over.
    n_mocks : int, default=999
        The size of ``null_distribution``. From 200 on, a p-value below 0.1 comes from further mocks
        that are drawn in the tail and weighted, out to 6.5σ and with a relative error of about
        2/√n_mocks. That needs ``"chi2"``, and one of our estimators with no search and no Adam;
        otherwise the smallest p-value is 1/(n_mocks + 1).
    {campaign}

    Returns
    -------
    SignificanceResult
        With ``statistic``, ``pvalue``, ``pvalue_std``, ``sigma`` and ``null_distribution``.
    """
    require_option(statistic, "statistic", ("chi2", "delta_lcdm"))
    campaign = Campaign(n_mocks, random_state, n_jobs, checkpoint)
    best, model = exact_fit(estimator, FitArguments(X, y, cov)).best_fit_, without_draws(estimator)
    null, inner, is_delta = lcdm_beside(best), single_fit_in(model), statistic == "delta_lcdm"
    require_an_alternative(best)

    is_exact = inner is not None and getattr(inner, "solver", "gauss-newton") == "gauss-newton"
    if is_exact and not is_delta and not any(map(is_search, all_inside(model))):
        return significance(name_of(null.setup), best, null, campaign)

    main = None if X is None else best.setup.probes[0]
    if (main is None and is_delta) or (main is not None and len(main) != len(X)):
        raise ValueError("This statistic needs X and y, without rows at z = 0.")
    fits = MockFits.of(estimator if is_delta else model, as_table(X), main)
    assumed = best.setup.model.assumed_omega_m
    if is_delta and assumed and (network := single_fit_in(fits.estimator)):
        network.set_params(omega_m=assumed)  # every mock's Δ is from the same ΛCDM as the data's
    exact = noise_free(null.setup.named, null.universe)[: len(fits.probes)]
    task = _RefittedStatistic(replace(fits, probes=exact), z_range if is_delta else None)
    # One seed for the data's fit, so that only the mocks depend on random_state.
    observed = task.of(fits.fit(seed=0), main)
    return SignificanceResult(name_of(null.setup), observed, campaign.run(task), two_sided=is_delta)


@dataclass(frozen=True)
class _RefittedStatistic:
    """Fits mocks one by one: for the gain in χ², or with a range of redshift for Δ_ΛCDM."""

    fits: MockFits
    z_range: tuple[float, float] | None

    def __call__(self, seeds: Array) -> Array:
        fitted = (self.fits.fit_mock(seed) for seed in seeds)
        return np.array([self.of(model, mocks[0]) for model, mocks in fitted])

    def of(self, model: Estimator, main: Probe | None) -> float:
        if self.z_range is not None:
            return delta_lcdm(model, self.fits.X, z_range=self.z_range)
        if inner := single_fit_in(model):
            best = refitted_step(inner).best_fit_
            return lcdm_beside(best).chi2 - best.chi2
        assert main is not None
        chi2 = main.cov.chi2(main.y - np.ravel(model.predict(self.fits.X)))
        return ParametricRegressor(probes=[main]).fit(None, None).chi2_ - chi2
