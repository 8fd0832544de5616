"""The true value of every quantity, from astropy and so independent of our own formulas."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .._checks import Array, require_option
from .._cosmology.quantities import QUANTITIES
from .._hubble_law import C_LIGHT
from ..datasets import make_mock
from ..datasets._mocks import distances

PARAMETERS = "H0", "M_B", "r_d"


@dataclass(frozen=True)
class Truth:
    """A universe, its supernovae's M_B in mag, and its sound horizon in Mpc."""

    cosmology: Any
    absolute_magnitude: float
    sound_horizon: float

    def observe(self, like: Any) -> Any:
        """Return a data set's noise-free values."""
        known: Any = {
            "absolute_magnitude": self.absolute_magnitude,
            "sound_horizon": self.sound_horizon,
        }
        return make_mock(self.cosmology, like, noise=False, **known)

    def table(self, name: str, z: Array) -> pd.DataFrame:
        """Tabulate a quantity at z, or a parameter at z = 0."""
        require_option(name, "quantity", dict.fromkeys([*QUANTITIES, *PARAMETERS]))
        z = np.zeros(1) if name in PARAMETERS else z
        return pd.DataFrame({"quantity": name, "z": z, "truth": self.curve(name, z)})

    def curve(self, name: str, z: Array) -> Any:
        """Evaluate a quantity."""
        universe = self.cosmology
        if name.endswith("/dz"):
            step = 1e-4 * np.maximum(z, 1e-2)
            return (self.curve(name[1], z + step) - self.curve(name[1], z - step)) / (2 * step)
        if name.endswith("/r_d"):
            return self.curve(name[:3], z) / self.sound_horizon
        formulas = {
            "H0": lambda: universe.H0.value,
            "M_B": lambda: self.absolute_magnitude,
            "r_d": lambda: self.sound_horizon,
            "m": lambda: universe.distmod(z).value + self.absolute_magnitude,
            "mu": lambda: universe.distmod(z).value,
            "E": lambda: universe.efunc(z),
            "H": lambda: universe.H(z).value,
            "Om": lambda: (universe.efunc(z) ** 2 - 1) / ((1 + z) ** 3 - 1),
            "q": lambda: (1 + z) * self.curve("dH/dz", z) / universe.H(z).value - 1,
            "I": lambda: np.log(universe.de_density_scale(z)) / 3,
            "w": lambda: universe.w(z),
            "D": lambda: self.curve("D_M", z) * universe.H0.value / C_LIGHT,
            "d_L": lambda: universe.luminosity_distance(z).value,
            "d_A": lambda: universe.angular_diameter_distance(z).value,
        }
        return formulas[name]() if name in formulas else distances(universe, z)[name]
