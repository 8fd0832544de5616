"""Finding the table in delimited text, as people really save it. pandas reads its rows."""

import csv
import re
from collections import Counter
from collections.abc import Callable
from io import BytesIO

import numpy as np
import pandas as pd

from .._checks import MAX_ROWS, Array, require_count
from ._tables import BRACKETS, COMMENT_MARK, SAMPLE, Cells, Table, count_numbers, number, parse_unit

#: Tells a column's name that is a redshift's.
type IsRedshift = Callable[[str], object]

#: Tried in this order; a space stands for any white space.
_SEPARATORS = ";\t,|& "
_COMMENT = re.compile(rf'^[ \t]*"?(?:{COMMENT_MARK}|%|!|//).*| {COMMENT_MARK}.*', re.MULTILINE)
#: Each is replaced throughout, if the text has its key: a line break in a quoted cell; a lone
#: quote, as for "ditto"; the spaces in 78.7 ± 9.7 and 78.7 (9.7); LaTeX's rules and row ends.
_TIDYING = (
    ('"', r'((?<=[,;\t])"[^"\n]*)\n(?![^"\n]*[\d.][,;\t][-\d.])(?=[^"\n]*"[,;\t\n])', r"\1 "),
    ('"', r'(?m)^([^"\n]*)"([^"\n]*)$', r"\1'\2"),
    ("±", r" *± *", "±"),
    (" (", r"(?<=\d) +(?=\(\d*\.\d+\))", ""),
    ("\\", r"(?m)\\\\ *$|\\(hline|\w+rule)", ""),
)
#: A cell in a row of units between spaces.
_UNIT = re.compile(r"[(\[][^(\[]*[)\]]|\S+")
#: A name in a header between spaces.
_WORD = re.compile(rf"[^\s,(\[]+(?:\s*(?:{BRACKETS.pattern})|[^\s,])*")
_SUMMARY_ROW = re.compile(r"(grand )?(total|sum|mean|average):?", re.IGNORECASE)
_STACKED = "a second table starts at line {}, with other columns. Put each in a file of its own."


def read_delimited(text: str, is_redshift: IsRedshift) -> Table:
    """Read the one table in a text."""
    require_count(text.count("\n") + 1, "The number of lines", 1, MAX_ROWS)
    for key, pattern, replacement in _TIDYING:
        text = re.sub(pattern, replacement, text) if key in text else text
    lines = text.split("\n")
    n_marked = text.count("\n", 0, max(map(text.rfind, "#%!/")) + 1) + 1
    bare = _COMMENT.sub("", "\n".join(lines[:n_marked])).split("\n") + lines[n_marked:]
    sample = [*filter(str.strip, bare)][-SAMPLE:]
    separator, width = _layout(sample)
    data_lines = (n for n, line in enumerate(bare) if _is_data(_split(line, separator), width))
    if (first := next(data_lines, None)) is None:
        raise ValueError(_why_no_rows(text))
    header_line, names = _find_header(lines[:first], separator, width, is_redshift)
    below_header = range(header_line + 1, first) if names else ()
    for n in below_header:
        if count_numbers(_split(bare[n], separator)):
            first = min(first, n)  # a damaged row, which must not get lost
        else:
            names = _with_units(names or (), lines[n], separator)
    typical, last = _split(bare[first], separator), len(bare)
    while last > first + 1 and _is_footer(lines[last - 1], separator, typical):
        last -= 1

    body, nothing = np.array(bare[first:last], dtype=object), f'{separator} \t"'
    is_row = np.array([bool(line.strip(nothing)) for line in body])
    columns = _columns_of(body[is_row], separator, width, "." in "".join(sample))
    # A further header is a comment, or else it leaves no column of nothing but numbers.
    is_suspect = ~is_row | all(column.dtype == object for column in columns)
    is_kept = is_row.copy()
    suspects = (first + np.flatnonzero(is_suspect)).tolist()
    for n in (n for n in suspects if not lines[n].lstrip()[:1].isdigit()):
        if header := _as_header(lines[n], separator, width, is_redshift):
            if header != _as_header(lines[header_line], separator, width, is_redshift):
                raise ValueError(_STACKED.format(n + 1))
            is_kept[n - first] = False
    columns = [column[is_kept[is_row]] for column in columns]
    table = Table(names, columns, is_kept.nonzero()[0] + first + 1)
    table.remarks = "\n".join([*lines[:first], *(lines[n] for n in first + (~is_row).nonzero()[0])])
    _align(table, bare, separator, is_redshift)
    table.split_errors()
    return table


