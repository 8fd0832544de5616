"""BAO tables as papers print them: one labelled row per measurement, or one row per redshift."""

import re
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from .._checks import MAX_DENSE_ROWS, Array, require_count
from .._covariance import Covariance
from .._files import PathLike
from .._hubble_law import C_LIGHT
from .._units import H_UNIT
from . import _columns as columns
from . import _unused
from ._bad_file import BadFile, blame
from ._columns import Column
from ._source import Source
from ._standard_probes import BAO
from ._tables import Table

_RULER = "(over)?(r(s|d|drag)?)?(fid)?(over)?(r(s|d|drag)?(fid)?)?"
#: The spellings of each label, normalised.
_LABELS = {
    **{f"D_{letter.upper()}": f"(bao)?d{letter}x?{_RULER}" for letter in "mhva"},
    "H": f"(bao)?hz?x?{_RULER}",
    "r_d/D_V": "(bao)?r(s|d|drag)(over)?dv",
    "F_AP": "fap|dm(over)?dh",
    "fsigma8": "fs(ig|igma)?8",
}
_CONVERTED = {"D_A": "D_M", "H": "D_H", "r_d/D_V": "D_V"}
#: Distances over r_d are below this, and above it in Mpc. H·r_d is above the second, in km/s.
_MOST_OVER_R_D, _MOST_RATE = 120, 2000
#: A rate that gives a higher D_H/r_d is in another unit.
_MOST_FROM_RATE = 45
_PLAUSIBLE = 0.01, 100_000
#: c/(H₀ r_d) is near 30. A distance that would put it outside this range is mistyped.
_PLAUSIBLE_SCALE = 6, 150

#: Each measurement's redshift, kind and value, and their covariance.
type _Rows = tuple[Array, list[str], Array, Covariance]


def read_bao(
    path: PathLike,
    cov: PathLike | None = None,
    *,
    cov_kind: str | None = None,
    redshift: Column = None,
    value: Column = None,
    error: Column | Sequence[Column] = None,
    labels: Mapping[int | str, str] | None = None,
    fiducial_sound_horizon: float | None = None,
) -> BAO:
    """Read a table of BAO: D_M, D_H, D_V or D_A over r_d, r_d/D_V, H·r_d, F_AP or fσ₈.

    Each row has z, a value and a label such as ``DM_over_rs``; or z, and a column for each
    quantity, with its error and any correlation. D_A, H and r_d/D_V are converted.

    Parameters
    ----------
    path, cov, cov_kind, redshift, value, error
        As for :func:`read_hubble_diagram`.
    labels : mapping, optional
        What a column of codes means, such as ``{4: "D_M", 5: "D_H"}``. By default as the file says.
    fiducial_sound_horizon : float, optional
        The r_d in Mpc to which distances in Mpc, or H, are scaled. By default as the file says.

    Returns
    -------
    BAO
    """
    with blame(path):
        source = Source(path, cov, cov_kind, redshift, "Mpc", H_UNIT, "km / s")
        _separate_correlations(source)
        quantities = _quantity_columns(source.table) if value is None else {}
        if len(quantities) > 1:
            z, kinds, y, total = _unfolded(source, quantities)
        else:
            z, kinds, y, total = _row_by_row(source, quantities, value, error, labels)
        ruler = _fiducial(source, fiducial_sound_horizon)
        converted, slopes = _over_sound_horizon(z, np.array(kinds), y, ruler)
        if (slopes != 1).any():
            total = Covariance(np.asarray(total) * np.outer(slopes, slopes))
            scale = f" for a fiducial r_d of {ruler:g} Mpc" if ruler > 0 else ""
            source.notes.append(f"converted{scale}")
        final = np.array([_CONVERTED.get(kind, kind) for kind in kinds])
        is_rising = np.isin(final, ["D_M", "D_V"])  # D_H alone could follow either variable
        source.refuse_other_than_redshifts(
            z[is_rising],
            lambda tried: np.std(np.log(converted[is_rising] / _coasting_distance(tried))),
        )
        is_repeat = _are_repeats(z, kinds)
        drops_repeats = cov is None and is_repeat.any()
        if drops_repeats:
            source.notes.append("left out rows that repeat D_M and D_H")
        data = BAO(z, converted, total, final, **source.about)
        return data[~is_repeat] if drops_repeats else data


def _quantity_columns(table: Table) -> dict[str, int]:
    """Return the column of each quantity that has its own, from left to right."""
    found = {kind: columns.find(table, kind, [pattern]) for kind, pattern in _LABELS.items()}
    in_order = sorted((index, kind) for kind, index in found.items() if index is not None)
    return {kind: index for index, kind in in_order}


