"""Training an ensemble's members on resampled data, in chunks of bounded memory."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._checks import Array
from .._cosmology.likelihood import Term
from .._engine import Members
from .._estimators.problem import Ensemble, Problem, join
from .._parallel import run_tasks, small_matrices

#: Draws n untrained members for a problem.
Draw = Callable[[Problem, int, np.random.Generator], Members]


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


def train_members(
    problem: Problem,
    draw: Draw,
    noise: Array,
    rng: np.random.Generator,
    resample_rows: bool = False,
    n_jobs: int | None = None,
) -> Ensemble:
    """Train one member per row of ``noise``. Every probe is resampled."""
    if perturbed := not resample_rows and problem.training.solver == "gauss-newton":
        problem = problem.compressed()
    chunks = problem.chunks(len(noise))
    tasks = [
        (problem[chunk], draw, noise[chunk], resample_rows, rng.integers(2**63)) for chunk in chunks
    ]
    members = join(list(run_tasks(_train_chunk, tasks, n_jobs, "members")))
    return members._replace(noise=noise if perturbed else None)


@small_matrices()
def _train_chunk(
    problem: Problem, draw: Draw, noise: Array, resample_rows: bool, seed: int
) -> Ensemble:
    rng, n = np.random.default_rng(seed), len(noise)
    data = problem.likelihood.with_targets(problem.likelihood.targets + noise)
    batch: Any = None
    if resample_rows:
        n_rows = len(problem.rows.values)
        counts = np.array(
            [np.bincount(rng.integers(n_rows, size=n_rows), minlength=n_rows) for _ in noise]
        )
        batch = partial(Term.resample, problem.rows, counts)
    elif problem.training.solver != "gauss-newton":
        batch = partial(Term.compress, problem.rows, noise=problem.rows.cov.sample(n, rng).T)
    if batch:
        data = replace(data, terms=(batch(), *data.terms[1:]))
    return problem.train_ensemble(partial(draw, problem), n, data, rng, batch)
