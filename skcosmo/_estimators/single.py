"""One best fit of a model to X, y and the probes: what the networks and parametric models share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._checks import (
    Array,
    Seed,
    require_between,
    require_count,
    require_option,
    require_positive,
    warn,
)
from .._cosmology.grid import MOST_NODES
from .._cosmology.models import Model
from .._cosmology.parameters import GROWTH_INDEX, PLAUSIBLE_H0
from .._engine import Solver
from .._fitting import BestFit, NetworkPrior, fit_best
from .._fitting.error_sizes import judge_each_term, scaled_to_scatter
from .._fitting.positivity import with_allowed_matter
from .._fitting.report import IS_JUDGING, FitReport
from .._fitting.tension import TensionWarning
from .._hubble_law import hubble_law
from .._likelihood import Setup
from .._likelihood.parameter_table import tabulate
from .._likelihood.refusals import require_sensible
from .._units import as_floats
from ..datasets import HubbleDiagram, Probe
from ..datasets._naming import as_probes
from . import tables
from .base import CurveRegressor
from .measurements import FitArguments, as_probe, is_permuted, require_a_curve, values
from .tables import TableLike

_MOST_STEPS = 256

PROBES_DOC = """probes : sequence of Probe, optional
        Further data, fitted through the same expansion history: any number of ``HubbleDiagram``,
        ``Chronometers``, ``BAO``, ``GaussianPrior`` and your own :class:`Probe`.
    omega_k : float or "fit", default=0
        The curvature density Ω_k.
    magnitude_steps : sequence of float, optional
        Redshifts at which M_B may jump.
    magnitude_drift : {"free", "log"}, optional
        Let M_B change smoothly: by a second network, or by ``M_B_drift`` × ln(1 + z). Another probe
        must hold the expansion.
    growth_index : float or "fit", optional
        Let structure grow at the rate Ω_m(z)^γ. By default it follows general relativity.
    n_nodes : int, optional
        Size of the redshift grid. By default it grows until the data cannot see its error, and it
        follows your own formulas.
    redshift_column : int or str, optional
        The redshifts' column in X. By default the only one, or the one named like a redshift,
        or else column 0 with a warning.
    callbacks : list of skorch callbacks, optional
        Called at every step, with the skorch net. One that has no meaning there is refused.
    device : str, default="cpu"
        The torch device.
    random_state : int, Generator or RandomState, optional
        Seed of Adam's start and batches. A Gauss-Newton fit does not depend on it."""

ATTRIBUTES_DOC = """chi2_ : float
        χ² of the fit, over all probes. For one with a fitted scatter it is −2 ln L = χ² + ln det C.
    parameters_ : DataFrame
        One row of what the data determine, such as ``H0`` in km/s/Mpc, ``M_B`` in mag, ``r_d`` in
        Mpc, ``H0_r_d`` in km/s, and the parameters of the model and the probes.
    n_iter_ : int
        Steps or epochs run.
    converged_ : bool
        If false, ``fit`` gave a ``ConvergenceWarning``.
    loss_curve_, validation_loss_curve_ : list of float
        The loss by iteration: χ² plus the prior's penalty, or for Adam χ² per row.
    n_nodes_ : int
        Size of the grid used.
    redshift_range_ : tuple of float
        The lowest and highest redshift of the data."""


class Family(NamedTuple):
    """What sets one estimator apart: its model, the prior on any free curve, and what it fixes."""

    model: Model
    prior: NetworkPrior | None
    fixed: dict[str, float]


