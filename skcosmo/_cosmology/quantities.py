"""The curves that ``reconstruct`` gives, draw by draw. A new quantity is one entry here."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._checks import Array, require_option
from .._draws import Draws
from .._hubble_law import MAG, MODULUS_AT_1_MPC, hubble_law
from .._parallel import small_matrices
from . import formulas
from .expansion import dark_energy_today, other_densities
from .history import History, Undetermined


def _magnitude(history: History, z: Array) -> Array:
    return formulas.magnitude_remainder(history, z) + hubble_law(z) + history.magnitude_steps(z)


def _magnitude_slope(history: History, z: Array) -> Array:
    return MAG * (1 + 1 / np.log1p(z) + history.curve("distance", z, 1)) / (1 + z)


def _absolute_magnitude(history: History, z: Array) -> Array:
    return formulas.absolute_magnitude(history) + history.magnitude_steps(z) + np.zeros(len(z))


def _modulus(history: History, z: Array) -> Array:
    return MAG * np.log(_distance("d_L", history, z)) + MODULUS_AT_1_MPC


def _distance(name: str, history: History, z: Array) -> Array:
    return np.exp(formulas.log_distance(history, name, z) + formulas.log_hubble_distance(history))


def _over_sound_horizon(name: str, history: History, z: Array) -> Array:
    return np.exp(formulas.log_distance(history, name, z) - history.parameter("log_rd"))


def _hubble_rate(history: History, z: Array) -> Array:
    return np.exp(formulas.log_hubble_rate(history, z))


def _hubble_slope(history: History, z: Array) -> Array:
    return _hubble_rate(history, z) * history.log_rate(z, 1) / (1 + z)


def _deceleration(history: History, z: Array) -> Array:
    return history.log_rate(z, 1) - 1


def _om(history: History, z: Array) -> Array:
    ratio = np.expm1(2 * history.log_rate(z)) / np.expm1(3 * np.log1p(z))
    return np.where(z > 1e-7, ratio, 2 / 3 * history.log_rate(z, 1))  # the limit at z = 0


def _dark_density(history: History, z: Array) -> Array:
    history.parameter("omega_m")
    return np.exp(2 * history.log_rate(z)) - other_densities(np.log1p(z), history.parameters)


def _integral(history: History, z: Array) -> Array:
    if "I" in history.nodes:
        return history.curve("I", z)
    # I falls to −∞ as the dark-energy density falls to zero.
    return np.log(_dark_density(history, z).clip(0) / dark_energy_today(history.parameters)) / 3


def _equation_of_state(history: History, z: Array) -> Array:
    if "I" in history.nodes:
        return history.curve("I", z, 1) - 1
    density = _dark_density(history, z)
    slope = 2 * np.exp(2 * history.log_rate(z)) * history.log_rate(z, 1)
    return (slope - other_densities(np.log1p(z), history.parameters, 1)) / (3 * density) - 1


class Quantity(NamedTuple):
    """How to compute a curve, its unit, and its label in a figure."""

    compute: Callable[[History, Array], Array]
    unit: str
    label: str


QUANTITIES = {
    "m": Quantity(_magnitude, "mag", "$m$"),
    "dm/dz": Quantity(_magnitude_slope, "mag", "$dm/dz$"),
    "mu": Quantity(_modulus, "mag", r"$\mu$"),
    "M_B": Quantity(_absolute_magnitude, "mag", "$M_B$"),
    "E": Quantity(lambda history, z: np.exp(history.log_rate(z)), "", "$E = H/H_0$"),
    "H": Quantity(_hubble_rate, "km/s/Mpc", "$H$"),
    "dH/dz": Quantity(_hubble_slope, "km/s/Mpc", "$dH/dz$"),
    "Om": Quantity(_om, "", "$Om(z)$"),
    "q": Quantity(_deceleration, "", "$q(z)$"),
    "I": Quantity(_integral, "", "$I(z)$"),
    "w": Quantity(_equation_of_state, "", "$w(z)$"),
    "D": Quantity(lambda h, z: np.exp(formulas.log_distance(h, "D_M", z)), "", "$H_0 D_M/c$"),
    **{
        name: Quantity(partial(_distance, name), "Mpc", f"${name}$")
        for name in ("D_M", "D_H", "D_V", "d_L", "d_A")
    },
    **{
        f"{name}/r_d": Quantity(partial(_over_sound_horizon, name), "", f"${name}/r_d$")
        for name in ("D_M", "D_H", "D_V")
    },
}


@small_matrices()
def reconstruct(history: History, z: Array, quantity: str) -> Draws:
    """Evaluate a quantity for every draw."""
    require_option(quantity, "quantity", QUANTITIES)
    try:
        with np.errstate(divide="ignore", invalid="ignore"):
            samples = QUANTITIES[quantity].compute(history, z)
    except Undetermined as error:
        raise Undetermined(f"{quantity} {error}") from None
    singular: Any = ~np.isfinite(samples).all(axis=0)
    if quantity == "w" and "I" not in history.nodes:
        singular |= (_dark_density(history, z) <= 0).any(axis=0)
    elif quantity in ("m", "dm/dz", "mu"):
        singular[:] = False  # infinite at z = 0, but in every draw alike
    return Draws(z, samples, quantity, QUANTITIES[quantity].unit, singular)


def acceleration_redshift(history: History) -> Array:
    """Return each draw's lowest redshift where q turns from negative to positive."""
    z = np.expm1(np.linspace(0, np.log1p(history.z_max), 400))
    q = _deceleration(history, z).clip(-1e9, 1e9)
    turns = (q[:, :-1] < 0) & (q[:, 1:] >= 0)
    draw, node = np.arange(len(q)), turns.argmax(axis=1)
    before, after = q[draw, node], q[draw, node + 1]
    with np.errstate(divide="ignore", invalid="ignore"):
        crossing = z[node] + np.diff(z)[node] * before / (before - after)
    return np.where(turns.any(axis=1), crossing, np.where(q[:, -1] < 0, np.inf, 0))
