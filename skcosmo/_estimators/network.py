"""The parameters and the fit that the three networks share."""

import warnings
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_scalar
from sklearn.utils.validation import validate_data

from .._checks import Array, Seed, require_between, require_count, require_option, require_positive
from .._cosmology.expansion import Link
from .._cosmology.grid import Grid
from .._cosmology.likelihood import Likelihood, Term
from .._cosmology.parameters import report, starting_values
from .._cosmology.probes import Symbols, observe
from .._engine import ACTIVATIONS, Architecture, Trained, Training, checked_device
from .._hubble_law import hubble_law
from ..datasets import Chronometers, Dataset, GaussianPrior, HubbleDiagram
from ..datasets._containers import overlap
from . import inputs
from .base import CurveRegressor
from .noise_level import check_chi2, scaled_to_scatter
from .problem import Prior, Problem, point_of

#: The grids tried in turn, until the grid's error is worth less than this χ².
_NODES, _GRID_CHI2 = (16, 24, 32, 48, 64, 96), 0.05
#: Every state has a place for Ω_m, so that ΛCDM can be fitted to the same compressed data.
_UNUSED = {"omega_m": 0.0}
_MAX_WIDTH, _MAX_DEPTH, _MAX_NODES = 1024, 16, 256
_ADAM_ONLY = {
    "batch_size": None,
    "validation_fraction": 0.0,
    "n_iter_no_change": None,
    "dropout": 0.0,
    "batch_norm": False,
}
#: Puts any network back on the default solver.
GAUSS_NEWTON = {"solver": "gauss-newton", "max_iter": None, "tol": 0.01, **_ADAM_ONLY}

