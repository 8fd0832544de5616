"""Joint draws of parameters, as smooth contours."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.contour import ContourSet
from matplotlib.patches import Patch
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter

from .._checks import Array
from .._estimators.wrappers import Estimator, fitted_step
from .._inference.magnitude import PAPER_EDGES
from .._likelihood.parameter_table import independent_columns
from .._summary import with_errors
from ._base import Display, Panels, parameter_label, plain
from ._palette import BLUE, color

_CELLS, _REACH = 121, 6.0
_LINES = "solid", "dashed", "dashdot", "dotted"


def _smooth_density(draws: Array) -> tuple[Array, Array]:
    """Estimate the density of draws (n, d) on a grid, and return the grid's points (..., d) too.

    The kernel has the draws' own shape. They are first drawn towards their mean by as much as it
    spreads them, so that the smoothing does not widen the contours.
    """
    n, d = draws.shape
    if n < 20:
        raise ValueError("Contours need an ensemble whose probes determine a parameter.")
    mean, root = draws.mean(axis=0), np.linalg.cholesky(np.atleast_2d(np.cov(draws.T)))
    width = min(1.5 * n ** (-1 / (d + 4)), 0.8)
    white = np.linalg.solve(root, (draws - mean).T).T * np.sqrt(1 - width**2)
    edges = np.linspace(-_REACH, _REACH, _CELLS + 1)
    counts = np.histogramdd(white, [edges] * d)[0]
    density = gaussian_filter(counts, width / (edges[1] - edges[0]), mode="constant")
    centres = np.stack(np.meshgrid(*[(edges[1:] + edges[:-1]) / 2] * d, indexing="ij"), axis=-1)
    return centres @ root.T + mean, density / density.sum()


def _draw_contours(
    ax: Axes, draws: Array, shade: str, linestyle: str = "solid", fill: bool = True
) -> ContourSet:
    """Draw the regions that hold 68% and 95% of the draws (n, 2)."""
    points, density = _smooth_density(draws)
    descending = np.sort(density, axis=None)[::-1]
    levels = descending[np.searchsorted(descending.cumsum(), [0.95, 0.68])]
    grid = points[..., 0], points[..., 1], density
    if fill:
        ax.contourf(*grid, [*levels, 1], colors=[(shade, 0.18), (shade, 0.45)])
    return ax.contour(*grid, levels, colors=shade, linewidths=[0.8, 1.3], linestyles=linestyle)


def _view(column: pd.Series) -> tuple[float, float]:
    low, high = column.quantile([0.025, 0.975])
    return low - 0.5 * (high - low), high + 0.5 * (high - low)


@dataclass(eq=False, repr=False)
class ContourDisplay(Display):
    """The 68% and 95% regions of two parameters. Further results on one Axes are drawn in outline.

    Parameters
    ----------
    samples : DataFrame
        Two columns of ``parameters_``. For ``w0`` and ``wa``, ΛCDM is marked.
    label : str
        The result's name.
    """

    samples: pd.DataFrame
    label: str = "68% and 95%"
    _size = 5, 4.6

    @classmethod
    def from_estimator(
        cls,
        estimator: Estimator,
        x: str = "w0",
        y: str = "wa",
        *,
        label: str = "68% and 95%",
        ax: Panels | None = None,
    ) -> Self:
        """Plot an ensemble's parameters ``x`` and ``y`` under a ``label``, into ``ax`` if given."""
        return cls(fitted_step(estimator, "universes_").parameters_[[x, y]], label).plot(ax)

    def _draw(self, ax: Axes) -> None:
        n_earlier = sum(line.get_gid() == "contours" for line in ax.lines)
        limits = [[*_view(column)] for _, column in self.samples.items()]
        if n_earlier:
            limits = [[*limits[0], *ax.get_xlim()], [*limits[1], *ax.get_ylim()]]
        elif list(self.samples) == ["w0", "wa"]:
            ax.plot(-1, 0, "+", color="black", markersize=10, label="ΛCDM", zorder=5)
            limits = [[*limits[0], -1.05], [*limits[1], 0.15]]
        shade, linestyle = color(n_earlier), _LINES[n_earlier % len(_LINES)]
        _draw_contours(ax, self.samples.to_numpy(), shade, linestyle, fill=not n_earlier)
        ax.plot([], color=shade, linestyle=linestyle, label=plain(self.label), gid="contours")
        xlabel, ylabel = (parameter_label(self.samples, name) for name in self.samples)
        xlim, ylim = ((min(values), max(values)) for values in limits)
        ax.set(xlabel=xlabel, ylabel=ylabel, xlim=xlim, ylim=ylim)
        ax.locator_params(nbins=6)


