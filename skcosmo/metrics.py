"""χ² scorers for model selection, paper 1's distance from ΛCDM, and the figure of merit."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from sklearn.compose import TransformedTargetRegressor
from sklearn.utils.metadata_routing import MetadataRequest

from ._batch import Inputs, Operand, Values, linearize
from ._checks import Array, require_option, require_redshifts
from ._cosmology.grid import Grid
from ._cosmology.models import FreeIntegral
from ._cosmology.universe import Candles
from ._covariance import CovarianceLike, as_covariance
from ._estimators import CurveRegressor
from ._estimators.base import any_redshifts, rows_to_score
from ._estimators.folds import ROUTING_FIX
from ._estimators.measurements import FitArguments, residuals_of
from ._estimators.tables import TableLike
from ._estimators.wrappers import Estimator, final_step, fitted_step, transformed
from ._likelihood.universes import Known
from ._smooth_table import smooth_table
from ._units import as_floats, require_aligned, standard_unit, unit_of

__all__ = [
    "chi2",
    "delta_lcdm",
    "distance_response",
    "figure_of_merit",
    "neg_chi2_scorer",
    "neg_mean_chi2_scorer",
]

_N_NODES = 48
_NEEDS_COV = f"A χ² scorer needs cov. {ROUTING_FIX}"


def chi2(y_true: ArrayLike, y_pred: ArrayLike, *, cov: CovarianceLike) -> float:
    """Compute rᵀ C⁻¹ r for the residuals r.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n,)
        Measurements and predictions. Quantities are converted. Bare numbers beside a quantity are
        taken in mag, km/s/Mpc or Mpc, as our predictions are.
    cov : Covariance, or array-like of shape (n, n) or (n,)
        The covariance of ``y_true``, or its variances. Without a unit, in the square of its.

    Returns
    -------
    float
    """
    require_aligned(y_true=y_true, y_pred=y_pred, cov=cov)
    given = unit_of(y_true) or unit_of(y_pred)
    unit = None if given is None else standard_unit(given)
    residuals = as_floats(y_true, unit).ravel() - as_floats(y_pred, unit).ravel()
    return as_covariance(cov, y_true, unit).chi2(residuals)


class _Chi2Scorer:
    def __init__(self, per_row: bool) -> None:
        self.per_row = per_row

    def __call__(
        self, estimator: Estimator, X: TableLike, y: ArrayLike, cov: CovarianceLike | None = None
    ) -> float:
        model, inner_X = final_step(estimator), transformed(estimator, X)
        if isinstance(model, TransformedTargetRegressor):  # its regressor_ has the fold
            model, inner_X = final_step(model.regressor_), transformed(model.regressor_, inner_X)
        if isinstance(model, CurveRegressor):
            rows = rows_to_score(model, FitArguments(inner_X, y, cov))
            if not rows.absolute:
                raise ValueError(_NEEDS_COV)
            total, n = rows.cov.chi2(residuals_of(rows, estimator.predict(X))), len(rows.y)
        elif cov is None:
            raise ValueError(_NEEDS_COV)
        else:
            total, n = chi2(y, estimator.predict(X), cov=cov), np.size(y)
        return -total / n if self.per_row else -total

    def get_metadata_routing(self) -> MetadataRequest:
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="cov", alias=True)
        return request

    def __repr__(self) -> str:
        return "neg_mean_chi2_scorer" if self.per_row else "neg_chi2_scorer"


#: For ``scoring=``: −χ² of the held-out rows, with their own covariance.
neg_chi2_scorer = _Chi2Scorer(per_row=False)
#: For ``scoring=``: the same per row, so that folds of different size compare.
neg_mean_chi2_scorer = _Chi2Scorer(per_row=True)


def figure_of_merit(estimator: Estimator, parameters: Sequence[str] = ("w0", "wa")) -> float:
    """Compute 1/√det of some parameters' covariance: for w₀ and w_a, 1/[σ(w_p) σ(w_a)].

    Parameters
    ----------
    estimator : fitted ensemble
        Usually around ``ParametricRegressor("w0wa")``. The result has the prior's bounds in it.
    parameters : sequence of str, default=("w0", "wa")
        Columns of its ``parameters_``.

    Returns
    -------
    float
        In the inverse of their units.
    """
    model = fitted_step(estimator, "universes_")
    for name in parameters:
        require_option(name, "Unless the model is w0wa, each of parameters", model.parameters_)
    draws = model.parameters_[list(parameters)]
    if (draws.nunique() <= len(parameters)).any():
        raise ValueError("A figure of merit needs draws. Wrap the model in BootstrapRegressor.")
    return float(np.linalg.det(draws.cov()) ** -0.5)


def distance_response(z: ArrayLike, omega_m: float = 0.3) -> Array:
    """Compute the functional derivative δy/δI at ΛCDM, for a uniform δI (paper 1, Eq. 15).

    y = H₀ D_M/c. The result is three times the printed one, because the density is exp(3I).

    Parameters
    ----------
    z : array-like of shape (n,)
        Redshifts.
    omega_m : float, default=0.3
        The matter density.

    Returns
    -------
    ndarray of shape (n,)
        Without unit.
    """
    require_redshifts(z := as_floats(z).ravel())
    return _distance_change(Grid.up_to(max(z.max(), 0.1), _N_NODES), 1.0, z, omega_m)


def _distance_change(grid: Grid, change: Array | float, z: Array, omega_m: float) -> Array:
    """Return the first-order change in y for a change in I at the nodes (paper 1, Eq. 16)."""
    lcdm: Inputs = {"size": np.zeros(1), "omega_m": float(omega_m), "omega_k": 0.0}

    def distance(z: Array, inputs: Values) -> Operand:
        integral = inputs["size"] * (change + np.zeros(len(grid)))
        return FreeIntegral().universe(grid, integral, inputs, Candles()).D(z)

    def slopes(z: Array) -> Array:
        return np.array(linearize(partial(distance, z), lcdm, ["size"])[1][0])

    return smooth_table(slopes, z)[:, 0]


def delta_lcdm(
    estimator: Estimator,
    X: TableLike,
    *,
    z_range: tuple[float, float] = (0, np.inf),
    omega_m: float | None = None,
) -> float:
    """Compute Δ_ΛCDM: the distances' mean shift from ΛCDM, over their error (paper 1, Eq. 17).

    Δ is signed and can cancel, so Δ < 1 proves nothing. Compare it with mocks, on both sides:
    see :func:`~skcosmo.validation.lcdm_test` and :func:`~skcosmo.validation.delta_lcdm_reference`.

    Parameters
    ----------
    estimator : fitted ensemble
        Usually around an ``IofZRegressor``.
    X : array-like of shape (n, 1)
        The data's redshifts.
    z_range : (float, float), default=(0, inf)
        Average over the rows with low < z ≤ high.
    omega_m : float, optional
        The matter density of ΛCDM. By default the estimator's own.

    Returns
    -------
    float
    """
    is_table = np.ndim(X) > 1  # and not the bare redshifts
    model = fitted_step(estimator, "universes_")
    z = any_redshifts(model, transformed(estimator, X) if is_table else X)
    z = z[(z > z_range[0]) & (z <= z_range[1])]
    if not len(z):
        raise ValueError(f"The bin from z = {z_range[0]:g} to {z_range[1]:g} is empty.")
    grid = Grid.up_to(z.max(), _N_NODES)
    integral = model.universes_.given(Known(omega_m)).reconstruct(grid.z, "I")
    if len(integral.samples) == 1:
        raise ValueError("Δ_ΛCDM needs error bars. Wrap the network in BootstrapRegressor.")
    if integral.singular.any():
        raise ValueError("Some draws have no dark energy, and so no I(z). Fit an IofZRegressor.")
    if omega_m is None:
        omega_m = float(np.mean(model.universes_.matter_density()))
    # The error over x is smooth, so it too comes from the nodes.
    distance, x = model.universes_.reconstruct(grid.z, "D"), np.log1p(z)
    error = x * np.interp(x, grid.x[1:], distance.std[1:] / grid.x[1:])
    return float(np.mean(_distance_change(grid, integral.mean, z, omega_m) / error))
