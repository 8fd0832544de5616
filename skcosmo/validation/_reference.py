"""Paper 1's reference band for Δ_ΛCDM."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import clone

from .._checks import Array, Seed, as_generator, draw_seed
from .._cosmology.astropy_universe import Cosmology
from .._ensembles import BootstrapRegressor, omega_m_scan
from .._estimators.tables import TableLike
from .._files import PathLike
from ..datasets import Probe, make_hubble_diagram
from ..datasets._mocks import add_noise
from ..metrics import delta_lcdm
from ._campaign import Campaign, documented


@documented
def delta_lcdm_reference(
    estimator: BootstrapRegressor,
    X: TableLike,
    cosmology: Cosmology,
    *,
    errors: Sequence[float] = (0.01, 0.05, 0.1, 0.15),
    omega_m: Sequence[float] = (0.2, 0.3, 0.4),
    z_ranges: Sequence[tuple[float, float]] = ((0, np.inf),),
    n_mocks: int = 30,
    n_jobs: int | None = None,
    checkpoint: PathLike | None = None,
    random_state: Seed = None,
) -> pd.DataFrame:
    """Compute Δ_ΛCDM on mocks with uniform errors of several sizes (paper 1, Figs. 6–9).

    Each mock is fitted at each Ω_m, and the fit of least loss gives its Δ, as in the paper.

    Parameters
    ----------
    estimator : BootstrapRegressor
        Around an ``IofZRegressor``.
    X : array-like of shape (n, 1)
        The data's redshifts.
    cosmology : astropy.cosmology.FLRW
        The mocks' universe: ΛCDM for the paper's band.
    errors : sequence of float, default=(0.01, 0.05, 0.1, 0.15)
        The error of every distance modulus, in mag.
    omega_m : sequence of float, default=(0.2, 0.3, 0.4)
        The matter densities to choose from.
    z_ranges : sequence of (float, float), default=((0, inf),)
        The rows to average over.
    n_mocks : int, default=30
        Mocks for each error.
    {campaign}

    Returns
    -------
    DataFrame
        The ``mean`` and ``std`` of Δ for each ``error``, and each range ``z_low`` to ``z_high``.
    """
    rng = None if random_state is None else as_generator(random_state)
    campaign, rows = Campaign(n_mocks, rng, n_jobs, checkpoint), []
    for error in errors:
        exact = make_hubble_diagram(cosmology, X, error, absolute_magnitude=0, noise=False)
        task = partial(_deltas, clone(estimator), exact, omega_m, z_ranges)
        for (low, high), in_range in zip(z_ranges, campaign.run(task).T, strict=True):
            rows.append((error, low, high, in_range.mean(), pd.Series(in_range).std()))
    return pd.DataFrame(rows, columns=["error", "z_low", "z_high", "mean", "std"])


def _deltas(
    estimator: BootstrapRegressor,
    exact: Probe,
    omega_m: Sequence[float],
    z_ranges: Sequence[tuple[float, float]],
    seeds: Array,
) -> Array:
    deltas = []
    for rng in map(np.random.default_rng, seeds):
        model = clone(estimator).set_params(random_state=draw_seed(rng))
        (mock,) = add_noise([exact], rng)
        best = omega_m_scan(model, mock.X, mock.y, cov=mock.cov, omega_m=omega_m).best_estimator
        deltas.append([delta_lcdm(best, mock.X, z_range=rows) for rows in z_ranges])
    return np.array(deltas)
