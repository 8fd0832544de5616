"""The parts of a figure against redshift: bands, measurements and hatching."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .._checks import Array
from .._covariance import least_squares, weights_of
from .._draws import Draws
from .._estimators.wrappers import Estimator
from .._units import as_floats
from ..datasets import Dataset
from ._base import plain
from ._palette import CLOUD, GREY, Style, shading

#: More rows than this are shown in bins, or as a cloud.
MANY_ROWS = 100
_N_BINS = 24
#: Each band's percentage, and its opacity.
BANDS = (68, 0.3), (95, 0.15)


def redshift_grid(estimator: Estimator, z: ArrayLike | None = None) -> Array:
    """Return z, or by default 200 redshifts across the fitted data."""
    if z is not None:
        return np.sort(as_floats(z).ravel())
    low, high = np.sqrt(np.log1p(estimator.redshift_range_))
    return np.expm1(np.linspace(low, high, 200) ** 2).clip(*estimator.redshift_range_)


def _drawable(values: ArrayLike) -> Array:
    return np.clip(values, -1e6, 1e6)  # matplotlib would leave out what is infinite


def draw_band(
    ax: Axes, curve: Draws, color: str, label: str, named: bool = True, n_bands: int = 2
) -> None:
    """Draw the median, and the 68% and then the 95% band."""
    ax.plot(curve.z, _drawable(curve.median), color=color, label=label, zorder=3, gid="median")
    if len(curve.samples) == 1:
        return
    for percent, alpha in BANDS[:n_bands]:
        style = shading(color, alpha, f"{percent}%" if named else None)
        ax.fill_between(curve.z, *_drawable(curve.interval(percent / 100)), zorder=2, **style)


def draw_outline(
    ax: Axes, curve: Draws, color: str, label: str, linestyle: str | tuple[int, tuple[int, ...]]
) -> None:
    """Draw the median and the edges of the 68% band. A second fill would muddle both."""
    style: Style = {"color": color, "linestyle": linestyle, "zorder": 4}
    ax.plot(curve.z, _drawable(curve.median), label=label, gid="median", **style)
    if len(curve.samples) > 1:
        ax.plot(curve.z, _drawable(curve.interval(0.68)).T, linewidth=0.7, **style)


def draw_data(ax: Axes, data: Dataset) -> None:
    """Draw measurements: with error bars if few, as a cloud if many."""
    if len(data) <= MANY_ROWS:
        draw_points(ax, Points(data.z, data.y, data.cov.errors, plain(data.name)))
    else:
        ax.plot(data.z, data.y, ".", label=plain(data.name), zorder=1, **CLOUD)


def mark_prior(ax: Axes, z: Array, set_by_prior: Array) -> None:
    """Hatch the redshifts where the prior sets the band."""
    if set_by_prior.any():
        hatch: Style = {"hatch": "//", "facecolor": "none", "edgecolor": "0.75", "linewidth": 0}
        behind: Style = {"transform": ax.get_xaxis_transform(), "zorder": 0}
        ax.fill_between(z, 0, 1, where=set_by_prior, label="set by the prior", **hatch, **behind)


def prior_dominated(estimator: Estimator, curve: Draws) -> Array:
    """Tell where the prior sets the curve, which it does beyond the data for any fit."""
    return curve.set_by_prior | (curve.z > estimator.redshift_range_[1])


class Points(NamedTuple):
    """Measurements with 1σ errors, to draw."""

    z: Array
    y: Array
    errors: Array
    label: str


def binned(data: Dataset, model: Array) -> Points:
    """Return the residuals about a model's values, averaged in bins if there are many.

    The averages are by generalised least squares, with the full covariance. The bins are narrower
    where the rows are dense.
    """
    residuals = data.y - model
    if len(data) <= MANY_ROWS:
        return Points(data.z, residuals, data.cov.errors, plain(data.name))
    root = np.sqrt(np.log1p(data.z))
    place = (root - root.min()) / np.ptp(root) + np.searchsorted(np.sort(root), root) / len(root)
    bin_of = np.unique(np.floor(place / 2 * _N_BINS), return_inverse=True)[1]
    indicators = np.eye(bin_of.max() + 1)
    means, cov = least_squares(data.cov, lambda rows: indicators[bin_of[rows]], residuals)
    weights = weights_of(data.cov)
    z = np.bincount(bin_of, weights * data.z) / np.bincount(bin_of, weights)
    return Points(z, means, np.sqrt(cov.diagonal()), f"{plain(data.name)}, binned")


def draw_points(ax: Axes, points: Points) -> None:
    """Draw measurements with their error bars."""
    style: Style = {"fmt": "o", "markersize": 3, "linewidth": 0.8, "color": GREY, "zorder": 5}
    ax.errorbar(points.z, points.y, points.errors, label=points.label, **style)
