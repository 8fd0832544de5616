"""Users' own tables of magnitudes and of H(z)."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np

from .._checks import Array, require_between
from .._files import PathLike
from .._hubble_law import MAG, hubble_law
from .._units import H_UNIT
from . import _columns as columns
from ._bad_file import blame
from ._columns import Column
from ._matrices import require_honest_errors
from ._source import Source
from ._standard_probes import MODULUS, USUAL_LEVELS, Chronometers, HubbleDiagram
from ._tables import Table

_PLAUSIBLE_MAGNITUDES, _PLAUSIBLE_RATES, _PLAUSIBLE_H0 = (5, 60), (10, 100_000), (40, 130)
#: A universe's H(z) may well differ by this share from that of ΛCDM with this H₀.
_USUAL_OFFSET, _USUAL_H0 = 0.2, 70
#: A distance over the sound horizon, as only BAO have.
_OVER_RULER = "(bao)?d[mhva]x?(over)?r(s|d|drag).*"


def read_hubble_diagram(
    path: PathLike,
    cov: PathLike | None = None,
    *,
    cov_kind: str | None = None,
    redshift: Column = None,
    value: Column = None,
    error: Column | Sequence[Column] = None,
    scatter: float | str = 0.0,
    z_min: float = 0.01,
) -> HubbleDiagram:
    """Read a table of apparent magnitudes or distance moduli, in mag.

    Columns are found by their usual names; without a header the order is z, value, error. With
    a heliocentric redshift column, y is corrected to m − 5 log₁₀[(1 + z_helio)/(1 + z)]. The
    result's ``notes`` say what was chosen.

    Parameters
    ----------
    path : path-like
        Delimited text, ECSV, FITS, SNANA, CDS, IPAC, LaTeX or Excel. It may be gzipped.
    cov : path-like, optional
        A matrix in mag², with one row per row of the table: square text, its size and then its
        values, ``.npy`` or a FITS image. Without it, the errors are independent.
    cov_kind : {"total", "systematics", "inverse"}, optional
        What the matrix is. Systematics are added to the error column. Undeclared, it is taken as
        total, and refused if it plainly is not.
    redshift, value, error : str or int, optional
        Choose a column by name, or by position counted from 0. Several errors add in quadrature.
    scatter : float or "fit", default=0
        Intrinsic scatter in mag, added in quadrature to the error column. ``"fit"`` makes it the
        parameter ``scatter``.
    z_min : float, default=0.01
        Drop the rows below this redshift, where peculiar velocities bias the distances.

    Returns
    -------
    HubbleDiagram
    """
    if scatter != "fit":
        require_between(scatter, "scatter (or 'fit')", 0, np.inf, closed=True)
    with blame(path):
        source = Source(path, cov, cov_kind, redshift, "mag")
        _refuse_bao(source.table, columns.magnitude_names(False, False), value)
        table, z, names = source.table, source.z, _magnitude_names(source.table, value)
        index = source.choose("value", names, value, _modulus_in(source))
        if columns.name_of(table, index) == "mudif":  # SNANA's bins, as offsets from a reference
            reference = source.choose("reference", ["muref"], None)
            table.columns[index] = table.numbers(index) + table.numbers(reference)
        y = source.values(index, *_PLAUSIBLE_MAGNITUDES)
        source.refuse_a_second_block(_magnitude_level)
        source.refuse_other_than_redshifts(z, lambda tried: np.std(_magnitude_level(tried, y)))
        for helio in set(columns.matches(table, columns.HELIOCENTRIC)) & set(source.unused):
            z_helio = table.numbers(helio)
            table.require(abs(z_helio - z) < 0.05 * (1 + z), helio, "is far from the redshift")
            y = y - MAG * np.log((1 + z_helio) / (1 + z))
            source.notes.append(f"heliocentric factor from {table.label(helio)}")
        keep = (z >= z_min) & (z > 0)
        if not keep.any():
            raise ValueError(f"no row has a redshift of {z_min:g} or more.")
        errors, smooth = source.errors(y, names, error), _magnitude_level(z, y)
        if scatter and scatter != "fit":
            if errors is None or "error" not in source.chosen:
                raise ValueError("scatter is added to the error column, which is not in use.")
            errors = np.hypot(errors, scatter)
            source.notes.append(f"added {scatter:g} mag of scatter")
        if errors is not None and cov is None and scatter != "fit":
            require_honest_errors(errors[keep], z[keep], smooth[keep])
    total = source.covariance(errors, smooth)
    if not keep.all():
        source.notes.append(f"dropped {np.sum(~keep)} rows below z = {z_min:g}")
    identifiers = [i for name in columns.IDENTIFIER for i in columns.matches(table, name)]
    if not table.names:
        identifiers = [i for i in range(len(table.columns)) if not table.is_numeric(i)]
    groups, surveys = (
        np.strings.strip(np.array(table.columns[found[0]], dtype=str)) if found else None
        for found in (identifiers, columns.matches(table, columns.SURVEY))
    )
    data = HubbleDiagram(z, y, total, groups=groups, surveys=surveys, **source.about)
    data = data.with_fitted_scatter() if scatter == "fit" else data
    return data if keep.all() else data[keep]


def _refuse_bao(table: Table, names: columns.Names, given: Column) -> None:
    """Refuse a table that names BAO distances, in its header or first row, and not our values."""
    if given is not None or columns.matches(table, "|".join(names)):
        return
    words = [*(table.names or ()), *(str(cells[0]) for cells in table.columns)]
    if any(re.fullmatch(_OVER_RULER, columns.normalise(word)) for word in words):
        raise ValueError("this is a table of BAO. Use read_bao, or --bao.")


def _magnitude_level(z: Array, y: Array) -> Array:
    return y - hubble_law(np.maximum(z, 1e-6))


def _magnitude_names(table: Table, given: Column) -> columns.Names:
    """Return the names that the magnitudes may have here, and refuse a table that has none."""
    fitted = columns.matches(table, columns.LIGHT_CURVE)
    is_raw = any(np.nan_to_num(table.sample(index)).any() for index in fitted)
    dm_is_error = any(np.nanmedian(table.sample(i)) < 5 for i in columns.matches(table, "dm"))
    names = columns.magnitude_names(is_raw, dm_is_error)
    if columns.find(table, "value", names, given) is None:
        if columns.matches(table, columns.RATE[0]):
            raise ValueError("this is a table of H(z). Use read_chronometers, or --chronometers.")
        if is_raw:
            raise ValueError(
                "this is a table of light-curve fits, whose mB is the raw peak magnitude. "
                f"It needs a standardised one, such as m_b_corr or MU. {columns.listing(table)}"
            )
    return names


def _modulus_in(source: Source) -> int | None:
    """Find unnamed distance moduli with their errors, which papers print after raw magnitudes."""
    table, z = source.table, source.table.sample(source.chosen["redshift"])
    found = [
        i
        for i in table.attached
        if abs(np.nanmedian(_magnitude_level(z, table.sample(i))) - USUAL_LEVELS[MODULUS]) < 1
    ]
    return found[0] if len(found) == 1 and not table.names else None


def read_chronometers(
    path: PathLike,
    cov: PathLike | None = None,
    *,
    cov_kind: str | None = None,
    redshift: Column = None,
    value: Column = None,
    error: Column | Sequence[Column] = None,
) -> Chronometers:
    """Read a table of H(z), in km/s/Mpc.

    Parameters
    ----------
    path, cov, cov_kind, redshift, value, error
        As for :func:`read_hubble_diagram`, with the matrix in (km/s/Mpc)².

    Returns
    -------
    Chronometers
    """
    with blame(path):
        source = Source(path, cov, cov_kind, redshift, H_UNIT)
        _refuse_bao(source.table, columns.RATE, value)
        index, z = source.choose("value", columns.RATE, value), source.z
        y = source.values(index, *_PLAUSIBLE_RATES)
        source.refuse_a_second_block(_rate_level)
        levels = _rate_level(z, y)
        today, (lowest, highest) = np.exp(np.median(levels)), _PLAUSIBLE_H0
        if np.std(levels) > 0.5 and np.std(np.log(y / z.clip(1e-6))) < np.std(levels) / 2:
            raise ValueError("the values grow as distances do, and are no H(z).")
        source.refuse_other_than_redshifts(z, partial(_rate_misfit, y=y))
        if not lowest < today < highest:
            what = "distances, or H·r_d (see read_bao)"
            if today < lowest:
                what = "magnitudes or distance moduli"
            raise ValueError(f"as H(z), the values would mean H₀ = {today:.0f}. Are they {what}?")
        errors = source.errors(y, columns.RATE, error)
        if errors is not None:
            expected = y * today / np.exp(levels)
            is_near = (abs(np.log(y / expected)) < 0.7) | (abs(y - expected) < 10 * errors)
            source.table.require(
                is_near, index, "lies too far from the other rows to be H at its z"
            )
    return Chronometers(z, y, source.covariance(errors, y), **source.about)


def _rate_misfit(z: Array, y: Array) -> float:
    offsets = _rate_level(z, y) - np.log(_USUAL_H0)
    return max(float(np.sqrt(np.mean(offsets**2))), _USUAL_OFFSET)


def _rate_level(z: Array, y: Array) -> Array:
    """Return ln H₀ for each row, in a rough ΛCDM."""
    return np.log(y / np.sqrt(0.3 * (1 + z) ** 3 + 0.7))
