"""Joint draws of a curve, their summaries, and their file format."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from numpy.lib.mixins import NDArrayOperatorsMixin

from ._arithmetic import is_comparison, is_parameter, name_of_result, unit_of_result
from ._checks import Array, warn
from ._files import PathLike, staged
from ._units import H_UNIT, as_floats

FORMAT_VERSION = 1
#: Above this ``prior_share``, a band is hatched in plots and marked in tables.
SET_BY_PRIOR = 0.5
PRIOR_NOTE = "* set by the prior more than by the data"


def with_stars(table: pd.DataFrame, is_marked: Array) -> pd.DataFrame:
    """Add a column that stars the rows which the prior sets, if there are any."""
    return table.assign(**{"": np.where(is_marked, "*", "")}) if is_marked.any() else table


def central_levels(level: float) -> list[float]:
    """Return the levels of the two quantiles that enclose a probability ``level``."""
    if not 0 < level < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.68, not {level!r}.")
    return [(1 - level) / 2, (1 + level) / 2]


#: The levels of the median, and of both ends of the 68% and the 95% interval.
TABLE_LEVELS = [0.5, *central_levels(0.68), *central_levels(0.95)]


def _quantiles(samples: Array, levels: list[float]) -> Array:
    # Interpolating towards an infinite draw would give NaN.
    method = "hazen" if np.isfinite(samples).all() else "inverted_cdf"
    return np.quantile(samples, levels, axis=0, method=method)  # type: ignore[call-overload]


def quantile_columns(samples: Array, prior_share: Array | None) -> dict[str, Array]:
    """Return the columns of a table of draws (n_draws, n): the median, and both intervals."""
    names = "median", "lower_68", "upper_68", "lower_95", "upper_95"
    columns = dict(zip(names, _quantiles(samples, TABLE_LEVELS), strict=True))
    return columns if prior_share is None else {**columns, "prior_share": prior_share}


def _checked_fields(stored: dict[str, Array]) -> dict[str, Any]:
    """Return the fields of :class:`Draws` from a file's arrays, if they fit together."""
    z, samples = (stored[name].astype(float, casting="safe") for name in ("z", "samples"))
    singular = stored["singular"]
    is_consistent = z.ndim == 1 and samples.shape[1:] == z.shape == singular.shape
    if not (is_consistent and len(samples) and singular.dtype == bool):
        raise ValueError("There are no draws, or the arrays do not match.")
    fields = {name: stored[name].item() for name in ("quantity", "unit")}
    fields["assumption"] = str(stored.get("assumption", ""))
    if "prior_share" in stored:
        fields["prior_share"] = stored["prior_share"].astype(float, casting="safe").reshape(z.shape)
    return {"z": z, "samples": samples, "singular": singular, **fields}


