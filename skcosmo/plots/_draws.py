"""A curve's single draws, and their correlations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .._checks import Array
from .._draws import Draws
from .._estimators.wrappers import Estimator, fitted_step
from ._base import REDSHIFT, Display, Panels, axis_label, symbol
from ._elements import redshift_grid
from ._palette import BLUE, ORANGE, Style


@dataclass(eq=False, repr=False)
class DrawsDisplay(Display):
    """Single draws of a curve at chosen redshifts, with their mean and error (paper 2, Fig. 3).

    Parameters
    ----------
    curve : Draws
        The curve.
    n_draws : int, default=100
        How many to show.
    """

    curve: Draws
    n_draws: int = 100

    @classmethod
    def from_estimator(
        cls,
        estimator: Estimator,
        quantity: str,
        z: ArrayLike,
        *,
        n_draws: int = 100,
        ax: Panels | None = None,
    ) -> Self:
        """Plot draws of ``quantity`` at the redshifts ``z``, into ``ax`` if given."""
        model = fitted_step(estimator)
        return cls(model.reconstruct(redshift_grid(model, z), quantity), n_draws).plot(ax)

    def _draw(self, ax: Axes) -> None:
        curve, shown = self.curve, self.curve.samples[: self.n_draws]
        lines = ax.plot(curve.z, shown.T, color=BLUE, alpha=0.15, linewidth=0.6)
        lines[0].set_label(f"{len(shown)} draws")
        style: Style = {"fmt": "o", "color": ORANGE, "markersize": 3}
        ax.errorbar(curve.z, curve.mean, curve.std, label="mean ± 1σ", **style)
        ax.set(xlabel=REDSHIFT, ylabel=axis_label(curve.quantity))


@dataclass(eq=False, repr=False)
class CorrelationDisplay(Display):
    """The correlation matrix of several quantities at chosen redshifts (paper 2, Fig. 4).

    Parameters
    ----------
    curves : sequence of Draws
        From one fit.
    """

    curves: Sequence[Draws]
    _size = 6, 5

    @property
    def correlation(self) -> Array:
        """The matrix, with the curves in order."""
        return np.corrcoef(np.hstack([curve.samples for curve in self.curves]).T)

    @classmethod
    def from_estimator(
        cls,
        estimator: Estimator,
        z: ArrayLike,
        quantities: Sequence[str] = ("m", "dm/dz"),
        *,
        ax: Panels | None = None,
    ) -> Self:
        """Plot the correlations of ``quantities`` at the redshifts ``z``, into ``ax`` if given."""
        model = fitted_step(estimator)
        curves = [model.reconstruct(redshift_grid(model, z), name) for name in quantities]
        return cls(curves).plot(ax)

    def _draw(self, ax: Axes) -> None:
        image = ax.imshow(self.correlation, cmap="PuOr_r", vmin=-1, vmax=1, origin="lower")
        ax.figure.colorbar(image, ax=ax, label="Correlation")
        ticks: dict[int, str] = {}
        start = 0
        for curve in self.curves:
            n = len(curve.z)
            shown = np.unique(np.linspace(0.1 * n, 0.9 * n, 4).astype(int))
            ticks |= {start + i: f"{curve.z[i]:.2g}" for i in shown}
            if start:
                ax.axhline(start - 0.5, color="black", linewidth=0.8)
                ax.axvline(start - 0.5, color="black", linewidth=0.8)
            start += n
        label = f"{REDSHIFT}, for " + " and then ".join(symbol(c.quantity) for c in self.curves)
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_ticks(list(ticks), list(ticks.values()))
            axis.set_label_text(label)