def _why_no_rows(text: str) -> str:
    if found := re.search(r"(?<![\d.])[\d.]+ *(±[^±,;&\t\n]+±|[_^]\{?[-+])\S*", text):
        return f"cells have two errors, as in {found[0]!r}. Combine them into one."
    hint = " Save it as UTF-8." if "\N{REPLACEMENT CHARACTER}" in text else ""
    return f"the file holds no rows of numbers.{hint}"


def _columns_of(lines: Array, separator: str, width: int, has_points: bool) -> list[Array]:
    """Read one column more than the table has, which shows rows that are too long."""
    frame = pd.read_csv(
        BytesIO("\n".join([separator.join("x" * (width + 1)), *lines]).encode()),
        sep=r"\s+" if separator == " " else separator,
        decimal="." if has_points or separator == "," else ",",
        usecols=range(width + 1),
        index_col=False,
        na_filter=False,
        low_memory=False,
        skipinitialspace=True,
    )
    return [column.to_numpy() for _, column in frame.items()]


def _align(table: Table, lines: list[str], separator: str, is_redshift: IsRedshift) -> None:
    """Match the names to the columns, refuse rows that would shift, and drop empty columns."""
    (*columns, beyond), names = table.columns, table.names
    width, filled = len(columns), [(column != "").any() for column in columns]
    numeric = [table.is_numeric(index) for index in range(width)]
    if names and len(names) == width + 1 and is_redshift(names[1]) and not table.is_whole(0):
        # The first word is a tag, as in "#CC z Hz errHz", or part of "heliocentric redshift".
        names = [both if is_redshift(both := " ".join(names[:2])) else names[1], *names[2:]]
    elif names and len(names) == width - 1 and is_redshift(names[0]) and table.is_whole(0):
        names = ["", *names]  # row names have no name
    # Rows may differ in length only in free text, such as references, after the numbers.
    free = [i for i in range(width) if sum(numeric[:i]) > 1 and not numeric[i]]
    required = min([i for i in free if filled[i] or not any(filled[i:])], default=width)
    if separator == " " and names and required < len(names) - 1:
        required = width  # a missing cell would shift the named columns that follow
    for row in ((columns[required - 1] == "") | (beyond != "")).nonzero()[0]:
        cells = _split(lines[table.places[row] - 1], separator)
        if len(cells) < required or (required == width and count_numbers(cells[width:][:1])):
            raise ValueError(
                f"line {table.places[row]} has {len(cells)} fields where the table has {width}. "
                "Is the file truncated, a value missing, or a second table stacked on it?"
            )
    kept = [index for index in range(width) if filled[index]]  # doubled or trailing separators
    if names and len(names) != len(kept):
        names = [names[index] if index < len(names) else "" for index in kept]
    table.names, table.columns = names, [columns[index] for index in kept]


def _with_units(names: Cells, line: str, separator: str) -> Cells:
    """Add to the names what a line under them holds: units, the rest of the names, or a rule."""
    text = line.lstrip("#!/ ")
    cells = _UNIT.findall(text) if separator == " " else _split(text, separator)
    units = [cell.strip("[]()-=: ") for cell in cells]
    if _COMMENT.match(line) and not all(parse_unit(unit) for unit in units if unit):
        return names  # a remark
    if len(units) == len(names):
        pairs = zip(names, units, strict=True)
        return [f"{name} [{unit}]" if unit else name for name, unit in pairs]
    if converted := {"mmag", "%"} & {*units}:
        raise ValueError(f"it is unclear which column is in {min(converted)}. Say so in its name.")
    return names