@dataclass(kw_only=True, eq=False, repr=False)
class SingleFitRegressor(CurveRegressor):
    """One universe, trained through skorch on the shared grid."""

    probes: Sequence[Probe] | None = None
    omega_k: float | str = 0.0
    magnitude_steps: Sequence[float] | None = None
    magnitude_drift: str | None = None
    growth_index: float | str | None = None
    n_nodes: int | None = None
    redshift_column: int | str | None = None
    callbacks: Sequence[Any] | None = None
    device: str = "cpu"
    random_state: Seed = None

    _measures: ClassVar[type[Probe]] = HubbleDiagram

    @abstractmethod
    def _solver(self) -> Solver:
        """Check the parameters of training, and return the solver."""

    @abstractmethod
    def _family(self, probes: Sequence[Probe], solver: Solver) -> Family:
        """Check the parameters of the model, and return it."""

    def predict(self, X: TableLike) -> Array:
        """Evaluate the fitted curve. For error bars, wrap the estimator in an ensemble.

        Parameters
        ----------
        X : array-like of shape (n, n_columns)
            Redshifts.

        Returns
        -------
        ndarray of shape (n,)
            In mag, or for ``HubbleRateANN`` in km/s/Mpc.
        """
        return np.asarray(self._predict(X, derivative=False))

    def predict_derivative(self, X: TableLike) -> Array:
        """Evaluate the exact derivative of :meth:`predict` by redshift.

        Parameters
        ----------
        X : array-like of shape (n, n_columns)
            Redshifts.

        Returns
        -------
        ndarray of shape (n,)
            In the unit of :meth:`predict`.
        """
        return np.asarray(self._predict(X, derivative=True))

    def _fit(self, given: FitArguments, rng: np.random.Generator) -> None:
        solver, probes = self._solver(), as_probes(self.probes)
        main, noise_dof = None, np.inf
        self.redshift_column_ = 0
        if not probes or any(argument is not None for argument in given):
            main, noise_dof = self._main_data(given)
            probes = [main, *probes]
        setup, prior = self._setup(probes, solver)
        if self.n_nodes is not None:
            require_count(self.n_nodes, "n_nodes", 4, MOST_NODES)
        best = fit_best(setup, prior, solver, self.n_nodes, rng, noise_dof > 0)
        if not np.isfinite(best.chi2):
            raise FloatingPointError("Training diverged. Check y's unit, or lower learning_rate.")
        best = with_allowed_matter(best)
        self.report_ = report = FitReport(best)
        if IS_JUDGING.get():
            judge_each_term(best, report.tensions, main, noise_dof)
            if report.conflict:
                warn(f"{report.conflict} See fit_report_.", TensionWarning)
        self._store(best)
        if IS_JUDGING.get() and noise_dof == np.inf and "H0" in self.parameters_:
            fitted = "The data's unit must be wrong: the H0 that they give, in km/s/Mpc,"
            require_between(self.parameters_["H0"].item(), fitted, *PLAUSIBLE_H0)

    def _main_data(self, given: FitArguments) -> tuple[Probe, float]:
        """Return X and y as a probe, and the degrees of freedom with which its errors are known."""
        z, rows, is_guess = self._measurements(given, self.redshift_column)
        if is_guess:
            tables.check_guess(given.X, values(given.y, self._unit))
        require_a_curve(z, rows, self._measures)
        if rows.absolute:
            return as_probe(rows, self._measures), 0 if is_permuted(rows) else np.inf
        smooth = rows.y - hubble_law(rows.z) if self._measures is HubbleDiagram else rows.y
        scaled, dof = scaled_to_scatter(rows.z, smooth, rows.cov)
        probe = as_probe(rows._replace(cov=scaled), self._measures)
        # A wide table without names or errors, as scikit-learn's checks pass, is fitted unjudged.
        return probe, 0 if is_guess else dof

    def _setup(self, probes: list[Probe], solver: Solver) -> tuple[Setup, NetworkPrior | None]:
        model, prior, fixed = self._family(probes, solver)
        if self.omega_k != "fit":
            fixed["omega_k"] = require_between(self.omega_k, "omega_k (or 'fit')", -1, 1)
        steps = np.unique(as_floats([] if self.magnitude_steps is None else self.magnitude_steps))
        require_positive(steps, "magnitude_steps")
        require_count(len(steps), "The number of magnitude_steps", 0, _MOST_STEPS)
        require_option(self.magnitude_drift, "magnitude_drift", (None, "free", "log"))
        if self.growth_index is not None:
            model = replace(model, parameters=(*model.parameters, GROWTH_INDEX))
        if self.growth_index not in (None, "fit"):
            name, bounds = GROWTH_INDEX.name, GROWTH_INDEX.bounds
            fixed[name] = require_between(self.growth_index, f"{name} (or 'fit')", *bounds)
        setup = Setup(tuple(probes), model, fixed, tuple(steps.tolist()), self.magnitude_drift)
        require_sensible(setup)
        if not solver.is_exact and (setup.drift == "free" or setup.has_fitted_scatter):
            raise ValueError("A free drift or a fitted scatter needs solver='gauss-newton'.")
        return setup, prior

    def _store(self, best: BestFit) -> None:
        self.best_fit_, self.setup_, self.universes_ = best, best.setup, best.universes()
        self.parameters_, self.chi2_ = tabulate(self.universes_), best.chi2
        self.redshift_range_ = best.setup.redshift_range
        self.loss_curve_ = best.trained.loss_curve
        self.validation_loss_curve_ = best.trained.validation_curve
        self.n_iter_, self.n_nodes_ = len(self.loss_curve_), len(best.space.grid)
        self.converged_ = bool(best.trained.converged.all())
        if best.problem.solver.is_exact and not best.is_resolved:
            message = f"{self.n_nodes_} nodes are too few for data this precise."
            message += " Raise n_nodes." if self.n_nodes_ < MOST_NODES else ""
            warn(message)
        if not self.converged_:
            warn(
                f"The fit did not converge in {self.n_iter_} iterations. Raise max_iter.",
                ConvergenceWarning,
            )
