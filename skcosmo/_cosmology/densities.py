"""What the universe holds besides dark energy, in units of today's critical density.

Radiation and the neutrinos' change from radiation to matter count only in a fit that reaches the
early universe. There are three neutrinos with N_eff = 3.044, one of them of 0.06 eV, and Ω_m
includes that one.
"""

from .._batch import Operand, Values

#: The same in astropy's terms.
STANDARD_RADIATION: dict[str, Operand] = {"Tcmb0": 2.7255, "Neff": 3.044, "m_nu": [0, 0, 0.06]}
#: Today's physical densities ω = Ω h²: of photons, one massless neutrino, and the massive one.
PHOTONS, MASSIVE_NEUTRINO = 2.472975e-5, 6.44867e-4
_MASSLESS_NEUTRINO = PHOTONS * 7 / 8 * (4 / 11) ** (4 / 3) * 3.044 / 3
#: The massive one's density over a massless one's is [1 + (k a)^n]^(1/n) (Komatsu et al. 2011).
_SHARPNESS = 1.83
_K = ((MASSIVE_NEUTRINO / _MASSLESS_NEUTRINO) ** _SHARPNESS - 1) ** (1 / _SHARPNESS)


def other_densities(z: Operand, values: Values) -> Operand:
    """Return the share of E² that is not dark energy."""
    density = values["omega_m"] * (1 + z) ** 3 + values["omega_k"] * (1 + z) ** 2
    if not values.get("radiation"):
        return density
    massive = (1 + (_K / (1 + z)) ** _SHARPNESS) ** (1 / _SHARPNESS)
    relativistic = (PHOTONS + _MASSLESS_NEUTRINO * (2 + massive)) * (1 + z) ** 4
    return density + 100**2 * (relativistic - MASSIVE_NEUTRINO * (1 + z) ** 3) / values["H0"] ** 2


def dark_energy_today(values: Values) -> Operand:
    """Return Ω_DE, which makes E(0) = 1."""
    return 1 - other_densities(0.0, values)
