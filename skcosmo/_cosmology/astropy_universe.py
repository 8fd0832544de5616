"""An astropy cosmology as a universe: the truth of mocks, independent of our grid."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy.integrate import solve_ivp
from scipy.interpolate import CubicSpline
from scipy.optimize import brentq

from .._checks import Array
from .._hubble_law import C_LIGHT
from .._units import as_floats
from .densities import MASSIVE_NEUTRINO, STANDARD_RADIATION
from .parameters import COSMOLOGICAL, GROWTH_INDEX, OMEGA_B, W_BEYOND
from .recombination import GRID_END, early_scales
from .universe import Candles, Universe, differentiate

#: An ``astropy.cosmology.FLRW``. Importing it for the type would cost a second.
type Cosmology = Any
#: M_B in mag, or a function of z that gives it.
type Magnitude = float | Callable[[Array], Array]

#: astropy integrates once per redshift. For more than this many, a spline is good to 1e-9 mag.
_KNOTS = 512


class AstropyUniverse(Universe):
    """A cosmology, its candles' M_B, and the true values of any further parameters.

    If it has to reach the ``early`` universe, it gets whatever it lacks for that.
    """

    def __init__(
        self,
        cosmology: Cosmology,
        absolute_magnitude: Magnitude,
        values: Mapping[str, float],
        zero_point: str = "M_B",
        early: bool = False,
    ) -> None:
        self.cosmology = cosmology
        self._absolute_magnitude = absolute_magnitude
        self._is_early = early
        today = np.zeros(1)
        known = {name: parameter.start for name, parameter in COSMOLOGICAL.items()} | {
            zero_point: self._true_magnitude(today).item(),
            "H0": cosmology.H0.value,
            "omega_m": cosmology.Om0,
            "omega_k": cosmology.Ok0,
            "w0": cosmology.w(today).item(),
            "wa": differentiate(cosmology.w, today).item(),
            **values,
        }
        if early:
            self.cosmology = _with_radiation(cosmology)
            known |= _early_values(self.cosmology, known.pop("r_d"), values.get(OMEGA_B.name))
        super().__init__(known, Candles(zero_point))

    def _true_magnitude(self, z: Array) -> Array:
        magnitude = self._absolute_magnitude
        return as_floats(magnitude(z) if callable(magnitude) else magnitude, "mag")

    def magnitude_drift(self, z: Array, order: int = 0) -> Array:
        if order:
            return differentiate(self._true_magnitude, z)
        return self._true_magnitude(z) - self._true_magnitude(np.zeros(1)).item()

    def log_rate(self, z: Array, order: int = 0) -> Array:
        return differentiate(self.log_rate, z) if order else np.log(self.cosmology.efunc(z))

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

    def growth(self, z: Array) -> Array:
        index = self.values.get(GROWTH_INDEX.name)

        def matter_share(z: Array) -> Array:
            return self.values["omega_m"] * (1 + z) ** 3 / self.E(z) ** 2

        def rates(x: float, state: Array) -> list[float]:
            """Of ln D and f = d ln D/d ln a, by x = −ln a."""
            f, at = state[1], np.expm1(np.array([x]))
            matter = matter_share(at).item()
            if index is not None:
                return [-(matter**index), 0]
            return [-f, f**2 + f * (2 - self.log_rate(at, 1).item()) - 1.5 * matter]

        options = {"rtol": 1e-9, "atol": 1e-11, "dense_output": True, "method": "DOP853"}
        solution = solve_ivp(rates, (np.log1p(GRID_END), 0), [0, 1], **options).sol
        log_factor, f = solution(np.log1p(z).ravel())
        f = f if index is None else matter_share(z.ravel()) ** index
        return (f * np.exp(log_factor - solution(0)[0])).reshape(z.shape)

    # A late-time fit has no term for radiation and neutrinos. There they count as dark energy, and
    # so in the truth too.

    def _radiation(self, z: Array) -> Array:
        cosmology = self.cosmology
        if self._is_early:
            return 0 * z
        return cosmology.Ogamma0 * (1 + cosmology.nu_relative_density(z)) * (1 + z) ** 4

    def _dark_energy(self, z: Array) -> Array:
        return self.cosmology.Ode0 * self.cosmology.de_density_scale(z)

    def dark_energy_density(self, z: Array) -> Array:
        today = self.cosmology.Ode0 + self._radiation(np.zeros(1)).item()
        return (self._dark_energy(z) + self._radiation(z)) / today

    def equation_of_state(self, z: Array) -> Array:
        dark, radiation = self._dark_energy(z), self._radiation(z)
        pressure = self.cosmology.w(z) * dark + differentiate(self._radiation, z) / 3 - radiation
        return pressure / (dark + radiation)


def _with_radiation(cosmology: Cosmology) -> Cosmology:
    """Give the standard CMB and neutrinos to one with no massive one. Its Ω_m then includes it."""
    if cosmology.has_massive_nu:
        return cosmology
    cold = cosmology.Om0 - MASSIVE_NEUTRINO / cosmology.h**2
    # clone() fails if it has no name.
    parameters = {**cosmology.parameters, "Om0": cold, **STANDARD_RADIATION}
    hot = type(cosmology)(**parameters)
    if abs(hot.Ok0 - cosmology.Ok0) > 1e-12:  # a class with a free Ω_DE has kept that instead
        hot = type(cosmology)(**parameters | {"Ode0": hot.Ode0 + hot.Ok0 - cosmology.Ok0})
    return hot


def _early_values(
    cosmology: Cosmology, sound_horizon: float, baryons: float | None
) -> dict[str, float]:
    """Return Ω_m and ω_b: as given, or else the cosmology's, or else the one with this r_d."""
    cold = cosmology.Om0 * cosmology.h**2
    baryons = baryons or (cosmology.Ob0 or 0) * cosmology.h**2
    if not baryons:
        try:
            baryons = brentq(lambda b: early_scales(b, cold)["r_d"] - sound_horizon, 0.008, 0.06)
        except ValueError:
            raise ValueError(
                f"No plausible baryon density gives r_d = {sound_horizon:g} Mpc in this cosmology. "
                "Give it an Ob0."
            ) from None
    omega_m = cosmology.Om0 + MASSIVE_NEUTRINO / cosmology.h**2
    return {"omega_m": omega_m, OMEGA_B.name: baryons, W_BEYOND.name: W_BEYOND.start}
