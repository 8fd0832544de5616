"""Training an ensemble's networks on resampled data, in chunks of bounded memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from .._arrays import of_members
from .._checks import Array
from .._engine import Members, Networks
from .._fitting import Problem
from .._fitting.evidence import MemberPriors
from .._likelihood import Likelihood
from .._likelihood.terms import Term
from .._parallel import run_tasks, small_matrices
from .sample import Sample, join_samples

#: Draws so many untrained networks.
type NetworkSource = Callable[[int, np.random.Generator], Networks]

_RESTARTS = 3
#: A member has stalled if the best fit to the real data describes its data better by this χ².
_STALLED = 20.0
#: Fewer rows than this, drawn with replacement, do not show their own scatter.
_FEWEST_ROWS = 20


@small_matrices()
def white_noise(n: int, problem: Problem, rng: np.random.Generator) -> Array:
    """Draw noise for n members' targets, with exactly zero mean and, if n allows, unit covariance.

    That removes most of the Monte Carlo error from the ensemble's mean and covariance.
    """
    noise = rng.standard_normal((n, problem.likelihood.targets.shape[1]))
    noise -= noise.mean(axis=0)
    if n <= noise.shape[1] + 1:
        return noise
    return np.linalg.solve(np.linalg.cholesky(noise.T @ noise / (n - 1)), noise.T).T


def fresh_networks(problem: Problem) -> list[NetworkSource]:
    """Return the sources that draw from each curve's prior."""
    return [partial(prior.draw, problem.likelihood.space.grid) for prior in problem.priors]


def can_resample_rows(term: Term) -> bool:
    """Tell a catalogue of many independent rows. Any other term is perturbed instead."""
    catalogue = term.catalogue
    return (
        catalogue is not None
        and not term.has_fitted_scatter
        and catalogue.cov.is_diagonal
        and term.n_rows >= _FEWEST_ROWS
    )


@dataclass(frozen=True)
class MemberJob:
    """How to train members: each gets its own data, and its own networks."""

    problem: Problem
    #: The best fit's, (1 or B, K + P).
    point: Array
    #: One for each free curve.
    sources: Sequence[NetworkSource]
    #: None for a solver that has no prior.
    priors: MemberPriors | None
    by_rows: bool = False

    def __getitem__(self, members: slice | Array) -> Self:
        problem = self.problem.for_likelihood(self.problem.likelihood[members])
        priors = None if self.priors is None else self.priors[members]
        return replace(self, problem=problem, point=of_members(self.point, members), priors=priors)

    def networks(self, n: int, rng: np.random.Generator) -> tuple[Networks, ...]:
        """Draw the networks of all n members."""
        drawn = [source(n, rng) for source in self.sources]
        if self.priors is None:
            return tuple(drawn)
        return tuple(self.priors.applied_to(curve, one, rng) for curve, one in enumerate(drawn))

    def train(self, noise: Array, rng: np.random.Generator, n_jobs: int | None) -> Sample:
        """Train one member per row of ``noise``. Every probe is resampled."""
        problem = self.problem
        if problem.solver.is_exact and not self.by_rows:
            problem = problem.for_likelihood(problem.likelihood.without_rows())
        job = replace(self, problem=problem)
        tasks = [(job[at], noise[at], rng.integers(2**63)) for at in problem.chunks(len(noise))]
        parts = run_tasks(_train_chunk, tasks, n_jobs, "members", problem.is_thread_safe)
        return join_samples(list(parts))


def _resampled(job: MemberJob, noise: Array, rng: np.random.Generator) -> Likelihood:
    real = job.problem.likelihood
    shaped = [term.shaped(noise[:, at]) for term, at in real.placed_terms]
    data = real.with_targets(real.targets + np.hstack(shaped))
    terms = list(data.terms)
    for index, term in enumerate(data.terms):
        if term.catalogue is None:
            continue
        if job.by_rows and can_resample_rows(term):
            terms[index] = term.from_catalogue(term.catalogue.resampled(len(noise), rng))
        elif not job.problem.solver.is_exact and term is data.largest_catalogue:
            # Mini-batches need the noise row by row.
            terms[index] = term.from_catalogue(term.catalogue.perturbed(len(noise), rng))
    return data.with_terms(terms)


@small_matrices()
def _train_chunk(job: MemberJob, noise: Array, seed: int) -> Sample:
    """Train members, and give those that fail a fresh start."""
    problem, rng = job.problem, np.random.default_rng(seed)
    real, data = problem.likelihood, _resampled(job, noise, rng)
    start = real.space.of_parameters(job.point) + np.zeros((len(noise), 1))

    members = Members(start, job.networks(len(noise), rng), near=job.point)
    trained = problem.solver.train(members, data, rng)
    curves, parameters = trained.members.curves(), trained.members.parameters
    is_trusted = trained.converged
    if problem.solver.is_exact and is_trusted.mean() >= 0.5:
        ceiling = data.misfit(job.point) + _STALLED + 0.1 * real.misfit(job.point)
        is_trusted &= trained.misfits <= ceiling
        for _ in range(_RESTARTS):
            if not len(failed := np.flatnonzero(~is_trusted)):
                break
            # These start from a zero curve, in case the start near the best fit was to blame.
            fresh = Members(start[failed], job[failed].networks(len(failed), rng))
            again = problem.solver.train(fresh, data[failed], rng)
            curves[failed], parameters[failed] = again.members.curves(), again.members.parameters
            is_trusted[failed] = again.converged & (again.misfits <= ceiling[failed])
    return Sample(curves, parameters, real.chi2(real.space.points(curves, parameters)), is_trusted)
