"""What the network's output means, and the distances that follow from it.

Curves are held as ln E and ln D at the grid's nodes, one row per member. E = H/H₀, and
D = H₀ D_M / (c x) is the transverse distance over its Hubble law, so both are 1 at z = 0.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.special import hyp0f1

from .._checks import Array
from .grid import Grid

#: Each parameter's value, as a column with one row per member.
Parameters: TypeAlias = Mapping[str, Array]
#: Keeps wild trial steps and far extrapolations finite.
_LARGEST_EXPONENT = 60.0


class Rate(NamedTuple):
    """ln E, and its derivatives by the output at the same node and by parameters."""

    log_rate: Array
    by_output: Any
    by_parameter: Mapping[str, Array]


#: Takes x, the network's output and the parameters to the expansion rate.
Link: TypeAlias = Callable[[Array, Array, Parameters], Rate]


def rate_link(x: Array, output: Array, parameters: Parameters) -> Rate:  # noqa: ARG001
    """Read the output as ln[E/(1 + z)]: zero neither accelerates nor decelerates."""
    return Rate(x + output, 1.0, {})


def dark_energy_link(x: Array, output: Array, parameters: Parameters) -> Rate:
    """Read the output as I(z) (paper 1, Eq. 2)."""
    growth = _exp(3 * output)
    dark = dark_energy_today(parameters) * growth
    squared = np.maximum(other_densities(x, parameters) + dark, 1e-12)
    by_parameter = {
        name: (np.exp(power * x) - growth) / (2 * squared)
        for name, power in (("omega_m", 3), ("omega_k", 2))
    }
    return Rate(0.5 * np.log(squared), 1.5 * dark / squared, by_parameter)


def dark_energy_today(parameters: Parameters) -> Array:
    """Return 1 − Ω_m − Ω_k."""
    return 1 - other_densities(np.zeros(1), parameters)


def other_densities(x: Array, parameters: Parameters, order: int = 0) -> Array:
    """Return matter's and curvature's share of E², or its order-th derivative by x."""
    matter, curvature = parameters["omega_m"], parameters["omega_k"]
    return 3**order * matter * np.exp(3 * x) + 2**order * curvature * np.exp(2 * x)


class Expansion:
    """ln E and ln D for the network's outputs. With no link, the output is ln D itself."""

    def __init__(
        self, grid: Grid, link: Link | None, output: Array, parameters: Parameters
    ) -> None:
        self._grid, self._omega_k = grid, parameters["omega_k"]
        self.output = output - output[:, :1]
        self._rate = None if link is None else link(grid.x, self.output, parameters)
        if self._rate is None:
            self.log_rate, self.log_distance = None, self.output
            return
        self.log_rate = self._rate.log_rate
        self._integrand = _exp(grid.x - self.log_rate)  # dz/E = (1 + z) dx/E
        self._flat = np.maximum(self._integrand @ grid.running_mean.T, 1e-30)
        self.log_distance = np.log(self._flat)

        # Curvature multiplies the flat distance χ by sinh(√u)/√u, with u = Ω_k χ² of either sign.
        self._chi_squared = (grid.x * self._flat) ** 2
        self._by_u: Any = 1 / 6
        if self._omega_k.any():
            u = np.clip(self._omega_k * self._chi_squared, -9.8, 900)  # the antipode is at −π²
            factor = hyp0f1(1.5, u / 4)
            self.log_distance += np.log(factor)
            self._by_u = hyp0f1(2.5, u / 4) / (6 * factor)

    def jacobian(self, free: tuple[str, ...], out: Array) -> None:
        """Write d(ln E, ln D)/d(output, free parameters) into zeros of shape (B, 2K, K + P)."""
        k = len(self._grid)
        nodes, of_rate, of_distance = np.arange(k), out[:, :k], out[:, k:]
        if self._rate is None:
            of_distance[:, nodes, nodes] = 1
            of_distance[:, :, 0] -= 1
            return
        of_rate[:, nodes, nodes] = self._rate.by_output
        of_rate[:, :, 0] -= self._rate.by_output
        for column, name in enumerate(free, k):
            of_rate[:, :, column] = self._rate.by_parameter.get(name, 0)
        by_omega_k = self._by_u * self._chi_squared
        np.matmul(self._grid.running_mean, self._integrand[:, :, None] * of_rate, out=of_distance)
        of_distance *= (-(1 + 2 * self._omega_k * by_omega_k) / self._flat)[:, :, None]
        if "omega_k" in free:
            of_distance[:, :, k + free.index("omega_k")] += by_omega_k


def _exp(exponent: Array) -> Array:
    return np.exp(np.clip(exponent, -_LARGEST_EXPONENT, _LARGEST_EXPONENT))
