"""The gain of a free fit over a restricted one, for mocks that train as members of one batch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._arrays import chunks
from .._checks import Array, as_generator, draw_seed, warn
from .._engine import Members
from .._fitting import BestFit, Problem
from .._fitting.fits import fit_on
from .._parallel import run_tasks, small_matrices
from .._quadratic_form import NEGLIGIBLE
from ._campaign import Campaign
from ._result import SignificanceResult
from ._tails import may_need_weights, needs_weights, tail_of_form

#: A mock's χ² need be no more exact than this.
_TOLERANCE = 1e-3
#: So many plain mocks tell whether weighted ones are needed, and check them.
_ENOUGH_TO_CHECK = 250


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
    #: So many chunks train as one batch, or more on a GPU.
    least_chunks: int = 1

    def _sizes(self, n_mocks: int) -> tuple[int, int]:
        """Return the number of mocks in a chunk, and in a batch."""
        size = self.free.chunks(n_mocks)[0].stop
        return size, size * max(self.least_chunks, self.free.chunks_at_once)

    @small_matrices()
    def of(self, targets: Array) -> Array:
        """Return the gain for each row of targets, or NaN where a fit fails."""
        # A restriction that is a further term has a target of zero.
        n_further = self.restricted.likelihood.targets.shape[1] - targets.shape[1]
        padded = np.pad(targets, ((0, 0), (0, n_further)))
        restricted = self.restricted.least_misfits(self.restricted_start, padded, self.with_prior)
        return restricted - self.free.least_misfits(self.free_start, targets, self.with_prior)

    def _noise(self, n: int, size: int, seeds: Sequence[int]) -> Array:
        """Draw each chunk's from its own seed, so that mocks are the same on any device."""
        noise = np.empty((n, self.exact_targets.shape[1]))
        for at, seed in zip(chunks(n, size), seeds, strict=True):
            np.random.default_rng(seed).standard_normal(out=noise[at])
        return noise

    def of_plain(self, size: int, seeds: Array) -> Array:
        """Return the gain of one mock for each seed. They come in chunks of ``size``."""
        return self.of(self.exact_targets + self._noise(len(seeds), size, seeds[::size].tolist()))

    def _of_tilted(self, along_axes: Array, axes: Array, size: int, seeds: Sequence[int]) -> Array:
        noise = self._noise(len(along_axes), size, seeds)
        return self.of(self.exact_targets + noise + (along_axes - noise @ axes) @ axes.T)

    def of_weighted(
        self, axes: Array, rng: np.random.Generator, n_jobs: int | None, along_axes: Array
    ) -> Array:
        """Return the gains of mocks whose noise along some axes (M, d) is given (n, d)."""
        size, batch_size = self._sizes(len(along_axes))
        batches = [along_axes[at] for at in chunks(len(along_axes), batch_size)]
        tasks = [(one, axes, size, [draw_seed(rng) for _ in one[::size]]) for one in batches]
        found = run_tasks(
            self._of_tilted, tasks, n_jobs, "weighted mocks", self.free.is_thread_safe
        )
        return np.concatenate(list(found))

    def of_mocks(self, campaign: Campaign) -> Array:
        """Return the null distribution."""
        size, batch_size = self._sizes(campaign.n_mocks)
        gains = campaign.run(partial(self.of_plain, size), batch_size, self.free.is_thread_safe)
        if (failed := np.isnan(gains)).any():
            warn(
                f"{failed.sum()} of {len(gains)} mocks did not converge, and were left out.",
                ConvergenceWarning,
            )
        return gains[~failed]


def on_terms_of(null: BestFit, problem: Problem) -> Problem:
    """Ready a problem for mocks of the null, whose terms differ if a scatter is fitted."""
    likelihood = problem.likelihood.with_terms(null.likelihood.terms)
    solver = replace(problem.solver, tol=max(problem.solver.tol, _TOLERANCE))
    return replace(problem, likelihood=likelihood.without_rows(), solver=solver)


def fit_to_exact(best: BestFit, free: Problem, exact: Array) -> BestFit:
    """Fit the free model to the null's noise-free data."""
    noise_free = free.for_likelihood(free.likelihood.with_targets(exact))
    return fit_on(best.setup, noise_free, best.degeneracy)


def starts_of(best: BestFit, noise_free: BestFit) -> Members:
    """Return where mocks start.

    Networks have one optimum, near that for no noise. A parametric model may have several, so it
    starts where it did for the data, and also as usual if that was elsewhere.
    """
    if best.problem.priors:
        return replace(best.start, near=noise_free.point)
    usual = best.space.start
    if np.array_equal(best.start.parameters[0], usual):
        return best.start
    return Members(np.vstack([usual, best.start.parameters]))


def significance(
    hypothesis: str, best: BestFit, null: BestFit, campaign: Campaign, only_pvalue: bool = False
) -> SignificanceResult:
    """Compare a fit's gain in χ² over a restricted one with that of mocks of the latter.

    ``only_pvalue`` suits many tests side by side. Fewer plain mocks are run where weighted ones
    give the p-value, and in larger batches, since each batch waits for its slowest fit.
    """
    exact = null.likelihood.predicted_targets(null.point)
    free, restricted = on_terms_of(null, best.problem), on_terms_of(null, null.problem)
    restricted = replace(restricted, solver=replace(restricted.solver, device=free.solver.device))
    noise_free, start = fit_to_exact(best, free, exact), replace(null.start, near=null.point)
    gains = Gains(free, starts_of(best, noise_free), restricted, start, exact)
    if only_pvalue:
        gains = replace(gains, least_chunks=2)
    statistic, n_mocks = null.chi2 - best.chi2, campaign.n_mocks
    rng = np.random.default_rng([draw_seed(as_generator(campaign.random_state)), 1])
    eigenvalues, axes = _quadratic_form(noise_free, null)
    gains_of = partial(gains.of_weighted, axes, rng, campaign.n_jobs)

    def result_of(n_plain: int) -> SignificanceResult:
        mocks, tail = gains.of_mocks(replace(campaign, n_mocks=n_plain)), None
        if needs_weights(statistic, mocks):
            tail = tail_of_form(statistic, mocks, eigenvalues, gains_of, rng, n_mocks)
        return SignificanceResult(hypothesis, statistic, mocks, tail=tail)

    if only_pvalue and n_mocks > _ENOUGH_TO_CHECK and may_need_weights(statistic, eigenvalues):
        result = result_of(_ENOUGH_TO_CHECK)
        if result.tail is not None and not result.tail.note:
            return result
    return result_of(n_mocks)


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
