"""Users' own tables of magnitudes, H(z) and BAO."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from .._checks import MAX_REDSHIFT, Array, require_option
from .._covariance import Covariance
from .._files import PathLike
from .._hubble_law import MAG, hubble_law
from . import _columns as columns
from ._columns import Column
from ._formats import read_table
from ._matrices import KINDS, read_matrix, require_honest_errors, require_total, total_covariance
from ._standard_probes import BAO, Chronometers, HubbleDiagram
from ._tables import Table

_PLAUSIBLE_MAGNITUDES = 5, 60
_PLAUSIBLE_RATES = 10, 100_000
_PLAUSIBLE_RATIOS = 0.05, 200


def read_hubble_diagram(
    path: PathLike,
    cov: PathLike | None = None,
    *,
    cov_kind: str | None = None,
    redshift: Column = None,
    value: Column = None,
    error: Column = None,
    scatter: float | str = 0.0,
    z_min: float = 0.01,
) -> HubbleDiagram:
    """Read a table of apparent magnitudes or distance moduli, in mag.

    Columns are found by their usual names; without a header the order is z, value, error. With
    a heliocentric redshift column, y is corrected to m − 5 log₁₀[(1 + z_helio)/(1 + z)]. The
    result's ``notes`` say what was chosen.

    Parameters
    ----------
    path : path-like
        CSV, semicolon, tab or white-space text, ECSV, FITS or SNANA.
    cov : path-like, optional
        A matrix in mag², with one row per row of the table: square text, its size and then its
        values, or ``.npy``. Without it, the error column gives independent errors.
    cov_kind : {"total", "systematics", "inverse"}, optional
        What the matrix is. Systematics are added to the error column. Undeclared, it is taken as
        total, and refused if it plainly is not.
    redshift, value, error : str or int, optional
        Choose a column by name, or by position counted from 0.
    scatter : float or "fit", default=0
        Intrinsic scatter in mag, added in quadrature to the error column. ``"fit"`` makes it the
        parameter ``scatter``.
    z_min : float, default=0.01
        Drop the rows below this redshift, where peculiar velocities bias the distances.

    Returns
    -------
    HubbleDiagram
    """
    with _blame(path):
        source = _Source(Path(path), redshift)
        table = source.table
        fitted = columns.matches(table, columns.LIGHT_CURVE[0])
        raw = any(str(cell).strip("0., ") for index in fitted for cell in table.columns[index][:99])
        names = columns.MAGNITUDE_BESIDE_LIGHT_CURVES if raw else columns.MAGNITUDE
        if (
            value is None
            and columns.matches(table, columns.RATE[0])
            and columns.find(table, "value", names) is None
        ):
            raise ValueError(
                "this is a table of H(z). Use read_chronometers, or pass it as --chronometers."
            )
        if raw and columns.find(table, "value", names, value) is None:
            raise ValueError(
                "this is a table of light-curve fits, whose mB is the raw peak magnitude. "
                f"It needs a standardised one, such as m_b_corr or MU. {columns.listing(table)}"
            )
        z, y = source.measurements(names, value, HubbleDiagram.unit, _PLAUSIBLE_MAGNITUDES)
        helio = columns.find(table, "heliocentric redshift", columns.HELIOCENTRIC)
        if helio not in (None, source.chosen["redshift"]):
            z_helio = table.numbers(helio)
            table.require(abs(z_helio - z) < 0.05 * (1 + z), helio, "is far from the redshift")
            y = y - MAG * np.log((1 + z_helio) / (1 + z))
            source.notes.append(f"heliocentric factor from {table.label(helio)}")
        keep = (z >= z_min) & (z > 0)
        if not keep.any():
            raise ValueError(f"no row has a redshift of {z_min:g} or more.")
        errors = source.errors(names, error, HubbleDiagram.unit, cov, cov_kind)
        smooth = y - hubble_law(np.maximum(z, 1e-6))
        if scatter and scatter != "fit":
            if errors is None or "error" not in source.chosen:
                raise ValueError("scatter is added to the error column, which is not in use.")
            errors = np.hypot(errors, scatter)
            source.notes.append(f"added {scatter:g} mag of scatter")
        if errors is not None and cov is None and scatter != "fit":
            require_honest_errors(errors[keep], z[keep], smooth[keep])
        identifiers = [i for name in columns.IDENTIFIER for i in columns.matches(table, name)]
        if not table.names:
            identifiers = [i for i in range(len(table.columns)) if not table.is_numeric(i)]
    total = source.covariance(errors, cov, cov_kind, z, smooth)
    if not keep.all():
        source.notes.append(f"dropped {np.sum(~keep)} rows below z = {z_min:g}")
    groups, surveys = (
        np.array(table.columns[found[0]], dtype=str) if found else None
        for found in (identifiers, columns.matches(table, columns.SURVEY))
    )
    about = {"name": source.path.name, "notes": source.report()}
    data = HubbleDiagram(z, y, total, groups=groups, surveys=surveys, **about)  # type: ignore[arg-type]
    data = data.with_fitted_scatter() if scatter == "fit" else data
    return data if keep.all() else data[keep]


def read_chronometers(
    path: PathLike,
    cov: PathLike | None = None,
    *,
    cov_kind: str | None = None,
    redshift: Column = None,
    value: Column = None,
    error: Column = None,
) -> Chronometers:
    """Read a table of H(z), in km/s/Mpc.

    Parameters
    ----------
    path, cov, cov_kind, redshift, value, error
        As for :func:`read_hubble_diagram`, with the matrix in (km/s/Mpc)².

    Returns
    -------
    Chronometers
    """
    with _blame(path):
        source = _Source(Path(path), redshift)
        z, y = source.measurements(columns.RATE, value, Chronometers.unit, _PLAUSIBLE_RATES)
        errors = source.errors(columns.RATE, error, Chronometers.unit, cov, cov_kind)
    total = source.covariance(errors, cov, cov_kind, z, y)
    return Chronometers(z, y, total, name=source.path.name, notes=source.report())


def read_bao(
    path: PathLike,
    cov: PathLike | None = None,
    *,
    cov_kind: str | None = None,
    redshift: Column = None,
    value: Column = None,
    error: Column = None,
) -> BAO:
    """Read a table of BAO distances over r_d: z, value, and a label such as ``DM_over_rs``.

    Parameters
    ----------
    path, cov, cov_kind, redshift, value, error
        As for :func:`read_hubble_diagram`, without unit. The labels' column is found by its
        entries, which start with D_M, D_H or D_V in any spelling.

    Returns
    -------
    BAO
    """
    with _blame(path):
        source = _Source(Path(path), redshift)
        z, y = source.measurements(columns.RATIO, value, BAO.unit, _PLAUSIBLE_RATIOS)
        errors = source.errors(columns.RATIO, error, BAO.unit, cov, cov_kind)
        for index, cells in enumerate(source.table.columns):
            found = [
                re.fullmatch("d([mhv])(over)?(r[sd]|rdrag)?|fsigma8", columns.normalise(str(c)))
                for c in cells
            ]
            if any(found):
                source.table.require(
                    np.array([*map(bool, found)]), index, "is not D_M, D_H or D_V over r_d"
                )
                break
        else:
            raise ValueError("no column says whether each row is D_M, D_H or D_V over r_d.")
    if errors is None and cov_kind is None:
        errors = 0.003 * y  # only a yardstick for the matrix, as the rows lie on no one curve
    total = source.covariance(errors, cov, cov_kind, z, y)
    labels = np.array(
        [f"D_{label[1].upper()}" if label[1] else label[0] for label in found if label]
    )
    return BAO(z, y, total, labels, name=source.path.name, notes=source.report())


@contextmanager
def _blame(path: PathLike) -> Iterator[None]:
    """Put the file's name before any complaint about its contents."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


