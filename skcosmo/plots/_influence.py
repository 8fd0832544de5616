"""What a result rests on."""

from dataclasses import dataclass
from typing import Any, Self

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .._estimators.wrappers import Estimator
from ..validation import influence
from ._base import Display, Panels, plain, symbol
from ._palette import BLUE, GREY, color, shading

_MARKERS = "osD^vP"


@dataclass(eq=False, repr=False)
class InfluenceDisplay(Display):
    """The significance against ΛCDM and the parameters' shifts, without each part, in two panels.

    Parameters
    ----------
    table : DataFrame
        From :func:`~skcosmo.validation.influence`.
    """

    table: pd.DataFrame
    _n_panels = 2

    @classmethod
    def from_estimator(
        cls, estimator: Estimator, *arguments: Any, ax: Panels | None = None, **options: Any
    ) -> Self:
        """Run :func:`~skcosmo.validation.influence` and plot it, into two Axes if given."""
        return cls(influence(estimator, *arguments, **options)).plot(ax)

    def _new_axes(self) -> Panels:
        size = 9, 1.4 + 0.27 * len(self.table)
        return plt.subplots(1, 2, figsize=size, sharey=True, layout="constrained")[1]

    def _draw(self, left: Axes, right: Axes) -> None:
        table, places = self.table, np.arange(len(self.table))
        is_bound = table["is_bound"].to_numpy(bool)
        left.plot(table["sigma"].mask(is_bound), places, "o", color=BLUE)
        if is_bound.any():
            left.plot(table["sigma"].where(is_bound), places, ">", color=BLUE, label="at least")
        left.axvline(table["sigma"].iloc[0], color=GREY, linestyle="--", label="all data")
        labels = [f"without {plain(label)}" for label in table.index[1:]]
        left.set_yticks(places, ["all data", *labels], fontsize="small")
        left.set_xlabel("Significance against ΛCDM [σ]")
        left.set(xlim=(0, None), ylim=(len(table) - 0.4, -0.6))
        for index, column in enumerate(table.filter(regex="_shift$")):
            name = symbol(column.removesuffix("_shift"))
            marker = _MARKERS[index % len(_MARKERS)]
            right.plot(table[column], places, marker, color=color(index), markersize=4, label=name)
        right.axvspan(-1, 1, **shading(GREY, 0.12))
        right.set(xlabel="Shift, over the error with all data")
        for panel in (left, right):
            panel.grid(axis="y", color="0.9")
