"""The data's choice among priors of different amplitude and roughness.

An ensemble's members are shared out among the candidates by their evidence, so its bands are those
of the posterior with the prior's two numbers marginalised. The evidence is that of the fit
linearised at its best point (Rasmussen and Williams 2006, Eq. 5.8).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
from scipy.special import softmax

from .._checks import Array
from .._engine import Networks
from .._parallel import small_matrices
from .best_fit import BestFit
from .priors import ANCHOR_SCALE

#: Each candidate doubles the network's amplitude so many times, and the ripples' so many. None is
#: narrower than the best fit's prior: evidence favours the narrowest prior that the data allow, and
#: where they are thin its bands are too narrow.
_DOUBLINGS = np.array(list(product(range(4), range(6))))
_LEAST_AMPLITUDE = 1.3
#: Before the data, each doubling makes a candidate this much less likely.
_ODDS_PER_DOUBLING = 0.8


@dataclass(frozen=True)
class MemberPriors:
    """Each member's factors (B, 2) on the amplitude of its network and of its ripples."""

    factors: Array
    #: (nodes of the extended grid, number of ripples)
    ripples: Array

    def __getitem__(self, members: slice | Array) -> Self:
        return replace(self, factors=self.factors[members])

    def applied_to(self, networks: Networks, rng: np.random.Generator) -> Networks:
        """Scale untrained networks, and give each the ripples, with anchors of its own."""
        n_members, n_ripples = len(self.factors), self.ripples.shape[1]
        amplitude = networks.amplitude * self.factors[:, :1]
        anchors = ANCHOR_SCALE * rng.standard_normal((n_members, n_ripples))
        return replace(
            networks,
            architecture=replace(networks.architecture, n_direct=n_ripples),
            weights=np.hstack([networks.weights, anchors]),
            amplitude=amplitude,
            direct=self.ripples * (self.factors[:, 1:] / amplitude)[:, :, None],
        )


@dataclass(frozen=True)
class PriorChoice:
    """The C candidate priors, what each makes of the data, and their probabilities."""

    best: BestFit
    factors: Array  # (C, 2)
    ripples: Array
    #: (C, K + P, K + P): the point's posterior covariance under each.
    covariances: Array
    probabilities: Array

    @classmethod
    @small_matrices()
    def of(cls, best: BestFit) -> Self:
        """Weigh the candidates."""
        assert best.problem.prior is not None
        space = best.problem.likelihood.space
        k, ripples = space.n_curve, best.problem.prior.ripples(space.grid)
        factors = 2.0**_DOUBLINGS * [_LEAST_AMPLITUDE, 1]
        parts = np.array([best.prior_kernel, ripples[:k] @ ripples[:k].T])  # (2, K, K)
        covariances, log_evidence = best.posteriors(np.tensordot(factors**2, parts, 1))
        log_odds = _DOUBLINGS.sum(axis=1) * np.log(_ODDS_PER_DOUBLING)
        return cls(best, factors, ripples, covariances, softmax(log_evidence + log_odds))

    def mean(self, by_candidate: Array) -> Array:
        """Average over the first axis, by probability."""
        return np.tensordot(self.probabilities, by_candidate, 1)


def share_out(choices: Sequence[PriorChoice], n_members: int) -> MemberPriors:
    """Return n members for each choice, with every candidate in its share, on the finest grid."""
    steps = (np.arange(n_members) + 0.5) / n_members
    factors = [one.factors[np.searchsorted(np.cumsum(one.probabilities), steps)] for one in choices]
    return MemberPriors(np.vstack(factors), max((one.ripples for one in choices), key=len))
