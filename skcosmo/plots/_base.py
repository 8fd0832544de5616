"""What all figures share: the Display frame, the palette and the labels."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from .._cosmology.parameters import COSMOLOGICAL, DERIVED, MU_OFFSET
from .._cosmology.universe import QUANTITIES
from .._likelihood.parameter_table import LABELS, UNITS

#: Okabe and Ito's palette, which all common forms of colour blindness can tell apart.
COLORS = BLUE, ORANGE, GREEN, PURPLE, SKY, AMBER = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#E69F00",
)
GREY = "#555555"
REDSHIFT = "Redshift $z$"
_KNOWN: dict[str, Any] = {**COSMOLOGICAL, **DERIVED, MU_OFFSET.name: MU_OFFSET, **QUANTITIES}


def plain(text: str) -> str:
    """Keep a user's text from being read as mathematics, or hidden from a legend."""
    text = str(text).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def axis_label(name: str) -> str:
    """Label a quantity or a parameter, with its unit."""
    if name in _KNOWN:
        label, unit = _KNOWN[name].label, _KNOWN[name].unit
        return f"{label} [{unit}]" if unit else label
    if name.startswith("M_B("):
        return f"$M_B$ [mag]\n{plain(name[4:-1])}"
    return plain(name)


def parameter_label(table: pd.DataFrame, name: str) -> str:
    """Label a column of ``parameters_``, with its unit."""
    if name not in table.attrs.get(LABELS, {}):
        return axis_label(name)
    label, unit = table.attrs[LABELS][name] or plain(name), table.attrs[UNITS][name]
    return f"{label} [{plain(unit)}]" if unit else label


def color(index: int) -> str:
    """Cycle through the palette."""
    return COLORS[index % len(COLORS)]


class Display(ABC):
    """A figure and the numbers in it.

    Attributes
    ----------
    ax_ : Axes, or array of Axes
        After :meth:`plot`.
    figure_ : Figure
        After :meth:`plot`.
    """

    _size: ClassVar[tuple[float, float]] = 6, 4

    def _n_panels(self) -> int:
        return 1

    @abstractmethod
    def _draw(self, *axes: Any, **kwargs: Any) -> None:
        """Draw into one Axes per panel."""

    def plot(self, ax: Any = None) -> Self:
        """Draw the figure.

        Parameters
        ----------
        ax : Axes, or one Axes per panel, optional
            By default a new figure.

        Returns
        -------
        self
        """
        n, (width, height) = self._n_panels(), self._size
        if ax is None:
            ax = plt.subplots(n, figsize=(width, height * n), layout="constrained")[1]
        axes = np.ravel(ax)
        if len(axes) != n:
            raise ValueError(f"This figure has {n} panels, so ax must hold {n} Axes.")
        self._draw(*axes)
        for panel in axes:
            panel.tick_params(direction="in", which="both", top=True, right=True)
            if panel.get_legend_handles_labels()[0] and not panel.get_legend():
                panel.legend(fontsize="small", framealpha=0.5, edgecolor="none")
        self.ax_, self.figure_ = ax, axes[0].figure
        return self
