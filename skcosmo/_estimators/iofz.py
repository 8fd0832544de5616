"""Paper 1's network for the dark-energy integral I(z)."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from .._checks import Array, require_between
from .._cosmology.expansion import dark_energy_link
from .._cosmology.formulas import offset_of
from .._engine import Architecture
from .network import COMMON_DOC, Model, NetworkRegressor
from .problem import Prior

#: Wide enough that the data, not the prior, set the fit where the quasars leave ΛCDM.
_AMPLITUDE = 30.0


def _features(x: Array) -> Array:
    # A bias-free tanh network is odd, so x alone could not give I a curvature, or w a slope, at 0.
    return np.column_stack([x / 2, x**2])


@dataclass(eq=False, repr=False)
class IofZRegressor(NetworkRegressor):
    __doc__ = f"""Reconstruct I(z) = ∫ (1 + w)/(1 + z) dz from a Hubble diagram, in mag.

    The expansion follows E² = Ω_m (1 + z)³ + (1 − Ω_m) exp(3I), so ΛCDM is I = 0. The network
    has no biases, and I(0) = 0.

    Parameters
    ----------
    omega_m : float, default=0.3
        The matter density Ω_m. A free I(z) absorbs any lower value, so data only limit it from
        above.
    fit_intercept : bool, default=True
        Fit the magnitudes' zero point. If false, y must be distance moduli at ``H0``.
    H0 : float, default=70
        In km/s/Mpc. Used only if ``fit_intercept`` is false.
    hidden_layer_sizes : sequence of int, default=(20, 20)
        Units in each hidden layer. Paper 1 has five layers.
    activation : {{"tanh", "elu", "silu", "softplus"}}, default="tanh"
        The hidden units' function.
    {COMMON_DOC}

    Examples
    --------
    >>> from skcosmo import IofZRegressor
    >>> from skcosmo.datasets import load_pantheon_quasars_compressed
    >>> hd = load_pantheon_quasars_compressed()
    >>> model = IofZRegressor(omega_m=0.3, random_state=0).fit(hd.X, hd.y, cov=hd.cov)
    >>> bool(model.reconstruct([[2.0]], "I").mean > 1)
    True
    """

    omega_m: float = 0.3
    _: KW_ONLY
    fit_intercept: bool = True
    H0: float = 70.0
    hidden_layer_sizes: Sequence[int] = (20, 20)
    activation: str = "tanh"

    _target = "m"

    def _model(self, architecture: Architecture) -> Model:
        fixed = {"omega_m": require_between(self.omega_m, "omega_m", 0, 1, closed=True)}
        if self.omega_k != "fit":
            require_between(self.omega_k, "omega_k (or 'fit')", -1, 1 - self.omega_m)
        if not self.fit_intercept:
            fixed["log_H0"] = np.log(require_between(self.H0, "H0", 0, np.inf))
            fixed["offset"] = offset_of(0, fixed["log_H0"])
        prior = Prior(replace(architecture, n_inputs=2), _features, _AMPLITUDE)
        return Model(dark_energy_link, prior, fixed)
