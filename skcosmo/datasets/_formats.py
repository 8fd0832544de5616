"""Telling a table's format, and reading those that describe themselves."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._checks import MAX_ROWS, require_count
from ._delimited import assemble, read_delimited
from ._tables import Cells, Table, read_text

_QUOTED_CELL = re.compile(r'"(?<=[,;\t]")[^"]*"(?=[,;\t\n])')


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
    return read_delimited(numbered, is_redshift)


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
    rows: list[tuple[int, Cells]] = [
        (n, row[1:]) for n, row in keyed if row and row[0].upper() in ("SN:", "ROW:")
    ]
    return assemble(names, rows, len(names), len(names))
