"""The immutable container for measurements and their covariance."""

from copy import copy
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np

from .._checks import Array, require_finite, require_redshifts
from .._covariance import Covariance, as_covariance, describing
from .._units import as_floats, require_aligned


class Origin:
    """Marks the cuts of one data set: they, and no others, hold the same instance."""


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Measurements against redshift. ``data[mask]`` cuts the covariance too.

    Parameters
    ----------
    z : array-like of shape (n,)
        Redshifts.
    y : array-like of shape (n,)
        Measurements, in the class's ``unit``. Quantities are converted to it, or if it has none,
        to mag, km/s/Mpc or Mpc.
    cov : Covariance, or array-like of shape (n, n) or (n,)
        Their total covariance, or variances. Without a unit, it is in the square of y's.
    name : str, optional
        What results and figures call the data.
    citation : str
        Whom to cite.
    notes : tuple of str
        How the data were read: the columns chosen and the cuts made.
    groups : array-like of shape (n,), optional
        The object of each row, to keep its rows together in cross-validation.
    surveys : array-like of shape (n,), optional
        The survey, tracer or paper of each row, for :func:`~skcosmo.validation.influence`.
    sources : frozenset of str
        Labels of the pools of objects that the rows come from. Data sets that share one cannot be
        fitted together.
    mock : {"", "noisy", "exact"}
        Whether the values were simulated, with or without noise.
    """

    unit: ClassVar[str | None] = None
    # None of these is an argument: a data set that is built anew starts with its own.
    origin: ClassVar[Origin]
    allows_repeats: ClassVar[bool] = False
    true_sound_horizon: ClassVar[float | None] = None

    z: Array
    y: Array
    cov: Covariance
    _: KW_ONLY
    name: str = ""
    citation: str = ""
    notes: tuple[str, ...] = ()
    groups: Array | None = None
    surveys: Array | None = None
    sources: frozenset[str] = frozenset()
    mock: str = ""

    def __post_init__(self) -> None:
        require_aligned(z=self.z, y=self.y, cov=self.cov, groups=self.groups, surveys=self.surveys)
        given = {"z": as_floats(self.z), "y": as_floats(self.y, self.unit)}
        labels = {"groups": self.groups, "surveys": self.surveys}
        columns = {k: np.array(v).reshape(-1) for k, v in (given | labels).items() if v is not None}
        for field, column in columns.items():
            if len(column) != len(columns["z"]):
                raise ValueError(f"{field} has {len(column)} rows, but z has {len(columns['z'])}.")
        require_redshifts(columns["z"])
        require_finite(columns["y"], "y")
        cov = as_covariance(self.cov, self.y, self.unit)
        assign(self, **columns, cov=cov, name=self.name or type(self).__name__, origin=Origin())

    @property
    def X(self) -> Array:
        """The redshifts as the (n, 1) array that estimators take."""
        return self.z[:, None]

    def with_errors_scaled(self, factor: float) -> Self:
        """Multiply every error by a factor.

        Parameters
        ----------
        factor : float
            Above zero. The covariance is multiplied by its square.

        Returns
        -------
        same type
        """
        note = f"errors multiplied by {factor:g}"
        return altered(self, cov=self.cov.scaled(factor), notes=(*self.notes, note))

    def __len__(self) -> int:
        return len(self.z)

    def __getitem__(self, rows: Any) -> Self:
        return cut(self, rows, self.cov[rows])

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return self

    def __repr__(self) -> str:
        span = f"z = {self.z.min():.3g} to {self.z.max():.3g}"
        return f"<{type(self).__name__} {self.name!r}: {len(self)} rows, {span}>"


def columns_of(data: Dataset) -> dict[str, Array]:
    """Return every attribute that has one entry per row, also those that a subclass adds."""
    return {
        name: np.asarray(value)
        for name, value in vars(data).items()
        if isinstance(value, np.ndarray | list) or hasattr(value, "iloc")
        if np.shape(value)[:1] == (len(data),)
    }


def assign(data: Dataset, **attributes: object) -> None:
    """Set attributes of a data set that is still being built, and tell its covariance."""
    vars(data).update(attributes)
    for column in (data.z, data.y):
        column.flags.writeable = False
    label = copy(data)
    vars(label)["cov"] = None  # a cycle would keep a large matrix in memory
    vars(data)["cov"] = describing(data.cov, label)


def altered[Data: Dataset](data: Data, **attributes: object) -> Data:
    """Return a changed copy. Unlike ``dataclasses.replace``, it suits any subclass's __init__."""
    changed = copy(data)
    assign(changed, **attributes)
    return changed


def detached[Data: Dataset](data: Data, rows: Array) -> Data:
    """Return some rows with unit errors, which keep nothing of the whole in memory."""
    return cut(data, rows, Covariance(np.ones(len(rows))))


def cut[Data: Dataset](data: Data, rows: Any, cov: Covariance) -> Data:
    """Return some rows of a data set, whose covariance has been cut already."""
    columns = {name: np.atleast_1d(column[rows]) for name, column in columns_of(data).items()}
    return altered(data, cov=cov, **columns)