COMMON_DOC = """prior_scale : float, default=1
        Multiplies the prior's amplitude. The error bars are calibrated at 1.
    probes : sequence of data sets, optional
        Further data, fitted through the same expansion history: ``Chronometers``, ``BAO``,
        ``GaussianPrior``, or one ``HubbleDiagram``.
    omega_k : float or "fit", default=0
        The curvature density Ω_k.
    magnitude_steps : sequence of float, optional
        Redshifts at which M_B may jump.
    n_nodes : int, optional
        Size of the redshift grid. By default it grows until the data cannot see its error.
    solver : {"gauss-newton", "adam", "adamax"}, default="gauss-newton"
        The last two are the papers' training, which has no prior and no calibrated errors.
    max_iter : int, optional
        Most Gauss-Newton steps (by default 300), or epochs (by default 1000).
    tol : float, default=0.01
        Gauss-Newton stops when a step promises less than this in χ². Adam counts a smaller
        relative gain as no change.
    learning_rate : float, default=0.003
        Adam's step size.
    batch_size : int, optional
        Rows per Adam step; by default all. Correlations between batches are dropped.
    validation_fraction : float, default=0
        Share of rows that Adam holds out.
    n_iter_no_change : int, optional
        Stop Adam after this many epochs without gain, on the held-out rows if there are any.
    dropout : float, default=0
        Share of hidden units dropped in each Adam step.
    batch_norm : bool, default=False
        Normalise each layer's input over the grid, with Adam.
    redshift_column : int or str, optional
        The redshifts' column in X. By default the only one, or the one named like a redshift,
        or else column 0 with a warning.
    callbacks : list of skorch callbacks, optional
        Called at every step, with the skorch net.
    device : str, default="cpu"
        The torch device.
    random_state : int, Generator or RandomState, optional
        Seed of the weights.

    Attributes
    ----------
    chi2_ : float
        χ² of the fit, over all probes.
    parameters_ : DataFrame
        One row of what the data determine: ``H0`` in km/s/Mpc, ``M_B`` in mag, ``r_d`` in Mpc.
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


class Model(NamedTuple):
    """What sets one estimator apart: the meaning of the output, and the prior on it."""

    link: Link | None
    prior: Prior
    fixed: dict[str, float]


@dataclass(kw_only=True, eq=False, repr=False)
class NetworkRegressor(CurveRegressor):
    """One network, trained through skorch on the shared grid."""

    hidden_layer_sizes: Sequence[int] = (32, 32)
    activation: str = "silu"
    prior_scale: float = 1.0
    probes: Sequence[Dataset | GaussianPrior] | None = None
    omega_k: float | str = 0.0
    magnitude_steps: Sequence[float] | None = None
    n_nodes: int | None = None
    solver: str = "gauss-newton"
    max_iter: int | None = None
    tol: float = 0.01
    learning_rate: float = 0.003
    batch_size: int | None = None
    validation_fraction: float = 0.0
    n_iter_no_change: int | None = None
    dropout: float = 0.0
    batch_norm: bool = False
    redshift_column: int | str | None = None
    callbacks: Any = None
    device: str = "cpu"
    random_state: Seed = None

    @abstractmethod
    def _model(self, architecture: Architecture) -> Model:
        """Complete the architecture, and say what its output means."""

    def predict(self, X: Any) -> Array:
        """Evaluate the fitted curve. For error bars, wrap the network in an ensemble.

        Parameters
        ----------
        X : array-like of shape (n, n_columns)
            Redshifts.

        Returns
        -------
        ndarray of shape (n,)
            In y's unit.
        """
        return self._predict(X, 0)

    def predict_derivative(self, X: Any) -> Array:
        """Evaluate the exact derivative of :meth:`predict` by redshift.

        Parameters
        ----------
        X : array-like of shape (n, n_columns)
            Redshifts.

        Returns
        -------
        ndarray of shape (n,)
            In y's unit.
        """
        return self._predict(X, 1)

    def _fit(
        self, X: Any, y: Any, cov: Any, sample_weight: Any, rng: np.random.Generator
    ) -> Problem:
        model, training, steps = self._checked_model(), self._training(), self._steps()
        probes = self._probes()
        self.redshift_column_ = 0
        if X is not None or y is not None or not probes:
            probes.insert(0, self._data(X, y, cov, sample_weight))
        datasets = [probe for probe in probes if isinstance(probe, Dataset)]
        if not datasets:
            raise ValueError("There are no data to fit, only priors.")
        if any(type(a) is type(b) and overlap(a, b) for a, b in combinations(datasets, 2)):
            raise ValueError("Two of the data sets share measurements, which would count twice.")
        z_range = min(d.z.min() for d in datasets), max(d.z.max() for d in datasets)
        if model.link is None and (len(probes) > 1 or self.omega_k != 0):
            raise ValueError("Probes and curvature need parametrization='rate'.")

        start = starting_values(probes, model.fixed, steps)
        parameters = {
            name: np.array([float(v)]) for name, v in (_UNUSED | model.fixed | start).items()
        }
        seed = rng.integers(2**63)
        for n_nodes in [self.n_nodes] if self.n_nodes else _NODES[int(z_range[1] > 3) :]:
            grid = Grid.up_to(z_range[1], n_nodes)
            symbols = Symbols(grid, tuple(parameters), steps)
            seen = [observe(probe, symbols) for probe in probes]
            terms = tuple(map(Term.compress, seen))
            likelihood = Likelihood(grid, model.link, parameters, tuple(start), terms)
            problem = Problem(likelihood, model.prior, training, steps, seen[0])
            own = np.random.default_rng(seed)
            trained = problem.train(untrained := problem.network(own), likelihood, own)
            point = point_of(trained.members)
            if likelihood.grid_error(point) < _GRID_CHI2 or training.solver != "gauss-newton":
                break
        else:
            message = f"{n_nodes} nodes are too few for data this precise. Raise n_nodes."
            warnings.warn(message, stacklevel=3)

        self.redshift_range_ = float(z_range[0]), float(z_range[1])
        self._store(problem, trained, sum(len(s.values) for s in seen))
        return replace(problem, start=untrained, best=trained.members, reference=point)

    def _store(self, problem: Problem, trained: Trained, n_rows: int) -> None:
        members = trained.members
        fit = problem.ensemble(members.outputs(), members.parameters, trained.converged)
        if not np.isfinite(fit.chi2).all():
            raise FloatingPointError("Training diverged. Check y's unit, or lower learning_rate.")
        self._history, self.chi2_, self.converged_ = fit.history, fit.chi2.item(), fit.sound.item()
        self.parameters_ = report(fit.history, problem.likelihood.free)
        self.loss_curve_, self.validation_loss_curve_ = trained.loss_curve, trained.validation_curve
        self.n_iter_, self.n_nodes_ = len(trained.loss_curve), members.n_nodes
        if not self.converged_:
            message = f"The fit did not converge in {self.n_iter_} iterations. Raise max_iter."
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        check_chi2(self.chi2_, n_rows)

    def _data(self, X: Any, y: Any, cov: Any, sample_weight: Any) -> Dataset:
        self.redshift_column_, guessed = inputs.choose_column(X, self.redshift_column)
        z = inputs.redshifts(X, self.redshift_column_)
        validate_data(self, X, y, skip_check_array=True)
        rows = inputs.measurements(z, y, cov, sample_weight, self._unit)
        magnitudes, cov = self._target == "m", rows.cov
        if guessed:
            inputs.check_guess(X, inputs.values(y, self._unit))
        inputs.require_a_curve(z, rows, magnitudes)
        if not rows.absolute:
            smooth = rows.y - hubble_law(rows.z) if magnitudes else rows.y
            cov = scaled_to_scatter(rows.z, smooth, cov)
        return (HubbleDiagram if magnitudes else Chronometers)(rows.z, rows.y, cov)

    def _probes(self) -> list[Any]:
        if isinstance(self.probes, Dataset | GaussianPrior):
            return [self.probes]
        return list(self.probes or ())

    def _steps(self) -> tuple[float, ...]:
        steps = np.unique(
            np.array([] if self.magnitude_steps is None else self.magnitude_steps, float)
        )
        require_positive(steps, "magnitude_steps")
        require_count(len(steps), "The number of magnitude_steps", 0, _MAX_NODES)
        return tuple(steps.tolist())

    def _checked_model(self) -> Model:
        hidden = tuple(np.atleast_1d(self.hidden_layer_sizes).tolist())
        require_count(len(hidden), "The number of hidden layers", 1, _MAX_DEPTH)
        for width in hidden:
            require_count(width, "Each of hidden_layer_sizes", 1, _MAX_WIDTH)
        if self.n_nodes is not None:
            require_count(self.n_nodes, "n_nodes", 4, _MAX_NODES)
        require_option(self.activation, "activation", ACTIVATIONS)
        require_between(self.prior_scale, "prior_scale", 0, np.inf)
        require_between(self.dropout, "dropout", 0, 1, closed=True)
        layers = Architecture(1, hidden, self.activation, 0, self.dropout, self.batch_norm)
        link, prior, fixed = self._model(layers)
        if self.omega_k != "fit":
            fixed["omega_k"] = require_between(self.omega_k, "omega_k (or 'fit')", -1, 1)
        return Model(link, replace(prior, amplitude=self.prior_scale * prior.amplitude), fixed)

    def _training(self) -> Training:
        require_option(self.solver, "solver", ("gauss-newton", "adam", "adamax"))
        adam = self.solver != "gauss-newton"
        for name in _ADAM_ONLY:
            if getattr(self, name) and not adam:
                raise ValueError(f"{name} needs solver='adam' or 'adamax'.")
        for name in ("max_iter", "batch_size", "n_iter_no_change"):
            if getattr(self, name) is not None:
                check_scalar(getattr(self, name), name, Integral, min_val=1)
        return Training(
            self.solver,
            self.max_iter or (1000 if adam else 300),
            require_between(self.tol, "tol", 0, np.inf),
            require_between(self.learning_rate, "learning_rate", 0, np.inf),
            self.batch_size,
            require_between(self.validation_fraction, "validation_fraction", 0, 1, closed=True),
            self.n_iter_no_change,
            self.callbacks,
            checked_device(self.device),
        )
