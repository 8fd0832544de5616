"""Observables whose logarithm is linear in ln E, ln D and the parameters.

Each is written once, against :class:`Curves`. Fitted draws put numbers in; the likelihood puts
in rows of a matrix, and so gets each probe's design matrix from the same line.

The parameters are the combinations that single probes measure:

==========  ===============================================================================
``offset``  m − 5 log₁₀[(1 + z) x D] in mag, which is M_B + 25 + 5 log₁₀(c/H₀)
``log_H0``  ln H₀, with H₀ in km/s/Mpc
``log_rd``  ln(r_d H₀/c)
``step …``  the change in M_B at one redshift, in mag
==========  ===============================================================================
"""

from typing import Any, Protocol

import numpy as np

from .._checks import Array
from .._hubble_law import C_LIGHT, MAG, MODULUS_AT_1_MPC


class Curves(Protocol):
    """An expansion history. Redshift runs along the last axis of every result."""

    def log_rate(self, z: Array) -> Array:
        """Return ln E."""

    def log_distance(self, z: Array) -> Array:
        """Return ln D."""

    def parameter(self, name: str) -> Array:
        """Return a parameter, as a column."""

    def constant(self, value: Any) -> Any:
        """Return a known number, in a form that adds to the others."""


def step_name(z: float) -> str:
    """Name the parameter of a step in M_B."""
    return f"delta_M_B({z:g})"


def magnitude_remainder(curves: Curves, z: Array) -> Array:
    """Return m minus the Hubble law and any steps in M_B, in mag."""
    return curves.parameter("offset") + MAG * curves.log_distance(z)


def log_hubble_rate(curves: Curves, z: Array) -> Array:
    """Return ln H, with H in km/s/Mpc."""
    return curves.parameter("log_H0") + curves.log_rate(z)


def log_hubble_distance(curves: Curves) -> Array:
    """Return ln(c/H₀), with c/H₀ in Mpc."""
    return curves.constant(np.log(C_LIGHT)) - curves.parameter("log_H0")


def log_distance(curves: Curves, name: str, z: Array) -> Array:
    """Return the logarithm of D_M, D_H, D_V, d_L or d_A, in units of c/H₀."""
    if name == "D_H":
        return -curves.log_rate(z)
    x = np.log1p(z)
    transverse = curves.log_distance(z) + curves.constant(np.log(x))
    if name == "D_V":
        return (curves.constant(np.log(z)) + 2 * transverse - curves.log_rate(z)) / 3
    return transverse + curves.constant({"D_M": 0, "d_L": 1, "d_A": -1}[name] * x)


def absolute_magnitude(curves: Curves) -> Array:
    """Return M_B below the first step, in mag."""
    modulus = curves.constant(MODULUS_AT_1_MPC) + MAG * log_hubble_distance(curves)
    return curves.parameter("offset") - modulus


def log_sound_horizon(curves: Curves) -> Array:
    """Return ln r_d, with r_d in Mpc."""
    return curves.parameter("log_rd") + log_hubble_distance(curves)


def offset_of(absolute_magnitude: Any, log_h0: Any) -> Any:
    """Invert :func:`absolute_magnitude`."""
    return absolute_magnitude + MODULUS_AT_1_MPC + MAG * (np.log(C_LIGHT) - log_h0)
