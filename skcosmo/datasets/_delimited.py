"""Finding the table in delimited text, as people really save it."""

import csv
import re
from collections import Counter
from collections.abc import Callable

from ._tables import COMMENT_MARK, SAMPLE, Cells, Table, count_numbers, mostly_numbers, number

#: Tried in this order; a space stands for any white space.
_SEPARATORS = ";\t,| "
#: A unit after a name, where white space also separates the names.
_UNIT = re.compile(r"\s+(\[.*?\]|\(.*?\))")
_COMMENT = re.compile(rf'\s*"?({COMMENT_MARK}|%|!|//)')
_SUMMARY_ROW = re.compile(r"(grand )?(total|sum|mean|average):?", re.IGNORECASE)


def read_delimited(lines: list[tuple[int, str]], is_redshift: Callable[[str], bool]) -> Table:
    """Read numbered lines of text, none of them blank."""
    body = [(n, line) for n, line in lines if not _COMMENT.match(line)]
    sample = [line for _, line in body[-SAMPLE:]]
    separator = max(_SEPARATORS, key=lambda option: _shape(sample, option)[0])
    _, width = _shape(sample, separator)
    split = _split([line for _, line in body], separator)
    rows = [(n, cells) for (n, _), cells in zip(body, split, strict=True) if any(cells)]

    first = next((n for n, cells in rows if _is_data(cells, width)), None)
    if first is None:
        raise ValueError("the file holds no rows of numbers.")
    header_line, names = _find_header(lines, first, separator, width, is_redshift)
    rows = [(n, cells) for n, cells in rows if n > (header_line or first - 1) and cells != names]
    while rows[0][0] < first and not count_numbers(rows[0][1]):
        del rows[0]  # units, or a rule under the header
    while len(rows) > 1 and _is_footer(rows[-1][1], rows[0][1]):
        del rows[-1]

    numeric = [
        mostly_numbers([cells[i] for _, cells in rows[:SAMPLE] if i < len(cells)])
        for i in range(width)
    ]
    if names and len(names) == width + 1 and numeric[0] and is_redshift(names[1]):
        names = names[1:]  # a tag before the names, as in "#CC z Hz errHz"
    elif names and len(names) == width - 1 and not numeric[0] and is_redshift(names[0]):
        names = ["", *names]  # row names have no name
    # Rows may differ in length only in free text, such as references, after the numbers.
    filled = [any(cells[i] for _, cells in rows[:SAMPLE] if i < len(cells)) for i in range(width)]
    free = [i for i in range(width) if sum(numeric[:i]) > 1 and not numeric[i]]
    required = min([i for i in free if filled[i] or not any(filled[i:])], default=width)
    if separator == " " and names and required < len(names) - 1:
        required = width  # a missing cell would shift the named columns that follow
    return assemble(names, rows, width, required)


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
        comment = _COMMENT.match(line)
        text = line.lstrip().lstrip("#%!/") if comment else line
        text = text.partition(":")[2] if comment and ":" in text else text
        options = (_split([text], separator), _split([_UNIT.sub("", text.replace(",", " "))], " "))
        for (cells,) in options[separator == " " :]:
            cells = cells if separator in ";,|" or len(cells) == width else (*filter(None, cells),)
            if count_numbers(cells) or sum(map(bool, cells)) < 2:
                continue
            if any(map(is_redshift, cells)) and (not comment or len(cells) <= width + 1):
                return n, cells
            if not comment and len(cells) == width:
                unknown.append((n, cells))
    # Names that we do not know are still names: the columns' order cannot be assumed.
    return unknown[0] if unknown else (0, None)


def assemble(names: Cells | None, rows: list[tuple[int, Cells]], width: int, least: int) -> Table:
    """Turn numbered rows into columns. A row needs ``least`` of the usual ``width`` cells."""
    if not rows:
        raise ValueError("the file holds no rows of numbers.")
    for n, cells in rows:
        if len(cells) < least or (least == width < len(cells) and count_numbers(cells[width:][:1])):
            raise ValueError(
                f"line {n} has {len(cells)} fields where the table has {width}. "
                "Is the file truncated, or a value missing?"
            )
    columns = [[cells[i] if i < len(cells) else "" for _, cells in rows] for i in range(width)]
    kept = [i for i in range(width) if any(columns[i])]  # doubled or trailing separators
    if names and len(names) != len(kept):
        names = [names[i] if i < len(names) else "" for i in kept]
    return Table(names, [columns[i] for i in kept], [n for n, _ in rows])


def _is_data(cells: Cells, width: int) -> bool:
    """Tell the first row of data, even a damaged one, from a title."""
    count = count_numbers(cells)
    if count == 1:
        return len(cells) == width and number(cells[0]) is not None and not cells[0].isdecimal()
    return count > 1 and (count == sum(map(bool, cells)) or len(cells) >= width)


def _is_footer(cells: Cells, typical: Cells) -> bool:
    """Tell a closing remark from a row that was cut short."""
    if _SUMMARY_ROW.fullmatch(cells[0]):
        return True
    count, starts_with_text = count_numbers(cells), number(cells[0]) is None
    return count == 0 or (count == 1 and starts_with_text and number(typical[0]) is not None)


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
    # Tuples of text cost the garbage collector nothing, which halves the time of a long file.
    return [tuple(map(str.strip, cells)) for cells in rows]


def _shape(lines: list[str], separator: str) -> tuple[int, int]:
    """Return how many numbers this separator lines up, and the usual number of fields."""
    numbers: Counter[int] = Counter()
    for cells in _split(lines, separator):
        if (count := count_numbers(cells)) > 1:
            # Beyond three, white space would win by also finding the years in references.
            numbers[len(cells)] += min(count, 3)
    width, count = numbers.most_common(1)[0] if numbers else (0, 0)
    return count, width
