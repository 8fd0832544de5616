"""Taking the redshifts, the values and their covariance from a table and its matrix."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._checks import MAX_REDSHIFT, Array, require_option
from .._covariance import Covariance
from .._files import PathLike
from . import _columns as columns
from . import _unused
from ._bad_file import BadFile, blame
from ._columns import Column
from ._formats import read_table
from ._matrices import KINDS, read_matrix, require_row_order, require_total, total_covariance

#: Most redshifts of any table lie below this.
_USUAL_REDSHIFTS = 8
#: Fewer rows may follow another variable than z by chance.
_FEWEST_TO_JUDGE = 5


class Source:
    """A table and its matrix, and the choices made in reading them. ``units`` are the result's."""

    #: What the values were multiplied by, if the file has them in another unit.
    factor: Array | float = 1.0
    #: Whether the errors say little of the matrix's diagonal, as Pantheon+'s for plots.
    errors_are_rough = False

    def __init__(
        self,
        path: PathLike,
        cov: PathLike | None,
        cov_kind: str | None,
        redshift: Column,
        *units: str,
    ) -> None:
        require_option(cov_kind, "cov_kind", (None, *KINDS) if cov is not None else [None])
        if cov is not None and not isinstance(cov, str | os.PathLike):
            raise TypeError("cov must be a file. For arrays, use HubbleDiagram(z, y, cov).")
        asked_for = [columns.normalise(redshift)] if isinstance(redshift, str) else []
        pattern = "|".join([*columns.REDSHIFT, columns.HELIOCENTRIC, *asked_for])
        table = read_table(Path(path), lambda name: re.fullmatch(pattern, columns.normalise(name)))
        _unused.refuse_a_grid(table)
        self.table, self.cov, self.cov_kind, self.units = table, cov, cov_kind, units
        self.name, self.is_redshift_named = Path(path).name, redshift is not None
        self.chosen: dict[str, int] = {}
        self.notes: list[str] = []
        self.numeric = [i for i in range(len(table.columns)) if table.is_numeric(i)]
        if len(self.numeric) > 2 and table.is_whole(first := self.numeric[0]):
            is_counting = np.mean(np.diff(table.sample(first)) == 1) > 0.5 or len(self.numeric) > 3
            if is_counting and np.nanmedian(table.sample(self.numeric[1])) < _USUAL_REDSHIFTS:
                del self.numeric[0]  # the numbers of rows or objects, before the redshifts
        better = _unused.beside_heliocentric(table) if redshift is None else None
        self.z = table.numbers(self.choose("redshift", columns.REDSHIFT, redshift, better))
        _unused.heed_remarks(table, self.chosen["redshift"], self.is_redshift_named)

    @property
    def taken(self) -> list[int]:
        """The columns that have a role so far."""
        return [*self.chosen.values(), *self.table.attached.values()]

    @property
    def unused(self) -> list[int]:
        """The other columns of numbers."""
        return [index for index in self.numeric if index not in self.taken]

    def choose(
        self, role: str, names: columns.Names, given: Column, fallback: int | None = None
    ) -> int:
        """Return a role's column: as given or named, the fallback, or with no header the next."""
        last = max(self.chosen.values(), default=-1)
        following = [index for index in self.unused if index > last and not self.table.names]
        options = columns.find(self.table, role, names, given), fallback, *following
        if (index := next((one for one in options if one is not None), None)) is None:
            raise columns.UnclearColumn(role, self.table)
        self.chosen[role] = index
        return index

    def _factor(self, index: int, power: int = 1) -> Array | float | None:
        """Return what takes a column to our unit, if its name or metadata state one."""
        stated, label = self.table.unit(index), self.table.label(index)
        is_conformal = columns.name_of(self.table, index).endswith("1z")  # as H(z)/(1 + z)
        stretch = 1 + self.z if is_conformal else 1
        if stated is None:
            return stretch if is_conformal else None
        has_little_h = "h" in map(str, stated.bases)  # which astropy would take for an hour
        for unit in self.units:
            if (stated ** (1 / power)).is_equivalent(unit) and not has_little_h:
                return (stated ** (1 / power)).to(unit) * stretch
        raise ValueError(f"{label} is in {stated}, not {' or '.join(self.units)}.")

    def values(self, index: int, low: float, high: float, rows: Array | bool = True) -> Array:
        """Return the values, if they and the redshifts can be what they are said to be."""
        table, z, z_column = self.table, self.z, self.chosen["redshift"]
        self.factor = 1.0 if (factor := self._factor(index)) is None else factor
        y = table.numbers(index, rows) * self.factor
        if np.median(y) < low < np.median(z):
            swapped = f"{table.label(z_column)} and {table.label(index)}"
            raise ValueError(f"{swapped} look swapped. The order is redshift, value, error.")
        table.require(z >= 0, z_column, "is a negative redshift")
        table.require(z <= MAX_REDSHIFT, z_column, f"is past the redshift limit of {MAX_REDSHIFT}")
        mistake = "a distance in Mpc" if "mag" in self.units else "another quantity or unit"
        fault = f"is not between {low} and {high}: it may be {mistake}, or columns swapped"
        table.require(~((y < low) | (y > high)), index, fault)
        return y

    @np.errstate(all="ignore")
    def refuse_a_second_block(self, level: Callable[[Array, Array], Array]) -> None:
        """Refuse further rows that are printed beside the first, and would be dropped."""
        table, distance = self.table, self.chosen["value"] - self.chosen["redshift"]
        z = table.sample(self.chosen["redshift"])
        median_level = np.nanmedian(level(z, table.sample(self.chosen["value"])))
        for index in (i for i in self.unused if i + distance in self.unused):
            other = table.sample(index)
            is_alike = abs(level(other, table.sample(index + distance)) - median_level) < 0.7
            is_alike &= other < _USUAL_REDSHIFTS  # errors beside years may pass for rates
            if np.sum(is_alike & (abs(other - z) > 0.02)) > 0.6 * np.isfinite(other).sum():
                raise ValueError(
                    f"a second block of the table starts at {table.label(index)}. Move its rows "
                    "under the first."
                )

    def refuse_other_than_redshifts(self, z: Array, misfit: Callable[[Array], float]) -> None:
        """Refuse a column of 1 + z or of scale factors, given how badly any redshifts fit."""
        if self.is_redshift_named or len(z) < _FEWEST_TO_JUDGE:
            return
        if z.min() > 1:
            variable, meant = "1 + z", z - 1
        elif z.min() > 0 and z.max() <= 1:
            variable, meant = "the scale factor", 1 / z - 1
        else:
            return
        if misfit(meant) < misfit(z) / 2:
            raise BadFile(
                f"{self.table.label(self.chosen['redshift'])} fits the values as {variable}, and "
                "not as z. Convert it; or if it does hold redshifts, name it with",
                "redshift",
            )

    def errors(
        self, y: Array, family: columns.Names, given: Column | Sequence[Column]
    ) -> Array | None:
        """Return the errors. Beside a total matrix they are optional, and only a yardstick."""
        table, value = self.table, self.chosen["value"]
        is_needed = table.precision is None and (self.cov is None or self.cov_kind == "systematics")
        stems = columns.name_of(table, value) or "none", "|".join(family)
        several: Any = given if isinstance(given, list | tuple) else [given]
        attached = table.attached.get(value)  # an error in the value's own cell comes first
        names = columns.error_names(*stems) if attached is None else ()
        try:
            used = [self.choose("error", names, one, attached) for one in several]
        except columns.UnclearColumn:
            if is_needed:
                raise
            return None
        first = self.sigmas(used[0], y, rows=is_needed)
        self.errors_are_rough = columns.name_of(table, used[0]).endswith("diag")
        if not is_needed:
            del self.chosen["error"]
            return first if (first > 0).all() else None
        self.chosen["error"] = used[0]
        if given is None and self.errors_are_rough:
            advice = "Fit with the release's total covariance alone: pass it as"
            raise BadFile(f"{table.label(used[0])} is for plots only. {advice}", "cov")
        table.require(first > 0, used[0], "is not a positive error")
        labels = " ".join(map(table.label, used))
        if len(used) > 1 and all(re.search(side, labels) for side in columns.SIDES):
            raise ValueError("upper and lower errors do not add. Give their mean as one column.")
        if given is None and self.cov is None:
            used += _unused.further_errors(table, used[0], stems[0], self.unused)
            _unused.refuse_correlations(table, _unused.correlations(table))
        self.notes += [f"{table.label(index)} added in quadrature" for index in used[1:]]
        return np.hypot.reduce([first, *(self.sigmas(index, y) for index in used[1:])])

    def sigmas(self, index: int, y: Array, rows: Array | bool = True) -> Array:
        """Return a column of errors, variances or percentages as 1σ errors in our unit."""
        power = 2 if re.search(columns.VARIANCE, columns.name_of(self.table, index)) else 1
        cells = self.table.numbers(index, rows)
        errors = np.sign(cells) * abs(cells) ** (1 / power)
        if str(self.table.unit(index)) == "%" and "mag" not in self.units:
            return errors / 100 * y
        factor = self._factor(index, power)
        return errors * (self.factor if factor is None else factor)

    def covariance(self, errors: Array | None, smooth: Array | None) -> Covariance:
        """Return the total covariance. ``smooth`` are the values, if they lie on one curve."""
        if self.cov is None and self.table.precision is not None:
            return total_covariance(self.table.precision, "inverse", None)
        if self.cov is None:
            assert errors is not None
            self.notes.append("independent errors")
            return Covariance.from_errors(errors)
        with blame(self.cov):
            if not np.allclose(self.factor, 1):
                raise ValueError("the values had to be converted, so the matrix's unit is unclear.")
            matrix = read_matrix(Path(self.cov), len(self.z))
            if self.cov_kind is None:
                require_total(matrix, errors, self.errors_are_rough, self.z, smooth)
            total = total_covariance(matrix, self.cov_kind or "total", errors)
            if errors is not None and self.cov_kind in (None, "inverse"):
                require_row_order(total.errors, errors)
        self.notes.append(f"{self.cov_kind or 'total'} covariance from {Path(self.cov).name}")
        return total

    @property
    def about(self) -> dict[str, Any]:
        """The data set's name, and the choices as its notes."""
        chosen = [f"{role} from {self.table.label(index)}" for role, index in self.chosen.items()]
        return {"name": self.name, "notes": (*chosen, *self.notes)}