def _row_by_row(
    source: Source,
    quantities: dict[str, int],
    value: Column,
    error: Column | Sequence[Column],
    labels: Mapping[int | str, str] | None,
) -> _Rows:
    """Read one measurement per row. Its kind is in a label, or in its column's name."""
    kinds = list(quantities) * len(source.z) if quantities else _labels(source, labels)
    index = source.choose("value", columns.RATIO, value, *quantities.values())
    y = source.values(index, *_PLAUSIBLE)
    errors = source.errors(y, columns.RATIO, error)
    if quantities:
        _unused.refuse_measurements(source.table, source.taken, source.unused)
    if source.cov is None:
        _unused.refuse_correlations(source.table, _correlations(source))
    if errors is None and source.cov_kind is None:  # the rows lie on no one curve to scatter about
        errors, source.errors_are_rough = 0.003 * y, True
    return source.z, kinds, y, source.covariance(errors, None)


def _are_repeats(z: Array, kinds: Sequence[str]) -> Array:
    """Tell the rows that follow from D_M and D_H at the same redshift."""
    final = np.array([_CONVERTED.get(kind, kind) for kind in kinds])
    has_both = np.isin(z, z[final == "D_M"]) & np.isin(z, z[final == "D_H"])
    return has_both & np.isin(final, ["D_V", "F_AP"])


def _separate_correlations(source: Source) -> None:
    """Split DESI's column "r or D_V/r_d", whose cells are D_V where they have an error."""
    table = source.table
    for index in set(columns.matches(table, f"r(off)?ordv{_RULER}")) & set(table.attached):
        cells, has_error = table.columns[index], table.has_digits(table.attached[index])
        table.columns[index] = np.where(has_error, cells, "")
        table.columns.append(np.where(has_error, "", cells))
        names = [*(table.names or ()), "r"]
        names[index], table.names = "DV/rd", names


def _fiducial(source: Source, given: float | None) -> float:
    """Return the one fiducial r_d of the user or else the comments, and of any column; or NaN."""
    lines = "\n".join(re.findall(r"(?im)^.*fid.*$", source.table.remarks))
    stated = {*map(float, re.findall(r"(?<![\d.:])1[3-6]\d(?:\.\d+)?(?![\d.]\d|\d)", lines))}
    stated = stated if given is None else {given}
    for index in columns.matches(source.table, "r(s|d|drag)?fid"):
        stated |= {*source.table.numbers(index)}
    if len(stated) > 1:
        listed = sorted(map(float, stated))
        raise ValueError(f"the file has several fiducial r_d, {listed}. Scale its rows to one.")
    return stated.pop() if stated else np.nan


def _correlations(source: Source) -> list[int]:
    """Return the columns named like a correlation. Refuse any other that is negative."""
    named = _unused.correlations(source.table, "(?!rs|rd[^mva]|rd$|ratio|redshift)r.*|.*corr.*")
    negative = [i for i in source.unused if any(-1 < r < 0 for r in source.table.sample(i))]
    _unused.refuse_correlations(source.table, [index for index in negative if index not in named])
    return [index for index in named if index not in source.taken]


def _kind(label: str) -> str:
    name = columns.normalise(label)
    return next((kind for kind, pattern in _LABELS.items() if re.fullmatch(pattern, name)), "")


def _labels(source: Source, codes: Mapping[int | str, str] | None) -> list[str]:
    """Return what each row measures, from the one column that says so."""
    table = source.table
    legend: Mapping[Any, str] = codes or dict(re.findall(r"(\d+) *[=:] *([\w/]+)", table.remarks))
    meanings = {str(code): label for code, label in legend.items()}
    cells = [[str(cell).strip().removesuffix(".0") for cell in column] for column in table.columns]
    kinds = np.array([[_kind(meanings.get(cell, cell)) for cell in column] for column in cells])
    found = np.flatnonzero(np.mean(kinds != "", axis=1) >= 0.5).tolist()
    if len(found) != 1:
        raise BadFile(
            "one column must say whether each row is D_M, D_H or D_V over r_d, but "
            f"{len(found) or 'none'} do. For codes, give their meaning as",
            "labels",
        )
    table.require(kinds[found[0]] != "", found[0], f"is not D_M, or {', '.join([*_LABELS][1:])}")
    source.numeric = [index for index in source.numeric if index not in found]
    return kinds[found[0]].tolist()


