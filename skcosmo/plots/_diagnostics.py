"""Figures that check a fit: its training and its coverage."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from matplotlib.axes import Axes

from .._estimators.wrappers import Estimator, fitted_step
from ..validation import Coverage, coverage
from ._base import REDSHIFT, Display, Panels, symbol
from ._palette import BLUE, GREY, ORANGE, Style, color, shading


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
    def from_estimator(cls, estimator: Estimator, *, ax: Panels | None = None) -> Self:
        """Plot the training of a network, or of the one inside, into ``ax`` if given."""
        model = fitted_step(estimator)
        while not hasattr(model, "loss_curve_"):
            model = fitted_step(model.estimator_)
        by_epoch = not model.best_fit_.problem.solver.is_exact
        return cls(model.loss_curve_, model.validation_loss_curve_, by_epoch).plot(ax)

    def _draw(self, ax: Axes) -> None:
        ax.plot(np.arange(len(self.training)) + 1, self.training, color=BLUE, label="training")
        if len(self.validation):
            epochs = np.arange(len(self.validation)) + 1
            ax.plot(epochs, self.validation, color=ORANGE, label="validation")
        ax.set_yscale("log" if max(self.training) > 10 * min(self.training) else "linear")
        labels = ("Epoch", r"$\chi^2$ per row") if self.by_epoch else ("Step", r"$\chi^2$ + prior")
        ax.set(xlabel=labels[0], ylabel=labels[1])


@dataclass(eq=False, repr=False)
class CoverageDisplay(Display):
    """Coverage against redshift, and bias and RMS error over the stated error, in two panels.

    Parameters
    ----------
    result : Coverage
        From :func:`~skcosmo.validation.coverage`.
    """

    result: Coverage
    _n_panels, _size = 2, (6, 3.2)

    @classmethod
    def from_estimator(
        cls, estimator: Estimator, *arguments: Any, ax: Panels | None = None, **options: Any
    ) -> Self:
        """Run :func:`~skcosmo.validation.coverage` and plot it, into two Axes if given."""
        return cls(coverage(estimator, *arguments, **options)).plot(ax)

    def _draw(self, top: Axes, bottom: Axes) -> None:
        for level in (0.68, 0.95):
            noise = 2 * np.sqrt(level * (1 - level) / self.result.n_mocks)
            name = "expected ± 2σ" if level < 0.9 else None
            top.axhspan(level - noise, level + noise, **shading(GREY, 0.15, name))
        for i, (quantity, rows) in enumerate(self.result.table.groupby("quantity", sort=False)):
            name, z, error = symbol(str(quantity)), rows["z"], rows["mean_error"]
            style: Style = {"color": color(i), "markersize": 4}
            top.plot(z, rows["coverage_68"], "o-", label=f"{name}, 68% band", **style)
            top.plot(z, rows["coverage_95"], "s--", label=f"{name}, 95% band", **style)
            bottom.plot(z, rows["rms"] / error, "o-", label=f"{name}, RMS error", **style)
            bottom.plot(z, rows["bias"] / error, "s--", label=f"{name}, bias", **style)
        for level in (0, 1):
            bottom.axhline(level, color=GREY, linewidth=0.6)
        top.set(xlabel=REDSHIFT, ylabel="Share of mocks covered", ylim=(0, 1.02))
        bottom.set(xlabel=REDSHIFT, ylabel="In units of the stated error")
