"""What a probe asks of a universe, learnt by running its formula once."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .._batch import Operand
from .._checks import MAX_REDSHIFT, Array
from .._cosmology.grid import Grid
from .._cosmology.gridded import RateUniverse
from .._cosmology.parameters import (
    COSMOLOGICAL,
    EARLY,
    GROWTH_INDEX,
    M_B,
    MU_OFFSET,
    UnknownParameter,
)
from .._cosmology.universe import QUANTITIES, Candles, Universe
from ._naming import NamedProbe, as_probes, name_probes
from ._probe import Probe
from ._standard_probes import HubbleDiagram


class _NotedValues(dict[str, float]):
    """Parameters that note which of them are read."""

    def __init__(self, values: Mapping[str, float]) -> None:
        super().__init__(values)
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> float:
        self.read.add(name)
        return super().__getitem__(name)


class Listener(Universe):
    """A coasting universe that notes how far a formula reaches, and which parameters it reads."""

    values: _NotedValues

    def __init__(self, values: Mapping[str, float], candles: Candles) -> None:
        missing = {
            name: p.start for name, p in (COSMOLOGICAL | EARLY).items() if name not in values
        }
        super().__init__(_NotedValues({**values, **missing, "radiation": 0.0}), candles)
        self.redshifts: list[float] = []

    def log_rate(self, z: Array, order: int = 0) -> Operand:
        return self.log_distance(z) + (1 if order else np.log1p(z))

    def log_distance(self, z: Array, order: int = 0) -> Operand:  # noqa: ARG002
        for part in (z, z[z <= MAX_REDSHIFT]):
            if part.size:
                self.redshifts += [part.min(), part.max()]
        return np.zeros(z.shape)

    def growth(self, z: Array) -> Operand:
        self.values.read |= {"omega_m", GROWTH_INDEX.name}
        return self.log_distance(z) + 1


class Needs(NamedTuple):
    """The extremes of the redshifts that a formula asks for, and the parameters that it reads."""

    redshifts: list[float]
    parameters: set[str]

    @property
    def is_early(self) -> bool:
        """Whether it reaches the early universe: by its redshifts, or through the baryons."""
        return max(self.redshifts, default=0) > MAX_REDSHIFT or "omega_b_h2" in self.parameters


def needs_of(named: NamedProbe, values: Mapping[str, float], candles: Candles) -> Needs:
    """Listen to a probe's formula, for these values of the parameters."""
    listener, probe = Listener(values, candles), named.probe
    if probe.smooth and len(probe) > 2:  # its first and last redshift tell all
        named = named._replace(probe=probe[[probe.z.argmin(), probe.z.argmax()]])
    try:
        with np.errstate(all="ignore"):
            named.predict(listener)
    except UnknownParameter as error:
        has_moduli = error.name == "M_B" and candles.zero_point.endswith(MU_OFFSET.name)
        hint = " M_B needs apparent magnitudes, not distance moduli." if has_moduli else ""
        raise ValueError(f"{named.name}: {error}{hint}") from None
    return Needs(listener.redshifts, listener.values.read)


def rows_that_measure(probe: Probe, quantity: str) -> Array:
    """Tell which rows of a probe are a quantity itself, where its parameters have their start."""
    if isinstance(probe, HubbleDiagram):
        is_calibrator = getattr(probe, "is_calibrator", np.zeros(len(probe), dtype=bool))
        return ~is_calibrator & (quantity in ("m", "mu"))
    named, grid = name_probes(as_probes([probe])), Grid.up_to(MAX_REDSHIFT, 16)
    starts = {name: p.start for name, p in ({"M_B": M_B} | COSMOLOGICAL | named.parameters).items()}
    # Any universe will do in which no two quantities are equal.
    universe = RateUniverse(grid, 0.6 * grid.x + 0.1 * grid.x**2, starts, Candles())
    with np.errstate(all="ignore"):
        values = QUANTITIES[quantity].compute(universe, probe.z)
        return abs(named.probes[0].predict(universe) - values) <= 1e-6 * abs(values)
