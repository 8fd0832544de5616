"""The size of the errors: estimated from the scatter, or checked against it."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from .._checks import Array
from .._cosmology.grid import Grid
from .._covariance import Covariance


def scaled_to_scatter(z: Array, smooth: Array, relative: Covariance) -> Covariance:
    """Scale independent errors so that a polynomial through ``smooth`` has χ² = 1 per degree.

    A row that repeats another exactly is that measurement with more weight, not a new one.
    """
    n_measurements = len(pd.unique(z + 1j * smooth))
    n_terms = int(np.clip(2 + len(np.unique(z)) // 8, 2, 12))
    grid, values = Grid.up_to(z.max(), n_terms), smooth - smooth.mean()
    gram = relative.gram(lambda rows: np.column_stack([grid.basis(z[rows]), values[rows]]))
    explained = gram[-1, :-1] @ np.linalg.lstsq(gram[:-1, :-1], gram[:-1, -1], rcond=1e-12)[0]
    variance = (gram[-1, -1] - explained) / max(n_measurements - n_terms, 1)
    # Noise-free data get errors of a thousandth of their spread.
    weights = relative.errors**-2
    spread = np.cov(smooth, aweights=weights, ddof=0)
    floor = (1e-6 * spread + 1e-12) * weights.sum() / n_measurements
    return Covariance(max(variance, floor) / weights)


def check_chi2(chi2: float, n_rows: int) -> None:
    """Warn if the scatter contradicts the errors. Noise-free mocks, with no scatter, pass."""
    too_small = chi2 > 1.25 * n_rows and chdtrc(n_rows, chi2) < 1e-9
    too_large = n_rows >= 100 and 0.03 < chi2 / n_rows < 0.3
    if too_small or too_large:
        warnings.warn(
            f"χ² is {chi2:.4g} for {n_rows} rows, so error bars will be too "
            f"{'small' if too_small else 'large'}. Are X redshifts, y in the right unit, and cov "
            "the total variances, in the rows' order?",
            stacklevel=5,
        )
