"""Every quantity straight from astropy, and so independent of the package's formulas."""

import numpy as np

C = 299_792.458


def true_curve(universe, name, z, absolute_magnitude=-19.4, r_d=147.0):
    def curve(other, at=z):
        return true_curve(universe, other, at, absolute_magnitude, r_d)

    if name.endswith("/dz"):
        step = 1e-4 * np.maximum(z, 1e-2)
        return (curve(name[1], z + step) - curve(name[1], z - step)) / (2 * step)
    if name.endswith("/r_d"):
        return curve(name[:3]) / r_d
    return {
        "M_B": lambda: absolute_magnitude + 0 * z,
        "delta_M_B": lambda: 0 * z,
        "eta": lambda: 1 + 0 * z,
        "F_AP": lambda: curve("D_M") / curve("D_H"),
        "m": lambda: universe.distmod(z).value + absolute_magnitude,
        "mu": lambda: universe.distmod(z).value,
        "E": lambda: universe.efunc(z),
        "H": lambda: universe.H(z).value,
        "Om": lambda: (universe.efunc(z) ** 2 - 1) / ((1 + z) ** 3 - 1),
        "q": lambda: (1 + z) * curve("dH/dz") / curve("H") - 1,
        "f_DE": lambda: universe.de_density_scale(z),
        "I": lambda: np.log(universe.de_density_scale(z)) / 3,
        "w": lambda: universe.w(z),
        "Ok": lambda: universe.Ok0 + 0 * z,
        "lookback_time": lambda: universe.lookback_time(z).value,
        "D": lambda: curve("D_M") * universe.H0.value / C,
        "D_M": lambda: universe.comoving_transverse_distance(z).value,
        "D_H": lambda: C / curve("H"),
        "D_V": lambda: np.cbrt(z * curve("D_M") ** 2 * curve("D_H")),
        "d_L": lambda: universe.luminosity_distance(z).value,
        "d_A": lambda: universe.angular_diameter_distance(z).value,
    }[name]()