@dataclass(frozen=True, eq=False, repr=False)
class Draws(NDArrayOperatorsMixin):
    """A reconstructed curve, as joint draws.

    Arithmetic and numpy's ufuncs act draw by draw, and give ``Draws``: ``a - b``,
    ``np.log10(d_L)``. The other operand may be ``Draws`` at the same redshifts, a number, an array
    of one value per redshift, or a column of ``parameters_``. Draws of one fit keep their
    correlations, and those of fits to different data are independent.

    Attributes
    ----------
    z : ndarray of shape (n,)
        Redshifts.
    samples : ndarray of shape (n_draws, n)
        Row k is the same function for every quantity and every call on one fit.
    quantity, unit : str
        What the samples are.
    singular : ndarray of shape (n,)
        Where the draws have poles, as w does once some draw's dark-energy density reaches zero.
        ``mean``, ``std`` and ``cov`` mean nothing there and are NaN, with a warning;
        ``median`` and :meth:`interval` hold everywhere.
    assumption : str
        What the curve takes for granted that its band does not show, such as a fixed Ω_m.
    prior_share : ndarray of shape (n,), or None
        For an ensemble of networks, :meth:`~skcosmo.BootstrapRegressor.prior_share`. The result of
        arithmetic has its operands' highest.
    """

    z: Array
    samples: Array
    quantity: str
    unit: str
    singular: Array
    assumption: str = ""
    prior_share: Array | None = None

    @property
    def set_by_prior(self) -> Array:
        """Where ``prior_share`` is above one half. Plots hatch that, and printed tables star it."""
        if self.prior_share is None:
            return np.zeros(len(self.z), dtype=bool)
        return self.prior_share > SET_BY_PRIOR

    @property
    def mean(self) -> Array:
        """The mean at each redshift."""
        return self._regular().mean(axis=0)

    @property
    def std(self) -> Array:
        """The standard deviation at each redshift; zero for a single draw."""
        return np.sqrt(np.sum(self._deviations() ** 2, axis=0))

    @property
    def cov(self) -> Array:
        """The (n, n) covariance between redshifts."""
        deviations = self._deviations()
        return deviations.T @ deviations

    @property
    def median(self) -> Array:
        """The median at each redshift."""
        return _quantiles(self.samples, [0.5])[0]

    def interval(self, level: float = 0.68) -> tuple[Array, Array]:
        """Compute the central interval at each redshift, from the draws' quantiles.

        Parameters
        ----------
        level : float, default=0.68
            The probability that it holds.

        Returns
        -------
        lower, upper : ndarray of shape (n,)
            In ``unit``.
        """
        lower, upper = _quantiles(self.samples, central_levels(level))
        return lower, upper

    def to_frame(self) -> pd.DataFrame:
        """Tabulate the median, the 68% and 95% intervals in ``unit``, and any ``prior_share``."""
        return pd.DataFrame({"z": self.z, **quantile_columns(self.samples, self.prior_share)})

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write a NumPy ``.npz`` archive that needs no pickle.

        Parameters
        ----------
        path : path-like
            The file, which appears whole or not at all.
        overwrite : bool, default=False
            Replace an existing file.
        """
        path = Path(path)
        with staged(path.parent, overwrite) as scratch, (scratch / path.name).open("wb") as file:
            arrays = {k: v for k, v in vars(self).items() if v is not None}
            np.savez(file, format_version=FORMAT_VERSION, **arrays)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read what :meth:`save` wrote, in this or any earlier release.

        Parameters
        ----------
        path : path-like
            The file.

        Returns
        -------
        Draws
        """
        try:
            with Path(path).open("rb") as file:
                stored = dict(np.load(file))
            version = int(stored["format_version"])
            if version <= FORMAT_VERSION:
                return cls(**_checked_fields(stored))
        except (BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is damaged, or was not written by Draws.save.") from error
        raise ValueError(f"{path} has format version {version}, which needs a newer skcosmo.")

    # pandas leaves the operator to the operand with the higher priority.
    __pandas_priority__ = 5000
    __eq__, __ne__, __hash__ = object.__eq__, object.__ne__, object.__hash__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if method != "__call__" or ufunc.nout != 1 or ufunc.signature or set(options) - {"out"}:
            return NotImplemented
        if not isinstance(options.get("out", [self])[0], Draws):  # `a -= b` makes new draws
            return NotImplemented
        curves = [operand for operand in operands if isinstance(operand, Draws)]
        if not all(c.z.shape == self.z.shape and np.allclose(c.z, self.z) for c in curves):
            raise ValueError("The draws are at different redshifts. Reconstruct both at the same.")
        operands = tuple(map(self._from_quantity, operands))
        unit = unit_of_result(ufunc, operands)
        arrays = [self._as_rows(operand) for operand in operands]
        n_draws = min((len(array) for array in arrays if len(array) > 1), default=1)
        with np.errstate(all="ignore"):
            samples = ufunc(*(array[:n_draws] for array in arrays)).astype(float)
        singular = np.any([c.singular for c in curves], axis=0) | ~np.isfinite(samples).all(axis=0)
        assumption = " and ".join(dict.fromkeys(c.assumption for c in curves if c.assumption))
        shares = [curve.prior_share for curve in curves if curve.prior_share is not None]
        name, share = name_of_result(ufunc, operands), np.max(shares, axis=0) if shares else None
        return Draws(self.z, samples, name, unit, singular, assumption, share)

    def __array_function__(self, function: Any, *_: Any) -> Any:
        raise TypeError(f"np.{function.__name__} is not elementwise. Apply it to draws.samples.")

    def __bool__(self) -> bool:
        if is_comparison(self.quantity):
            raise TypeError("A comparison of draws has one answer for each. Use its samples.")
        return True

    def _from_quantity(self, operand: Any) -> Any:
        """Turn an astropy quantity into draws in this unit."""
        if not hasattr(getattr(operand, "unit", None), "is_equivalent"):
            return operand
        if operand.unit.is_equivalent(""):
            return as_floats(operand, "")
        rows = self._as_rows(as_floats(operand, self.unit.replace("km/s/Mpc", H_UNIT)))
        return draws_of(rows + np.zeros(len(self.z)), self.z, unit=self.unit)

    def _as_rows(self, operand: Any) -> Array:
        """Return an operand as an array that broadcasts to (n_draws, n)."""
        if isinstance(operand, Draws):
            return operand.samples
        values, (n_draws, n) = as_floats(operand), self.samples.shape
        if is_parameter(operand) or (values.ndim == 1 and len(values) != n):
            values = values[:, None]
        elif values.ndim == 1 and n_draws == n > 1:
            raise ValueError(
                f"There are {n} draws and {n} redshifts, so an array of that length is ambiguous. "
                "Pass array[None, :] for one value per redshift, or array[:, None] per draw."
            )
        values = np.atleast_2d(values)
        fits = values.ndim == 2 and values.shape[1] in (1, n)
        if not fits or (n_draws > 1 and len(values) not in (1, n_draws)):
            raise ValueError(
                f"An array beside draws must have one value per redshift ({n}) or per "
                f"draw ({n_draws}), not shape {np.shape(operand)}."
            )
        return values

    def _regular(self) -> Array:
        if not self.singular.any():
            return self.samples
        warn(
            f"{self.quantity} is singular in some draws at z = {self.z[self.singular].min():.3g}, "
            "so it has no mean or standard deviation there. Use median and interval()."
        )
        return np.where(self.singular, np.nan, self.samples)

    def _deviations(self) -> Array:
        samples = self._regular()
        mean = samples.mean(axis=0)
        # At z = 0 the magnitude is infinite in every draw alike.
        deviations = np.subtract(samples, mean, out=np.zeros(samples.shape), where=~np.isinf(mean))
        return deviations / np.sqrt(max(len(samples) - 1, 1))

    def _title(self) -> str:
        unit = f" [{self.unit}]" if self.unit else ""
        assumption = f", with {self.assumption}" if self.assumption else ""
        return f"{len(self.samples)} draws of {self.quantity}{unit}{assumption}"

    def _marked_frame(self) -> pd.DataFrame:
        return with_stars(self.to_frame().round({"prior_share": 2}), self.set_by_prior)

    def __repr__(self) -> str:
        lines = [self._title(), self._marked_frame().to_string(index=False, max_rows=10)]
        return "\n".join([*lines, PRIOR_NOTE] if self.set_by_prior.any() else lines)

    def _repr_html_(self) -> str:
        table = pd.concat({self._title(): self._marked_frame()}, axis=1)
        note = f"<p>{PRIOR_NOTE}</p>" if self.set_by_prior.any() else ""
        return table.to_html(index=False, max_rows=10) + note


def draws_of(samples: Array, z: Array, quantity: str = "", unit: str = "") -> Draws:
    """Return draws that have no poles."""
    return Draws(z, samples, quantity, unit, np.zeros(len(z), dtype=bool))
