"""The gain of a free fit over a restricted one, for mocks that train as members of one batch."""

import warnings
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._checks import Array, Seed
from .._engine import Members
from .._files import PathLike
from .._fitting import BestFit, Problem
from .._parallel import small_matrices
from ._campaign import run_campaign
from ._lcdm_fit import name_of
from ._result import SignificanceResult


@dataclass(frozen=True)
class Gains:
    """Two problems on the same compressed data, whose noise is white, and each one's starts."""

    free: Problem
    free_start: Members
    restricted: Problem
    restricted_start: Members
    #: (1, M): the noise-free data of the null hypothesis.
    exact_targets: Array
    #: Whether a gain includes the prior's penalty, or only χ².
    with_prior: bool = False

    @small_matrices()
    def of(self, targets: Array) -> Array:
        """Return the gain for each row of targets, or NaN where a fit fails."""
        # A restriction that is a further term has a target of zero.
        n_further = self.restricted.likelihood.targets.shape[1] - targets.shape[1]
        padded = np.pad(targets, ((0, 0), (0, n_further)))
        restricted = self.restricted.least_misfits(self.restricted_start, padded, self.with_prior)
        return restricted - self.free.least_misfits(self.free_start, targets, self.with_prior)

    def __call__(self, seeds: Array) -> Array:
        size = self.exact_targets.shape[1]
        return self.of(
            self.exact_targets
            + [np.random.default_rng(seed).standard_normal(size) for seed in seeds]
        )

    def of_mocks(
        self, n_mocks: int, random_state: Seed, n_jobs: int | None, checkpoint: PathLike | None
    ) -> Array:
        """Return the null distribution."""
        size = self.free.chunks(n_mocks)[0].stop
        gains = run_campaign(self, n_mocks, size, random_state, n_jobs, checkpoint)
        if (failed := np.isnan(gains)).any():
            message = f"{failed.sum()} of {n_mocks} mocks did not converge, and were left out."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return gains[~failed]


def starts_of(best: BestFit) -> Members:
    """Return where mocks start: where the data did, and also as usual if that was elsewhere."""
    usual = best.problem.likelihood.space.start
    if np.array_equal(best.start.parameters[0], usual):
        return best.start
    return Members(np.vstack([usual, best.start.parameters]))


def lcdm_significance(
    best: BestFit,
    null: BestFit,
    n_mocks: int,
    random_state: Seed,
    n_jobs: int | None,
    checkpoint: PathLike | None = None,
) -> SignificanceResult:
    """Compare a fit's gain in χ² over ΛCDM with that of mocks of this ΛCDM."""
    gains = Gains(
        best.problem.without_rows(),
        starts_of(best),
        null.problem.without_rows(),
        null.trained.members,
        null.problem.likelihood.predicted_targets(null.point),
    )
    mocks = gains.of_mocks(n_mocks, random_state, n_jobs, checkpoint)
    return SignificanceResult(name_of(null.setup), null.chi2 - best.chi2, mocks)
