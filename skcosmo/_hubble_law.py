"""The part of the distance-redshift relation that holds in every cosmology."""

import numpy as np

from ._checks import Array

#: Speed of light in km/s.
C_LIGHT = 299_792.458
#: Magnitudes per e-fold of distance.
MAG = 5 / np.log(10)
#: m − M of a source 1 Mpc away.
MODULUS_AT_1_MPC = 25.0


def hubble_law(z: Array) -> Array:
    """Return 5 log₁₀[(1 + z) ln(1 + z)]. A magnitude minus this is smooth down to z = 0."""
    x = np.log1p(z)
    with np.errstate(divide="ignore"):
        return MAG * (x + np.log(x))


def follows_hubble_law(z: Array, y: Array) -> bool:
    """Tell whether the Hubble law explains most of the spread of y."""
    with np.errstate(all="ignore"):
        return bool(np.std(y - hubble_law(z)) < y.std() / 3)


def luminosity_distance(modulus: Array) -> Array:
    """Convert m − M to Mpc (paper 2, Eq. 3.3)."""
    return np.exp((modulus - MODULUS_AT_1_MPC) / MAG)


def hubble_rate(z: Array, modulus: Array, slope: Array) -> Array:
    """Return H in km/s/Mpc from m − M and dm/dz, in a flat universe (paper 2, Eqs. 3.4–3.5)."""
    return C_LIGHT * (1 + z) ** 2 / (luminosity_distance(modulus) * ((1 + z) * slope / MAG - 1))
