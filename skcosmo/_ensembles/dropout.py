"""Error bars from dropout passes through one trained network."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import partial

import numpy as np

from .._checks import MAX_MEMBERS, Seed, require_between, require_count
from .._engine import GaussNewton, Networks
from .._estimators import NetworkRegressor
from .._estimators.wrappers import Estimator
from .._fitting import BestFit
from .._fitting.evidence import share_out
from .._fitting.priors import ANCHOR_SCALE
from .base import ENSEMBLE_DOC, EnsembleRegressor
from .members import MemberJob, fresh_networks, white_noise
from .sample import Sample, join_samples

#: The masks themselves widen the prior. This brings it back to about the bootstrap's.
_NARROWING = 0.7


@dataclass(eq=False, repr=False)
class MCDropoutRegressor(EnsembleRegressor):
    __doc__ = f"""Give one of our networks error bars, by Monte Carlo dropout.

    Each pass keeps one dropout mask for all redshifts. The spread of raw passes is set by the
    dropout rate and not by the data, so by default each pass also solves its output layer anew,
    on its own resampled data.

    Parameters
    ----------
    estimator : MagnitudeANN, IofZRegressor or HubbleRateANN, optional
        Or a Pipeline or search around one. By default ``MagnitudeANN()``.
    n_draws : int, default=500
        Number of passes.
    dropout : float, default=0.1
        Share of hidden units that a pass drops.
    refit : bool, default=True
        If false, train with dropout and Adam and return the raw passes, as paper 2 does. Those
        error bars are not calibrated.
    {ENSEMBLE_DOC}
    """

    estimator: Estimator = None
    n_draws: int = 500
    _: KW_ONLY
    dropout: float = 0.1
    refit: bool = True
    n_jobs: int | None = None
    random_state: Seed = None

    def _prepare(self, inner: Estimator) -> None:
        if not isinstance(inner, NetworkRegressor):
            raise TypeError("Dropout needs one of our networks. BootstrapRegressor takes any.")
        require_count(self.n_draws, "n_draws", 2, MAX_MEMBERS)
        require_between(self.dropout, "dropout", 0, 1)
        if not self.refit:
            solver = "adam" if inner.solver == "gauss-newton" else inner.solver
            inner.set_params(dropout=self.dropout, solver=solver)

    def _has_prior(self, best: BestFit) -> bool:  # noqa: ARG002
        return self.refit

    def _draw(self, best: BestFit, rng: np.random.Generator) -> Sample:
        problem, network = best.problem, best.trained.members.networks[0]
        if not self.refit:
            sizes = [at.stop - at.start for at in problem.chunks(self.n_draws)]
            return join_samples([_raw_passes(best, network, size, rng) for size in sizes])
        if not problem.solver.is_exact:
            problem = replace(problem, solver=GaussNewton(device=problem.solver.device))
        noise = white_noise(self.n_draws, problem, rng)
        sources = fresh_networks(problem)  # a drift's network is drawn as for the bootstrap
        sources[0] = partial(_output_layers, network, self.dropout)
        assert self.shares_ is not None
        priors = share_out([self.shares_.choice], self.n_draws)
        return MemberJob(problem, best.point, sources, priors).train(noise, rng, self.n_jobs)


def _raw_passes(best: BestFit, network: Networks, n: int, rng: np.random.Generator) -> Sample:
    curves = network.outputs(network.architecture.draw_masks(n, rng))[:, None]
    parameters = best.parameters.repeat(n, axis=0)
    chi2 = best.likelihood.chi2(best.space.points(curves, parameters))
    return Sample(curves, parameters, chi2, np.ones(n, dtype=bool))


def _output_layers(network: Networks, dropout: float, n: int, rng: np.random.Generator) -> Networks:
    """Return n masked copies of the trained hidden layers, each under a random output layer."""
    frozen = network.output_layer(replace(network.architecture, dropout=dropout).draw_masks(n, rng))
    anchors = rng.standard_normal((n, frozen.architecture.n_weights))
    anchors[n - n // 2 :] = -anchors[: n // 2]  # in pairs, so that they cancel in the mean
    return replace(frozen, weights=ANCHOR_SCALE * anchors, amplitude=_NARROWING * frozen.amplitude)
