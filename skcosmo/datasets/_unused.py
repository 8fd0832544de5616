"""Accounting for what else a table holds. Whatever could change the result is used or refused."""

import re

import numpy as np

from . import _columns as columns
from ._bad_file import BadFile
from ._tables import SAMPLE, Table

#: What marks an error's name; and the errors that releases list beside one which includes them.
_OF_AN_ERROR = f"({columns.ERROR}|systematics?|syst?|statistical|stat(?!us|e)|scatter)s?"
_COMPONENTS = "raw|vpec|lens|int|diag"
#: The dilations α, which BAO papers print beside the distances that follow from them.
_REPEATS = "alpha|q?(iso|ap|par|perp)$"
_CORRELATION = r"(rho|corr|correlation)(coeff?.*|next|prev.*|ij|\d+)?|r"
_CHANGES_MEANING = re.compile(
    r"(?im)mmag|[\[(]%[\])]|per ?cent\b|\bvariance|σ²|/ *\(1 ?\+ ?z\)"
    r"|scale factor|^\W*a\W+(H|mu?)\b"
)


def beside_heliocentric(table: Table) -> int | None:
    """Return the better redshift under an unknown name, if the only known one is heliocentric."""
    helio = columns.matches(table, columns.HELIOCENTRIC)
    if not helio or columns.matches(table, "|".join(columns.REDSHIFT)):
        return None
    z = table.sample(helio[0])
    others = columns.matches(table, f"(?!({columns.HELIOCENTRIC})$)(z|redshift).*")
    close = [i for i in others if np.mean(abs(table.sample(i) - z) < 0.01 * (1 + z)) > 0.9]
    if len(close) > 1:
        raise columns.UnclearColumn("redshift", table, close)
    if not close:
        raise _heliocentric(table, helio[0])
    return close[0]


def _heliocentric(table: Table, redshift: int) -> ValueError:
    return BadFile(
        f"the only redshift, {table.label(redshift)}, is heliocentric, which biases nearby "
        "distances, so it must be asked for. Name it with",
        "redshift",
    )


def heed_remarks(table: Table, redshift: int, is_asked_for: bool) -> None:
    """Refuse what a file says in words, if its columns' names do not say it."""
    remarks = "" if table.names else table.remarks
    on_redshift = getattr(table.columns[redshift], "description", None) or remarks
    is_heliocentric = re.search(r"(?i)helio|\bz_?(hel|sun)", on_redshift)
    if is_heliocentric and not (is_asked_for or "cmb" in on_redshift.lower()):
        raise _heliocentric(table, redshift)
    if found := _CHANGES_MEANING.search(remarks):
        raise ValueError(
            f"the comments mention {found[0].strip('# ')!r}, but not in a line that names the "
            "columns. Put one above the rows, such as 'z value error', with any units in brackets."
        )


def further_errors(table: Table, error: int, values: str, unused: list[int]) -> list[int]:
    """Return the columns that add to the chosen error. Refuse any of which that is unclear."""
    name, first = columns.name_of(table, error), table.sample(error)
    if re.search(columns.FINAL, name):
        return []
    stripped = {i: re.sub(_OF_AN_ERROR, "", columns.name_of(table, i)) for i in unused}
    all_names = {columns.name_of(table, index) for index in range(len(table.columns))}
    same_stems = f"{values}|{re.sub(_OF_AN_ERROR, '', name)}"
    of_others = {other for other in all_names if not re.fullmatch(same_stems, other)} - {""}
    others = [
        index
        for index, stem in stripped.items()
        if stem != columns.name_of(table, index) or re.fullmatch(f"[de]({same_stems}).+", stem)
        if stem not in of_others and not re.search(f"^(z|redshift|vpec)|.({_COMPONENTS})$", stem)
        if 0.02 < np.nanmedian(abs(table.sample(index)) / first) < 50
    ]
    if not table.names and error + 1 in unused:
        after = table.sample(error + 1)
        is_probability = 0.9 < np.nanmax(after) <= 1  # as in Union2.1's last column
        is_alike = 0.1 < np.nanmedian(after / first) < 10
        others = [error + 1] if is_alike and not is_probability else []
    parts = [table.sample(index) for index in others]
    if not others or np.allclose(np.hypot.reduce(parts), first, rtol=0.1):
        return []
    are_statistical = all(re.search(columns.STATISTICAL, columns.name_of(table, i)) for i in others)
    if are_statistical and np.all(parts <= 1.05 * first):
        return []
    are_systematic = all(re.search(columns.SYSTEMATIC, columns.name_of(table, i)) for i in others)
    is_no_total = re.search(columns.STATISTICAL, name) or np.any(parts > first)
    if are_systematic and is_no_total:
        return others
    raise BadFile(
        f"{table.label(others[0])} looks like a second error beside {table.label(error)}. Pass the "
        "total covariance; or choose one, or several to add, with",
        "error",
    )


