"""Finding a best fit: on a grid that is fine enough, and until any scatter has settled."""

from dataclasses import replace

import numpy as np

from .._cosmology.grid import Grid
from .._engine import GaussNewton, Solver
from .._likelihood import Degeneracy, Setup
from .._likelihood.refusals import require_enough_data
from .._parallel import small_matrices
from .best_fit import BestFit
from .formulas import nodes_after_fitting, nodes_before_fitting, require_no_steps
from .priors import NetworkPrior
from .problem import Problem

#: The grids tried in turn, until the data cannot see the grid's error.
_NODES = 16, 24, 32, 48, 64, 96
#: Data that reach beyond this redshift start from the second.
_DEEP = 3
#: A scatter has settled once no parameter moves by more than this share of its error.
_SETTLED, _MOST_REWEIGHINGS = 0.03, 40


@small_matrices()
def fit_on(
    setup: Setup, problem: Problem, degeneracy: Degeneracy, rng: np.random.Generator | None = None
) -> BestFit:
    """Train the best fit of a problem."""
    rng = np.random.default_rng(rng)
    start = problem.start(rng)
    trained = problem.solver.train(start, problem.likelihood, rng)
    return BestFit(setup, problem, degeneracy, start, trained)


def fit_with_scatter(
    setup: Setup, problem: Problem, degeneracy: Degeneracy, rng: np.random.Generator | None = None
) -> BestFit:
    """Train the best fit, and weigh the rows anew until any fitted scatter has settled."""
    best = fit_on(setup, problem, degeneracy, rng)
    if not setup.has_fitted_scatter:
        return best
    weighed_at, share, last_shift = best.parameters, 1.0, np.zeros(1)  # (1, P)
    for _ in range(_MOST_REWEIGHINGS):
        universe = best.universes(best.curves, weighed_at).as_universe()
        likelihood = best.likelihood
        pieces = zip(likelihood.terms, setup.groups, best.effective_parameters(), strict=True)
        terms = (term.reweighed(group, universe, n_fitted) for term, group, n_fitted in pieces)
        best = fit_on(setup, problem.for_likelihood(likelihood.with_terms(terms)), degeneracy, rng)
        step = best.parameters - weighed_at
        shift = step[0] / np.sqrt(best.space.of_parameters(best.covariance.diagonal()) + 1e-300)
        if (abs(shift) <= _SETTLED).all():
            return best
        if np.sum(shift * last_shift) < -0.5 * np.sum(last_shift**2):
            share /= 2  # strongly correlated rows make the full step overshoot
        weighed_at, last_shift = weighed_at + share * step, shift
    raise FloatingPointError("The fitted scatter does not settle. Give it another start.")


def fit_again(best: BestFit, setup: Setup) -> BestFit:
    """Fit the same compressed data under other assumptions, with the same prior and solver."""
    likelihood, degeneracy = setup.likelihood(best.space.grid, best.likelihood.terms)
    return fit_with_scatter(setup, best.problem.for_likelihood(likelihood), degeneracy)


def fit_beside(best: BestFit, setup: Setup, prior: NetworkPrior) -> BestFit:
    """Fit a free curve for comparison, with the rows weighed as they are in another fit."""
    likelihood, degeneracy = setup.likelihood(best.space.grid, best.likelihood.terms)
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
    usual = _NODES[1] if last_data > _DEEP else _NODES[0]
    coarsest = setup.space(Grid.up_to(last_data, usual))
    size = n_nodes or max(usual, nodes_before_fitting(setup, coarsest))
    while True:
        grid = Grid.up_to(last_data, size)
        likelihood, degeneracy = setup.likelihood(grid, setup.terms(grid))
        if must_be_determined:
            require_no_steps(setup, replace(likelihood, space=setup.space(grid)))
            require_enough_data(setup, degeneracy, likelihood.terms)
        best = fit_with_scatter(setup, Problem(likelihood, prior, solver), degeneracy, rng)
        if n_nodes or not solver.is_exact:
            return best
        finer = size if best.is_resolved else next((n for n in _NODES if n > size), size)
        finer = max(finer, nodes_after_fitting(setup, likelihood.space, best.point))
        if finer == size:
            return best
        size = finer
