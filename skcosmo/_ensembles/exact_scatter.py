"""The likelihood of a small sample whose scatter is fitted, with no approximation.

A fit's own term is Gaussian about the best scatter. A posterior of few rows reaches far beyond.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._arrays import chunks
from .._batch import Operand
from .._checks import Array
from .._cosmology.universe import Universe
from .._covariance import join
from .._fitting import BestFit
from .._likelihood.scatter import extra_variances
from .._likelihood.space import Space
from ..datasets._naming import NamedProbe, predictions

#: Beyond so many rows, the Gaussian is good enough for what the exact likelihood would cost.
_MOST_INDEPENDENT, _MOST_CORRELATED = 500, 80
#: A power of the likelihood must leave it worth so many rows, or its tail would have no variance.
_FEWEST_TEMPERED = 25
_CHUNK_NUMBERS = 2**20


class Scores(NamedTuple):
    """−2 ln of the likelihood, of about a power of it, and of the scatters' prior. Each is (B,)."""

    chi2: Array
    tempered: Array
    prior: Array


@np.errstate(all="ignore")  # a point far out may overflow, and then has no weight
def scores_of(best: BestFit, points: Array, power: float) -> Scores:
    """Score points (B, P)."""
    likelihood, others = best.likelihood, []
    chi2, tempered, prior = np.zeros((3, len(points)))
    for term, group in zip(likelihood.terms, best.setup.groups, strict=True):
        if term.has_fitted_scatter and _is_small_and_noisy(group):
            exact, of_prior = _exact_chi2_and_prior(likelihood.space, group, points)
            chi2 += exact
            prior += of_prior
            tempered += np.clip(_FEWEST_TEMPERED / term.n_rows, power, 1) * exact
        else:
            others.append(term)
    of_others = likelihood.with_terms(others).chi2(points) if others else 0
    return Scores(chi2 + of_others, tempered + power * of_others, prior)


def _is_small_and_noisy(group: Sequence[NamedProbe]) -> bool:
    """Leave out forecasts: their residuals are zero, and only their term knows what to expect."""
    probes = [named.probe for named in group]
    is_independent = all(probe.cov.is_diagonal for probe in probes)
    most = _MOST_INDEPENDENT if is_independent else _MOST_CORRELATED
    return sum(map(len, probes)) <= most and any(probe.mock != "exact" for probe in probes)


def _exact_chi2_and_prior(space: Space, group: Sequence[NamedProbe], points: Array) -> Array:
    """Return rᵀC⁻¹r + ln det C, and −2 ln of Jeffreys's prior on the scatter's square: (2, B).

    Under a flat prior, few rows would give too large a scatter.
    """
    y = np.concatenate([named.probe.y for named in group])
    stated = join([named.probe.cov for named in group])

    def formula(universe: Universe) -> Operand:
        return np.stack([y - predictions(group, universe), extra_variances(group, universe.values)])

    def of_chunk(some: Array) -> Array:
        residuals, extra = np.moveaxis(space.evaluate(formula, some), 1, 0)  # (B, n) each
        variances = stated.errors**2 + extra
        prior = -np.log(np.sum(variances**-2, axis=1))
        if stated.is_diagonal:
            return np.array([np.sum(residuals**2 / variances + np.log(variances), axis=1), prior])
        matrices = np.asarray(stated) + extra[:, :, None] * np.eye(len(y))  # (B, n, n)
        weighted = np.linalg.solve(matrices, residuals[:, :, None])[:, :, 0]
        chi2 = np.sum(residuals * weighted, axis=1) + np.linalg.slogdet(matrices).logabsdet
        return np.array([chi2, prior])

    size = _CHUNK_NUMBERS // (len(y) if stated.is_diagonal else len(y) ** 2)
    return np.hstack([of_chunk(points[at]) for at in chunks(len(points), size)])
