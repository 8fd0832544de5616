"""One universe, and every quantity that follows from it. A new quantity is one method here."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, wraps
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Operand, Values
from .._checks import Array
from .._hubble_law import C_LIGHT, MAG, MODULUS_AT_1_MPC, hubble_law
from .._units import as_floats
from .densities import dark_energy_today, other_densities
from .parameters import DERIVED, LOG_DRIFT, Parameter, UnknownParameter, step_parameter
from .recombination import early_scales


class Quantity(NamedTuple):
    """A curve that ``reconstruct`` gives: its formula, its unit, and its label in a figure."""

    compute: Callable[[Universe, ArrayLike], Operand]
    unit: str
    label: str


#: A formula: some numbers that follow from a universe.
type OfUniverse = Callable[[Universe], Operand]
QUANTITIES: dict[str, Quantity] = {}
#: 1/H₀ in Gyr, for H₀ = 1 km/s/Mpc.
_HUBBLE_TIME = 977.792_221_7
_QUADRATURE = np.polynomial.legendre.leggauss(20)


def _quantity(unit: str, label: str, name: str | None = None) -> Callable[..., Callable]:
    """Enter a method in ``QUANTITIES``, and let it take redshifts in any form."""

    def register(method: Callable[[Universe, Array], Operand]) -> Callable:
        @wraps(method)
        def compute(universe: Universe, z: ArrayLike) -> Operand:
            return method(universe, as_floats(z))

        QUANTITIES[name or method.__name__] = Quantity(compute, unit, label)
        return compute

    return register


class Candles(NamedTuple):
    """The parameter that is the supernovae's zero point, and the ways in which it may change."""

    zero_point: str = "M_B"
    #: The redshifts where it steps.
    steps: tuple[float, ...] = ()
    #: ``"log"`` or ``"free"``, if it drifts.
    drift: str | None = None
    #: The free drift in mag, or its derivative of some order by x = ln(1 + z).
    curve: Callable[[Array, int], Operand] | None = None

    @property
    def parameters(self) -> list[Parameter]:
        """Those of the steps and the drift."""
        steps = [step_parameter(z) for z in self.steps]
        return [*steps, LOG_DRIFT] if self.drift == "log" else steps