def correlations(table: Table, names: str = _CORRELATION) -> list[int]:
    """Return the columns that are named like a correlation, and could be one."""
    possible = [
        index
        for index in columns.matches(table, names)
        if np.nanmax(abs(table.sample(index)), initial=0) <= 1
        if any(re.fullmatch(r"\W*[\d.,]+\W*", str(cell)) for cell in table.columns[index][:SAMPLE])
        or table.is_numeric(index)
    ]
    return [*possible, *columns.matches(table, "cov(ariance)?"), *_matrix_beside(table)]


def _matrix_beside(table: Table) -> list[int]:
    """Return the first column of a symmetric matrix that is printed beside the rows, if any."""
    n_rows, n_columns = len(table.places), len(table.columns)
    if not 1 < n_rows <= min(n_columns - 2, SAMPLE):
        return []
    block = np.array([table.sample(index) for index in range(n_columns - n_rows, n_columns)])
    is_matrix = (block.diagonal() > 0).all() and np.ptp(block) > 0 and np.allclose(block, block.T)
    return [n_columns - n_rows] if is_matrix else []


def refuse_measurements(table: Table, chosen: list[int], unused: list[int]) -> None:
    """Refuse a further column that has errors, in a table where each such would count."""
    for index in (i for i in unused if not re.match(_REPEATS, columns.name_of(table, i))):
        errors = columns.matches(table, columns.error_of(columns.name_of(table, index) or "none"))
        errors += [i for i in columns.matches(table, columns.ERROR) if i == index + 1]
        if index in table.attached or set(errors) - set(chosen):
            raise ValueError(
                f"{table.label(index)} looks like a measurement, which would be left out. Give it "
                "a name such as DM/rd, DH/rd, DV/rd, F_AP or fsigma8, or remove it."
            )


def refuse_correlations(table: Table, unplaced: list[int]) -> None:
    """Refuse any columns of correlations that cannot be placed."""
    if unplaced:
        raise BadFile(
            f"{table.label(unplaced[0])} looks like a correlation, which would be left out. Give "
            "one row per measurement, and the whole matrix as",
            "cov",
        )


def refuse_a_grid(table: Table) -> None:
    """Refuse a tabulated likelihood: up to three columns, of which the first takes even steps."""
    if len(table.places) < 20 or len(table.columns) > 3 or columns.matches(table, "z.*|redshift"):
        return
    first, last = table.sample(0), table.sample(-1)
    steps = np.diff(np.unique(first))
    is_named = re.search(r"(?i)likelihood|chi.?2|prob", table.remarks)
    is_lattice = len(steps) < len(first) / 8 and first.min() > 5
    is_peaked = last.max() > 1000 * last.min()
    if np.allclose(steps, steps[:1], rtol=0.02) and (is_named or is_lattice or is_peaked):
        raise ValueError(
            "the file is a grid of likelihoods, not a table of measurements. Use the published "
            "mean and covariance."
        )
