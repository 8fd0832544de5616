"""The probes of one fit: their distinct names, their parameters' columns, and their groups."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from .._batch import Operand, Values
from .._cosmology.parameters import COSMOLOGICAL, DERIVED, EARLY, Parameter
from .._cosmology.universe import Universe
from .._covariance import are_disjoint_slices, join
from ._dataset import Origin
from ._probe import Probe
from ._standard_probes import HubbleDiagram


class _ProbeParameters(dict[str, Operand]):
    """A formula's ``p``: the probe's own parameters, and behind them the universe's."""

    def __init__(self, universe: Universe, columns: Mapping[str, str]) -> None:
        super().__init__({name: universe.parameter(column) for name, column in columns.items()})
        self._universe = universe

    def __missing__(self, name: str) -> Operand:
        return self._universe.parameter(name)


class NamedProbe(NamedTuple):
    """A probe, its name in the fit, and the column that each of its parameters has there."""

    probe: Probe
    name: str
    columns: Mapping[str, str]

    def predict(self, universe: Universe) -> Operand:
        """Return the probe's prediction for each of its rows."""
        predicted = self.probe.predict(universe, _ProbeParameters(universe, self.columns))
        if isinstance(predicted, list | tuple):
            predicted = np.stack(predicted)
        if np.shape(predicted) == ():
            return predicted + np.zeros(len(self.probe))
        if np.shape(predicted) != (len(self.probe),):
            raise ValueError(
                f"{self.name} has {len(self.probe)} rows, but its predict gives shape "
                f"{np.shape(predicted)}."
            )
        return predicted

    def extra_variance(self, values: Values) -> Operand:
        """Return what the fitted parameters, given by their columns, add to each row's variance."""
        p = {name: values[column] for name, column in self.columns.items()}
        try:
            return self.probe.extra_variance(p) + np.zeros(len(self.probe))
        except KeyError as error:
            cause = f"extra_variance has only the probe's own parameters, not {error}"
            raise ValueError(f"{self.name}: {cause}.") from None


def predictions(probes: Sequence[NamedProbe], universe: Universe) -> Operand:
    """Return the predictions for the rows of several probes."""
    return np.concatenate([named.predict(universe) for named in probes])


class NamedProbes(NamedTuple):
    """All probes of a fit, and the parameters that they bring, under their columns' names."""

    probes: tuple[NamedProbe, ...]
    parameters: dict[str, Parameter]

    @property
    def diagrams(self) -> list[HubbleDiagram]:
        """The Hubble diagrams. ``"m"`` and ``"M_B"`` refer to the first."""
        return [probe for probe, _, _ in self.probes if isinstance(probe, HubbleDiagram)]

    @property
    def zero_points(self) -> list[str]:
        """The column of each Hubble diagram's zero point."""
        return [
            columns[probe.zero_point.name]
            for probe, _, columns in self.probes
            if isinstance(probe, HubbleDiagram)
        ]

    def find(self, probe: Probe) -> NamedProbe:
        """Give a probe the columns of the fitted one that it is cut from or named like, if any."""
        (alone,) = name_probes(as_probes([probe])).probes
        same_data = [named for named in self.probes if named.probe.origin is probe.origin]
        same_name = [named for named in self.probes if named.name == probe.name]
        for named in same_data + same_name:
            if named.columns.keys() == alone.columns.keys():
                return named._replace(probe=probe)
        return alone


def as_probes(probes: Probe | Iterable[Probe] | None) -> list[Probe]:
    """Accept none, one or several probes."""
    if probes is None:
        return []
    found = list(probes) if isinstance(probes, Iterable) else [probes]
    for probe in found:
        if not isinstance(probe, Probe):
            raise TypeError(
                "A probe must be a HubbleDiagram, Chronometers, BAO, GaussianPrior or your own "
                f"subclass of Probe, not {probe!r}. A Survey becomes one through make_mock."
            )
    return found


def name_probes(probes: Sequence[Probe], taken: Iterable[str] = ()) -> NamedProbes:
    """Give the probes distinct names, and their parameters columns that are not ``taken``.

    Cuts of one data set stay one probe, with one name and one set of parameters.
    """
    first_cuts: dict[Origin, Probe] = {}
    for probe in probes:
        first_cuts.setdefault(probe.origin, probe)
    declared = {origin: probe.all_parameters for origin, probe in first_cuts.items()}
    uses = Counter([*taken, *DERIVED, *(p.name for p in chain(*declared.values()))])

    named: dict[Origin, NamedProbe] = {}
    parameters: dict[str, Parameter] = {}
    for origin, probe in first_cuts.items():
        in_use = {other.name for other in named.values()}
        candidates = chain([probe.name], (f"{probe.name} {number}" for number in count(2)))
        name, columns = next(one for one in candidates if one not in in_use), {}
        for parameter in declared[origin]:
            clashes = uses[parameter.name] > 1 and parameter.name not in COSMOLOGICAL | EARLY
            column = f"{name}_{parameter.name}" if clashes else parameter.name
            label = "" if clashes else parameter.label
            parameters.setdefault(column, replace(parameter, name=column, label=label))
            columns[parameter.name] = column
        named[origin] = NamedProbe(probe, name, columns)
    return NamedProbes(tuple(named[p.origin]._replace(probe=p) for p in probes), parameters)


def correlated_groups(probes: Sequence[Probe]) -> list[list[int]]:
    """Group the positions of the probes that share one covariance, being cuts of one data set."""
    groups: list[list[int]] = []
    for position, probe in enumerate(probes):
        for group in groups:
            first = probes[group[0]]
            if are_disjoint_slices(first.cov, probe.cov) and (
                first.origin is probe.origin or not join([first.cov, probe.cov]).is_diagonal
            ):
                group.append(position)
                break
        else:
            groups.append([position])
    return groups