class Universe(ABC):
    """An expansion history and its parameters, as a :class:`Probe`'s ``predict`` receives it.

    Each method takes redshifts, as a number or an array, and returns that quantity there, in the
    unit that ``reconstruct`` gives it in.
    """

    def __init__(self, values: Values, candles: Candles) -> None:
        self.values, self.candles = values, candles
        #: The values by which E² is split into dark energy and the rest.
        self.split = values
        self._derived: dict[str, Operand] = {}

    @abstractmethod
    def log_rate(self, z: Array, order: int = 0) -> Operand:
        """Return ln E, or with ``order=1`` its derivative by x = ln(1 + z)."""

    @abstractmethod
    def log_distance(self, z: Array, order: int = 0) -> Operand:
        """Return ln(H₀ D_M / cx), which is zero at z = 0, or its derivative by x."""

    def parameter(self, name: str) -> Operand:
        """Return a parameter, fitted or derived, by its name in ``parameters_``."""
        if name in self.values:
            return self.values[name]
        if name in DERIVED:
            if name not in self._derived:
                self._derived[name] = DERIVED[name].compute(self)
            return self._derived[name]
        raise UnknownParameter(name, [*dict.fromkeys([*self.values, *DERIVED])])

    @cached_property
    def early_scales(self) -> Values:
        """z_*, r_* and r_d, for standard early physics."""
        return early_scales(self.parameter("omega_b_h2"), self.parameter("omega_bc_h2"))

    # The expansion

    @_quantity("", "$E = H/H_0$")
    def E(self, z: Array) -> Operand:
        """Return H/H₀."""
        return np.exp(self.log_rate(z))

    @_quantity("km/s/Mpc", "$H$")
    def H(self, z: Array) -> Operand:
        """Return the Hubble rate, in km/s/Mpc."""
        return self.parameter("H0") * self.E(z)

    @_quantity("km/s/Mpc", "$dH/dz$", "dH/dz")
    def dH_dz(self, z: Array) -> Operand:
        """Return the Hubble rate's slope, in km/s/Mpc."""
        return self.H(z) * self.log_rate(z, 1) / (1 + z)

    @_quantity("", "$q(z)$")
    def q(self, z: Array) -> Operand:
        """Return the deceleration parameter."""
        return self.log_rate(z, 1) - 1

    @_quantity("", "$Om(z)$")
    def Om(self, z: Array) -> Operand:
        """Return (E² − 1)/((1 + z)³ − 1), which is Ω_m in flat ΛCDM."""
        z = np.maximum(z, 1e-7)  # the limit at z = 0
        return np.expm1(2 * self.log_rate(z)) / np.expm1(3 * np.log1p(z))

    @_quantity("Gyr", "Lookback time")
    def lookback_time(self, z: Array) -> Operand:
        """Return ∫ dx/H, in Gyr."""
        x, (points, weights) = np.log1p(z), _QUADRATURE
        rates = self.E(np.expm1(x[..., None] * (points + 1) / 2))
        return _HUBBLE_TIME / self.parameter("H0") * x * (weights / 2 / rates).sum(axis=-1)

    @_quantity("", r"$\mathcal{O}_k(z)$")
    def Ok(self, z: Array) -> Operand:
        """Return the curvature diagnostic [(E dD/dz)² − 1]/D², with D = H₀ D_M/c.

        Distances and rates here come from one expansion history, for which this is Ω_k throughout.
        """
        return self.parameter("omega_k") + 0 * z

    # Distances

    @_quantity("", "$H_0 D_M/c$")
    def D(self, z: Array) -> Operand:
        """Return H₀ D_M/c."""
        return np.log1p(z) * np.exp(self.log_distance(z))

    @_quantity("Mpc", "$D_M$")
    def D_M(self, z: Array) -> Operand:
        """Return the transverse comoving distance, in Mpc."""
        return C_LIGHT / self.parameter("H0") * self.D(z)

    @_quantity("Mpc", "$D_H$")
    def D_H(self, z: Array) -> Operand:
        """Return c/H, in Mpc."""
        return C_LIGHT / self.H(z)

    @_quantity("Mpc", "$D_V$")
    def D_V(self, z: Array) -> Operand:
        """Return (z D_M² D_H)^⅓, in Mpc."""
        return (z * self.D_M(z) ** 2 * self.D_H(z)) ** (1 / 3)

    @_quantity("Mpc", "$d_L$")
    def d_L(self, z: Array) -> Operand:
        """Return the luminosity distance, in Mpc."""
        return (1 + z) * self.D_M(z)

    @_quantity("Mpc", "$d_A$")
    def d_A(self, z: Array) -> Operand:
        """Return the angular-diameter distance, in Mpc."""
        return self.D_M(z) / (1 + z)

    @_quantity("", "$D_M/r_d$", "D_M/r_d")
    def D_M_over_r_d(self, z: Array) -> Operand:
        """Return D_M over the sound horizon."""
        return self.D_M(z) / self.parameter("r_d")

    @_quantity("", "$D_H/r_d$", "D_H/r_d")
    def D_H_over_r_d(self, z: Array) -> Operand:
        """Return D_H over the sound horizon."""
        return self.D_H(z) / self.parameter("r_d")

    @_quantity("", "$D_V/r_d$", "D_V/r_d")
    def D_V_over_r_d(self, z: Array) -> Operand:
        """Return D_V over the sound horizon."""
        return self.D_V(z) / self.parameter("r_d")

    @_quantity("", r"$F_\mathrm{AP}$")
    def F_AP(self, z: Array) -> Operand:
        """Return the Alcock-Paczynski ratio D_M/D_H."""
        return self.D(z) * self.E(z)

    # Structure

    @abstractmethod
    def growth(self, z: Array) -> Operand:
        """Return dD/d ln a, for the linear growth factor D that is 1 today."""

    @_quantity("", r"$f\sigma_8$")
    def fsigma8(self, z: Array) -> Operand:
        """Return the growth rate of structure times its amplitude at that time."""
        return self.parameter("sigma8") * self.growth(z)

    # Candles

    def _magnitude(self, z: Array, absolute: Operand) -> Operand:
        level = absolute + MODULUS_AT_1_MPC + MAG * np.log(C_LIGHT / self.parameter("H0"))
        return MAG * self.log_distance(z) + level + hubble_law(z)

    @_quantity("mag", r"$\mu$")
    def mu(self, z: Array) -> Operand:
        """Return the distance modulus, in mag."""
        return self._magnitude(z, 0.0)

    def magnitude_steps(self) -> dict[float, Operand]:
        """Return the change in M_B, in mag, at each redshift where it has a step."""
        return {z: self.parameter(step_parameter(z).name) for z in self.candles.steps}

    def magnitude_drift(self, z: Array, order: int = 0) -> Operand:
        """Return the smooth part of M_B(z) − M_B(0) in mag, or its derivative by x = ln(1 + z)."""
        if self.candles.drift == "log":
            return self.parameter(LOG_DRIFT.name) * (1.0 if order else np.log1p(z))
        return 0.0 if self.candles.curve is None else self.candles.curve(z, order)

    def magnitude_change(self, z: Array) -> Operand:
        """Return M_B(z) − M_B(0), in mag."""
        steps = (size * (z >= at) for at, size in self.magnitude_steps().items())
        return sum(steps, self.magnitude_drift(z))

    @_quantity("mag", r"$\Delta M_B$")
    def delta_M_B(self, z: Array) -> Operand:
        """Return M_B(z) − M_B(0), in mag."""
        return self.magnitude_change(z) + 0 * z

    @_quantity("", r"$\eta(z)$")
    def eta(self, z: Array) -> Operand:
        """Return d_L/[(1 + z)² d_A], if that and not the candles causes the change in M_B."""
        return np.exp(self.delta_M_B(z) / MAG)

    @_quantity("mag", "$M_B$")
    def M_B(self, z: Array) -> Operand:
        """Return the supernovae's absolute magnitude, in mag."""
        return self.parameter(self.candles.zero_point) + self.delta_M_B(z)

    @_quantity("mag", "$m$")
    def m(self, z: Array) -> Operand:
        """Return the supernovae's apparent magnitude, in mag."""
        today = self.parameter(self.candles.zero_point)
        return self._magnitude(z, today + self.magnitude_change(z))

    @_quantity("mag", "$dm/dz$", "dm/dz")
    def dm_dz(self, z: Array) -> Operand:
        """Return the apparent magnitude's slope, in mag."""
        by_x = MAG * (self.log_distance(z, 1) + (1 + 1 / np.log1p(z))) + self.magnitude_drift(z, 1)
        return by_x / (1 + z)

    # Dark energy is what matter and curvature leave of E². A model that states it more directly
    # overrides the next three methods.

    def dark_energy_density(self, z: Array) -> Operand:
        """Return the dark-energy density relative to today's."""
        remainder = self.E(z) ** 2 - other_densities(z, self.split)
        return remainder / dark_energy_today(self.split)

    def dark_energy_integral(self, z: Array) -> Operand:
        """Return I, which falls to −∞ as the density falls to zero."""
        return np.log(np.maximum(self.dark_energy_density(z), 0)) / 3

    def equation_of_state(self, z: Array) -> Operand:
        """Return w, which has a pole where the density passes through zero."""
        return differentiate(self.dark_energy_density, z) / (3 * self.dark_energy_density(z)) - 1

    @_quantity("", r"$f_\mathrm{DE}(z)$")
    def f_DE(self, z: Array) -> Operand:
        """Return the dark-energy density relative to today's."""
        return self.dark_energy_density(z)

    @_quantity("", "$I(z)$")
    def I(self, z: Array) -> Operand:  # noqa: E743
        """Return the dark-energy integral, ln(f_DE)/3."""
        return self.dark_energy_integral(z)

    @_quantity("", "$w(z)$")
    def w(self, z: Array) -> Operand:
        """Return the dark energy's equation of state."""
        return self.equation_of_state(z)


def differentiate(function: Callable[[Array], Operand], z: Array) -> Operand:
    """Differentiate by x = ln(1 + z), to about 1e-9.

    The differences are one-sided, so that they neither reach below z = 0 nor, from the last data,
    into the continuation beyond.
    """
    x = np.log1p(z)
    step = np.where(x > 2e-5, -1e-5, 1e-5)
    here, near, far = function(z), function(np.expm1(x + step)), function(np.expm1(x + 2 * step))
    return (4 * (near - here) - (far - here)) / (2 * step)
