"""One of our universes as an astropy cosmology. Importing astropy's takes a second."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from astropy import cosmology
from scipy.interpolate import CubicSpline

from .._checks import Array
from .._units import as_floats
from .densities import MASSIVE_NEUTRINO, STANDARD_RADIATION


@dataclass(frozen=True, eq=False)
class Reconstruction(cosmology.FLRW):
    """A cosmology whose dark-energy density is a table, and stays constant beyond its ends."""

    __signature__ = None  # astropy's readers then find the arguments, and not its base class's

    redshifts: Any = cosmology.Parameter(default=(0, 1), doc="From zero up.")  # noqa: RUF009
    densities: Any = cosmology.Parameter(default=(1, 1), doc="f_DE there.")  # noqa: RUF009

    @cached_property
    def _spline(self) -> CubicSpline:
        return CubicSpline(np.log1p(self.redshifts), self.densities)

    def de_density_scale(self, z: Any) -> Array:
        """Return the dark-energy density relative to today's."""
        return self._spline(np.log1p(np.clip(as_floats(z), 0, self.redshifts[-1])))[()]

    def w(self, z: Any) -> Array:
        """Return the dark energy's equation of state."""
        z, last = as_floats(z), self.redshifts[-1]
        slope = self._spline(np.log1p(np.clip(z, 0, last)), 1) * ((z >= 0) & (z <= last))
        return slope / (3 * self.de_density_scale(z)) - 1


@dataclass(frozen=True, eq=False)
class FlatReconstruction(cosmology.FlatFLRWMixin, Reconstruction):
    """The same with no curvature."""

    __signature__ = None


#: For each named model, and for any other: astropy's flat and curved classes.
_CLASSES = {
    "lcdm": (cosmology.FlatLambdaCDM, cosmology.LambdaCDM),
    "wcdm": (cosmology.FlatwCDM, cosmology.wCDM),
    "w0wa": (cosmology.Flatw0waCDM, cosmology.w0waCDM),
    None: (FlatReconstruction, Reconstruction),
}


def cosmology_of(
    model: str | None, values: Mapping[str, float], **arguments: Any
) -> cosmology.FLRW:
    """Build astropy's class for a model. ``arguments`` are those beyond the densities."""
    flat, curved = _CLASSES[model]
    shared = {"H0": values["H0"], "Om0": values["omega_m"]}
    if values["radiation"]:  # astropy counts the massive neutrino apart from the matter
        squared_h = (values["H0"] / 100) ** 2
        shared["Om0"] -= MASSIVE_NEUTRINO / squared_h
        shared |= {"Ob0": values["omega_b_h2"] / squared_h, **STANDARD_RADIATION}
    result = flat(**shared, **arguments)
    if values["omega_k"] == 0:
        return result
    return curved(Ode0=result.Ode0 - values["omega_k"], **shared, **arguments)
