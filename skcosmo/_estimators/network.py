"""The parameters that the three networks share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._checks import require_between, require_count, require_option
from .._engine import ACTIVATIONS, Adam, Architecture, GaussNewton, Solver
from ..datasets import Probe
from .single import ATTRIBUTES_DOC, PROBES_DOC, Family, SingleFitRegressor

_MAX_WIDTH, _MAX_DEPTH = 1024, 16
_ADAM_ONLY = {
    "batch_size": None,
    "validation_fraction": 0.0,
    "n_iter_no_change": None,
    "dropout": 0.0,
    "batch_norm": False,
}
#: Puts any network back on the default solver.
GAUSS_NEWTON = {
    "solver": "gauss-newton",
    "max_iter": None,
    "tol": GaussNewton.tol,
    "callbacks": None,
    **_ADAM_ONLY,
}

NETWORK_DOC = f"""prior_scale : float, default=1
        Multiplies the prior's amplitude. The error bars are calibrated at 1.
    solver : {{"gauss-newton", "adam", "adamax"}}, default="gauss-newton"
        The last two are the papers' training, which has no prior and no calibrated errors.
    max_iter : int, optional
        Most Gauss-Newton steps (by default 300), or epochs (by default 1000).
    tol : float, default=0.01
        Gauss-Newton stops when a step promises less than this in χ². Adam counts a smaller
        relative gain as no change.
    learning_rate : float, default=0.003
        Adam's step size.
    batch_size : int, optional
        Rows of the largest catalogue per Adam step; by default all. Correlations between batches
        are dropped.
    validation_fraction : float, default=0
        Share of those rows that Adam holds out.
    n_iter_no_change : int, optional
        Stop Adam after this many epochs without gain, on the held-out rows if there are any.
    dropout : float, default=0
        Share of hidden units dropped in each Adam step.
    batch_norm : bool, default=False
        Normalise each layer's input over the grid, with Adam.
    {PROBES_DOC}

    Attributes
    ----------
    {ATTRIBUTES_DOC}"""


@dataclass(kw_only=True, eq=False, repr=False)
class NetworkRegressor(SingleFitRegressor):
    """A fit whose free curve is a network."""

    hidden_layer_sizes: Sequence[int] = (32, 32)
    activation: str = "silu"
    prior_scale: float = 1.0
    solver: str = "gauss-newton"
    max_iter: int | None = None
    tol: float = 0.01
    learning_rate: float = 0.003
    batch_size: int | None = None
    validation_fraction: float = 0.0
    n_iter_no_change: int | None = None
    dropout: float = 0.0
    batch_norm: bool = False

    @abstractmethod
    def _network_family(self, layers: Architecture, probes: Sequence[Probe]) -> Family:
        """Complete the architecture, and say what its output means."""

    def _family(self, probes: Sequence[Probe], solver: Solver) -> Family:
        hidden = tuple(np.atleast_1d(self.hidden_layer_sizes).tolist())
        require_count(len(hidden), "The number of hidden layers", 1, _MAX_DEPTH)
        for width in hidden:
            require_count(width, "Each of hidden_layer_sizes", 1, _MAX_WIDTH)
        require_option(self.activation, "activation", ACTIVATIONS)
        scale = require_between(self.prior_scale, "prior_scale", 0, np.inf)
        require_between(self.dropout, "dropout", 0, 1, closed=True)
        layers = Architecture(1, hidden, self.activation, 0, self.dropout, self.batch_norm)
        model, prior, fixed = self._network_family(layers, probes)
        assert prior is not None
        prior = prior.for_any_depth() if solver.is_exact else prior
        return Family(model, prior.scaled(scale), fixed)

    def _solver(self) -> Solver:
        require_option(self.solver, "solver", ("gauss-newton", "adam", "adamax"))
        for name in ("max_iter", "batch_size", "n_iter_no_change"):
            if getattr(self, name) is not None:
                check_scalar(getattr(self, name), name, Integral, min_val=1)
        shared: dict[str, Any] = {
            "tol": require_between(self.tol, "tol", 0, np.inf),
            "callbacks": tuple(self.callbacks or ()),
            "device": self.device,
        }
        if self.solver == "gauss-newton":
            for name in _ADAM_ONLY:
                if getattr(self, name):
                    raise ValueError(f"{name} needs solver='adam' or 'adamax'.")
            return GaussNewton(max_iter=self.max_iter or GaussNewton.max_iter, **shared)
        held_out = require_between(self.validation_fraction, "validation_fraction", 0, 1, True)
        return Adam(
            optimizer=self.solver,
            max_iter=self.max_iter or 1000,
            learning_rate=require_between(self.learning_rate, "learning_rate", 0, np.inf),
            batch_size=self.batch_size,
            validation_fraction=held_out,
            n_iter_no_change=self.n_iter_no_change,
            **shared,
        )
