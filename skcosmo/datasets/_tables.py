"""A table of cells, and reading them as numbers with errors that name the cell."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any
from warnings import catch_warnings

import numpy as np
lazy from astropy import units

from .._checks import Array
from .._units import Unit, as_floats, unit_of

#: Rows that are enough to tell a column's kind.
SAMPLE = 400
#: A "#" that starts a comment, and not a spreadsheet's #N/A or #DIV/0!.
COMMENT_MARK = r"#(?!N/A|[A-Z/0]+[!?])"
#: Square or round brackets, with what they hold.
BRACKETS = re.compile(r"\[(.*?)\]|\(((?:[^()]|\(.*?\))*)\)")
#: LaTeX's commands that only set a name's look.
MARKUP = r"\\((math|text)?(rm|bf|it)(?![a-z])|text|frac|times|left|right)"
_WITH_ERROR = re.compile(
    r"\s*([-+]?(?=[.,]?\d)\d*[.,]?(\d*))(?:\s*±\s*([\d.,eE-]+)| ?\(([\d.,]+)\))\s*"
)
_BLANK = re.compile(r"[\W_]*|\\(nodata|ldots|dots)")

type Cells = Sequence[str]


@dataclass
class Table:
    """Columns of cells, their names if the file has any, and each row's place in the file."""

    names: Cells | None
    columns: list[Any]
    places: Sequence[int] | Array
    place_word: str = "line"
    #: The text above the rows, and the comments among them.
    remarks: str = ""
    #: For a column of cells such as 78.7 ± 9.7, the column that its errors have moved to.
    attached: dict[int, int] = field(default_factory=dict)
    #: An inverse covariance that the file holds too.
    precision: Array | None = None

    def label(self, index: int) -> str:
        """Name a column as the user knows it."""
        index = next((value for value, error in self.attached.items() if error == index), index)
        return f"column {self.names[index]!r}" if self.names else f"column {index + 1}"

    def is_numeric(self, index: int) -> bool:
        """Tell a column of numbers from one of names or notes."""
        if self._holds_floats(index):
            return True
        cells = [str(cell) for cell in self.columns[index][:SAMPLE]]
        return mostly_numbers([cell for cell in cells if not _BLANK.fullmatch(cell)])

    def sample(self, index: int) -> Array:
        """Return a column's first rows, with NaN for any that is no number."""
        cells = self.columns[index][:SAMPLE]
        numbers = cells if self._holds_floats(index) else [number(str(cell)) for cell in cells]
        return np.array(numbers, dtype=float)

    def _holds_floats(self, index: int) -> bool:
        """Tell a column that is plain numbers already, with no mask and no unit."""
        cells = self.columns[index]
        return type(cells) is np.ndarray and cells.dtype == float and cells.ndim == 1

    def is_whole(self, index: int) -> bool:
        """Tell a column that has no fractions, as the numbers of rows and the names of objects."""
        return not (self.sample(index) % 1 > 0).any()

    def has_digits(self, index: int) -> Array:
        """Tell the cells that are meant as numbers, from blanks and dashes."""
        return np.array([any(map(str.isdigit, str(cell))) for cell in self.columns[index]])

    def numbers(self, index: int, rows: Any = True) -> Array:
        """Return a column as floats, which must be finite in these rows."""
        cells = self.columns[index]
        try:
            values = as_floats(cells, unit_of(cells))
        except ValueError:
            values = np.array([number(str(cell)) for cell in cells], dtype=float)
        self.require(np.isfinite(values) | np.logical_not(rows), index, "is not a finite number")
        return values

    def unit(self, index: int) -> Unit | None:
        """Return the unit that the file states for a column, in its metadata or its name."""
        name = self.names[index] if self.names else ""
        in_name = [*map("".join, BRACKETS.findall(name)), *re.findall(r"(?<![\d\\])\\?%", name)]
        stated = [unit_of(self.columns[index]), *map(parse_unit, in_name)]
        return next((unit for unit in stated if unit is not None), None)

    def require(self, valid: Array, index: int, fault: str) -> None:
        """Raise a ValueError that names the first cell of a column where ``valid`` is false."""
        if not valid.all():
            row = int(np.argmin(valid))
            cell = self.columns[index][row]
            shown = "a masked value" if np.ma.is_masked(cell) else repr(str(cell))
            place = f"{self.place_word} {self.places[row]}, {self.label(index)}"
            raise ValueError(f"{place}: {shown if str(cell) else 'an empty cell'} {fault}.")

    def split_errors(self) -> None:
        """Move the errors of cells such as 78.7 ± 9.7 and 35.56(7) to columns of their own."""
        for index, cells in enumerate(list(self.columns)):
            if self._holds_floats(index):
                continue
            if any(_WITH_ERROR.fullmatch(str(cell)) for cell in cells[:SAMPLE]):
                self.columns[index], errors = zip(*map(_value_and_error, cells), strict=True)
                self.attached[index] = len(self.columns)
                self.columns.append(errors)
                self.names = self.names and [*self.names, ""]


def _value_and_error(cell: Any) -> tuple[str, str]:
    text = str(cell)
    if not (found := ("±" in text or "(" in text) and _WITH_ERROR.fullmatch(text)):
        return text, ""
    value, decimals, after_sign, bracketed = found.groups()
    in_last_digits = bracketed and bracketed.isdecimal()
    return value, f"{bracketed}e-{len(decimals)}" if in_last_digits else after_sign or bracketed


@lru_cache
def parse_unit(text: str) -> Unit | None:
    """Return the unit that some brackets hold, or None if they hold a remark."""
    if re.fullmatch(r" *(z\w*|1\+z)? *", text):  # astropy would read zd as a zeptoday
        return None
    plain = text.replace(r"\,", " ").replace(r"\%", "%").replace("/sec", "/s")
    plain = re.sub(MARKUP + r"|[${}]|\bAB\b", "", plain)
    with catch_warnings(action="ignore"):  # of several slashes
        unit = units.Unit(plain, parse_strict="silent")
    is_number = unit.is_equivalent("") and unit != units.percent
    return None if isinstance(unit, units.UnrecognizedUnit) or is_number else unit


def number(cell: str) -> float | None:
    """Read a cell, with a decimal point or comma and any error after it, or return None."""
    value = _value_and_error(cell)[0].replace(",", ".").replace("D", "e")  # Fortran writes 1D-3
    try:
        return None if "_" in value else float(value)  # Python would read 1_000
    except ValueError:
        return None


def count_numbers(cells: Cells) -> int:
    """Count the numbers in some cells. One with its error holds two."""
    return sum((number(cell) is not None) + bool(_value_and_error(cell)[1]) for cell in cells)


def mostly_numbers(cells: Cells) -> bool:
    """Tell data from text."""
    return 2 * count_numbers(cells) > len(cells)
