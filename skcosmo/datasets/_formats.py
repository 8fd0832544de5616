"""Opening a file, and handing each format to the library that reads it."""

import re
import zlib
from io import BytesIO, TextIOWrapper
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
lazy from astropy.io import fits
lazy from astropy.table import Table as AstropyTable

from .._checks import MAX_ROWS, require_count
from ._bad_file import BadFile
from ._delimited import IsRedshift, read_delimited
from ._tables import Table

FITS = b"SIMPLE  ="
#: What each of astropy's text formats holds, and no other.
_SIGNATURES = {
    "ecsv": r"\A\s*# %ECSV",
    "cds": r"Byte-by-byte Description",
    "latex": r"\\begin\{tabular|\\startdata",
    "ipac": r"\A(\\.*\n|\n)*(\|.*\n){1,4} +\S",
}
_NOT_DATA = {
    r"\s*<(!doctype|html|head|body)": "a web page, and not the data. Download the raw file",
    r"version \S+git-lfs": "a Git LFS pointer, and not the data. Fetch that with `git lfs pull`",
}
#: Space and rules after a row, and headings across the table.
_LATEX_LAYOUT = r"(?<=\\\\)\s*(\[.*?\]|\\hline|\\\w+rule)+|^\s*\\multicolumn[^&]*$"
_SPELLINGS = {
    "\N{MINUS SIGN}": "-",
    "\N{NO-BREAK SPACE}": " ",
    "+/-": "±",
    r"\pm": "±",
    "$": "",
    r"\,": " ",
}


def read_bytes(path: Path) -> bytes:
    """Return a file's contents, unpacked if they are compressed."""
    with pd.io.common.get_handle(path, "rb", compression="infer", is_text=False) as opened:
        try:
            return opened.handle.read()
        except (EOFError, OSError, zlib.error) as error:
            raise ValueError(f"the file cannot be unpacked ({error}).") from error


def refuse_a_stand_in(path: Path) -> None:
    """Refuse what a download gives in place of a file, whatever the file's format."""
    with path.open(encoding="utf-8-sig", errors="replace") as opened:
        start = opened.read(1000)
    for pattern, what in _NOT_DATA.items():
        if re.match(pattern, start, re.IGNORECASE):
            raise ValueError(f"the file is {what}.")


def as_text(contents: bytes) -> str:
    """Return the text of a file that could hold data."""
    text = TextIOWrapper(BytesIO(contents), "utf-8-sig", errors="replace").read()
    if "\0" in text:
        raise ValueError("the file is binary, or UTF-16. Save it as UTF-8 text, such as CSV.")
    if not text or text.isspace():
        raise ValueError("the file is empty.")
    for spelling, plain in _SPELLINGS.items():
        text = text.replace(spelling, plain)
    return text


def read_table(path: Path, is_redshift: IsRedshift) -> Table:
    """Read a table of any format. A header is a line that names a redshift."""
    refuse_a_stand_in(path)
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods"):
        return read_delimited(_only_sheet(path), is_redshift)
    if (contents := read_bytes(path)).startswith(FITS):
        return _read_fits(contents)
    text, readme = as_text(contents), path.with_name("ReadMe")
    forms = (name for name, sign in _SIGNATURES.items() if re.search(sign, text[: 2**16]))
    form = next(forms, None)
    if form == "latex":
        return read_delimited(_latex_cells(text), is_redshift)
    if form:
        return _from_astropy(_with_astropy(_filled_lines(text), f"ascii.{form}"))
    described = f"Byte-by-byte.*{re.escape(path.name.removesuffix('.gz'))}"
    if readme.is_file() and re.search(described, as_text(read_bytes(readme))):
        return _from_astropy(_with_astropy(str(path), "ascii.cds", readme=str(readme)))
    # SNANA's keys go, and its other lines are comments.
    if re.search(r"(?im)^\s*VARNAMES:", text[: 2**20]):
        text = re.sub(r"(?im)^[ \t]*(VARNAMES|SN|ROW|GAL):|^[ \t]*\w+:.*", "", text)
    return read_delimited(text, is_redshift)


