"""Paper 1's scan over the matter density."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from .._arrays import chunks
from .._checks import MAX_MEMBERS, Array, as_generator, require_count, warn
from .._covariance import Covariance, CovarianceLike
from .._estimators import IofZRegressor
from .._estimators.measurements import FitArguments
from .._estimators.tables import TableLike, as_table
from .._fitting import BestFit
from .._units import as_floats, require_aligned
from .base import fit_inner, store_sample
from .bootstrap import BootstrapRegressor, member_priors, train_networks
from .sample import within_bounds


@dataclass(frozen=True, eq=False, repr=False)
class OmegaMScan:
    """The result of :func:`omega_m_scan`.

    Attributes
    ----------
    omega_m : ndarray of shape (n_values,)
        The matter densities.
    estimators : list of BootstrapRegressor
        The fit at each.
    """

    omega_m: Array
    estimators: list[BootstrapRegressor]

    @property
    def loss(self) -> Array:
        """The members' mean χ² on the real data, at each Ω_m."""
        return np.array([model.chi2_.mean() for model in self.estimators])

    @property
    def best_estimator(self) -> BootstrapRegressor:
        """The fit of least loss. Below the upper limit on Ω_m, only the prior makes that choice."""
        return self.estimators[self.loss.argmin()]

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the loss and its scatter between members against Ω_m."""
        scatter = [model.chi2_.std(ddof=1) for model in self.estimators]
        return pd.DataFrame({"omega_m": self.omega_m, "loss": self.loss, "loss_std": scatter})

    def __repr__(self) -> str:
        return self.to_frame().to_string(index=False)

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(index=False)


def omega_m_scan(
    estimator: BootstrapRegressor,
    X: TableLike,
    y: ArrayLike | None,
    *,
    cov: CovarianceLike | None = None,
    omega_m: Sequence[float] = (0.2, 0.3, 0.4),
) -> OmegaMScan:
    """Reconstruct I(z) at several matter densities, with all members trained as one batch.

    Parameters
    ----------
    estimator : BootstrapRegressor
        Around an ``IofZRegressor``. It is cloned.
    X, y, cov
        As for ``fit``: redshifts, magnitudes in mag, and their covariance.
    omega_m : sequence of float, default=(0.2, 0.3, 0.4)
        The matter densities.

    Returns
    -------
    OmegaMScan
    """
    is_bootstrap = isinstance(estimator, BootstrapRegressor)
    if not (is_bootstrap and isinstance(estimator.estimator, IofZRegressor)):
        raise TypeError("The scan needs BootstrapRegressor(IofZRegressor()).")
    values, n = as_floats(omega_m).reshape(-1), estimator.n_estimators
    require_count(len(values) * n, "The number of members in all", 1, MAX_MEMBERS)
    require_aligned(X=X, y=y, cov=cov)
    cov = cov if cov is None or isinstance(cov, Covariance) else Covariance(cov)  # factorised once
    given, rng = FitArguments(as_table(X), y, cov), as_generator(estimator.random_state)
    models = [clone(estimator).set_params(estimator__omega_m=float(value)) for value in values]
    # Too high an Ω_m fits badly, which is the scan's result and no fault: only the best may warn.
    fits, complaints = [], []
    for model in models:
        with warnings.catch_warnings(record=True, action="always") as caught:
            fits.append(fit_inner(model, given, rng))
        complaints.append(caught)
    for complaint in complaints[np.argmin([fit.chi2 for fit in fits])]:
        warn(str(complaint.message), complaint.category)

    finest = max(fits, key=lambda fit: len(fit.space.grid))
    points = np.vstack([_point_on_grid_of(finest, fit) for fit in fits]).repeat(n, axis=0)
    batch = _at_density(finest, values.repeat(n)).problem
    priors = member_priors(models)
    sample = train_networks(estimator, batch, points, priors, rng, n_copies=len(values))
    for index, members in enumerate(chunks(len(points), n)):
        model, start = models[index], points[members][:1]
        model.refits_ = model.fold_ = None
        alone = replace(_at_density(finest, values[index]), setup=fits[index].setup)
        its_priors = None if priors is None else priors[members]
        more = partial(train_networks, estimator, alone.problem, start, its_priors, rng)
        store_sample(model, alone, within_bounds(sample.take(members), alone.space, more))
    return OmegaMScan(values, models)


def _point_on_grid_of(other: BestFit, fit: BestFit) -> Array:
    grid, z = fit.space.grid, other.space.grid.z
    curves = [grid.interpolate(curve[: len(grid)], z) for curve in fit.curves[0]]
    return np.append(curves, fit.parameters)


def _at_density(fit: BestFit, omega_m: float | Array) -> BestFit:
    likelihood = replace(fit.likelihood, space=fit.space.with_fixed({"omega_m": omega_m}))
    return replace(fit, problem=fit.problem.for_likelihood(likelihood))
