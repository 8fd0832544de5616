"""Paper 1's scan over the matter density."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from .._checks import MAX_MEMBERS, Array, as_floats, as_generator, require_count
from .._covariance import as_covariance
from .._estimators import IofZRegressor
from .._estimators.inputs import as_table
from .._parallel import chunks
from .bootstrap import BootstrapRegressor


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
    X: Any,
    y: Any,
    *,
    cov: Any = None,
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
    if not isinstance(estimator, BootstrapRegressor) or not isinstance(
        estimator.estimator, IofZRegressor
    ):
        raise TypeError("The scan needs BootstrapRegressor(IofZRegressor()).")
    values, n = as_floats(omega_m).reshape(-1), estimator.n_estimators
    require_count(len(values) * n, "The number of members in all", 1, MAX_MEMBERS)
    X, rng = as_table(X), as_generator(estimator.random_state)
    cov = cov if cov is None else as_covariance(cov, len(y))
    models = [clone(estimator).set_params(estimator__omega_m=float(value)) for value in values]
    # Too high an Ω_m fits badly, which is the scan's result and no fault: only the best may warn.
    problems, complaints = [], []
    for model in models:
        with warnings.catch_warnings(record=True, action="always") as caught:
            problems.append(model._fit_best(X, y, cov, None, rng))
        complaints.append(caught)
    for complaint in complaints[np.argmin([model.estimator_.chi2_ for model in models])]:
        warnings.warn(complaint.message, stacklevel=2)

    finest = max(problems, key=lambda problem: len(problem.likelihood.grid))
    parameters = {**finest.likelihood.parameters, "omega_m": values.repeat(n)}
    points = np.vstack([problem.best_on(finest.likelihood.grid) for problem in problems])
    batch = replace(
        finest,
        likelihood=replace(finest.likelihood, parameters=parameters),
        reference=points.repeat(n, axis=0),
    )
    draws = models[0]._draw(batch, rng, copies=len(values))
    for model, own in zip(models, chunks(len(values) * n, n), strict=True):
        model._store(finest, draws.take(own))
    return OmegaMScan(values, models)