def _as_header(line: str, separator: str, width: int, is_redshift: IsRedshift) -> Cells | None:
    """Return the names in a line, or in a comment, if one of them is a redshift's."""
    is_comment = line.lstrip().startswith(tuple("#%!/"))
    text = line.lstrip().lstrip("#%!/").rpartition(":")[2] if is_comment else _COMMENT.sub("", line)
    as_typed = _split(text, separator)
    if count_numbers(as_typed):
        return None
    # Between spaces, brackets, a divisor and a percent sign stay with the name before them.
    text = re.sub(r" +(/) +| +(%)", r"\1\2", text)
    options = [] if separator == " " else [as_typed]
    if separator == " " or len(as_typed) != width:
        options.append([word[0].strip('"') for word in _WORD.finditer(text)])
    for cells in options:
        cells = cells if separator in ";,|&" or len(cells) == width else [*filter(None, cells)]
        is_short = not is_comment or len(cells) <= width + 1
        if sum(map(bool, cells)) > 1 and is_short and any(map(is_redshift, cells)):
            return cells
    return None


def _find_header(
    lines: list[str], separator: str, width: int, is_redshift: IsRedshift
) -> tuple[int, Cells | None]:
    """Return the nearest line above the data that names the columns, and the names."""
    for n in reversed(range(len(lines))):
        if names := _as_header(lines[n], separator, width, is_redshift):
            above = [_split(_COMMENT.sub("", line), separator) for line in lines[:n]]
            if sum(count_numbers(cells) > 1 for cells in above) > 2:
                raise ValueError(_STACKED.format(n + 1))
            return n, names
    # Names that we do not know are still names: the columns' order cannot be assumed.
    for n in reversed(range(len(lines))):
        cells = _as_header(_COMMENT.sub("", lines[n]), separator, width, bool)
        if cells and len(cells) == width:
            return n, cells
    return 0, None


def _is_data(cells: Cells, width: int) -> bool:
    """Tell the first row of data, even a damaged one, from a title."""
    count = count_numbers(cells)
    if count == 1:
        return len(cells) == width and number(cells[0]) is not None and not cells[0].isdecimal()
    return count > 1 and (count >= sum(map(bool, cells)) or len(cells) >= width)


def _is_footer(line: str, separator: str, typical: Cells) -> bool:
    """Tell a closing remark from a row that was cut short, or has footnote marks."""
    cells = _split(line, separator) if not _COMMENT.match(line) else []
    if len(cells) == len(typical) and re.match(r"\d+[.,]\d", cells[0]):
        return False
    if not (count := count_numbers(cells)) or _SUMMARY_ROW.fullmatch(cells[0]):
        return True
    return count == 1 and number(cells[0]) is None and number(typical[0]) is not None


def _split(line: str, separator: str) -> Cells:
    line = " ".join(line.split()) if separator == " " else line
    return [*map(str.strip, next(csv.reader([line], delimiter=separator, skipinitialspace=True)))]


def _layout(lines: list[str]) -> tuple[str, int]:
    """Return the separator that lines up the most numbers, and the usual number of fields."""
    text = "".join(lines) + " "  # white space of any kind is always tried
    shapes = {option: _shape(lines, option) for option in _SEPARATORS if option in text}
    separator = max(shapes, key=lambda option: shapes[option][0])
    return separator, shapes[separator][1]


def _shape(lines: list[str], separator: str) -> tuple[int, int]:
    """Return how many numbers this separator lines up, and the usual number of fields."""
    numbers: Counter[int] = Counter()
    for cells in (_split(line, separator) for line in lines):
        if (count := count_numbers(cells)) > 1:
            # Beyond three, white space would win by also finding the years in references.
            numbers[len(cells)] += min(count, 3)
    width, count = numbers.most_common(1)[0] if numbers else (0, 0)
    return count, width
