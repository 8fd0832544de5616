"""One fit to the real data, on a grid that is fine enough."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import block_diag

from .._checks import Array
from .._cosmology.grid import Grid
from .._engine import GaussNewton, Members, Solver, Trained, gpu_memory, prior_kernels
from .._likelihood import Degeneracy, Likelihood, Setup, Universes
from .._parallel import chunks, small_matrices
from .formulas import first_parameters, nodes_after_fitting, nodes_before_fitting, require_no_steps
from .priors import ANCHOR_SCALE, DRIFT, NetworkPrior

#: The grids tried in turn, until the grid's error is worth less than this χ².
_NODES, _GRID_CHI2 = (16, 24, 32, 48, 64, 96), 0.05
#: Data that reach beyond this redshift start from the second.
_DEEP = 3
_CHUNK_NUMBERS = 2**21
#: A chunk in training takes at most so much memory, and a batch this share of a GPU's.
_CHUNK_BYTES, _SHARE_OF_GPU = 2**27, 0.4
#: From so many members on, networks train in an even number of chunks, for two cores.
_WORTH_SHARING = 400
#: The starts of a search for the deepest minimum. A user's formula may have many narrow ones.
_N_STARTS, _N_STARTS_OF_USERS = 16, 128
#: A scatter has settled once no parameter moves by more than this share of its error.
_SETTLED, _MOST_REWEIGHINGS = 0.03, 40


@dataclass(frozen=True)
class Problem:
    """The compressed data, the prior on the model's free curve if it has one, and the solver."""

    likelihood: Likelihood
    prior: NetworkPrior | None
    solver: Solver

    @property
    def priors(self) -> list[NetworkPrior]:
        """One for each free curve."""
        by_name: dict[str, Any] = {"expansion": self.prior, "drift": DRIFT}
        return [by_name[name] for name in self.likelihood.space.curve_names]

    @property
    def is_thread_safe(self) -> bool:
        """Whether chunks may train side by side. A user's formula or callback may keep a state."""
        solver = self.solver
        is_plain = solver.is_exact and solver.device == "cpu" and not solver.callbacks
        return is_plain and not self.likelihood.space.has_users_formulas

    def without_rows(self) -> Self:
        """Forget the catalogues, so that nothing large travels to a worker."""
        return replace(self, likelihood=self.likelihood.without_rows())

    def chunks(self, n: int) -> list[slice]:
        """Cut n members into even chunks that stay near the processor's cache."""
        space, terms = self.likelihood.space, self.likelihood.terms
        n_coordinates = space.n_curve + len(space.free)
        per_member = sum(term.size for term in terms) * n_coordinates // 4
        # With the rows at hand, each member has its own copy of them.
        per_member += sum(term.n_rows for term in terms if term.catalogue is not None) // 16
        for layers in (prior.architecture for prior in self.priors):
            per_member += layers.n_weights + len(space.grid) * sum(layers.hidden)
        most = int(np.clip(_CHUNK_NUMBERS // (per_member + 1), 1, 512 if self.priors else 1024))
        n_chunks = ceil(n / most)
        if self.priors and n >= _WORTH_SHARING:
            n_chunks += n_chunks % 2
        return chunks(n, ceil(n / n_chunks))

    @property
    def chunks_at_once(self) -> int:
        """How many chunks of mocks train as one batch. A GPU is idle on anything less."""
        return max(int(_SHARE_OF_GPU * gpu_memory(self.solver.device) / _CHUNK_BYTES), 1)

    def start(self, rng: np.random.Generator) -> Members:
        """Return the one member of a best fit. Only an inexact solver's depends on the seed."""
        space, priors = self.likelihood.space, self.priors
        parameters, near = first_parameters(self.likelihood)
        if not priors:
            return self._parametric_start(Members(parameters))
        if self.solver.is_exact:
            return Members(parameters, tuple(prior.typical(space.grid) for prior in priors), near)
        networks = [p.networks(space.grid, p.architecture.even_weights(rng)[None]) for p in priors]
        return Members(parameters, tuple(networks))

    def _parametric_start(self, usual: Members) -> Members:
        """Return the parameters' own start, unless one from elsewhere finds a deeper minimum."""
        space = self.likelihood.space
        if np.isfinite(space.bounds).all(axis=0).sum() < 2:
            return usual
        n_starts = _N_STARTS_OF_USERS if space.has_users_formulas else _N_STARTS
        starts = space.scattered(usual.parameters.repeat(n_starts, 0), np.random.default_rng(0))
        starts[0] = usual.parameters[0]
        scout = GaussNewton(max_iter=25, tol=1e-3, may_abandon=0.15)
        ends = scout.train(Members(starts), self.likelihood).members.parameters
        misfits = np.nan_to_num(self.likelihood.misfit(ends), nan=np.inf)
        misfits[~(space.model.is_allowed(space.inputs(ends)) | (misfits == misfits[0]))] = np.inf
        deepest = misfits.argmin()
        return Members(ends[[deepest]]) if misfits[deepest] < misfits[0] - 0.05 else usual

    def least_misfits(self, start: Members, targets: Array, with_prior: bool = False) -> Array:
        """Fit each row of targets from each member's start. If all fail, the misfit is NaN."""
        data, least = self.likelihood.with_targets(targets), np.full(len(targets), np.nan)
        assert isinstance(self.solver, GaussNewton)
        for one in (start[at] for at in chunks(len(start), 1)):
            copies = replace(one, parameters=one.parameters.repeat(len(targets), axis=0))
            least = np.fmin(least, self.solver.least_losses(copies, data, with_prior))
        return least

    def points(self, curves: Array, parameters: Array) -> Array:
        """Return the likelihood's argument, for curves on the extended grid."""
        return self.likelihood.space.points(curves, parameters)


class Posteriors(NamedTuple):
    """The point's Gaussian posterior under each of C priors."""

    means: Array  # (C, K + P)
    covariances: Array  # (C, K + P, K + P)
    #: (C,), up to one constant.
    log_evidence: Array


@dataclass(frozen=True)
class BestFit:
    """A problem, and its solution for the real data."""

    setup: Setup
    problem: Problem
    degeneracy: Degeneracy
    start: Members
    trained: Trained

    @cached_property
    def curves(self) -> Array:
        """The free curves (1, number of curves, nodes of the extended grid)."""
        return self.trained.members.curves()

    @cached_property
    def point(self) -> Array:
        """The likelihood's argument (1, K + P)."""
        return self.problem.points(self.curves, self.trained.members.parameters)

    @cached_property
    def chi2_by_term(self) -> list[float]:
        """Each term's χ²."""
        return self.problem.likelihood.chi2_by_term(self.point)

    @property
    def chi2(self) -> float:
        """χ² over all probes, plus ln det C of those whose scatter is fitted."""
        terms = self.problem.likelihood.terms
        return float(sum(self.chi2_by_term) + sum(term.log_determinant for term in terms))

    @cached_property
    def is_resolved(self) -> bool:
        """Whether the data cannot see the grid's error."""
        return self.problem.likelihood.grid_error(self.point) < _GRID_CHI2

    def universes(self, curves: Array | None = None, parameters: Array | None = None) -> Universes:
        """Return the best universe, or those of other members of the same problem."""
        if curves is None or parameters is None:
            curves, parameters = self.curves, self.trained.members.parameters
        space = self.problem.likelihood.space.extended
        return Universes(space, space.inputs(space.points(curves, parameters)), self.degeneracy)

    @cached_property
    def linearized(self) -> tuple[Array, Array]:
        """The whitened residuals (M,), and their derivatives (M, K + P)."""
        residuals, jacobian = self.problem.likelihood.linearize(self.point)
        return residuals[0], jacobian[0]

    @property
    def jacobian(self) -> Array:
        """J, those derivatives."""
        return self.linearized[1]

    @cached_property
    def hessian(self) -> Array:
        """JᵀJ."""
        return self.jacobian.T @ self.jacobian

    @cached_property
    def prior_kernels(self) -> list[Array]:
        """The prior covariance of each free curve at the nodes, with its network linearised."""
        return [prior_kernels(networks)[0] for networks in self.trained.members.networks]

    @small_matrices()
    def posteriors(self, curve_kernels: Array) -> Posteriors:
        """Linearise the fit under each of C prior covariances (C, K, K) of the curves.

        All is done in square roots, which keeps rows of any precision.
        """
        (residuals, jacobian), (n_priors, k, _) = self.linearized, curve_kernels.shape
        size = jacobian.shape[1]
        # The unknowns are the curve's modes, with a unit prior, and the parameters' shifts.
        variances, modes = np.linalg.eigh(curve_kernels)
        to_point = np.tile(np.eye(size), (n_priors, 1, 1))
        to_point[:, :k, :k] = modes * np.sqrt(variances.clip(0))[:, None, :]
        data = jacobian[:, :k] @ self.point[0, :k] - residuals
        reduced = np.asarray(np.linalg.qr(np.column_stack([jacobian, data]), mode="r"))
        prior = np.append(1e-9 * np.linalg.norm(jacobian, axis=0) + 1e-50, 0)  # as good as none
        prior[:k] = 1

        rows = np.zeros((n_priors, len(reduced) + size + 1, size + 1))
        rows[:, : len(reduced), :-1] = reduced[:, :-1] @ to_point
        rows[:, : len(reduced), -1] = reduced[:, -1]
        rows[:, len(reduced) :] = np.diag(prior)
        triangles = np.asarray(np.linalg.qr(rows, mode="r"))  # (C, K + P + 1, K + P + 1)
        diagonals = abs(triangles.diagonal(axis1=1, axis2=2))
        # The last is the root of the least χ² plus penalty. The others give Occam's factor.
        log_evidence = -(diagonals[:, -1] ** 2) / 2 - np.log(diagonals[:, :-1]).sum(axis=1)
        roots = to_point @ np.linalg.inv(triangles[:, :-1, :-1])
        means = (roots @ triangles[:, :-1, -1:])[:, :, 0]
        means[:, k:] += self.point[0, k:]
        return Posteriors(means, roots @ roots.mT, log_evidence)

    @cached_property
    def covariance(self) -> Array:
        """The covariance (K + P, K + P) of the point, with everything linearised."""
        kernel = block_diag(np.empty((0, 0)), *self.prior_kernels)
        return self.posteriors(kernel[None]).covariances[0]

    @property
    def covariance_of_draws(self) -> Array:
        """The same for a bootstrap's members, whose anchors are narrower than the prior."""
        from_noise = self.covariance @ self.hessian @ self.covariance
        return from_noise + ANCHOR_SCALE**2 * (self.covariance - from_noise)

    def leverages(self) -> list[Array]:
        """Return each term's H Σ, whose eigenvalues are its share of each direction."""
        jacobians = [self.jacobian[at] for at in self.problem.likelihood.slices]
        return [jacobian.T @ jacobian @ self.covariance for jacobian in jacobians]

    def effective_parameters(self) -> list[float]:
        """Return how many of the fit's degrees of freedom each term determines."""
        return [float(np.trace(leverage)) for leverage in self.leverages()]


def fit_on(
    setup: Setup, problem: Problem, degeneracy: Degeneracy, rng: np.random.Generator | None = None
) -> BestFit:
    """Train the best fit of a problem."""
    with small_matrices():
        start = problem.start(rng := np.random.default_rng(rng))
        trained = problem.solver.train(start, problem.likelihood, rng)
    return BestFit(setup, problem, degeneracy, start, trained)


def fit_with_scatter(
    setup: Setup,
    prior: NetworkPrior | None,
    solver: Solver,
    likelihood: Likelihood,
    degeneracy: Degeneracy,
    rng: np.random.Generator | None = None,
) -> BestFit:
    """Train the best fit, and weigh the rows anew until any fitted scatter has settled."""
    best = fit_on(setup, Problem(likelihood, prior, solver), degeneracy, rng)
    weighed_at, share, last_shift = best.trained.members.parameters, 1.0, np.zeros(1)  # (1, P)
    for _ in range(_MOST_REWEIGHINGS if setup.has_fitted_scatter else 0):
        universe = best.universes(best.curves, weighed_at).first()
        pieces = zip(likelihood.terms, setup.groups, best.effective_parameters(), strict=True)
        terms = tuple(term.reweighed(group, universe, n_fitted) for term, group, n_fitted in pieces)
        likelihood = replace(likelihood, terms=terms)
        best = fit_on(setup, Problem(likelihood, prior, solver), degeneracy, rng)
        step = best.trained.members.parameters - weighed_at
        shift = step[0] / np.sqrt(best.covariance.diagonal()[likelihood.space.n_curve :] + 1e-300)
        if (abs(shift) <= _SETTLED).all():
            return best
        if np.sum(shift * last_shift) < -0.5 * np.sum(last_shift**2):
            share /= 2  # strongly correlated rows make the full step overshoot
        weighed_at, last_shift = weighed_at + share * step, shift
    if setup.has_fitted_scatter:
        raise FloatingPointError("The fitted scatter does not settle. Give it another start.")
    return best


def fit_again(best: BestFit, setup: Setup) -> BestFit:
    """Fit the same compressed data under other assumptions, with the same prior and solver."""
    problem, terms = best.problem, best.problem.likelihood.terms
    likelihood, degeneracy = setup.likelihood(problem.likelihood.space.grid, terms)
    return fit_with_scatter(setup, problem.prior, problem.solver, likelihood, degeneracy)


def fit_beside(best: BestFit, setup: Setup, prior: NetworkPrior) -> BestFit:
    """Fit a free curve for comparison, with the rows weighed as they are in another fit."""
    fitted = best.problem.likelihood
    likelihood, degeneracy = setup.likelihood(fitted.space.grid, fitted.terms)
    return fit_on(setup, Problem(likelihood, prior, GaussNewton()), degeneracy)


def fit_best(
    setup: Setup,
    prior: NetworkPrior | None,
    solver: Solver,
    n_nodes: int | None = None,
    rng: np.random.Generator | None = None,
    must_be_determined: bool = True,
) -> BestFit:
    """Compress the data and fit them, on ever finer grids unless ``n_nodes`` is given."""
    last_data = setup.redshift_range[1]
    usual = _NODES[1 if last_data > _DEEP else 0]
    coarsest = setup.space(Grid.up_to(last_data, usual))
    size = n_nodes or max(usual, nodes_before_fitting(setup, coarsest))
    while True:
        grid = Grid.up_to(last_data, size)
        likelihood, degeneracy = setup.likelihood(grid, setup.terms(grid))
        if must_be_determined:
            require_no_steps(setup, replace(likelihood, space=setup.space(grid)))
            setup.require_enough_data(degeneracy, likelihood.terms)
        best = fit_with_scatter(setup, prior, solver, likelihood, degeneracy, rng)
        if n_nodes or not solver.is_exact:
            return best
        finer = size if best.is_resolved else next((n for n in _NODES if n > size), size)
        finer = max(finer, nodes_after_fitting(setup, likelihood.space, best.point))
        if finer == size:
            return best
        size = finer
