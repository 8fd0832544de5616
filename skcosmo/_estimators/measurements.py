"""Turning the y and the errors that users pass to ``fit`` into checked measurements."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_consistent_length, column_or_1d

from .._arrays import thinning
from .._checks import Array, require, require_finite, warn
from .._cosmology.parameters import M_B
from .._covariance import Covariance, CovarianceLike, as_covariance, described
from .._hubble_law import MAG, follows_hubble_law, hubble_law
from .._units import H_UNIT, as_floats, unit_of
from ..datasets import Chronometers, HubbleDiagram, Probe
from ..datasets._dataset import altered, cut
from ..datasets._ladder import LOWEST_APPARENT, DistanceLadder
from ..datasets._standard_probes import APPARENT, MODULUS
from .tables import TableLike


class FitArguments(NamedTuple):
    """What the user passed to ``fit``, as yet unchecked."""

    X: TableLike
    y: ArrayLike | None
    cov: CovarianceLike | None = None
    sample_weight: ArrayLike | None = None

    @property
    def errors(self) -> dict[str, Any]:
        """Those of the last two that were passed."""
        keywords = {"cov": self.cov, "sample_weight": self.sample_weight}
        return {name: value for name, value in keywords.items() if value is not None}


class Measurements(NamedTuple):
    """Checked rows. ``cov`` is known only up to a factor unless ``absolute``."""

    z: Array
    y: Array
    cov: Covariance
    absolute: bool
    #: Their positions in what the user passed.
    kept: Array


def values(y: ArrayLike | None, unit: str | None) -> Array:
    """Return y as finite numbers in ``unit``."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if unit_of(y) is not None or np.ma.is_masked(y):
        y = as_floats(y, unit)
    require_finite(numbers := as_floats(column_or_1d(y, warn=True)), "y")
    return numbers


def measurements(z: Array, given: FitArguments, unit: str | None) -> Measurements:
    """Check y and its errors, and drop the rows that have no weight or no finite magnitude."""
    _, y, cov, sample_weight = given
    numbers = values(y, unit)
    check_consistent_length(z, numbers)
    keep = np.ones(len(z), dtype=bool)
    if cov is not None and sample_weight is not None:
        raise ValueError("Pass cov or sample_weight, not both.")
    if cov is not None:
        errors = as_covariance(cov, y, unit)  # type: ignore[arg-type]
    else:
        weights = np.ones(len(z)) if sample_weight is None else as_floats(sample_weight, None)
        if weights.shape != z.shape:
            raise ValueError(f"sample_weight must have shape {z.shape}, not {weights.shape}.")
        require(np.isfinite(weights) & (weights >= 0), weights, "sample_weight", "at least 0")
        if not (keep := weights > 0).any():
            raise ValueError("Every sample_weight is zero.")
        errors = Covariance(1 / np.where(keep, weights, 1))
    if unit != H_UNIT:
        _require_no_lost_calibrators(numbers, cov)
    if unit == "mag" and (at_zero := keep & (z == 0)).any():
        warn(f"Dropped {at_zero.sum()} rows at z = 0, where the magnitude is infinite.")
        keep &= ~at_zero
    kept = np.flatnonzero(keep)
    if not keep.all():
        z, numbers, errors = z[kept], numbers[kept], errors[kept]
    return Measurements(z, numbers, errors, cov is not None, kept)


def _require_no_lost_calibrators(y: Array, cov: object) -> None:
    is_calibrator, origin = y < LOWEST_APPARENT, described(cov)
    if not is_calibrator.any() or (origin and isinstance(origin.data, DistanceLadder)):
        return
    are_absolute = (abs(y[is_calibrator] - M_B.start) < 2).all()
    if are_absolute and not is_calibrator.all() and (y[~is_calibrator] > 5).all():
        raise ValueError(
            "y holds calibrators' absolute magnitudes among apparent ones. They need their data "
            "set: pass cov=data.cov itself, or the whole of it in probes=."
        )


def require_its_own_rows(rows: Measurements) -> None:
    """Refuse a data set's covariance beside rows that were reordered or rescaled without it."""
    if (origin := described(rows.cov)) is None:
        return
    data, z, y = origin.data, rows.z, rows.y
    own_z, own_y = origin.z, origin.y
    if not np.array_equal(own_z, z):
        if np.array_equal(np.sort(own_z), np.sort(z)):
            raise ValueError("The rows are not in the order of cov. data[order] reorders both.")
        if (abs(own_z - z) > 0.01 * (1 + z)).any():
            raise ValueError(
                f"X does not hold the redshifts of {data.name}, whose cov this is. Was X scaled? "
                "If other redshifts are meant, build a data set of them."
            )
    if len(y) > 2 and np.ptp(own_y) > 0 and not np.array_equal(own_y, y):
        factor = (y - y.mean()) @ (own_y - own_y.mean()) / (len(y) * own_y.var())
        if np.ptp(y - factor * own_y) < 1e-6 * np.ptp(y) and not 0.5 < factor < 2:
            raise ValueError(
                f"y is that of {data.name} times {factor:.3g}, but its cov is not scaled. Do not "
                "transform y: the fit needs it in its own unit."
            )


