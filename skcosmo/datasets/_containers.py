"""Immutable containers for measurements and their covariance."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from itertools import combinations
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from .._checks import (
    Array,
    as_floats,
    require,
    require_between,
    require_finite,
    require_option,
    require_redshifts,
)
from .._covariance import Covariance, are_disjoint_slices, as_covariance, join, labelled
from .._hubble_law import H_UNIT, hubble_law, is_distance_modulus

#: Each prior's unit, and bounds that only a wrong unit or sign would pass.
_PRIORS = {"M_B": ("mag", -30, -5), "H0": (H_UNIT, 5, 1000), "r_d": ("Mpc", 5, 2000)}


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Measurements against redshift. ``data[mask]`` cuts the covariance too.

    Parameters
    ----------
    z : array-like of shape (n,)
        Redshifts.
    y : array-like of shape (n,)
        Measurements, in the class's ``unit``.
    cov : Covariance, or array-like of shape (n, n) or (n,)
        Their total covariance, or variances.
    name : str
        What results and figures call the data.
    citation : str
        Whom to cite.
    notes : tuple of str
        How the data were read: the columns chosen and the cuts made.
    groups : array-like of shape (n,), optional
        The object of each row, to keep its rows together in cross-validation.
    sources : frozenset of str
        Labels of the pools of objects that the rows come from. :func:`concatenate` refuses
        data sets that share one.
    """

    unit: ClassVar[str] = ""
    #: The fields besides ``cov`` that have one entry per row.
    _per_row: ClassVar[tuple[str, ...]] = ("z", "y", "groups")

    z: Array
    y: Array
    cov: Covariance
    _: KW_ONLY
    name: str = "data"
    citation: str = ""
    notes: tuple[str, ...] = ()
    groups: Array | None = None
    sources: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        numbers = {"z": as_floats(self.z), "y": as_floats(self.y, self.unit)}
        for field in self._per_row:
            if (values := numbers.get(field, getattr(self, field))) is not None:
                column = np.array(values).reshape(-1)
                if len(column) != len(numbers["z"]):
                    raise ValueError(f"{field} has {len(column)} rows, but z has {len(self.z)}.")
                column.flags.writeable = False
                object.__setattr__(self, field, column)
        require_redshifts(self.z)
        require_finite(self.y, "y")
        cov = as_covariance(self.cov, len(self))
        object.__setattr__(self, "cov", labelled(cov, self.z, self.y))

    @property
    def X(self) -> Array:
        """The redshifts as the (n, 1) array that estimators take."""
        return self.z[:, None]

    def __len__(self) -> int:
        return len(self.z)

    def __getitem__(self, rows: Any) -> Self:
        columns = {field: getattr(self, field) for field in self._per_row}
        cut = {field: np.atleast_1d(a[rows]) for field, a in columns.items() if a is not None}
        return replace(self, cov=self.cov[rows], **cut)  # type: ignore[arg-type]

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __repr__(self) -> str:
        span = f"z = {self.z.min():.3g} to {self.z.max():.3g}"
        return f"<{type(self).__name__} {self.name!r}: {len(self)} rows, {span}>"


class HubbleDiagram(Dataset):
    """Apparent magnitudes or distance moduli, in mag. Takes the arguments of :class:`Dataset`."""

    unit = "mag"

    @property
    def kind(self) -> str:
        """``"apparent magnitude"`` or ``"distance modulus"``. They lie 19 mag apart."""
        modulus = is_distance_modulus(np.median(self.y - hubble_law(self.z)))
        return "distance modulus" if modulus else "apparent magnitude"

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
        if self.kind == "distance modulus":
            raise ValueError(f"{self.name} already holds distance moduli.")
        return replace(self, y=self.y - absolute_magnitude)


class Chronometers(Dataset):
    """Measurements of H(z), in km/s/Mpc. Takes the arguments of :class:`Dataset`."""

    unit = H_UNIT


@dataclass(frozen=True, eq=False, repr=False)
class BAO(Dataset):
    """Baryon acoustic oscillations: distances over the sound horizon r_d.

    Parameters
    ----------
    z, y, cov
        As for :class:`Dataset`, whose keywords apply too. ``y`` has no unit.
    quantity : array-like of shape (n,)
        Each row's distance: ``"D_M"``, ``"D_H"`` or ``"D_V"``.
    """

    _per_row = (*Dataset._per_row, "quantity")

    quantity: Array

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.z > 0, self.z, "BAO redshifts", "positive")
        for label in np.unique(self.quantity):
            require_option(str(label), "A BAO quantity", ("D_M", "D_H", "D_V"))


@dataclass(frozen=True)
class GaussianPrior:
    """An outside measurement of one parameter, for an estimator's ``probes``.

    Parameters
    ----------
    parameter : {"M_B", "H0", "r_d"}
        In mag, km/s/Mpc and Mpc.
    mean, std : float
        The measurement and its 1σ error, in that unit.
    """

    parameter: str
    mean: float
    std: float

    def __post_init__(self) -> None:
        require_option(self.parameter, "parameter", _PRIORS)
        unit, low, high = _PRIORS[self.parameter]
        for field, bounds in (("mean", (low, high)), ("std", (0, np.inf))):
            value = as_floats(getattr(self, field), unit).item()
            name = f"The {field} of {self.parameter}, in {unit},"
            object.__setattr__(self, field, require_between(value, name, *bounds))


D = TypeVar("D", bound=Dataset)


def concatenate(datasets: Sequence[D], *, allow_overlap: bool = False) -> D:
    """Join data sets of one type.

    Cuts of one data set get their correlations back. Different data sets count as independent,
    and Hubble diagrams as sharing one zero point unless their covariance frees it.

    Parameters
    ----------
    datasets : sequence of Dataset
        The parts, in order.
    allow_overlap : bool, default=False
        Join compilations even if they share objects, which then count twice.

    Returns
    -------
    Dataset
    """
    if len({type(data) for data in datasets}) != 1:
        raise ValueError("Pass data sets of one type. To fit several types together, use probes=.")
    for a, b in combinations(datasets, 2):
        if isinstance(a, HubbleDiagram) and isinstance(b, HubbleDiagram) and a.kind != b.kind:
            raise ValueError(
                f"{a.name} holds {a.kind} values and {b.name} {b.kind} values. "
                "Convert the magnitudes first, with to_distance_modulus(M_B)."
            )
        if not allow_overlap and overlap(a, b):
            raise ValueError(
                f"{a.name} and {b.name} share objects, which would count twice. If you have "
                "removed them, or accept that, pass allow_overlap=True."
            )
    columns = {field: [getattr(data, field) for data in datasets] for field in datasets[0]._per_row}
    joined: dict[str, Any] = {
        field: None if any(part is None for part in parts) else np.concatenate(parts)
        for field, parts in columns.items()
    }
    return replace(
        datasets[0],
        cov=join([data.cov for data in datasets]),
        name=" + ".join(dict.fromkeys(data.name for data in datasets)),
        citation="; ".join(dict.fromkeys(data.citation for data in datasets if data.citation)),
        notes=tuple(dict.fromkeys(note for data in datasets for note in data.notes)),
        sources=frozenset().union(*(data.sources for data in datasets)),
        **joined,
    )


def overlap(a: Dataset, b: Dataset) -> bool:
    """Tell whether two data sets share objects."""
    if are_disjoint_slices(a.cov, b.cov):
        return False
    if a.groups is not None and b.groups is not None and not set(a.groups).isdisjoint(b.groups):
        return True
    return bool(a.sources & b.sources) or bool(np.isin(a.z + 1j * a.y, b.z + 1j * b.y).any())
