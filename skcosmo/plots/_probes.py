"""Any probe beside the fit's prediction for it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from matplotlib.axes import Axes

from .._covariance import widened
from .._draws import Draws
from .._estimators.wrappers import Estimator, fitted_step
from ..datasets import Probe
from ..datasets._dataset import altered
from ._base import REDSHIFT, Display, Panels, plain
from ._elements import draw_data
from ._palette import BLUE, GREY, Style


@dataclass(eq=False, repr=False)
class ProbeDisplay(Display):
    """A probe's rows beside their prediction, and the residuals in units of the errors.

    Parameters
    ----------
    data : Probe
        The measurements: ours, or your own. :meth:`from_estimator` adds any fitted scatter.
    predicted : Draws
        From ``predict_probe``.
    """

    data: Probe
    predicted: Draws
    _n_panels, _size = 2, (6, 2.8)

    @classmethod
    def from_estimator(
        cls, estimator: Estimator, probe: Probe, *, ax: Panels | None = None
    ) -> Self:
        """Plot a probe and a fitted estimator's prediction for it, into two Axes if given."""
        model = fitted_step(estimator, "universes_")
        predicted = model.predict_probe(probe)
        if probe.scatter:
            named, draws = model.setup_.named.find(probe), model.universes_.inputs
            extra = named.extra_variance({c: np.median(draws[c]) for c in named.columns.values()})
            probe = altered(probe, cov=widened(probe.cov, extra))
        return cls(probe, predicted).plot(ax)

    def _draw(self, top: Axes, bottom: Axes) -> None:
        data, median = self.data, self.predicted.median
        spread = abs(np.array(self.predicted.interval(0.68)) - median)
        fit: Style = {"fmt": "_", "color": BLUE, "elinewidth": 4, "alpha": 0.6}
        draw_data(top, data)
        top.errorbar(data.z, median, spread, label="prediction, 68%", **fit)
        unit = f" [{plain(data.unit)}]" if data.unit else ""
        top.set(xlabel=REDSHIFT, ylabel=f"{plain(data.name)}{unit}")
        bottom.errorbar(data.z, np.zeros(len(data)), spread / data.cov.errors, **fit)
        bottom.plot(data.z, (data.y - median) / data.cov.errors, "o", color=GREY, markersize=3)
        bottom.axhline(0, color=GREY, linewidth=0.6)
        bottom.set(xlabel=REDSHIFT, ylabel="Residual over the row's error")
