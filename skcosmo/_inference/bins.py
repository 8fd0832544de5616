"""M_B in bins of the chronometers' redshift (paper 2, Sec. 4.2)."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtr

from .._checks import Array
from .._units import as_floats
from .posterior import Comparison, Posterior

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


def cumulative_masks(z: Array, first: int) -> Array:
    """Return one row per highest redshift, from that of the ``first`` lowest points on."""
    return z <= np.unique(np.sort(z)[first - 1 :])[:, None]


class Bins:
    """Each bin's posterior, and the correlations between them."""

    def __init__(self, comparison: Comparison, overall: float, masks: Array) -> None:
        self.posteriors, weights = [], np.zeros(masks.shape)
        for row, mask in zip(weights, masks, strict=True):
            in_bin = comparison[mask]
            self.posteriors.append(Posterior(in_bin, overall - _REACH, overall + _REACH))
            if self.posteriors[-1].reaches_edge:
                raise ValueError(
                    f"The bin of {in_bin.chronometers} is too poor to bound M_B: its posterior "
                    f"reaches {_REACH:g} mag from the overall value. Choose wider bins."
                )
            row[mask] = in_bin.influence(overall)
        # The bins share the chronometers' systematics and one reconstruction.
        shared = weights @ np.linalg.solve(comparison.linearized(overall)[1], weights.T)
        self.correlation = shared / np.sqrt(np.outer(shared.diagonal(), shared.diagonal()))

    def report(self, z: Array, return_cov: bool) -> pd.DataFrame | tuple[pd.DataFrame, Array]:
        """Tabulate the bins at their redshifts ``z``."""
        rows = [(p.mean, p.std, *p.interval(0.68)) for p in self.posteriors]
        table = pd.DataFrame(rows, columns=["M_B", "M_B_std", "lower", "upper"])
        table.insert(0, "z", z)
        std = table["M_B_std"].to_numpy()
        return (table, self.correlation * np.outer(std, std)) if return_cov else table

    def sample(self, n: int, rng: np.random.Generator) -> Array:
        """Draw from the bins' posteriors, joined by a Gaussian copula."""
        normal = rng.multivariate_normal(np.zeros(len(self.correlation)), self.correlation, n)
        return np.column_stack(
            [p.quantile(ndtr(u)) for p, u in zip(self.posteriors, normal.T, strict=True)]
        )
