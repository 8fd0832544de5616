"""The name and the unit of what arithmetic on draws gives."""

from typing import Any

import numpy as np
import pandas as pd

_SYMBOLS = {np.add: "+", np.subtract: "−", np.multiply: "×", np.divide: "/", np.power: "^"}
_COMPARISONS = np.less, np.less_equal, np.greater, np.greater_equal
#: The functions whose operands must be in one unit.
_SAME_UNIT: set[np.ufunc] = {np.add, np.subtract, np.maximum, np.minimum, np.hypot, *_COMPARISONS}
_SAME_UNIT |= {np.negative, np.positive, np.absolute}


def _bracketed(text: str) -> str:
    return f"({text})" if set(text) & set(" /") else text


def _name_of(operand: Any) -> str:
    if hasattr(operand, "samples"):
        return operand.quantity or "…"
    return str(getattr(operand, "name", None) or "…") if np.ndim(operand) else f"{operand:g}"


def name_of_result(ufunc: np.ufunc, operands: tuple[Any, ...]) -> str:
    names = [_name_of(operand) for operand in operands]
    if ufunc in _SYMBOLS:
        return f" {_SYMBOLS[ufunc]} ".join(map(_bracketed, names))
    return f"{ufunc.__name__}({', '.join(names)})"


def is_comparison(name: str) -> bool:
    """Tell, by their name, draws that are the result of a comparison."""
    return name.startswith(tuple(f"{ufunc.__name__}(" for ufunc in _COMPARISONS))


def is_parameter(operand: Any) -> bool:
    """Tell a column of ``parameters_``, which has one value per draw."""
    return isinstance(operand, pd.Series) and operand.name in operand.attrs.get("units", {})


def _unit_of(operand: Any) -> str | None:
    """Return the unit of draws or of a column of ``parameters_``. Bare numbers state none."""
    if is_parameter(operand):
        return operand.attrs["units"][operand.name]
    return operand.unit if hasattr(operand, "samples") else None


def unit_of_result(ufunc: np.ufunc, operands: tuple[Any, ...]) -> str:
    """Return the unit, and refuse a sum of different ones."""
    units = [_unit_of(operand) for operand in operands]
    if ufunc in _SAME_UNIT:
        stated = {unit for unit in units if unit is not None}
        if stated == {"", "mag"}:  # a magnitude is a logarithm
            stated = {"mag"}
        if len(stated) > 1:
            raise ValueError(
                f"Draws in {' and '.join(map(repr, sorted(stated)))} cannot be combined."
            )
        return "" if ufunc in _COMPARISONS else stated.pop()
    first, second = units[0] or "", units[-1] or ""
    if ufunc is np.multiply:
        return f"{first} {second}".strip()
    if ufunc is np.divide and first != second:
        return f"{first or 1}/{_bracketed(second)}" if second else first
    if first and (ufunc is np.sqrt or (ufunc is np.power and np.isscalar(operands[1]))):
        return f"{_bracketed(first)}^{0.5 if ufunc is np.sqrt else operands[1]:g}"
    return ""
