"""M_B in bins of the chronometers' redshift (paper 2, Sec. 4.2)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr

from .._checks import Array
from .._parallel import small_matrices
from .._units import as_floats
from .posterior import Comparison, MagnitudeLikelihood, Posterior

#: A bin's flat prior reaches this far, in mag, to each side of the overall M_B.
_REACH = 3.0


def layer_masks(z: Array, edges: ArrayLike) -> Array:
    """Return one row per layer, true for the redshifts in it. The last includes its upper edge."""
    edges = as_floats(edges)
    if edges.ndim != 1 or len(edges) < 2 or not (np.diff(edges) > 0).all():
        raise ValueError("edges must be two or more increasing redshifts.")
    masks = (z >= edges[:-1, None]) & (z < edges[1:, None])
    masks[-1] |= z == edges[-1]
    if not (filled := masks.any(axis=1)).all():
        low, high = edges[filled.argmin() :][:2]
        raise ValueError(f"The bin from z = {low:g} to {high:g} is empty: it has no data.")
    return masks


def _bounded_posterior(likelihood: MagnitudeLikelihood, overall: float, z: Array) -> Posterior:
    posterior = Posterior(likelihood, overall - _REACH, overall + _REACH)
    if posterior.reaches_edge:
        raise ValueError(
            f"The bin from z = {z.min():g} to {z.max():g} is too poor to bound M_B: its posterior "
            f"reaches {_REACH:g} mag from the overall value. Choose wider bins."
        )
    return posterior


@dataclass(frozen=True)
class Bins:
    """Each bin's redshift and posterior, and the correlations between them."""

    z: Array
    posteriors: list[Posterior]
    correlation: Array

    @classmethod
    @small_matrices()
    def of_layers(cls, comparison: Comparison, overall: float, edges: ArrayLike) -> Self:
        """Infer M_B in each layer, which stands at the mid-range of its chronometers."""
        z = comparison.chronometers.z
        masks = layer_masks(z, edges)
        posteriors, weights = [], np.zeros(masks.shape)
        for row, mask in zip(weights, masks, strict=True):
            layer = comparison[mask]
            posteriors.append(_bounded_posterior(layer.likelihood, overall, z[mask]))
            row[mask] = layer.influence(overall)
        # The layers share the chronometers' systematics and one reconstruction.
        cov = weights @ comparison.linearized(overall)[1] @ weights.T
        middles = np.array([(z[mask].min() + z[mask].max()) / 2 for mask in masks])
        return cls(middles, posteriors, cov / np.sqrt(np.outer(cov.diagonal(), cov.diagonal())))

    @classmethod
    @small_matrices()
    def cumulative(cls, comparison: Comparison, overall: float, first: int) -> Self:
        """Infer M_B up to each redshift, from that of the ``first`` lowest chronometers on."""
        by_redshift = comparison[np.argsort(comparison.chronometers.z, kind="stable")]
        z = by_redshift.chronometers.z
        highest = np.unique(z[first - 1 :])
        counts, posteriors, precisions = np.searchsorted(z, highest, "right"), [], []
        for n, likelihood in zip(counts, by_redshift.cumulative_likelihoods(counts), strict=True):
            posteriors.append(_bounded_posterior(likelihood, overall, z[:n]))
            precisions.append(np.sqrt(likelihood.information(overall)))
        # The covariance of two best estimates, of which one has the other's data, is its variance.
        ratios = np.divide.outer(precisions, precisions)
        return cls(highest, posteriors, np.minimum(ratios, ratios.T))

    def report(self, return_cov: bool) -> pd.DataFrame | tuple[pd.DataFrame, Array]:
        """Tabulate the bins."""
        rows = [(p.mean, p.std, *p.interval(0.68)) for p in self.posteriors]
        table = pd.DataFrame(rows, columns=["M_B", "M_B_std", "lower", "upper"])
        table.insert(0, "z", self.z)
        std = table["M_B_std"].to_numpy()
        return (table, self.correlation * np.outer(std, std)) if return_cov else table

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Draw from the bins' posteriors, joined by a Gaussian copula."""
        normal = rng.multivariate_normal(np.zeros(len(self.correlation)), self.correlation, n)
        pairs = zip(self.posteriors, ndtr(normal.T), strict=True)
        return np.column_stack([posterior.quantile(shares) for posterior, shares in pairs])
