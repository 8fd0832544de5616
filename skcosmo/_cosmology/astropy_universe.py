"""An astropy cosmology as a universe: the truth of mocks, independent of our grid."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from scipy.interpolate import CubicSpline

from .._checks import Array
from .._hubble_law import C_LIGHT
from .._units import as_floats
from .parameters import COSMOLOGICAL
from .universe import Candles, Universe, slope

#: An ``astropy.cosmology.FLRW``. Importing it for the type would cost a second.
Cosmology: TypeAlias = Any
#: M_B in mag, or a function of z that gives it.
Magnitude: TypeAlias = float | Callable[[Array], Array]

#: astropy integrates once per redshift. For more than this many, a spline is good to 1e-9 mag.
_KNOTS = 512


class AstropyUniverse(Universe):
    """A cosmology, its candles' M_B, and the true values of any further parameters."""

    def __init__(
        self,
        cosmology: Cosmology,
        absolute_magnitude: Magnitude,
        values: Mapping[str, float],
        zero_point: str = "M_B",
    ) -> None:
        self.cosmology, self._absolute_magnitude = cosmology, absolute_magnitude
        starts = {name: parameter.start for name, parameter in COSMOLOGICAL.items()}
        known = {
            zero_point: self._true_magnitude(np.zeros(1)).item(),
            "H0": cosmology.H0.value,
            "omega_m": cosmology.Om0,
            "omega_k": cosmology.Ok0,
        }
        today = np.zeros(1)
        linear_w = {"w0": cosmology.w(today).item(), "wa": slope(cosmology.w, today).item()}
        super().__init__({**starts, **linear_w, **known, **values}, Candles(zero_point))

    def _true_magnitude(self, z: Array) -> Array:
        magnitude = self._absolute_magnitude
        return as_floats(magnitude(z) if callable(magnitude) else magnitude, "mag")

    def magnitude_change(self, z: Array) -> Array:
        return self._true_magnitude(z) - self._true_magnitude(np.zeros(1)).item()

    def log_rate(self, z: Array, order: int = 0) -> Array:
        return slope(self.log_rate, z) if order else np.log(self.cosmology.efunc(z))

    def log_distance(self, z: Array, order: int = 0) -> Array:
        z = np.maximum(z, 1e-6)  # the limit at z = 0
        x = np.log1p(z)
        if order:  # dD/dz = √(1 + Ω_k D²)/E
            distance = self.D(z)
            stretch = np.sqrt(1 + self.values["omega_k"] * distance**2)
            return (1 + z) * stretch / (self.E(z) * distance) - 1 / x
        if z.size > _KNOTS and z.min() < z.max():
            knots = np.linspace(x.min(), x.max(), _KNOTS)
            return CubicSpline(knots, self.log_distance(np.expm1(knots)))(x)
        transverse = self.cosmology.comoving_transverse_distance(z).value
        return np.log(transverse * self.values["H0"] / (C_LIGHT * x))

    # A fit has no term for radiation and neutrinos, so they count as dark energy in the truth too.

    def _radiation(self, z: Array) -> Array:
        cosmology = self.cosmology
        return cosmology.Ogamma0 * (1 + cosmology.nu_relative_density(z)) * (1 + z) ** 4

    def _dark_energy(self, z: Array) -> Array:
        return self.cosmology.Ode0 * self.cosmology.de_density_scale(z)

    def dark_energy_density(self, z: Array) -> Array:
        today = self.cosmology.Ode0 + self._radiation(np.zeros(1)).item()
        return (self._dark_energy(z) + self._radiation(z)) / today

    def equation_of_state(self, z: Array) -> Array:
        dark, radiation = self._dark_energy(z), self._radiation(z)
        pressure = self.cosmology.w(z) * dark + slope(self._radiation, z) / 3 - radiation
        return pressure / (dark + radiation)
