"""Flat ΛCDM, fitted through the same likelihood as the networks."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from .._checks import Array
from .._cosmology.models import NAMED_MODELS
from .._covariance import CovarianceLike
from .._engine import GaussNewton
from .._estimators import ParametricRegressor
from .._estimators.measurements import FitArguments
from .._estimators.tables import TableLike
from .._estimators.wrappers import Estimator
from .._fitting import BestFit, Problem
from .._fitting.fits import fit_with_scatter
from .._likelihood import Setup, Universes
from .._likelihood.parameter_table import independent_columns, tabulate
from .._likelihood.universes import Known
from .._units import as_floats
from ._models import exact_fit


@dataclass(frozen=True, eq=False, repr=False)
class LCDMFit:
    """The result of :func:`fit_lcdm`.

    Attributes
    ----------
    omega_m, omega_m_std : float
        The best matter density, and its 1σ error.
    chi2 : float
        Over all probes.
    parameters : dict
        The other parameters that the data determine, such as ``H0`` in km/s/Mpc, ``M_B`` in mag
        and ``r_d`` in Mpc, or without H₀, ``H0_r_d`` in km/s.
    name : str
        The model: flat ΛCDM, unless the estimator has a fixed ``omega_k``.
    """

    omega_m: float
    omega_m_std: float
    chi2: float
    parameters: dict[str, float]
    name: str
    _universes: Universes

    def curve(self, z: ArrayLike, quantity: str, **known: ArrayLike) -> Array:
        """Evaluate the best fit.

        Parameters
        ----------
        z : array-like of shape (n,)
            Redshifts.
        quantity : str
            As for ``reconstruct``, and in the same unit.
        **known
            ``absolute_magnitude`` or ``H0``, as for ``reconstruct``.

        Returns
        -------
        ndarray of shape (n,)
        """
        universes = self._universes.given(Known(**known))
        return universes.reconstruct(as_floats(z).ravel(), quantity).samples[0]

    def __repr__(self) -> str:
        matter = f"Ω_m = {self.omega_m:.4f} ± {self.omega_m_std:.4f}"
        return f"{self.name}: {matter}, χ² = {self.chi2:.2f}"


def fit_lcdm(
    estimator: Estimator, X: TableLike, y: ArrayLike | None, *, cov: CovarianceLike | None = None
) -> LCDMFit:
    """Fit flat ΛCDM to the data that an estimator would see, with the same free zero points.

    It is the fit of ``ParametricRegressor("lcdm")``, with the probes taken from the estimator.

    Parameters
    ----------
    estimator : regressor
        It says what y measures, and brings its ``probes``. Another library's takes magnitudes.
    X, y, cov
        As for ``fit``.

    Returns
    -------
    LCDMFit
    """
    null = lcdm_beside(exact_fit(estimator, FitArguments(X, y, cov)).best_fit_)
    universes, index = null.universes(), null.space.position("omega_m")
    parameters = independent_columns(tabulate(universes)).iloc[0].to_dict()
    omega_m, error = parameters.pop("omega_m"), float(np.sqrt(null.covariance[index, index]))
    return LCDMFit(omega_m, error, null.chi2, parameters, name_of(null.setup), universes)


def lcdm_beside(best: BestFit, keep_fixed_matter: bool = False) -> BestFit:
    """Fit ΛCDM to the same compressed data as another fit."""
    setup, likelihood = best.setup, best.likelihood
    # Fitted curvature is one way to leave flat ΛCDM. Fixed curvature holds in both fits.
    fixed = {"omega_k": 0.0, **setup.fixed}
    if not keep_fixed_matter:
        fixed.pop("omega_m", None)
    # The other model's parameters stay, for any priors on them, but no longer act.
    model = replace(NAMED_MODELS["lcdm"], parameters=setup.model.parameters)
    setup = replace(setup, model=model, fixed=fixed)
    likelihood, degeneracy = setup.likelihood(likelihood.space.grid, likelihood.terms)
    degeneracy.require_parameter("omega_m")
    tol = GaussNewton.tol if likelihood.space.curve_names else ParametricRegressor.tol
    return fit_with_scatter(setup, Problem(likelihood, None, GaussNewton(tol=tol)), degeneracy)


def require_an_alternative(best: BestFit) -> None:
    """Refuse to test ΛCDM against a fit that is ΛCDM."""
    is_lcdm = getattr(best.setup.model, "density", None) is NAMED_MODELS["lcdm"].density
    if is_lcdm and "omega_k" in best.setup.fixed:
        raise ValueError("ΛCDM cannot be tested against itself. Choose another model.")


def name_of(null: Setup) -> str:
    """Name the ΛCDM of :func:`lcdm_beside`."""
    omega_k = null.fixed["omega_k"]
    return f"ΛCDM with Ω_k = {omega_k:g}" if omega_k else "Flat ΛCDM"
