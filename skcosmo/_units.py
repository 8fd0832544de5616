"""Numbers with or without an astropy unit, and tables that carry an index."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ._checks import Array

H_UNIT = "km / (Mpc s)"
#: The units that the package computes in.
_STANDARD = "mag", H_UNIT, "Mpc", ""
_PANDAS = pd.Series, pd.DataFrame

#: An astropy unit, or its name. Importing astropy for the type would cost half a second.
type Unit = Any


def unit_of(values: object) -> Unit | None:
    """Return the unit of a quantity or table column, with AB and ST magnitudes as plain mag."""
    unit: Unit = getattr(values, "unit", None)
    if not hasattr(unit, "is_equivalent") or str(unit) in ("", "redshift"):
        return None
    return getattr(unit, "function_unit", unit)


def standard_unit(unit: Unit) -> Unit:
    """Return the package's unit for the same kind of quantity, or else ``unit`` itself."""
    standard = next((name for name in _STANDARD if unit.is_equivalent(name)), None)
    return unit if standard is None else (1 * unit).to(standard).unit


def as_floats(values: ArrayLike, unit: Unit | None = "") -> Array:
    """Convert to float64, with masked entries as NaN.

    A quantity is converted to ``unit``, or to the standard one if that is None. It is never
    merely stripped: a unit that does not fit is an error.
    """
    if type(values) is np.ndarray:
        return values.astype(float, copy=False)
    numbers: Any = getattr(values, "unmasked", values)
    given = unit_of(values)
    if given is not None:
        numbers = np.asarray(numbers.value, dtype=float)
        numbers = numbers * given.to(standard_unit(given) if unit is None else unit)
    if hasattr(values, "unmasked") or np.ma.is_masked(values):
        mask = values.mask  # type: ignore[union-attr]
        return np.where(mask, np.nan, np.ma.getdata(numbers).astype(float))
    return np.asarray(numbers, dtype=float)


def require_aligned(**columns: object) -> None:
    """Refuse pandas objects that hold the same labels in different orders."""
    indices = [(name, c.index) for name, c in columns.items() if isinstance(c, _PANDAS)]
    for name, index in indices[1:]:
        first_name, first = indices[0]
        if not first.equals(index) and len(first) == len(index) and first.isin(index).all():
            raise ValueError(
                f"{first_name} and {name} have the same pandas index in different orders, so their "
                f"rows may not belong together. Align them with {name}.loc[{first_name}.index], or "
                "pass arrays to pair them by position."
            )
