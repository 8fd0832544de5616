"""Draws from the posterior of a parametric model, whether or not it is Gaussian.

Refits to perturbed data are such draws only for a linear model. So this is adaptive importance
sampling (population Monte Carlo): points are drawn from a mixture of Student distributions, and
weighted by the posterior over the mixture. Round by round, the mixture is fitted to a power of the
posterior below 1, which is wider and shows a faint tail as a large one.

Rounds count only once that wider distribution has stopped changing and no point has an outsize
weight. If too few ever do, there are no draws.
"""

from collections.abc import Iterable
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from .._arrays import chunks
from .._checks import Array, warn
from .._engine import GaussNewton, Members
from .._fitting import BestFit
from .._parallel import small_matrices
from .exact_scatter import scores_of
from .mixture import StudentMixture
from .sample import Sample

_POINTS_PER_ROUND, _N_COMPONENTS, _MOST_FAILURES = 4000, 16, 60
_N_REFITS = 384
#: The weighted points are worth at least this many independent ones, and twice the draws.
_FEWEST_EFFECTIVE = 4000
#: No point may hold more than this share of a round's weight.
_OUTSIZE = 0.01
#: Points that the likelihood takes at once, times the numbers that each predicts.
_CHUNK_NUMBERS = 2**16


class _Round(NamedTuple):
    """Points (n, P) inside the prior, their χ², and their weights, each set summing to 1."""

    points: Array
    chi2: Array
    weights: Array
    wide_weights: Array

    def moments(self) -> tuple[Array, Array]:
        """Return the wider distribution's means and variances (2, P), and their squared errors."""
        means = self.wide_weights @ self.points
        squares = (self.points - means) ** 2
        variances = self.wide_weights @ squares
        errors = self.wide_weights**2 @ squares, self.wide_weights**2 @ (squares - variances) ** 2
        return np.array([means, variances]), np.array(errors)


@small_matrices()
def sample_posterior(best: BestFit, n_draws: int, rng: np.random.Generator) -> Sample:
    """Draw n points, for priors that are flat in each parameter between its bounds."""
    try:
        rounds = _settled_rounds(best, max(_FEWEST_EFFECTIVE, 2 * n_draws), rng)
    except np.linalg.LinAlgError:  # some direction has no width, or no end
        raise _unsampled(best, ()) from None
    _warn_of_bounds(best)
    points, chi2 = _choose(rounds, n_draws, rng)
    return Sample(np.empty((n_draws, 0, 0)), points, chi2, np.ones(n_draws, dtype=bool))


def _settled_rounds(best: BestFit, n_effective: int, rng: np.random.Generator) -> list[_Round]:
    size = best.point.shape[1]
    # The wider the distribution, the fewer of its points count, the more so in many dimensions.
    power = 1 - min(0.6, np.sqrt(2 / size))
    mixture, earlier, has_moved = _along_refits(best, power, rng), None, np.ones(size, dtype=bool)
    settled: list[_Round] = []
    n_failures = 0
    while sum(_effective_size(one.weights) for one in settled) < n_effective:
        if earlier is not None:
            mixture = _adapted(mixture, earlier)
        latest = _draw_round(best, mixture, power, rng)
        if earlier is not None:
            has_moved = _has_moved(earlier, latest)
        if has_moved.any() or max(latest.weights.max(), latest.wide_weights.max()) > _OUTSIZE:
            # New ground may have been found, which a few rounds so far have missed.
            if len(settled) <= 4:
                settled, n_failures = [], n_failures + 1
        else:
            settled.append(latest)
        if n_failures > _MOST_FAILURES or not (abs(latest.points) < 1e50).all():
            raise _unsampled(best, has_moved)
        earlier = latest
    return settled


def _adapted(mixture: StudentMixture, latest: _Round) -> StudentMixture:
    # A cap on the weights keeps a few points from taking the mixture with them.
    cap = np.sort(latest.wide_weights)[-min(10 * latest.points.shape[1], len(latest.points))]
    capped = np.minimum(latest.wide_weights, max(cap, 1e-300))
    return mixture.refitted(latest.points, capped).refitted(latest.points, capped)


def _unsampled(best: BestFit, unsettled: Iterable[bool]) -> ValueError:
    names = list(compress(best.space.free, unsettled)) or best.space.free
    return ValueError(
        f"The posterior of {', '.join(names)} could not be sampled: it does not settle. It may "
        "have no end, or separate peaks. Give those parameters bounds or a GaussianPrior, or add "
        "data."
    )


