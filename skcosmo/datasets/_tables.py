"""Finding the table in a file as people really save it."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .._checks import MAX_ROWS, Array, as_floats, require_count

#: Tried in this order; a space stands for any white space.
_SEPARATORS = ";\t,| "
#: A unit after a name, where white space also separates the names.
_UNIT = re.compile(r"\s+(\[.*?\]|\(.*?\))")
_SAMPLE = 400
#: A "#" that starts a comment, and not a spreadsheet's #N/A or #DIV/0!.
COMMENT_MARK = r"#(?!N/A|[A-Z/0]+[!?])"
_COMMENT = re.compile(rf'\s*"?({COMMENT_MARK}|%|!|//)')
_SUMMARY_ROW = re.compile(r"(grand )?(total|sum|mean|average):?", re.IGNORECASE)
_QUOTED_CELL = re.compile(r'(?<=[,;\t])"[^"]*"(?=[,;\t\n])')

Cells = list[str]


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
        return mostly_numbers([str(cell) for cell in self.columns[index][:_SAMPLE]])

    def numbers(self, index: int, *unit: str) -> Array:
        """Return a column as finite floats."""
        cells = self.columns[index]
        try:
            values = as_floats(cells, *unit)
        except ValueError:
            if getattr(cells, "unit", None):
                raise ValueError(
                    f"{self.label(index)} is in {cells.unit}, not {unit[0]}."
                ) from None
            values = np.array([_number(str(cell)) for cell in cells], dtype=float)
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


def read_table(path: Path, is_redshift: Callable[[str], bool]) -> Table:
    """Read a FITS, ECSV, SNANA or delimited table. A header is a line that names a redshift."""
    if {".fits", ".fit"} & set(map(str.lower, path.suffixes)):
        return _read_with_astropy(path, "fits")
    # A quoted cell may hold a line break.
    lines = _QUOTED_CELL.sub(lambda cell: cell[0].replace("\n", " "), read_text(path)).split("\n")
    require_count(len(lines), "The number of lines", 1, MAX_ROWS)
    if next(filter(str.strip, lines)).startswith("# %ECSV"):
        return _read_with_astropy([line for line in lines if line.strip()], "ascii.ecsv")
    numbered = [(n, line) for n, line in enumerate(lines, 1) if line.strip()]
    for _, line in numbered:
        if line.lstrip()[:9].upper() == "VARNAMES:":
            return _read_snana(line.split()[1:], numbered)
    return _read_delimited(numbered, is_redshift)


def _read_with_astropy(source: Any, form: str) -> Table:
    from astropy.table import Table as AstropyTable  # half a second to import

    try:
        table = AstropyTable.read(source, format=form)
    except FileNotFoundError:
        raise
    except (OSError, TypeError, ValueError) as error:
        raise ValueError(f"the table is damaged or truncated ({error}).") from error
    require_count(len(table), "The number of rows", 1, MAX_ROWS)
    return Table(table.colnames, list(table.itercols()), range(1, len(table) + 1), "row")


def _read_snana(names: Cells, lines: list[tuple[int, str]]) -> Table:
    keyed = [(n, line.partition("#")[0].split()) for n, line in lines]
    rows = [(n, cells[1:]) for n, cells in keyed if cells and cells[0].upper() in ("SN:", "ROW:")]
    return _assemble(names, rows, len(names), len(names))


def _read_delimited(lines: list[tuple[int, str]], is_redshift: Callable[[str], bool]) -> Table:
    body = [(n, line) for n, line in lines if not _is_comment(line)]
    sample = [line for _, line in body[-_SAMPLE:]]
    separator = max(_SEPARATORS, key=lambda option: _shape(sample, option)[0])
    _, width = _shape(sample, separator)
    split = _split([line for _, line in body], separator)
    rows = [(n, cells) for (n, _), cells in zip(body, split, strict=True) if any(cells)]

    def looks_like_data(cells: Cells) -> bool:
        count = _count_numbers(cells)
        return count >= 2 and (count == sum(map(bool, cells)) or len(cells) >= width)

    first = next((n for n, cells in rows if looks_like_data(cells)), None)
    if first is None:
        raise ValueError("the file holds no rows of numbers.")
    header_line, names = _find_header(lines, first, separator, width, is_redshift)
    rows = [(n, cells) for n, cells in rows if n > (header_line or first - 1) and cells != names]
    while rows[0][0] < first and not _count_numbers(rows[0][1]):
        del rows[0]  # units, or a rule under the header
    while len(rows) > 1 and _is_footer(rows[-1][1], rows[0][1]):
        del rows[-1]

    numeric = [
        mostly_numbers([cells[i] for _, cells in rows[:_SAMPLE] if i < len(cells)])
        for i in range(width)
    ]
    if names and len(names) == width + 1 and numeric[0] and is_redshift(names[1]):
        names = names[1:]  # a tag before the names, as in "#CC z Hz errHz"
    elif names and len(names) == width - 1 and not numeric[0] and is_redshift(names[0]):
        names = ["", *names]  # row names have no name
    # Rows may differ in length only in free text, such as references, after the numbers.
    filled = [any(cells[i] for _, cells in rows[:_SAMPLE] if i < len(cells)) for i in range(width)]
    free = [i for i in range(width) if sum(numeric[:i]) > 1 and not numeric[i]]
    required = min([i for i in free if filled[i] or not any(filled[i:])], default=width)
    if separator == " " and names and required < len(names) - 1:
        required = width  # a missing cell would shift the named columns that follow
    return _assemble(names, rows, width, required)


def _find_header(
    lines: list[tuple[int, str]],
    first: int,
    separator: str,
    width: int,
    is_redshift: Callable[[str], bool],
) -> tuple[int, Cells | None]:
    """Return the nearest line above the data that names the columns, comments included."""
    unknown: list[tuple[int, Cells]] = []
    for n, line in reversed([(n, line) for n, line in lines if n < first]):
        comment = _is_comment(line)
        text = line.lstrip().lstrip("#%!/") if comment else line
        text = text.partition(":")[2] if comment and ":" in text else text
        options = (_split([text], separator), _split([_UNIT.sub("", text.replace(",", " "))], " "))
        for (cells,) in options[separator == " " :]:
            cells = cells if separator in ";,|" or len(cells) == width else [*filter(None, cells)]
            if _count_numbers(cells) or sum(map(bool, cells)) < 2:
                continue
            if any(map(is_redshift, cells)) and (not comment or len(cells) <= width + 1):
                return n, cells
            if not comment and len(cells) == width:
                unknown.append((n, cells))
    # Names that we do not know are still names: the columns' order cannot be assumed.
    return unknown[0] if unknown else (0, None)


def _assemble(names: Cells | None, rows: list[tuple[int, Cells]], width: int, least: int) -> Table:
    if not rows:
        raise ValueError("the file holds no rows of numbers.")
    for n, cells in rows:
        if len(cells) < least or (
            least == width < len(cells) and _count_numbers(cells[width:][:1])
        ):
            raise ValueError(
                f"line {n} has {len(cells)} fields where the table has {width}. "
                "Is the file truncated, or a value missing?"
            )
    columns = [[cells[i] if i < len(cells) else "" for _, cells in rows] for i in range(width)]
    kept = [i for i in range(width) if any(columns[i])]  # doubled or trailing separators
    if names and len(names) != len(kept):
        names = [names[i] if i < len(names) else "" for i in kept]
    return Table(names, [columns[i] for i in kept], [n for n, _ in rows])


def _is_comment(line: str) -> bool:
    return bool(_COMMENT.match(line))


def _is_footer(cells: Cells, typical: Cells) -> bool:
    """Tell a closing remark from a row that was cut short."""
    if _SUMMARY_ROW.fullmatch(cells[0]):
        return True
    count, starts_with_text = _count_numbers(cells), _number(cells[0]) is None
    return count == 0 or (count == 1 and starts_with_text and _number(typical[0]) is not None)


def _split(lines: list[str], separator: str) -> list[Cells]:
    lines = [re.split(f" {COMMENT_MARK}", line)[0] if "#" in line else line for line in lines]
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    # Line by line where there are quotes, so that a stray one cannot swallow the next rows.
    rows = (
        next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        if '"' in line
        else line.split(separator)
        for line in lines
    )
    return [[cell.strip() for cell in cells] for cells in rows]


def _shape(lines: list[str], separator: str) -> tuple[int, int]:
    """Return how many numbers this separator lines up, and the usual number of fields."""
    numbers: Counter[int] = Counter()
    for cells in _split(lines, separator):
        if (count := _count_numbers(cells)) > 1:
            # Beyond three, white space would win by also finding the years in references.
            numbers[len(cells)] += min(count, 3)
    width, count = numbers.most_common(1)[0] if numbers else (0, 0)
    return count, width


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", ".").replace("D", "e")) if "_" not in cell else None
    except ValueError:
        return None


def _count_numbers(cells: Cells) -> int:
    return sum(_number(cell) is not None for cell in cells)


def mostly_numbers(cells: Cells) -> bool:
    """Tell data from text."""
    return 2 * _count_numbers(cells) > len(cells)
