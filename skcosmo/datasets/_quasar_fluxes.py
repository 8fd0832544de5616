"""Quasars as candles, through the relation between their X-ray and ultraviolet luminosities."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Operand, Values
from .._checks import Array, require_finite, require_positive
from .._cosmology.parameters import Parameter
from .._cosmology.universe import Universe
from .._covariance import CovarianceLike
from .._hubble_law import C_LIGHT, hubble_law
from .._units import as_floats
from ._dataset import assign
from ._probe import Probe

#: Luminosities are for this H₀ in km/s/Mpc, which only shifts the intercept.
_H0, _CM_PER_MPC = 70.0, 3.085_677_581_491_367e24
#: The relation is taken about this log₁₀ L_UV in erg/s/Hz, and this 1 + z.
PIVOT_LUMINOSITY, _PIVOT_SCALE = 30.5, 2.3

_SLOPE = Parameter("slope", 0.6, "", "slope")
_INTERCEPT = Parameter("intercept", 26.5, "dex", "intercept")
_DRIFT = Parameter("drift", 0.0, "", "drift")


def log_scale(z: Array) -> Array:
    """Return what the drift multiplies."""
    return np.log10((1 + z) / _PIVOT_SCALE)


class QuasarFluxes(Probe):
    """Quasars' X-ray fluxes, whose relation to the ultraviolet is fitted with the cosmology.

    log L_X = intercept + drift · log[(1 + z)/2.3] + slope · (log L_UV − 30.5), with a fitted
    ``scatter`` in dex. Luminosities are in erg/s/Hz, for H₀ = 70 km/s/Mpc.

    Parameters
    ----------
    z, cov
        As for :class:`Dataset`, whose keywords apply too.
    y, log_uv, log_uv_error : array-like of shape (n,)
        log₁₀ of the X-ray and of the ultraviolet flux in erg/s/cm²/Hz, and the latter's 1σ error.
    drift : bool, default=False
        Fit the drift too. It is nearly degenerate with the distances, which other probes then set.
    """

    smooth, linear_in = True, ("uv_excess",)
    scatter = Parameter("scatter", 0.2, "dex", "scatter")

    #: log L_UV − 30.5, if the distance were that of the Hubble law.
    uv_excess: Array
    log_uv: Array
    log_uv_error: Array

    def __init__(
        self,
        z: ArrayLike,
        y: ArrayLike,
        cov: CovarianceLike,
        log_uv: ArrayLike,
        log_uv_error: ArrayLike,
        *,
        drift: bool = False,
        **about: Any,
    ) -> None:
        super().__init__(z, y, cov, **about)  # type: ignore[arg-type]
        require_positive(self.z, "The quasars' redshifts")
        columns = {"log_uv": as_floats(log_uv), "log_uv_error": as_floats(log_uv_error)}
        for name, column in columns.items():
            if column.shape != self.z.shape:
                raise ValueError(f"{name} has shape {column.shape}, but z has {len(self)} rows.")
            require_finite(column, name)
        parameters = (_SLOPE, _INTERCEPT, _DRIFT) if drift else (_SLOPE, _INTERCEPT)
        uv_excess = columns["log_uv"] - self.trend(self.z) - PIVOT_LUMINOSITY
        assign(self, **columns, uv_excess=uv_excess, parameters=parameters)

    def trend(self, z: Array) -> Array:
        """Return −log₁₀(4π d_L²/cm²), for d_L = (1 + z) ln(1 + z) c/H₀."""
        return -np.log10(4 * np.pi * (C_LIGHT / _H0 * _CM_PER_MPC) ** 2) - 0.4 * hubble_law(z)

    def predict(self, universe: Universe, p: Values) -> Operand:
        area = 2 / np.log(10) * universe.log_distance(self.z)  # log₁₀ d_L² beyond the trend's
        luminosity = p["intercept"] + p["slope"] * (self.uv_excess + area)
        if _DRIFT in self.parameters:
            luminosity = luminosity + p["drift"] * log_scale(self.z)
        return luminosity - area + self.trend(self.z)

    def extra_variance(self, p: Values) -> Operand:
        return p["scatter"] ** 2 + p["slope"] ** 2 * self.log_uv_error**2