def _along_refits(best: BestFit, power: float, rng: np.random.Generator) -> StudentMixture:
    """Return local Gaussians at the best fit, and at the refits that lie farthest from the rest.

    A long, thin tail lies many σ from the best fit, where no Gaussian around it would look. Refits
    to data with twice the noise land there. Others start anywhere within the bounds, to find
    separate peaks.
    """
    problem = replace(best.problem, solver=GaussNewton(max_iter=25, tol=0.05, may_abandon=0.05))
    likelihood, size = problem.likelihood, best.point.shape[1]
    n_refits = problem.chunks(_N_REFITS)[0].stop
    noise = 2 * rng.standard_normal((n_refits, likelihood.targets.shape[1]))
    start, (lowest, highest) = best.point.repeat(n_refits, axis=0), likelihood.space.bounds
    from_afar = slice(n_refits // 3)
    start[from_afar] = likelihood.space.scattered(start[from_afar], rng)
    noise[from_afar] /= 4
    data = likelihood.with_targets(likelihood.targets + noise)
    refits = problem.solver.train(Members(start), data)
    points = np.vstack([best.point, refits.members.parameters])
    misfits, _, hessians = likelihood.normal_equations(points)
    is_plausible = misfits < misfits[0] + 4 * size + 10
    is_plausible[1:] &= likelihood.space.is_allowed(points[1:])
    points, hessians = points[is_plausible], hessians[is_plausible]

    # Where the data say little, the bounds set the width.
    precisions = power * hessians + np.diag(12 / (highest - lowest) ** 2)
    chosen, distances = [0], np.full(len(points), np.inf)
    while len(chosen) < _N_COMPONENTS:
        offsets = points - points[chosen[-1]]
        to_latest = np.sum(offsets @ precisions[chosen[-1]] * offsets, axis=1)
        distances = np.minimum(distances, to_latest)
        chosen.append(int(distances.argmax()))
    shares = np.append(0.25, np.full(_N_COMPONENTS - 1, 0.75 / (_N_COMPONENTS - 1)))
    damped = precisions[chosen] + 1e-6 * np.diag(precisions[0].diagonal())
    return StudentMixture(shares, points[chosen], np.linalg.inv(damped))


def _draw_round(
    best: BestFit, mixture: StudentMixture, power: float, rng: np.random.Generator
) -> _Round:
    likelihood = best.likelihood
    space, points = likelihood.space, mixture.draw(_POINTS_PER_ROUND, rng)
    is_allowed = ((points >= space.bounds[0]) & (points <= space.bounds[1])).all(axis=1)
    points = points[is_allowed & space.is_allowed(points)]
    if len(points) < 2:
        raise ValueError("The data lie far outside the model's prior. Use your own model.")
    size = max(_CHUNK_NUMBERS // likelihood.targets.shape[1], 1)
    parts = [scores_of(best, points[at], power) for at in chunks(len(points), size)]
    chi2, tempered, of_scatters = np.hstack(parts)
    log_likelihoods = -(np.array([chi2, tempered]) + of_scatters) / 2  # (2, n)
    log_likelihoods[np.isnan(log_likelihoods)] = -np.inf
    # A prior that is flat in a parameter grows with it, per unit of its logarithm.
    log_prior = points[:, space.is_logarithmic].sum(axis=1)
    log_ratio = log_prior - np.log(mixture.densities(points).sum(axis=0) + 1e-300)
    weights, wide = softmax(log_ratio + log_likelihoods, axis=1)
    return _Round(points, chi2, weights, wide)


def _effective_size(weights: Array) -> float:
    return float(1 / np.sum(weights**2))


def _has_moved(earlier: _Round, latest: _Round) -> Array:
    """Tell, for each parameter, whether its mean or variance changed by more than chance."""
    (before, before_error), (now, error) = earlier.moments(), latest.moments()
    return ~((now - before) ** 2 < 3**2 * (before_error + error)).all(axis=0)


def _choose(rounds: list[_Round], n: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return n unweighted points and their χ². Of many fair choices, take the most typical."""
    points, chi2 = np.vstack([r.points for r in rounds]), np.concatenate([r.chi2 for r in rounds])
    weights = np.concatenate([r.weights * _effective_size(r.weights) for r in rounds])
    weights /= weights.sum()
    scores = points - weights @ points
    scores /= np.sqrt(weights @ scores**2)
    moments = np.hstack([scores, (scores**2 - 1) / 2])  # each has a weighted mean of zero
    # Even steps through the weights, from the centre outwards, give the tails their exact share.
    order = np.argsort(np.sum(scores**2, axis=1))
    cumulative = np.cumsum(weights[order])
    n_choices = 40 if 20 <= n <= 5000 else 1
    steps = (np.arange(n) + rng.random((n_choices, n))) / n
    choices = order[np.searchsorted(cumulative, steps * cumulative[-1])]
    chosen = choices[np.sum(moments[choices].mean(axis=1) ** 2, axis=1).argmin()]
    chosen = rng.permutation(chosen)
    return points[chosen], chi2[chosen]


def _warn_of_bounds(best: BestFit) -> None:
    """Say so if the data lie far outside the prior."""
    likelihood = best.likelihood
    space, gradient = likelihood.space, likelihood.normal_equations(best.point)[1][0]
    is_at_bound = (best.point == space.bounds).any(axis=0)
    if is_at_bound.any() and gradient @ best.covariance @ gradient > 9:
        names = ", ".join(compress(space.free, is_at_bound))
        cause = f"beyond the bounds of {names}. Widen them with parameters=[Parameter(...)]"
    elif not space.is_allowed(best.point).all():
        cause = "outside the model's prior"
    else:
        return
    warn(f"The draws pile up at an edge: the best fit lies {cause}.")
