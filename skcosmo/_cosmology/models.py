"""The families of expansion histories that a fit chooses from. A new model is one entry here."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from .._batch import Operand, Values
from .._checks import Array
from .grid import Grid
from .gridded import (
    ContinuedUniverse,
    DensityUniverse,
    DistanceUniverse,
    IntegralUniverse,
    RateUniverse,
    RoughDensityUniverse,
    continued_log_rate,
    density_change,
)
from .parameters import Parameter
from .universe import Candles, Universe


@dataclass(frozen=True)
class Model(ABC):
    """Takes a free curve's values at the nodes, if it has one, and parameters to a universe."""

    has_curve: ClassVar[bool] = True
    #: Its own, beside those that every universe has.
    parameters: tuple[Parameter, ...] = ()
    #: For I(z), where the data do not determine Ω_m, this splits E² in its place. A probe that
    #: depends on the true Ω_m still sees it as unknown.
    assumed_omega_m: float | None = None

    @abstractmethod
    def universe(self, grid: Grid, curve: Operand, values: Values, candles: Candles) -> Universe:
        """Return the universe. ``curve`` is zero at z = 0.

        On a grid that reaches the CMB, it covers only the first panel.
        """

    def is_allowed(self, values: Values) -> Operand:  # noqa: ARG002
        """Tell where the prior is not zero, beyond each parameter's own bounds."""
        return True


class FreeRate(Model):
    """The curve is ln[E/(1 + z)]: zero neither accelerates nor decelerates."""

    def universe(self, grid: Grid, curve: Operand, values: Values, candles: Candles) -> Universe:
        n_free = len(curve)
        rate = grid.x[:n_free] + curve
        if n_free == len(grid):
            return RateUniverse(grid, rate, values, candles)
        beyond = continued_log_rate(grid.z[n_free:], grid.last_data, rate[-1], values)
        return ContinuedUniverse(grid, np.concatenate([rate, beyond]), values, candles)


class FreeDistance(Model):
    """The curve is the logarithm of the distance over its Hubble law (paper 2)."""

    def universe(self, grid: Grid, curve: Operand, values: Values, candles: Candles) -> Universe:
        return DistanceUniverse(grid, curve, values, candles)


class FreeIntegral(Model):
    """The curve is I(z) (paper 1)."""

    def universe(self, grid: Grid, curve: Operand, values: Values, candles: Candles) -> Universe:
        if len(curve) < len(grid):
            change = density_change(grid.z[len(curve) :], grid.last_data, values)
            curve = np.concatenate([curve, curve[-1] + change])
        assumed = self.assumed_omega_m
        split = values if assumed is None else {**values, "omega_m": assumed}
        return IntegralUniverse(grid, curve, split, values, candles)


@dataclass(frozen=True, kw_only=True)
class Parametric(Model):
    """The dark-energy density relative to today's is a formula, f_DE(z, p)."""

    has_curve: ClassVar[bool] = False

    name: str
    density: Callable[[Array, Values], Operand]
    is_smooth: bool = False

    def universe(self, grid: Grid, _: Operand, values: Values, candles: Candles) -> Universe:
        def density(z: Array) -> Operand:
            in_a_row = self.density(z.ravel(), values) + np.zeros(z.size)
            return in_a_row if z.ndim == 1 else in_a_row.reshape(z.shape)

        kind = DensityUniverse if self.is_smooth else RoughDensityUniverse
        return kind(grid, density, values, candles)


def _constant(_: Array, __: Values) -> float:
    return 1.0


def _constant_w(z: Array, p: Values) -> Operand:
    return np.exp(3 * (1 + p["w0"]) * np.log1p(z))


def _linear_w(z: Array, p: Values) -> Operand:
    """W = w₀ + w_a z/(1 + z), of Chevallier, Polarski and Linder."""
    return np.exp(3 * (1 + p["w0"] + p["wa"]) * np.log1p(z) - 3 * p["wa"] * (z / (1 + z)))


class _MatterDominatesEarly(Parametric):
    def is_allowed(self, values: Values) -> Operand:
        return values["w0"] + values["wa"] < 0


# The bounds are those of DESI's analyses.
_W0 = Parameter("w0", -1.0, "", "$w_0$", (-3, 1))
_WA = Parameter("wa", 0.0, "", "$w_a$", (-3, 2))

NAMED_MODELS = {
    "lcdm": Parametric(name="ΛCDM", density=_constant, is_smooth=True),
    "wcdm": Parametric((_W0,), name="wCDM", density=_constant_w, is_smooth=True),
    "w0wa": _MatterDominatesEarly((_W0, _WA), name="w₀w_aCDM", density=_linear_w, is_smooth=True),
}