@dataclass(eq=False, repr=False)
class CornerDisplay:
    """Joint draws of parameters, with 68% and 95% contours.

    Parameters
    ----------
    samples : DataFrame
        One column per parameter.

    Attributes
    ----------
    figure_ : Figure
    ax_ : ndarray of Axes
    """

    samples: pd.DataFrame

    @classmethod
    def from_estimator(
        cls,
        estimator: Estimator,
        edges: ArrayLike = PAPER_EDGES,
        *,
        parameters: Sequence[str] | None = None,
        ax: Panels | None = None,
    ) -> Self:
        """Plot an ensemble's ``parameters``, by default all, or an inference's layers."""
        model = fitted_step(estimator)
        if hasattr(model, "layer_samples"):
            return cls(model.layer_samples(edges)).plot(ax)
        table = fitted_step(model, "universes_").parameters_
        shown = independent_columns(table) if parameters is None else table[list(parameters)]
        return cls(shown).plot(ax)

    def plot(self, ax: Panels | None = None) -> Self:
        """Draw the figure, into a square grid of Axes if one is given."""
        table, n = self.samples, self.samples.shape[1]
        if n == 0:
            raise ValueError("A corner plot needs an ensemble whose probes determine a parameter.")
        if ax is None:
            size = 1.1 + 1.75 * n
            margins = {"left": 0.95 / size, "bottom": 0.9 / size, "right": 1 - 0.15 / size}
            spacing = {"top": 1 - 0.35 / size, "wspace": 0.06, "hspace": 0.06}
            ax = plt.subplots(n, n, figsize=(size, size), gridspec_kw=margins | spacing)[1]
        self.ax_ = np.asarray(ax).reshape(n, n)
        self.figure_ = self.ax_[0, 0].figure.canvas.figure
        for (row, column), panel in np.ndenumerate(self.ax_):
            if column > row:
                panel.set_axis_off()
            else:
                self._draw_panel(panel, table.columns[column], table.columns[row], row, column)
        if n > 1:
            keys = [Patch(color=(BLUE, alpha), linewidth=0) for alpha in (0.45, 0.18)]
            self.ax_[0, -1].legend(keys, ["68%", "95%"], frameon=False, loc="center")
        return self

    def _draw_panel(self, panel: Axes, x: str, y: str, row: int, column: int) -> None:
        table, is_bottom = self.samples, row == len(self.ax_) - 1
        if row == column:
            points, density = _smooth_density(table[[x]].to_numpy())
            median, lower, upper = table[x].quantile([0.5, 0.16, 0.84])
            inside = (points[:, 0] >= lower) & (points[:, 0] <= upper)
            panel.plot(points[:, 0], density, color=BLUE)
            panel.fill_between(points[:, 0], density, where=inside, color=(BLUE, 0.3), linewidth=0)
            title = with_errors(median, lower, upper, len(table), latex=True)
            panel.set_title(title, fontsize="medium")
            panel.set(yticks=[], ylim=(0, None))
        else:
            _draw_contours(panel, table[[x, y]].to_numpy(), BLUE)
            panel.set(ylim=_view(table[y]), ylabel="" if column else parameter_label(table, y))
            panel.locator_params(axis="y", nbins=4)
        panel.set(xlim=_view(table[x]), xlabel=parameter_label(table, x) if is_bottom else "")
        panel.locator_params(axis="x", nbins=4)
        panel.ticklabel_format(axis="both" if row != column else "x", useOffset=False)
        panel.tick_params(direction="in", labelsize="small", labelleft=not column)
        panel.tick_params(axis="x", labelrotation=35, labelbottom=is_bottom)
