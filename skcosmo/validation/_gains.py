"""The gain of a free fit over a restricted one, for mocks that train as members of one batch."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._checks import Array, Seed, as_generator, draw_seed
from .._engine import Members
from .._files import PathLike
from .._fitting import BestFit, Problem
from .._fitting.best_fit import fit_on
from .._parallel import run_tasks, small_matrices
from .._quadratic_form import NEGLIGIBLE
from ._campaign import run_campaign
from ._result import SignificanceResult
from ._tails import needs_weights, tail_of_form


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

    def of_tilted(self, along_axes: Array, axes: Array, seed: int) -> Array:
        """Return the gains of mocks whose noise along some axes (M, d) is given (n, d)."""
        noise = np.random.default_rng(seed).standard_normal((len(along_axes), len(axes)))
        return self.of(self.exact_targets + noise + (along_axes - noise @ axes) @ axes.T)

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


def on_terms_of(null: BestFit, problem: Problem) -> Problem:
    """Give a problem the terms of the null hypothesis, which differ if a scatter is fitted."""
    likelihood = replace(problem.likelihood, terms=null.problem.likelihood.terms)
    return replace(problem, likelihood=likelihood.without_rows())


def starts_of(best: BestFit) -> Members:
    """Return where mocks start: where the data did, and also as usual if that was elsewhere."""
    usual = best.problem.likelihood.space.start
    if np.array_equal(best.start.parameters[0], usual):
        return best.start
    return Members(np.vstack([usual, best.start.parameters]))


def significance(
    hypothesis: str,
    best: BestFit,
    null: BestFit,
    n_mocks: int,
    random_state: Seed,
    n_jobs: int | None,
    checkpoint: PathLike | None = None,
) -> SignificanceResult:
    """Compare a fit's gain in χ² over a restricted one with that of mocks of the latter."""
    exact = null.problem.likelihood.predicted_targets(null.point)
    free, restricted = on_terms_of(null, best.problem), null.problem.without_rows()
    # A network is anchored to where it starts, but parameters may as well start at their best.
    start = null.start if restricted.priors else null.trained.members
    gains = Gains(free, starts_of(best), restricted, start, exact)
    statistic = null.chi2 - best.chi2
    mocks = gains.of_mocks(n_mocks, random_state, n_jobs, checkpoint)
    if not needs_weights(statistic, mocks):
        return SignificanceResult(hypothesis, statistic, mocks)

    noise_free = replace(free, likelihood=free.likelihood.with_targets(exact))
    eigenvalues, axes = _quadratic_form(fit_on(best.setup, noise_free, best.degeneracy), null)
    rng = np.random.default_rng([draw_seed(as_generator(random_state)), 1])

    def gains_of(along_axes: Array) -> Array:
        tasks = [(along_axes[at], axes, draw_seed(rng)) for at in free.chunks(len(along_axes))]
        return np.concatenate(list(run_tasks(gains.of_tilted, tasks, n_jobs, "weighted mocks")))

    tail = tail_of_form(statistic, mocks, eigenvalues, gains_of, rng)
    return SignificanceResult(hypothesis, statistic, mocks, tail=tail)


@small_matrices()
def _quadratic_form(free: BestFit, restricted: BestFit) -> tuple[Array, Array]:
    """Return the eigenvalues (d,) and axes (M, d) of the gain, with both fits linearised."""
    basis = np.linalg.qr(np.hstack([free.jacobian, restricted.jacobian])).Q

    def chi2_form(fit: BestFit) -> Array:
        jacobian = basis.T @ fit.jacobian
        to_residuals = np.eye(len(jacobian)) - jacobian @ fit.covariance @ jacobian.T
        return to_residuals.T @ to_residuals

    eigenvalues, axes = np.linalg.eigh(chi2_form(restricted) - chi2_form(free))
    counts = eigenvalues > NEGLIGIBLE
    return eigenvalues[counts], basis @ axes[:, counts]
