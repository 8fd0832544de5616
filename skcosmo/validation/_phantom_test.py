"""The test of whether the data need phantom dark energy, w < −1."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Operand
from .._checks import Array, Seed
from .._cosmology.grid import even_redshifts
from .._cosmology.universe import Universe, differentiate
from .._covariance import CovarianceLike
from .._estimators.measurements import FitArguments
from .._estimators.tables import TableLike
from .._estimators.wrappers import Estimator
from .._files import PathLike
from .._fitting import Problem
from .._likelihood.terms import Term
from ._campaign import Campaign, documented
from ._gains import Gains, fit_to_exact, on_terms_of, starts_of
from ._lcdm_fit import lcdm_beside
from ._models import exact_fit, require_ours
from ._result import SignificanceResult

#: w ≥ −1 is enforced at so many redshifts. At each, a violation of this size costs 1 in χ²; so one
#: of 0.002 throughout does, which is a tenth of what the data can see.
_N_REDSHIFTS, _SOFTNESS = 24, 0.01
#: Beyond this redshift, matter hides the dark energy ever more, and so stiff a cost would stall.
_FARTHEST_SEEN = 2.5
#: The cost's corner is rounded over this share of that size. Steps would jam against a sharp one.
_ROUNDING = 0.03


@documented
def phantom_test(
    estimator: Estimator,
    X: TableLike,
    y: ArrayLike | None,
    *,
    cov: CovarianceLike | None = None,
    n_mocks: int = 999,
    n_jobs: int | None = None,
    checkpoint: PathLike | None = None,
    random_state: Seed = None,
) -> SignificanceResult:
    """Test whether the data need w < −1 anywhere within their range of redshift.

    The statistic is how much better the best curve fits, in χ² plus the prior's penalty, than the
    best one with w ≥ −1, whose dark-energy density never falls with redshift. The mocks are of the
    best ΛCDM. It lies on the boundary at every redshift, so of all universes with w ≥ −1 it gives
    the largest statistics, and the p-value holds for them all.

    Parameters
    ----------
    estimator : regressor
        One of our networks or parametric models, or an ensemble or Pipeline around one. Its probes
        must determine Ω_m, unless an ``IofZRegressor`` is given one. It is cloned.
    X, y, cov
        As for ``fit``.
    n_mocks : int, default=999
        The smallest p-value is 1/(n_mocks + 1).
    {campaign}

    Returns
    -------
    SignificanceResult
        With ``statistic``, ``pvalue``, ``sigma`` and ``null_distribution``.
    """
    campaign = Campaign(n_mocks, random_state, n_jobs, checkpoint)
    require_ours(estimator, "The test")
    best = exact_fit(estimator, FitArguments(X, y, cov)).best_fit_
    if not best.degeneracy.is_determined("omega_m"):
        raise ValueError(
            "Whether w < −1 depends on Ω_m, which these data do not determine: a low enough one "
            "removes any phantom. Add load_cmb() or GaussianPrior('omega_m', ...) to probes=."
        )
    null = lcdm_beside(best, keep_fixed_matter=True)
    free = on_terms_of(null, best.problem)
    exact = null.likelihood.predicted_targets(null.point)
    start = starts_of(best, fit_to_exact(best, free, exact))
    gains = Gains(free, start, _without_phantom(free), start, exact, with_prior=True)
    observed = gains.of(free.likelihood.targets).item()
    if np.isnan(observed):
        raise FloatingPointError("The fit with w ≥ −1 did not converge. Raise max_iter.")
    mocks = gains.of_mocks(campaign)
    # Where both fits are the same, they differ only by the solver's tolerance and the rounding.
    least = 2 * free.solver.tol + _N_REDSHIFTS * (_ROUNDING / 2) ** 2
    observed, mocks = (np.where(gain > least, gain, 0) for gain in (observed, mocks))
    return SignificanceResult("Dark energy with w ≥ −1", float(observed), mocks)


@dataclass(frozen=True)
class _Violation:
    """(1 + w) f_DE where it is negative, and otherwise zero."""

    z: Array
    corner: Array

    def predict(self, universe: Universe) -> Operand:
        rise = differentiate(universe.dark_energy_density, self.z) / 3
        return (rise - np.sqrt(rise**2 + self.corner**2)) / 2


def _without_phantom(problem: Problem) -> Problem:
    likelihood, n = problem.likelihood, _N_REDSHIFTS
    z = even_redshifts(likelihood.space.grid.last_data, n)
    softness = _SOFTNESS * np.maximum((1 + z) / (1 + _FARTHEST_SEEN), 1) ** 6
    violation, whitening = _Violation(z, _ROUNDING * softness), np.diag(1 / softness)[None]
    term = Term("w ≥ −1", 0, (violation,), whitening, np.zeros((1, n)), np.zeros(1))
    return problem.for_likelihood(likelihood.with_terms([*likelihood.terms, term]))
