"""A table of cells, and reading them as numbers with errors that name the cell."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from .._checks import Array
from .._units import as_floats

#: Rows that are enough to tell a column's kind.
SAMPLE = 400
#: A "#" that starts a comment, and not a spreadsheet's #N/A or #DIV/0!.
COMMENT_MARK = r"#(?!N/A|[A-Z/0]+[!?])"

Cells: TypeAlias = Sequence[str]


@dataclass
class Table:
    """Columns of cells, their names if the file has any, and each row's place in the file."""

    names: Cells | None
    columns: Sequence[Any]
    places: Sequence[int]
    place_word: str = "line"

    def label(self, index: int) -> str:
        """Name a column as the user knows it."""
        return f"column {self.names[index]!r}" if self.names else f"column {index + 1}"

    def is_numeric(self, index: int) -> bool:
        """Tell a column of numbers from one of names or notes."""
        return mostly_numbers([str(cell) for cell in self.columns[index][:SAMPLE]])

    def numbers(self, index: int, unit: str | None = None) -> Array:
        """Return a column as finite floats."""
        cells = self.columns[index]
        try:
            values = as_floats(cells, unit)
        except ValueError:
            if getattr(cells, "unit", None):
                raise ValueError(f"{self.label(index)} is in {cells.unit}, not {unit}.") from None
            values = np.array([number(str(cell)) for cell in cells], dtype=float)
        self.require(np.isfinite(values), index, "is not a finite number")
        return values

    def require(self, valid: Array, index: int, fault: str) -> None:
        """Raise a ValueError that names the first cell of a column where ``valid`` is false."""
        if not valid.all():
            row = int(np.argmin(valid))
            cell = self.columns[index][row]
            shown = "a masked value" if np.ma.is_masked(cell) else repr(str(cell))
            shown = shown if str(cell) else "an empty cell"
            place = f"{self.place_word} {self.places[row]}"
            raise ValueError(f"{place}, {self.label(index)}: {shown} {fault}.")


def read_text(path: Path) -> str:
    """Return the text of a file that is neither empty nor binary."""
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise ValueError("the file is binary, or UTF-16. Save it as UTF-8 text, such as CSV.")
    if not text or text.isspace():
        raise ValueError("the file is empty.")
    return text.replace("\N{MINUS SIGN}", "-").replace("\N{NO-BREAK SPACE}", " ")


def number(cell: str) -> float | None:
    """Read a cell, with a decimal point or comma, or return None."""
    try:
        return float(cell.replace(",", ".").replace("D", "e")) if "_" not in cell else None
    except ValueError:
        return None


def count_numbers(cells: Cells) -> int:
    """Count the cells that are numbers."""
    return sum(number(cell) is not None for cell in cells)


def mostly_numbers(cells: Cells) -> bool:
    """Tell data from text."""
    return 2 * count_numbers(cells) > len(cells)
