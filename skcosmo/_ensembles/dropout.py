"""Error bars from dropout passes through one trained network."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._checks import MAX_MEMBERS, Seed, require_between, require_count
from .._engine import Members
from .._estimators import MagnitudeANN, NetworkRegressor
from .._estimators.problem import Ensemble, Problem, join
from .base import ATTRIBUTES_DOC, EnsembleRegressor
from .members import train_members, white_noise

#: As in ``_estimators/problem.py``, but larger: passes share their hidden layers, and differ less.
_ANCHOR_SCALE = 0.8


class MCDropoutRegressor(EnsembleRegressor):
    __doc__ = f"""Give one of our networks error bars, by Monte Carlo dropout.

    Each pass keeps one dropout mask for all redshifts. The spread of raw passes is set by the
    dropout rate and not by the data, so by default each pass also solves its output layer anew,
    on its own resampled data.

    Parameters
    ----------
    estimator : MagnitudeANN, IofZRegressor or HubbleRateANN, optional
        Or a Pipeline that ends in one. By default ``MagnitudeANN()``.
    n_draws : int, default=500
        Number of passes.
    dropout : float, default=0.1
        Share of hidden units that a pass drops.
    refit : bool, default=True
        If false, train with dropout and Adam and return the raw passes, as paper 2 does. Those
        error bars are not calibrated.
    n_jobs : int, optional
        joblib workers for the chunks of a large ensemble. Results do not depend on it.
    random_state : int, Generator or RandomState, optional
        Seed.

    Attributes
    ----------
    {ATTRIBUTES_DOC}
    """

    def __init__(
        self,
        estimator: Any = None,
        n_draws: int = 500,
        *,
        dropout: float = 0.1,
        refit: bool = True,
        n_jobs: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.n_draws = n_draws
        self.dropout = dropout
        self.refit = refit
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _prepare(self, network: NetworkRegressor) -> None:
        if not isinstance(network, NetworkRegressor):
            raise TypeError("Dropout needs one of our networks. BootstrapRegressor takes any.")
        require_count(self.n_draws, "n_draws", 2, MAX_MEMBERS)
        require_between(self.dropout, "dropout", 0, 1)
        if not self.refit:
            solver = "adam" if network.solver == "gauss-newton" else network.solver
            network.set_params(dropout=self.dropout, solver=solver)

    def _draw(self, problem: Problem, rng: np.random.Generator) -> Ensemble:
        if not self.refit:
            return join(
                [_raw_passes(problem, c.stop - c.start, rng) for c in problem.chunks(self.n_draws)]
            )
        if problem.training.solver != "gauss-newton":
            problem = replace(
                problem, training=MagnitudeANN(device=problem.training.device)._training()
            )
        noise = white_noise(self.n_draws, problem, rng)
        draw = partial(_output_layers, dropout=self.dropout)
        return train_members(problem, draw, noise, rng, n_jobs=self.n_jobs)


def _raw_passes(problem: Problem, n: int, rng: np.random.Generator) -> Ensemble:
    outputs = problem.best.outputs(problem.best.architecture.draw_masks(n, rng))
    return problem.ensemble(outputs, problem.best.parameters.repeat(n, axis=0), np.ones(n, bool))


def _output_layers(problem: Problem, n: int, rng: np.random.Generator, dropout: float) -> Members:
    """Return n masked copies of the trained hidden layers, each under a random output layer."""
    masks = replace(problem.best.architecture, dropout=dropout).draw_masks(n, rng)
    frozen = problem.best.output_layer(masks)
    anchors = rng.standard_normal((n, frozen.architecture.n_weights))
    anchors[n - n // 2 :] = -anchors[: n // 2]  # in pairs, so that they cancel in the mean
    return replace(
        frozen,
        weights=_ANCHOR_SCALE * anchors,
        amplitude=frozen.amplitude.repeat(n, axis=0),
        parameters=frozen.parameters.repeat(n, axis=0),
    )
