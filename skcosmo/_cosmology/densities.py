"""What the universe holds besides dark energy, in units of today's critical density."""

from collections.abc import Mapping

from .._batch import Operand


def other_densities(z: Operand, values: Mapping[str, Operand]) -> Operand:
    """Return the share of E² that is not dark energy."""
    return values["omega_m"] * (1 + z) ** 3 + values["omega_k"] * (1 + z) ** 2


def dark_energy_today(values: Mapping[str, Operand]) -> Operand:
    """Return Ω_DE, which makes E(0) = 1."""
    return 1 - other_densities(0.0, values)