def _filled_lines(text: str) -> list[str]:
    return [line for line in text.split("\n") if line.strip()]


def _latex_cells(text: str) -> str:
    """Return the cells as delimited text, since units and errors are among them."""
    if len(re.findall(_SIGNATURES["latex"], text)) > 1:
        raise ValueError("the file holds several tables. Join them, or put each in its own.")
    if found := re.search(r"(?s)\\tablehead\s*\{(.*)\}[^}]*\\startdata(.*)\\enddata", text):
        # astropy takes only one row in a deluxetable's head, but any number in a tabular.
        head = " ".join(found[1].replace(r"\colhead", "").split()).split(r"\\")
        names = [rf"{row} \\" for row in head if row.strip()]
        text = "\n".join([r"\begin{tabular}", *names, found[2], r"\end{tabular}"])
    lines = [re.sub(_LATEX_LAYOUT, "", line).strip() for line in _filled_lines(text)]
    rows = _with_astropy(lines, "ascii.latex", converters={"*": str}).to_pandas()
    return rows.to_csv(sep="\t", index=False)


def _only_sheet(path: Path) -> str:
    try:
        sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=str)
    except ImportError as error:
        raise ValueError(f"spreadsheets need scikit-cosmology[excel] ({error}).") from error
    except BadZipFile as error:
        raise ValueError(f"the spreadsheet is damaged or truncated ({error}).") from error
    used = [
        name
        for name, sheet in sheets.items()
        if sheet.map(lambda cell: str(cell)[:1].isdigit()).sum().sum() > 5
    ]
    if len(used) > 1:
        raise ValueError(f"the sheets {used} all hold tables. Save the one that you mean alone.")
    return as_text(sheets[[*used, *sheets][0]].to_csv(sep="\t", header=False, index=False).encode())


def _with_astropy(source: Any, form: str, **options: Any) -> Any:
    options |= {"guess": False} if form.startswith("ascii") else {}
    try:
        return AstropyTable.read(source, format=form, **options)
    except (IndexError, OSError, TypeError, ValueError) as error:
        hint = " Is it truncated?" if form in ("fits", "ascii.ecsv") else ""  # nobody types these
        raise ValueError(f"astropy cannot read it as {form} ({error}).{hint}") from error


def _from_astropy(table: Any) -> Table:
    require_count(len(table), "The number of rows", 1, MAX_ROWS)
    return Table(table.colnames, list(table.itercols()), range(1, len(table) + 1), "row")


def fits_data(contents: bytes) -> np.ndarray:
    """Return the one image or table of a FITS file."""
    try:
        found = [np.asarray(hdu.data) for hdu in fits.HDUList.fromstring(contents) if hdu.size]
    except (OSError, TypeError, ValueError) as error:
        raise ValueError(f"the FITS file is damaged or truncated ({error}).") from error
    if len(found) != 1:
        advice = "Save the one that you mean alone." if found else "Is it truncated?"
        raise ValueError(f"the FITS file holds {len(found)} tables or images, not one. {advice}")
    return found[0]


def _read_fits(contents: bytes) -> Table:
    if (image := fits_data(contents)).dtype.names:
        return _from_astropy(_with_astropy(BytesIO(contents), "fits"))
    if image.ndim != 2 or image.shape[0] != image.shape[1] or np.allclose(image[0], image[:, 0]):
        raise BadFile("the FITS file holds an image, not a table. A matrix goes in", "cov")
    # Union3's layout: the inverse covariance, with z above it and the moduli to its left.
    columns, precision = [image[0, 1:], image[1:, 0]], image[1:, 1:].astype(float)
    return Table(["z", "mu"], columns, range(1, len(image)), "row", precision=precision)
