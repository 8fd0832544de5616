"""Figures that check a fit: its training, its parameters' joint draws, and its coverage."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.patches import Patch

from .._estimators.wrappers import final_step
from .._inference.magnitude import PAPER_EDGES
from .._likelihood.parameter_table import independent_columns
from ..validation import Coverage, coverage
from ._base import BLUE, GREY, ORANGE, REDSHIFT, Display, axis_label, color, parameter_label


@dataclass(eq=False, repr=False)
class TrainingCurveDisplay(Display):
    """The loss by iteration (paper 2, Fig. 2).

    Parameters
    ----------
    training, validation : sequence of float
        A network's ``loss_curve_`` and ``validation_loss_curve_``.
    by_epoch : bool, default=True
        Whether they are Adam's epochs, or Gauss-Newton steps.
    """

    training: Sequence[float]
    validation: Sequence[float]
    by_epoch: bool = True

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Plot the training of a network, or of the one inside, into ``ax`` if given."""
        while not hasattr(estimator := final_step(estimator), "loss_curve_"):
            estimator = estimator.estimator_
        by_epoch = not estimator.best_fit_.problem.solver.is_exact
        return cls(estimator.loss_curve_, estimator.validation_loss_curve_, by_epoch).plot(ax)

    def _draw(self, ax: Any) -> None:
        for curve, name, shade in (
            (self.training, "training", BLUE),
            (self.validation, "validation", ORANGE),
        ):
            if len(curve):
                ax.plot(np.arange(len(curve)) + 1, curve, color=shade, label=name)
        ax.set_yscale("log" if max(self.training) > 10 * min(self.training) else "linear")
        labels = ("Epoch", r"$\chi^2$ per row") if self.by_epoch else ("Step", r"$\chi^2$ + prior")
        ax.set(xlabel=labels[0], ylabel=labels[1])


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
    def from_estimator(cls, estimator: Any, edges: Any = PAPER_EDGES, *, ax: Any = None) -> Self:
        """Plot an ensemble's ``parameters_``, or an inference's layers between ``edges``."""
        if hasattr(estimator, "layer_samples"):
            return cls(estimator.layer_samples(edges)).plot(ax)
        return cls(independent_columns(estimator.parameters_)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the figure, into a square grid of Axes that fills a figure if one is given."""
        from corner import corner  # slow to import

        n_draws, n = self.samples.shape
        if n == 0 or n_draws < 20:
            raise ValueError("A corner plot needs an ensemble whose probes determine a parameter.")
        self.figure_ = corner(
            self.samples.to_numpy(),
            fig=None if ax is None else np.ravel(ax)[0].figure,
            labels=[parameter_label(self.samples, name) for name in self.samples],
            color=BLUE,
            levels=(0.68, 0.95),
            quantiles=(0.16, 0.84),
            range=[
                (c.mean() - 4.5 * c.std(), c.mean() + 4.5 * c.std())
                for _, c in self.samples.items()
            ],
            bins=int(np.clip(1.5 * np.sqrt(n_draws), 20, 45)),
            smooth=0.7,
            fill_contours=True,
            plot_datapoints=False,
            max_n_ticks=4,
            labelpad=0.05,
            contourf_kwargs={"colors": [(BLUE, alpha) for alpha in (0, 0.2, 0.5)]},
        )
        self.ax_ = np.reshape(self.figure_.axes, (n, n))
        for panel, (_, column) in zip(self.ax_.diagonal(), self.samples.items(), strict=True):
            digits = max(1 - int(np.floor(np.log10(column.std()))), 0)
            title = f"{column.mean():.{digits}f} ± {column.std():.{digits}f}"
            panel.set_title(title.replace("-", "−"), fontsize="medium")
        if n > 1:
            keys = [Patch(color=(BLUE, alpha), linewidth=0) for alpha in (0.5, 0.2)]
            self.ax_[0, -1].legend(keys, ["68%", "95%"], frameon=False, loc="center")
        return self


@dataclass(eq=False, repr=False)
class CoverageDisplay(Display):
    """Coverage against redshift, and bias and RMS error over the stated error, in two panels.

    Parameters
    ----------
    result : Coverage
        From :func:`~skcosmo.validation.coverage`.
    """

    result: Coverage
    _size = 6, 3.2

    @classmethod
    def from_estimator(
        cls, estimator: Any, *arguments: Any, ax: Any = None, **options: Any
    ) -> Self:
        """Run :func:`~skcosmo.validation.coverage` and plot it, into two Axes if given."""
        return cls(coverage(estimator, *arguments, **options)).plot(ax)

    def _n_panels(self) -> int:
        return 2

    def _draw(self, top: Any, bottom: Any) -> None:
        for level in (0.68, 0.95):
            noise = 2 * np.sqrt(level * (1 - level) / self.result.n_mocks)
            name = "expected ± 2σ" if level < 0.9 else None
            top.axhspan(
                level - noise, level + noise, color=GREY, alpha=0.15, linewidth=0, label=name
            )
        for i, (quantity, rows) in enumerate(self.result.table.groupby("quantity", sort=False)):
            name, z, style = (
                axis_label(str(quantity)).partition(" [")[0],
                rows["z"],
                {"color": color(i), "markersize": 4},
            )
            top.plot(z, rows["coverage_68"], "o-", label=f"{name}, 68% band", **style)
            top.plot(z, rows["coverage_95"], "s--", label=f"{name}, 95% band", **style)
            bottom.plot(
                z, rows["rms"] / rows["mean_error"], "o-", label=f"{name}, RMS error", **style
            )
            bottom.plot(z, rows["bias"] / rows["mean_error"], "s--", label=f"{name}, bias", **style)
        for level in (0, 1):
            bottom.axhline(level, color=GREY, linewidth=0.6)
        top.set(xlabel=REDSHIFT, ylabel="Share of mocks covered", ylim=(0, 1.02))
        bottom.set(xlabel=REDSHIFT, ylabel="In units of the stated error")