def is_permuted(rows: Measurements) -> bool:
    """Tell a fold of a permutation test, whose y is meant to fit no curve."""
    origin = described(rows.cov)
    if origin is None or origin.rows is None or np.array_equal(origin.y, rows.y):
        return False
    return bool(np.isin(rows.y, origin.data.y).all())


def require_a_curve(all_z: Array, rows: Measurements, kind: type[Probe]) -> None:
    """Refuse data that cannot be what the estimator fits."""
    # The first rows usually settle it, without sorting them all.
    if len(np.unique(all_z[:1000])) < 3 and (distinct := len(np.unique(all_z))) < 3:
        raise ValueError(
            f"A fit needs at least 3 distinct redshifts, but n_samples={len(all_z)} has {distinct}."
        )
    sample = thinning(len(rows.z), 5000)
    z, y = rows.z[sample], rows.y[sample]
    if z.min() > 5 and y.min() > 0 and y.max() < 20:
        as_magnitudes, as_rates = z - MAG * np.log(y), np.log(z / (1 + y))
        if as_magnitudes.std() < z.std() / 2 or as_rates.std() < np.log(z).std() * 0.7:
            raise ValueError("X and y look swapped. X holds the redshifts.")
    require_its_own_rows(rows)
    require_kind(rows, kind)


def require_kind(rows: Measurements, kind: type[Probe]) -> None:
    """Refuse values that are plainly no magnitudes, or no H(z), as ``kind`` says they are."""
    takes = "magnitudes" if kind is HubbleDiagram else "H(z)"
    origin = described(rows.cov)
    data = origin.data if origin and np.array_equal(origin.y, rows.y) else None
    if data and not isinstance(data, kind):
        raise ValueError(
            f"This estimator takes {takes} as y, but {data.name} is {type(data).__name__} data. "
            "Pass it in probes=, with fit(None, None) if it is all. HubbleRateANN takes H(z) as y, "
            "and the other estimators magnitudes."
        )
    sample = thinning(len(rows.z), 5000)
    z, y = rows.z[sample], rows.y[sample]
    # A mock is what it says, though the noise of a free zero point may put it at any level.
    if y.min() <= 0 or z.max() == 0 or (data and data.mock):
        return
    is_wide = np.ptp(y) > 60 or (kind is HubbleDiagram and y.max() > 10 * y.min())
    if is_wide and z.min() > 0 and np.std(np.log(y / z)) < np.log(y).std() / 3:
        raise ValueError("y looks like distances. Pass magnitudes: 5 log10(d_L / Mpc) + 25.")
    if kind is HubbleDiagram and y.min() > 30 and np.median(y - hubble_law(z)) > 55:
        raise ValueError(
            "y is too large for magnitudes. If it is H(z), use HubbleRateANN, or pass "
            "Chronometers(z, y, cov) in probes=. If it is in another unit, convert it to mag."
        )
    if kind is Chronometers and y.min() > 5 and y.max() < 60 and follows_hubble_law(z, y):
        raise ValueError("y looks like magnitudes, not H(z). Use MagnitudeANN.")


def require_scorable(data: Probe, y: Array) -> None:
    """Refuse to score rows of a data set that are no plain measurements of the curve."""
    if data.scatter or (y < LOWEST_APPARENT).any():
        raise ValueError(
            "Calibrators and rows with a fitted scatter cannot be scored. Pass them "
            "in probes=, which no fold cuts; or compare the fits' chi2_, or use predict_probe."
        )


def residuals_of(rows: Measurements, predicted: Array) -> Array:
    """Subtract a prediction for all that the user passed. Refuse the other kind of magnitudes."""
    if origin := described(rows.cov):
        require_scorable(origin.data, origin.y)
    residuals = rows.y - predicted[rows.kept]
    if rows.y.min() > 5 and abs(abs(np.median(residuals)) + M_B.start) < 4 and residuals.std() < 4:
        scored, fitted = (MODULUS, APPARENT) if np.median(residuals) > 0 else (APPARENT, MODULUS)
        raise ValueError(
            f"These are {scored} values, but {fitted} values were fitted. Convert the magnitudes "
            "first, with to_distance_modulus(M_B)."
        )
    return residuals


def as_probe(rows: Measurements, kind: type[Probe]) -> Probe:
    """Return the rows as a data set, with all that their covariance knows about them."""
    origin = described(rows.cov)
    if origin is None or not isinstance(origin.data, kind):
        return kind(rows.z, rows.y, rows.cov, name="data")
    data = cut(origin.data, slice(None) if origin.rows is None else origin.rows, rows.cov)
    if np.array_equal(data.y, rows.y):
        return altered(data, z=rows.z)
    if data.linear_in or data.scatter:
        raise ValueError(f"y is not that of {data.name}, whose cov this is. Build a new data set.")
    # Other values: they are the same objects only if just the zero point has moved.
    names = ["name", "compressed"] if kind is HubbleDiagram else ["name"]
    if np.ptp(rows.y - data.y) < 1e-6:
        names += ["sources", "groups", "surveys", "mock"]
    return kind(rows.z, rows.y, rows.cov, **{name: getattr(data, name) for name in names})