def _column_with_errors(source: Source, kind: str, index: int) -> tuple[Array, Array]:
    """Return one quantity's values and errors, which are NaN where a redshift has none."""
    table = source.table
    named = columns.find(table, "error", columns.error_names(_LABELS[kind])[:2])
    beside = index + 1 if index + 1 in columns.matches(table, columns.ERROR) else None
    if (error := table.attached.get(index) or named or beside) is None:
        raise ValueError(f"{table.label(index)} needs one total error: in its cells, or beside it.")
    source.chosen |= {kind: index, f"{kind} error": error}
    has_value = table.has_digits(index)
    values = source.values(index, *_PLAUSIBLE, has_value)
    errors = source.sigmas(error, values, has_value)
    has_error = np.nan_to_num(table.numbers(error, rows=False), posinf=0) > 0
    table.require(has_value | ~has_error, index, "is no value, though it has an error")
    return values, errors


def _unfolded(source: Source, quantities: dict[str, int]) -> _Rows:
    """Turn the quantities' columns into rows."""
    table, rows, blocks = source.table, [], []
    require_count(len(source.z) * len(quantities), "The number of measurements", 1, MAX_DENSE_ROWS)
    if source.cov is not None:
        raise ValueError("a matrix needs one row per measurement, or its order is unclear.")
    measured = {
        kind: _column_with_errors(source, kind, index) for kind, index in quantities.items()
    }
    _unused.refuse_measurements(table, source.taken, source.unused)
    correlations = {i: table.numbers(i, table.has_digits(i)) for i in _correlations(source)}
    for kind in quantities:
        if _unused.further_errors(table, source.chosen[f"{kind} error"], ".*", source.unused):
            raise ValueError("each quantity needs one total error, with its systematics in it.")
    has_any = np.any([np.isfinite(values) for values, _ in measured.values()], axis=0)
    table.require(has_any, source.chosen["redshift"], f"has none of {', '.join(quantities)}")
    for row, z in enumerate(source.z):
        kinds = [kind for kind, (values, _) in measured.items() if np.isfinite(values[row])]
        kinds = list(compress(kinds, ~_are_repeats(np.full(len(kinds), z), kinds)))
        given = [index for index, values in correlations.items() if np.isfinite(values[row])]
        if len(given) > 1:
            given = [i for i in given if ("v" in columns.name_of(table, i)) == ("D_V" in kinds)]
        block = np.eye(len(kinds))
        if given and len(kinds) > 1:
            if (len(kinds), len(given)) != (2, 1) or "cov" in columns.name_of(table, given[0]):
                _unused.refuse_correlations(table, given)
            source.chosen["correlation"] = given[0]
            block[0, 1] = block[1, 0] = correlations[given[0]][row]
        errors = [measured[kind][1][row] for kind in kinds]
        blocks.append(block * np.outer(errors, errors))
        rows += [(z, kind, measured[kind][0][row]) for kind in kinds]
    all_z, all_kinds, y = zip(*rows, strict=True)
    return np.array(all_z), list(all_kinds), np.array(y), Covariance(block_diag(*blocks))


def _over_sound_horizon(z: Array, kinds: Array, y: Array, fiducial: float) -> tuple[Array, Array]:
    """Return the values as D_M, D_H and D_V over r_d, and their derivatives by the given ones."""
    is_in_mpc = np.strings.startswith(kinds, "D_") & (y > _MOST_OVER_R_D)
    ratios, rates = np.where(is_in_mpc, y / fiducial, y), np.where(y > _MOST_RATE, y, y * fiducial)
    cases = [kinds == "D_A", kinds == "H", kinds == "r_d/D_V"]
    converted = np.select(cases, [(1 + z) * ratios, C_LIGHT / rates, 1 / y], ratios)
    for row in zip(z, kinds, y, converted, strict=True):
        _require_plausible(*row)
    return converted, converted / y * np.where(np.isin(kinds, ["H", "r_d/D_V"]), -1, 1)


def _coasting_distance(z: Array | float) -> Array:
    """Return D_M in units of c/H₀, in a coasting universe."""
    return np.log1p(np.maximum(z, 1e-9))


def _require_plausible(z: float, kind: str, value: float, converted: float) -> None:
    row = f"{kind} = {value:g} at z = {z:g}"
    if np.isnan(converted):
        cause = "is scaled to a fiducial r_d that the file does not state in Mpc, or is mistyped"
        raise BadFile(f"{row} {cause}. Give that r_d as", "fiducial_sound_horizon")
    # In a coasting universe, this is c/(H₀ r_d).
    scale = converted * (1 + z) if kind in ("D_H", "H") else converted / _coasting_distance(z)
    fits_z = kind in ("F_AP", "fsigma8") or _PLAUSIBLE_SCALE[0] < scale < _PLAUSIBLE_SCALE[1]
    if not fits_z or converted > (_MOST_FROM_RATE if kind == "H" else _MOST_OVER_R_D):
        raise ValueError(f"{row} is in no unit that fits BAO, or is mistyped.")
