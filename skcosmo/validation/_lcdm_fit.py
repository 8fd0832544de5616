"""Flat ΛCDM, fitted through the same likelihood as the networks."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from .._checks import Array, as_floats
from .._cosmology import quantities
from .._cosmology.expansion import dark_energy_link
from .._cosmology.history import History
from .._cosmology.likelihood import Likelihood
from .._cosmology.parameters import report
from .._engine import Architecture, Members, train_gauss_newton
from .._ensembles import EnsembleRegressor
from .._ensembles.base import final_step, transformed
from .._estimators import MagnitudeANN, NetworkRegressor
from .._estimators.inputs import as_table
from .._estimators.network import GAUSS_NEWTON
from .._estimators.problem import Problem, point_of
from ..datasets import BAO, Chronometers, GaussianPrior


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
        Those of ``H0`` in km/s/Mpc, ``M_B`` in mag and ``r_d`` in Mpc that the data determine.
    """

    omega_m: float
    omega_m_std: float
    chi2: float
    parameters: dict[str, float]
    _history: History

    def curve(self, z: Any, quantity: str, **known: Any) -> Array:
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
        history = self._history.given(**known)
        return quantities.reconstruct(history, as_floats(z).ravel(), quantity).samples[0]

    @property
    def name(self) -> str:
        """The model: flat, unless the estimator has a fixed ``omega_k``."""
        omega_k = self._history.parameter("omega_k").item()
        return f"ΛCDM with Ω_k = {omega_k:g}" if omega_k else "Flat ΛCDM"

    def __repr__(self) -> str:
        return (
            f"{self.name}: Ω_m = {self.omega_m:.4f} ± {self.omega_m_std:.4f}, χ² = {self.chi2:.2f}"
        )


def fit_lcdm(estimator: Any, X: Any, y: Any, *, cov: Any = None) -> LCDMFit:
    """Fit flat ΛCDM to the data that an estimator would see, with the same free zero points.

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
    network, X = innermost_network(estimator, X, y)
    network = (network or MagnitudeANN()).set_params(**GAUSS_NEWTON)
    return Null(network._fit(X, y, cov, None, np.random.default_rng(0))).best


def innermost_network(estimator: Any, X: Any, y: Any) -> tuple[Any, Any]:
    """Go through ensembles and Pipelines to our network and its X; or return None and X."""
    model = clone(estimator)
    X = seen = as_table(X)
    while isinstance(final_step(model), NetworkRegressor | EnsembleRegressor):
        model, seen = final_step(model), transformed(model, seen, y, fit=True)
        if isinstance(model, NetworkRegressor):
            return model, seen
        model = model._template
    return None, X


class Null:
    """Flat ΛCDM on a problem's data: I(z) = 0, with Ω_m free."""

    def __init__(self, problem: Problem) -> None:
        full = problem.likelihood
        free = (*(name for name in full.free if name != "omega_k"), "omega_m")
        start = {name: value[0] for name, value in full.values(problem.best.parameters).items()}
        # Fitted curvature starts from zero, and stays there. Fixed curvature holds in both fits.
        start |= {"omega_k": full.parameters["omega_k"], "omega_m": np.array([0.3])}
        self.likelihood = replace(full, link=dark_energy_link, parameters=start, free=free)
        self.point = self.fit(self.likelihood)

        k, outputs = len(full.grid), np.zeros((1, len(full.grid.extended)))
        history = History.from_outputs(self.likelihood, outputs, self.point[:, k:], problem.steps)
        covariance = np.linalg.pinv(self.likelihood(self.point)[2][0, k:, k:], hermitian=True)
        self.best = LCDMFit(
            self.point[0, -1].item(),
            np.sqrt(covariance[-1, -1]).item(),
            self.likelihood.chi2(self.point).item(),
            report(history, free).iloc[0].to_dict(),
            history,
        )

    @staticmethod
    def fit(data: Likelihood) -> Array:
        """Return the best point for each target in ``data``, from a network with no output."""
        n, k = len(data.targets), len(data.grid)
        start = np.tile([data.parameters[name][0] for name in data.free], (n, 1))
        nothing = np.zeros((n, 1))
        silent = Members(Architecture(1), np.zeros((1, k, 1)), k, nothing, nothing, start)
        return point_of(
            train_gauss_newton(silent, data, MagnitudeANN(tol=1e-7)._training()).members
        )

    def imitate(self, probe: Any) -> Any:
        """Return a probe with the best fit's values in place of the measured ones."""
        if isinstance(probe, GaussianPrior):
            return replace(probe, mean=self.best.parameters.get(probe.parameter, probe.mean))
        if isinstance(probe, BAO):
            rows = zip(probe.z, probe.quantity, strict=True)
            return replace(
                probe, y=np.ravel([self.best.curve(z, f"{name}/r_d") for z, name in rows])
            )
        quantity = "H" if isinstance(probe, Chronometers) else "m"
        return replace(probe, y=self.best.curve(probe.z, quantity))
