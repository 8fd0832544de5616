"""Models of dark energy with a few parameters, on the same probes and solver as the networks."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from .._batch import Operand, Values
from .._checks import Array, require_between, require_count, require_option
from .._cosmology.models import NAMED_MODELS, Parametric
from .._cosmology.parameters import COSMOLOGICAL, Parameter, as_parameters
from .._engine import GaussNewton, Solver
from ..datasets import Probe
from .single import ATTRIBUTES_DOC, PROBES_DOC, Family, SingleFitRegressor


@dataclass(eq=False, repr=False)
class ParametricRegressor(SingleFitRegressor):
    __doc__ = f"""Fit a model of dark energy to a Hubble diagram, in mag, and any other probes.

    The expansion follows E² = Ω_m (1 + z)³ + Ω_k (1 + z)² + Ω_DE f_DE(z), with Ω_m fitted. Alone
    this gives the best fit. Inside :class:`BootstrapRegressor` it gives draws from the posterior,
    for priors that are flat between each parameter's bounds.

    Parameters
    ----------
    model : {{"lcdm", "wcdm", "w0wa"}} or callable, default="lcdm"
        ``"wcdm"`` has ``w0`` in (−3, 1). ``"w0wa"`` adds ``wa`` in (−3, 2), and its posterior
        keeps w₀ + w_a < 0. Your own function ``f(z, p)`` returns f_DE, the dark-energy density
        relative to today's, in plain numpy; ``p`` holds the parameters by name.
    parameters : sequence of Parameter, optional
        Those of your function. One that is named like a built-in parameter, such as ``wa`` or
        ``omega_m``, replaces its start and bounds.
    max_iter : int, default=300
        Most Gauss-Newton steps.
    tol : float, default=1e-7
        Stop when a step promises less than this in χ².
    {PROBES_DOC}

    Attributes
    ----------
    {ATTRIBUTES_DOC}

    Examples
    --------
    >>> from skcosmo import ParametricRegressor
    >>> from skcosmo.datasets import load_pantheon_plus_compressed
    >>> sn = load_pantheon_plus_compressed()
    >>> model = ParametricRegressor("lcdm").fit(sn.X, sn.y, cov=sn.cov)
    >>> model.parameters_.round(2)
       omega_m
    0     0.33
    """

    model: str | Callable[[Array, Values], Operand] = "lcdm"
    _: KW_ONLY
    parameters: Sequence[Parameter] | None = None
    max_iter: int = 300
    tol: float = 1e-7

    def _solver(self) -> Solver:
        require_count(self.max_iter, "max_iter", 1, 10**6)
        return GaussNewton(
            max_iter=self.max_iter,
            tol=require_between(self.tol, "tol", 0, np.inf),
            callbacks=tuple(self.callbacks or ()),
            device=self.device,
        )

    def _family(self, probes: Sequence[Probe], solver: Solver) -> Family:  # noqa: ARG002
        by_name = {parameter.name: parameter for parameter in as_parameters(self.parameters)}
        if callable(self.model):
            name = getattr(self.model, "__name__", "<lambda>").replace("<lambda>", "this model")
            model = Parametric(tuple(by_name.values()), name=name, density=self.model)
            _require_unit_density_today(model)
            return Family(model, None, {})
        require_option(self.model, "model (or a function f_DE(z, p))", NAMED_MODELS)
        model = NAMED_MODELS[self.model]
        parameters = {parameter.name: parameter for parameter in model.parameters}
        built_in = COSMOLOGICAL | parameters
        for name, parameter in by_name.items():
            require_option(name, f"A parameter of {self.model!r}", built_in)
            parameters[name] = built_in[name].starting_like(parameter)
        return Family(replace(model, parameters=tuple(parameters.values())), None, {})


def _require_unit_density_today(model: Parametric) -> None:
    parameters = COSMOLOGICAL | {parameter.name: parameter for parameter in model.parameters}
    for shift in (0, 1e-3):  # at the start it may be 1 by accident
        values = {name: p.start + shift * (abs(p.start) or 1) for name, p in parameters.items()}
        try:
            today = np.ravel(model.density(np.zeros(1), values))[0]
        except KeyError as error:
            raise ValueError(
                f"The model reads p[{error}], which is not among its parameters=."
            ) from None
        if abs(today - 1) > 1e-5:
            raise ValueError(
                f"The model must give the density relative to today's, but f_DE(0) is {today:.8g}. "
                "Divide it by its value at z = 0."
            )