@dataclass
class _Source:
    """A table, and the choices made in reading it."""

    path: Path
    redshift: Column
    chosen: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        own = [columns.normalise(self.redshift)] if isinstance(self.redshift, str) else []
        pattern = re.compile("|".join([*columns.REDSHIFT, *own]))
        self.table: Table = read_table(
            self.path, lambda name: bool(pattern.fullmatch(columns.normalise(name)))
        )

    def _choose(self, role: str, names: columns.Names, given: Column) -> int | None:
        table = self.table
        index = columns.find(table, role, names, given)
        if index is None and not table.names:
            numeric = filter(table.is_numeric, range(len(table.columns)))
            index = next((i for i in numeric if i > max(self.chosen.values(), default=-1)), None)
        if index is not None:
            self.chosen[role] = index
        return index

    def _require(self, role: str, names: columns.Names, given: Column) -> int:
        if (index := self._choose(role, names, given)) is None:
            hint = f"{columns.listing(self.table)} {columns.how_to_choose(role)}"
            raise ValueError(f"found no {role} column. {hint}")
        return index

    def measurements(
        self, names: columns.Names, given: Column, unit: str, plausible: tuple[float, float]
    ) -> tuple[Array, Array]:
        """Return the redshifts and the values, if they can be what they are said to be."""
        table, (low, high) = self.table, plausible
        z_column = self._require("redshift", columns.REDSHIFT, self.redshift)
        y_column = self._require("value", names, given)
        z, y = table.numbers(z_column), table.numbers(y_column, unit)
        if np.median(y) < low < np.median(z):
            swapped = f"{table.label(z_column)} and {table.label(y_column)}"
            raise ValueError(f"{swapped} look swapped. The order is redshift, value, error.")
        table.require(z >= 0, z_column, "is a negative redshift")
        table.require(z <= MAX_REDSHIFT, z_column, f"is past the redshift limit of {MAX_REDSHIFT}")
        mistake = "a distance in Mpc" if unit == "mag" else "another unit"
        fault = (
            f"is not between {low} and {high} {unit}".strip()
            + f": it may be {mistake}, or columns swapped"
        )
        table.require((y >= low) & (y <= high), y_column, fault)
        return z, y

    def errors(
        self, names: columns.Names, given: Column, unit: str, cov: PathLike | None, kind: str | None
    ) -> Array | None:
        """Return the error column. Beside a total matrix it is optional, and only a yardstick."""
        if cov is not None and not isinstance(cov, str | os.PathLike):
            raise TypeError("cov must be a file. For arrays, use HubbleDiagram(z, y, cov).")
        require_option(kind, "cov_kind", (None, *KINDS) if cov else [None])
        if kind in ("total", "inverse"):
            return None
        table, needed = self.table, cov is None or kind == "systematics"
        value = table.names[self.chosen["value"]] if table.names else ""
        choose = self._require if needed else self._choose
        index = choose("error", columns.error_names(value, names), given)
        if index is None:
            return None
        errors = table.numbers(index, unit)
        if not needed:
            del self.chosen["error"]
            return errors if (errors > 0).all() else None
        if given is None and index in columns.matches(table, ".*diag"):
            raise ValueError(
                f"{table.label(index)} is for plots only. Fit with the release's total covariance "
                "alone: pass it as cov= (--cov on the command line)."
            )
        table.require(errors > 0, index, "is not a positive error")
        return errors

    def covariance(
        self, errors: Array | None, cov: PathLike | None, kind: str | None, z: Array, smooth: Array
    ) -> Covariance:
        """Return the total covariance of all rows."""
        if cov is None:
            assert errors is not None
            self.notes.append("independent errors")
            return Covariance.from_errors(errors)
        with _blame(cov):
            matrix = read_matrix(Path(cov), len(z))
            if kind is None:
                require_total(matrix, errors, z, smooth)
            self.notes.append(f"{kind or 'total'} covariance from {Path(cov).name}")
            return total_covariance(matrix, kind or "total", errors)

    def report(self) -> tuple[str, ...]:
        """List the choices."""
        chosen = [f"{role} from {self.table.label(index)}" for role, index in self.chosen.items()]
        return (*chosen, *self.notes)
