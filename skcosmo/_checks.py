"""The package's limits, its warnings, and checks on numbers that name the row at fault."""

import contextlib
import os
import warnings
from collections.abc import Iterable
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Seed = int | np.random.Generator | np.random.RandomState | None

MAX_REDSHIFT = 200
MAX_ROWS = 20_000_000
MAX_DENSE_ROWS = 30_000
MAX_MEMBERS = 100_000


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the line that called into the package, past any of our decorators."""
    ours = f"{Path(__file__).parent}{os.sep}", contextlib.__file__.removesuffix(".py")
    warnings.warn(message, category, skip_file_prefixes=ours)


def require(valid: Array, values: Array, name: str, rule: str) -> None:
    """Raise a ValueError that names the first row of ``values`` where ``valid`` is false."""
    if not valid.all():
        where = np.unravel_index(np.argmin(valid), valid.shape)
        place = ", column ".join(str(index) for index in where)
        value = "NaN or masked" if np.isnan(values[where]) else f"{values[where]:g}"
        raise ValueError(f"{name} must be {rule}, but row {place} (counted from 0) is {value}.")


def require_finite(values: Array, name: str) -> None:
    """Refuse NaN and infinity."""
    require(np.isfinite(values), values, name, "finite")


def require_positive(values: Array, name: str) -> None:
    """Refuse anything but finite numbers above zero."""
    require((values > 0) & (values < np.inf), values, name, "positive and finite")


def require_redshifts(z: Array) -> None:
    """Refuse redshifts that are negative, missing or past the limit."""
    require((z >= 0) & (z <= MAX_REDSHIFT), z, "Redshifts", f"between 0 and {MAX_REDSHIFT}")


def require_count(count: object, name: str, least: int, limit: int) -> None:
    """Refuse a size that is no whole number, too small, or past its limit."""
    if not isinstance(count, Integral) or not least <= int(count) <= limit:
        raise ValueError(
            f"{name} must be a whole number from {least} to the limit of {limit:,}, not {count!r}."
        )


def require_between(
    value: object, name: str, low: float, high: float, closed: bool = False
) -> float:
    """Return a parameter that is a number in an interval, which is open or closed on the left."""
    number = float(value) if isinstance(value, Real) else np.nan
    if not (low < number < high or (closed and number == low)):
        bound = "at least" if closed else "above"
        raise ValueError(f"{name} must be a number {bound} {low} and below {high}, not {value!r}.")
    return number


def require_option(value: object, name: str, options: Iterable[object]) -> None:
    """Refuse a value that is not one of the options, and list them."""
    if value not in list(options):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")


def as_generator(seed: Seed) -> np.random.Generator:
    """Turn any form of ``random_state`` into a generator."""
    if isinstance(seed, np.random.RandomState):
        return np.random.default_rng(seed.randint(2**31, size=4))
    return np.random.default_rng(seed)


def draw_seed(rng: np.random.Generator) -> int:
    """Draw an integer that scikit-learn, torch and numpy all accept as a seed."""
    return int(rng.integers(2**31))
