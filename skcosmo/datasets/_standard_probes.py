"""Supernovae, chronometers, BAO and outside priors, each written as a user's probe would be."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import thinning
from .._batch import Operand, Values
from .._checks import Array, require, require_between, require_option
from .._cosmology.parameters import H0, M_B, MU_OFFSET, PLAUSIBLE_H0, Parameter
from .._cosmology.universe import QUANTITIES, Universe
from .._covariance import Covariance, CovarianceLike, described, weights_of
from .._hubble_law import hubble_law
from .._units import H_UNIT, as_floats, unit_of
from ._dataset import altered, assign
from ._probe import Probe

APPARENT, MODULUS = "apparent magnitude", "distance modulus"
#: The label of each kind of row among BAO, and its name for ``reconstruct``.
BAO_QUANTITIES = {
    "D_M": "D_M/r_d",
    "D_H": "D_H/r_d",
    "D_V": "D_V/r_d",
    "F_AP": "F_AP",
    "fsigma8": "fsigma8",
}
#: y − hubble_law(z) at H₀ = 70 km/s/Mpc, for supernovae of either kind.
USUAL_LEVELS = {APPARENT: 23.8, MODULUS: 43.2}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HubbleDiagram(Probe):
    """Apparent magnitudes or distance moduli, in mag, with a free zero point.

    Parameters
    ----------
    z, y, cov
        As for :class:`Dataset`, whose keywords apply too.
    kind : {"apparent magnitude", "distance modulus"}, optional
        The zero point of the first is ``M_B``, and of the second ``mu_offset``. By default it is
        told from the values, which lie 19 mag apart for supernovae.
    compressed : bool, default=False
        Whether the rows are bins or spline nodes, and not single objects.
    """

    unit = "mag"
    smooth = True

    kind: str = ""
    compressed: bool = False

    def __post_init__(self) -> None:
        earlier = described(self.cov)
        super().__post_init__()
        level = self._level()
        nearest = min(USUAL_LEVELS, key=lambda kind: abs(level - USUAL_LEVELS[kind]))
        require_option(kind := self.kind or nearest, "kind", USUAL_LEVELS)
        if kind != nearest and abs(level - USUAL_LEVELS[nearest]) < 2:
            if not (earlier and getattr(earlier.data, "kind", "") == kind):
                raise ValueError(f"kind is {kind!r}, but the values are those of a {nearest}.")
            kind = nearest  # dataclasses.replace has carried it over from other values
        assign(self, kind=kind)

    def _level(self) -> float:
        sample = thinning(len(self), 1000)
        return float(np.median(self.y[sample] - hubble_law(np.maximum(self.z[sample], 1e-9))))

    @property
    def zero_point(self) -> Parameter:
        """The parameter that is added to the distance modulus."""
        return M_B if self.kind == APPARENT else MU_OFFSET

    @property
    def parameters(self) -> Sequence[Parameter]:  # type: ignore[override]
        """The zero point, starting from where the values put it."""
        return (replace(self.zero_point, start=self._level() - USUAL_LEVELS[MODULUS]),)

    def predict(self, universe: Universe, p: Values) -> Operand:
        return universe.mu(self.z) + (p[self.zero_point.name] + universe.magnitude_change(self.z))

    def trend(self, z: Array) -> Array:
        return hubble_law(z)

    def jumps(self, universe: Universe) -> Mapping[float, Operand]:
        return universe.magnitude_steps()

    def to_distance_modulus(self, absolute_magnitude: float) -> Self:
        """Subtract an absolute magnitude from apparent magnitudes.

        Parameters
        ----------
        absolute_magnitude : float
            M_B, in mag.

        Returns
        -------
        HubbleDiagram
        """
        if self.kind == MODULUS:
            raise ValueError(f"{self.name} already holds distance moduli.")
        return altered(self, y=self.y - as_floats(absolute_magnitude, "mag"), kind=MODULUS)


class Chronometers(Probe):
    """Measurements of H(z), in km/s/Mpc. Takes the arguments of :class:`Dataset`."""

    unit = H_UNIT
    smooth = True

    @property
    def parameters(self) -> Sequence[Parameter]:  # type: ignore[override]
        """H₀, starting from where the values put it."""
        today = np.average(abs(self.y) / (1 + self.z), weights=weights_of(self.cov))
        return (replace(H0, start=max(today, 1e-6)),)

    def predict(self, universe: Universe, p: Values) -> Operand:  # noqa: ARG002
        return universe.H(self.z)


@dataclass(frozen=True, eq=False, repr=False)
class BAO(Probe):
    """Baryon acoustic oscillations: distances over the sound horizon r_d, and any growth rates.

    Parameters
    ----------
    z, y, cov
        As for :class:`Dataset`, whose keywords apply too. ``y`` has no unit.
    quantity : array-like of shape (n,)
        What each row is: ``"D_M"``, ``"D_H"``, ``"D_V"``, ``"F_AP"`` (D_M/D_H) or ``"fsigma8"``.
    """

    unit = ""

    quantity: Array

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.z > 0, self.z, "BAO redshifts", "positive")
        labels = np.array(self.quantity, dtype=str).reshape(-1)
        if len(labels) != len(self):
            raise ValueError(f"quantity has {len(labels)} rows, but z has {len(self)}.")
        for label in np.unique(labels):
            require_option(str(label), "A BAO quantity", BAO_QUANTITIES)
        assign(self, quantity=labels)

    def predict(self, universe: Universe, p: Values) -> Operand:  # noqa: ARG002
        by_label = [
            QUANTITIES[BAO_QUANTITIES[label]].compute(universe, self.z[self.quantity == label])
            for label in np.unique(self.quantity)
        ]
        sorted_rows = np.argsort(self.quantity, kind="stable")
        return np.concatenate(by_label)[np.argsort(sorted_rows)]


class ParameterProbe(Probe):
    """A measurement of parameters themselves. Its rows have no redshift, and are put at z = 0."""

    #: The parameter of each row.
    quantity: Array

    def __init__(
        self, names: Sequence[str], y: ArrayLike, cov: CovarianceLike, **about: Any
    ) -> None:
        super().__init__(np.zeros(len(names)), y, cov, **about)  # type: ignore[arg-type]
        assign(self, quantity=np.array(names))

    def predict(self, universe: Universe, p: Values) -> Operand:  # noqa: ARG002
        return np.stack([p[name] for name in self.quantity.tolist()])

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}: {', '.join(self.quantity)}>"


#: Each prior's unit, and bounds that only a wrong unit or sign would pass.
_PLAUSIBLE = {
    "M_B": ("mag", -30, -5),
    "H0": (H_UNIT, *PLAUSIBLE_H0),
    "r_d": ("Mpc", 5, 2000),
    "H0_r_d": ("km / s", 1000, 100_000),
    "omega_m": ("", 0, 1),
    "omega_m_h2": ("", 0.01, 1),
    "omega_b_h2": ("", 0.002, 0.2),
    "sigma8": ("", 0.1, 3),
    "theta_star": ("", 0.002, 0.05),
}


class GaussianPrior(ParameterProbe):
    """An outside measurement of one parameter, for an estimator's ``probes``.

    Parameters
    ----------
    parameter : str
        Any that ``parameters_`` can hold, fitted or derived, such as ``"M_B"`` in mag, ``"H0"`` in
        km/s/Mpc, ``"r_d"`` in Mpc, ``"H0_r_d"`` in km/s, or one of a probe or model.
    mean, std : float
        The measurement and its 1σ error, in that unit.
    name : str, optional
        What results call it. By default, "H0 prior" and so on.
    """

    def __init__(self, parameter: str, mean: float, std: float, *, name: str = "") -> None:
        unit, low, high = _PLAUSIBLE.get(parameter, (None, -np.inf, np.inf))
        if unit_of(std) is None and unit_of(mean) is not None:
            std = std * unit_of(mean)  # type: ignore[operator]
        of_parameter = f"of {parameter}, in {unit}," if unit else f"of {parameter}"
        mean = require_between(as_floats(mean, unit).item(), f"The mean {of_parameter}", low, high)
        std = require_between(as_floats(std, unit).item(), f"The std {of_parameter}", 0, np.inf)
        cov = Covariance.from_errors([std])
        super().__init__([parameter], [mean], cov, name=name or f"{parameter} prior")

    @property
    def parameter(self) -> str:
        """The parameter's name."""
        return str(self.quantity.item())

    @property
    def mean(self) -> float:
        """The measurement."""
        return self.y.item()

    @property
    def std(self) -> float:
        """Its 1σ error."""
        return self.cov.errors.item()

    def __repr__(self) -> str:
        return f"GaussianPrior({self.parameter!r}, {self.mean:g}, {self.std:g})"
