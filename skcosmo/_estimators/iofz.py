"""Paper 1's network for the dark-energy integral I(z)."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from .._checks import require_between
from .._cosmology.grid import Grid
from .._cosmology.models import FreeIntegral, FreeRate
from .._engine import Architecture, Solver
from .._fitting import NetworkPrior, integral_prior
from .._fitting.positivity import ASSUMED_OMEGA_M
from .._likelihood import Setup
from .._units import H_UNIT, as_floats
from ..datasets import Probe
from ..datasets._naming import name_probes
from ..datasets._standard_probes import MODULUS
from .network import NETWORK_DOC, NetworkRegressor
from .single import Family


@dataclass(eq=False, repr=False)
class IofZRegressor(NetworkRegressor):
    __doc__ = f"""Reconstruct I(z) = ∫ (1 + w)/(1 + z) dz from a Hubble diagram, in mag.

    The expansion follows E² = Ω_m (1 + z)³ + Ω_DE exp(3I), so ΛCDM is I = 0. The network
    has no biases, and I(0) = 0.

    Parameters
    ----------
    omega_m : float or "auto", default="auto"
        The matter density Ω_m. A free I(z) absorbs any lower value, so distances only limit it from
        above. ``"auto"`` fits it where the CMB, a prior or another probe determines it, and
        otherwise assumes 0.3; or, if the data exclude that, the highest of 0.25, 0.2, ... that they
        allow.
    fit_intercept : bool, default=True
        Fit the magnitudes' zero point. If false, y must be distance moduli at ``H0``.
    H0 : float, default=70
        In km/s/Mpc. Used only if ``fit_intercept`` is false.
    hidden_layer_sizes : sequence of int, default=(20, 20)
        Units in each hidden layer. Paper 1 has five layers.
    activation : {{"tanh", "elu", "silu", "softplus"}}, default="tanh"
        The hidden units' function.
    {NETWORK_DOC}

    Examples
    --------
    >>> from skcosmo import IofZRegressor
    >>> from skcosmo.datasets import load_pantheon_quasars_compressed
    >>> hd = load_pantheon_quasars_compressed()
    >>> model = IofZRegressor(omega_m=0.3).fit(hd.X, hd.y, cov=hd.cov)
    >>> bool(model.reconstruct([[2.0]], "I").mean > 1)
    True
    """

    omega_m: float | str = "auto"
    _: KW_ONLY
    fit_intercept: bool = True
    H0: float = 70.0
    hidden_layer_sizes: Sequence[int] = (20, 20)
    activation: str = "tanh"

    def _network_family(self, layers: Architecture, probes: Sequence[Probe]) -> Family:
        fixed = {}
        if self.omega_m != "auto":
            name = "omega_m (or 'auto')"
            fixed["omega_m"] = require_between(self.omega_m, name, 0, 1, closed=True)
        if self.omega_k != "fit":
            room = 1 - fixed.get("omega_m", ASSUMED_OMEGA_M)
            require_between(self.omega_k, "omega_k (or 'fit')", -1, room)
        if not self.fit_intercept:
            fixed["H0"] = require_between(as_floats(self.H0, H_UNIT).item(), "H0", 0, np.inf)
            named = name_probes(probes)
            if any(diagram.kind != MODULUS for diagram in named.diagrams):
                raise ValueError(
                    "fit_intercept=False needs distance moduli, but y holds magnitudes."
                )
            fixed |= dict.fromkeys(named.zero_points, 0.0)
        return Family(FreeIntegral(), integral_prior(layers), fixed)

    def _setup(self, probes: list[Probe], solver: Solver) -> tuple[Setup, NetworkPrior | None]:
        setup, prior = super()._setup(probes, solver)
        if self.omega_m == "auto" and not _determines_matter(setup):
            setup = replace(setup, model=FreeIntegral(setup.model.parameters, ASSUMED_OMEGA_M))
        return setup, prior


def _determines_matter(setup: Setup) -> bool:
    """Ask the probes alone: here Ω_m also shapes E(z), but only the prior would tell it from I."""
    if not setup.reads("omega_m"):
        return False
    free = replace(setup, model=FreeRate(setup.model.parameters))
    grid = Grid.up_to(setup.redshift_range[1], 8)
    return free.likelihood(grid, free.terms(grid))[1].is_determined("omega_m")
