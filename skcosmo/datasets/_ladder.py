"""Supernovae together with those of them whose distances are known."""

from dataclasses import dataclass

import numpy as np

from .._batch import Operand, Values
from .._checks import Array, require
from .._cosmology.universe import Universe
from ._standard_probes import APPARENT, USUAL_LEVELS, HubbleDiagram

#: Between the absolute magnitude of any calibrator and the apparent one of any supernova.
LOWEST_APPARENT = -5.0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DistanceLadder(HubbleDiagram):
    """A Hubble diagram with calibrators, which give M_B and so H₀ with no cosmological model.

    Parameters
    ----------
    z, cov
        As for :class:`Dataset`, whose keywords apply too. ``cov`` includes the errors of the
        calibrators' distances.
    y : array-like of shape (n,)
        In mag: apparent magnitudes, and for a calibrator its apparent magnitude less its known
        distance modulus, which is near −19.
    is_calibrator : array-like of shape (n,)
        Which rows those are.
    """

    linear_in = ("is_calibrator",)

    is_calibrator: Array
    kind: str = APPARENT

    def __post_init__(self) -> None:
        vars(self)["is_calibrator"] = np.array(self.is_calibrator, dtype=bool).reshape(-1)
        if len(self.is_calibrator) != np.size(self.z):
            raise ValueError("is_calibrator must have one entry per row.")
        super().__post_init__()
        rule = "near −19 for calibrators, being m − μ, and apparent magnitudes for the others"
        require((self.y < LOWEST_APPARENT) == self.is_calibrator, self.y, "y", rule)

    def _level(self) -> float:
        return USUAL_LEVELS[APPARENT]

    def predict(self, universe: Universe, p: Values) -> Operand:
        in_flow = 1.0 - self.is_calibrator
        return in_flow * universe.mu(self.z) + (p["M_B"] + universe.magnitude_change(self.z))

    def trend_of_rows(self) -> Array:
        return (1.0 - self.is_calibrator) * self.trend(self.z)

    def to_distance_modulus(self, absolute_magnitude: float) -> DistanceLadder:  # noqa: ARG002
        """Refuse, since the calibrators measure M_B."""
        raise ValueError(f"{self.name} measures M_B itself. Take one out of fetch_pantheon_plus().")
