"""What is to be minimised, from where, and in which batches."""

from dataclasses import dataclass, replace
from math import ceil
from typing import Any, Self

import numpy as np

from .._arrays import chunks
from .._checks import Array
from .._engine import GaussNewton, Members, Solver, gpu_memory
from .._likelihood import Likelihood
from .formulas import first_parameters
from .priors import DRIFT, NetworkPrior

_CHUNK_NUMBERS = 2**21
#: A chunk in training takes at most so much memory, and a batch this share of a GPU's.
_CHUNK_BYTES, _SHARE_OF_GPU = 2**26, 0.25
#: From so many members on, networks train in an even number of chunks, for two cores.
_WORTH_SHARING = 400
#: The starts of a search for the deepest minimum. A user's formula may have many narrow ones.
_N_STARTS, _N_STARTS_OF_USERS = 16, 128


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

    def for_likelihood(self, likelihood: Likelihood) -> Self:
        """Return the same problem for another likelihood."""
        return replace(self, likelihood=likelihood)

    def chunks(self, n: int) -> list[slice]:
        """Cut n members into even chunks that stay near the processor's cache."""
        space, terms = self.likelihood.space, self.likelihood.terms
        n_coordinates = space.n_curve_values + len(space.free)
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
        misfits[~(space.is_allowed(ends) | (misfits == misfits[0]))] = np.inf
        deepest = misfits.argmin()
        return Members(ends[[deepest]]) if misfits[deepest] < misfits[0] - 0.05 else usual

    def least_misfits(self, start: Members, targets: Array, with_prior: bool = False) -> Array:
        """Fit each row of targets from each member's start. If all fail, the misfit is NaN."""
        data, least = self.likelihood.with_targets(targets), np.full(len(targets), np.nan)
        assert isinstance(self.solver, GaussNewton)
        for row in chunks(len(start), 1):
            one = start[row]
            copies = replace(one, parameters=one.parameters.repeat(len(targets), axis=0))
            least = np.fmin(least, self.solver.least_losses(copies, data, with_prior))
        return least
