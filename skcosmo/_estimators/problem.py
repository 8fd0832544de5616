"""A fit made ready: the compressed data and the prior. It trains any number of members."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Any, NamedTuple, Self

import numpy as np

from .._checks import Array
from .._cosmology.grid import Grid
from .._cosmology.history import History, stack
from .._cosmology.likelihood import Likelihood, Term, select
from .._engine import Architecture, Members, Trained, Training, train_adam, train_gauss_newton
from .._parallel import chunks

_CHUNK_NUMBERS = 2**20
#: The members' prior draws, relative to the prior that they are fitted under. At 1 the bands are
#: a posterior, and cover a fixed smooth universe too often. Settled on mocks.
_ANCHOR_SCALE = 0.65
_RESTARTS = 3
#: A member has stalled if the best fit to the real data describes its data better by this χ².
_STALLED = 20.0


@dataclass(frozen=True)
class Prior:
    """The networks before they see any data."""

    architecture: Architecture
    #: Takes x = ln(1 + z) to the network's inputs.
    features: Callable[[Array], Array]
    amplitude: float


class Ensemble(NamedTuple):
    """Trained members: their curves, their χ² on the real data, and which can be trusted."""

    history: History
    chi2: Array
    sound: Array
    #: The white noise that perturbed each member's data, if that is how they were resampled.
    noise: Array | None = None

    def take(self, rows: Any) -> "Ensemble":
        noise = None if self.noise is None else self.noise[rows]
        return Ensemble(self.history[rows], self.chi2[rows], self.sound[rows], noise)


def join(parts: Sequence[Ensemble]) -> Ensemble:
    """Join chunks of one ensemble."""
    histories, chi2, sound, _ = zip(*parts, strict=True)
    return Ensemble(stack(histories), np.concatenate(chi2), np.concatenate(sound))


@dataclass(frozen=True)
class Problem:
    """The one hook between the estimators and whatever needs many fits of them."""

    likelihood: Likelihood
    prior: Prior
    training: Training
    steps: tuple[float, ...]
    #: The rows of the first probe, for mini-batches and row resampling.
    rows: Any
    #: Once it is known, the best fit to the real data: the network before and after, and its point.
    start: Any = None
    best: Any = None
    reference: Any = None

    def __getitem__(self, members: Any) -> Self:
        reference = select(self.reference, members)
        return replace(self, likelihood=self.likelihood[members], reference=reference)

    def compressed(self) -> Self:
        """Forget the rows, so that nothing large travels to a worker."""
        return replace(self, rows=None)

    def chunks(self, n: int) -> list[slice]:
        """Cut n members into even chunks that stay near the processor's cache."""
        layers = self.prior.architecture
        per_member = layers.n_weights + len(self.likelihood.grid) * sum(layers.hidden)
        if self.rows is not None:  # each member then has its own copy of the rows
            per_member += len(self.rows.values) // 16
        most = int(np.clip(_CHUNK_NUMBERS // per_member, 1, 256))
        return chunks(n, ceil(n / ceil(n / most)))

    def best_on(self, grid: Grid) -> Array:
        """Return the best fit's point for another grid over the same redshifts."""
        k, basis = len(self.likelihood.grid), self.likelihood.grid.basis(np.expm1(grid.x))
        return np.hstack([self.reference[:, :k] @ basis.T, self.reference[:, k:]])

    def network(self, rng: np.random.Generator) -> Members:
        """Return one network whose prior mean is zero, for a best fit."""
        members = self.random_networks(1, rng)
        return replace(members, weights=self.prior.architecture.even_weights(rng)[None])

    def random_networks(self, n: int, rng: np.random.Generator) -> Members:
        """Draw n networks from the prior."""
        prior, likelihood = self.prior, self.likelihood
        shape = n, prior.architecture.n_weights
        weights = rng.standard_normal(shape, dtype=np.float32).astype(float)
        weights[:, prior.architecture.output_layer] *= _ANCHOR_SCALE
        amplitude = np.full((n, 1), prior.amplitude)
        start = np.zeros((n, len(likelihood.free)))
        for column, name in enumerate(likelihood.free):
            start[:, column] = likelihood.parameters[name]
        inputs = prior.features(likelihood.grid.extended.x)[None]
        return Members(prior.architecture, inputs, len(likelihood.grid), weights, amplitude, start)

    def train(
        self,
        members: Members,
        data: Likelihood,
        rng: Any,
        batch: Callable[[Array], Term] | None = None,
    ) -> Trained:
        """Train on ``data``. For mini-batches, ``batch`` compresses rows of the first probe."""
        if self.training.solver == "gauss-newton":
            return train_gauss_newton(members, data, self.training)
        n_rows = len(self.rows.values)

        def objective(rows: Array) -> Likelihood:
            if len(rows) == n_rows:
                return data
            first = batch(rows) if batch else Term.compress(self.rows, rows)
            share = len(rows) / n_rows  # so that the other probes count once per epoch
            return replace(data, terms=(first, *(term.weighted(share) for term in data.terms[1:])))

        return train_adam(members, objective, n_rows, self.training, rng)

    def train_ensemble(
        self,
        draw: Callable[[int, np.random.Generator], Members],
        n: int,
        data: Likelihood,
        rng: np.random.Generator,
        batch: Callable[[Array], Term] | None = None,
    ) -> Ensemble:
        """Train n members from ``draw``, and give those that fail a fresh start."""
        trained = self.train(draw(n, rng), data, rng, batch)
        outputs, fitted = trained.members.outputs(), trained.members.parameters
        if self.training.solver != "gauss-newton" or trained.converged.mean() < 0.5:
            return self.ensemble(outputs, fitted, trained.converged)
        k, best = len(data.grid), self.reference + np.zeros((n, 1))
        ceiling = data.misfit(best) + _STALLED + 0.1 * self.likelihood.misfit(best)

        def are_sound(converged: Array) -> Array:
            return converged & (data.misfit(np.hstack([outputs[:, :k], fitted])) <= ceiling)

        converged = trained.converged
        for _ in range(_RESTARTS):
            failed = np.flatnonzero(~are_sound(converged))
            if not len(failed):
                break
            again = self.train(draw(len(failed), rng), data[failed], rng)
            outputs[failed], fitted[failed] = again.members.outputs(), again.members.parameters
            converged[failed] = again.converged
        return self.ensemble(outputs, fitted, are_sound(converged))

    def ensemble(self, outputs: Array, fitted: Array, sound: Array) -> Ensemble:
        """Describe networks by their outputs on the extended grid and their free parameters."""
        point = np.hstack([outputs[:, : len(self.likelihood.grid)], fitted])
        history = History.from_outputs(self.likelihood, outputs, fitted, self.steps)
        return Ensemble(history, self.likelihood.chi2(point), sound)


def point_of(members: Members) -> Array:
    """Return the argument of the likelihood for these networks."""
    return np.hstack([members.outputs()[:, : members.n_nodes], members.parameters])
