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

from .._arrays import chunks
from .._checks import Array
from .._engine import Networks
from .._parallel import small_matrices
from .best_fit import BestFit
from .priors import ANCHOR_SCALE

#: Before the data, each doubling of an amplitude makes a candidate this much less likely.
_ODDS_PER_DOUBLING = 0.8


@dataclass(frozen=True)
class MemberPriors:
    """Each member's factors (B, number of curves, 2) on the amplitudes of network and ripples."""

    factors: Array
    #: For each curve: (nodes of the extended grid, number of ripples)
    ripples: list[Array]

    def __getitem__(self, members: slice | Array) -> Self:
        return replace(self, factors=self.factors[members])

    def applied_to(self, curve: int, networks: Networks, rng: np.random.Generator) -> Networks:
        """Scale one curve's untrained networks, and give each the ripples, with its own anchors."""
        factors, ripples = self.factors[:, curve], self.ripples[curve]
        amplitude = networks.amplitude * factors[:, :1]
        anchors = ANCHOR_SCALE * rng.standard_normal((len(factors), ripples.shape[1]))
        return replace(
            networks,
            architecture=replace(networks.architecture, n_direct=ripples.shape[1]),
            weights=np.hstack([networks.weights, anchors]),
            amplitude=amplitude,
            direct=ripples * (factors[:, 1:] / amplitude)[:, :, None],
        )


@dataclass(frozen=True)
class PriorChoice:
    """The C candidate priors, what each makes of the data, and their probabilities."""

    best: BestFit
    factors: Array  # (C, number of curves, 2)
    ripples: list[Array]
    #: The point's posterior means (C, K + P) and covariances (C, K + P, K + P).
    means: Array
    covariances: Array
    probabilities: Array

    @classmethod
    @small_matrices()
    def of(cls, best: BestFit, widening: float = 1.0) -> Self:
        """Weigh the candidates, with all their amplitudes multiplied by ``widening``."""
        space, priors = best.space, best.problem.priors
        ripples, n_nodes = [prior.ripples(space.grid) for prior in priors], len(space.grid)
        pairs_by_curve = [product(prior.factors, prior.ripple_factors) for prior in priors]
        factors = widening * np.array(list(product(*pairs_by_curve)))
        kernels = np.zeros((len(factors), space.n_curve_values, space.n_curve_values))
        for curve, nodes in enumerate(chunks(space.n_curve_values, n_nodes)):
            at_nodes = ripples[curve][:n_nodes]
            parts = np.array([best.prior_kernels[curve], at_nodes @ at_nodes.T])
            kernels[:, nodes, nodes] = np.tensordot(factors[:, curve] ** 2, parts, 1)
        means, covariances, log_evidence = best.posteriors(kernels)
        log_odds = np.log2(factors).sum(axis=(1, 2)) * np.log(_ODDS_PER_DOUBLING)
        return cls(best, factors, ripples, means, covariances, softmax(log_evidence + log_odds))

    def mean(self, by_candidate: Array) -> Array:
        """Average over the first axis, by probability."""
        return np.tensordot(self.probabilities, by_candidate, 1)


def share_out(choices: Sequence[PriorChoice], n_members: int) -> MemberPriors:
    """Return n members for each choice, with every candidate in its share, on the finest grid."""
    steps = (np.arange(n_members) + 0.5) / n_members
    factors = [one.factors[np.searchsorted(np.cumsum(one.probabilities), steps)] for one in choices]
    finest = max(choices, key=lambda one: len(one.ripples[0]))
    return MemberPriors(np.vstack(factors), finest.ripples)
