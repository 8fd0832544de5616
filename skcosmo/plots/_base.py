"""What all figures share: the Display frame and the labels."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from .._checks import Array
from .._cosmology.models import NAMED_MODELS
from .._cosmology.parameters import COSMOLOGICAL, DERIVED, EARLY, MU_OFFSET
from .._cosmology.universe import QUANTITIES
from .._likelihood.parameter_table import LABELS, UNITS
from ._palette import Style

REDSHIFT = "Redshift $z$"
#: One Axes, or one for each panel.
type Panels = Axes | Sequence[Axes] | Array
_KNOWN: dict[str, Any] = {**COSMOLOGICAL, **EARLY, **DERIVED, **QUANTITIES}
_KNOWN |= {p.name: p for p in (MU_OFFSET, *NAMED_MODELS["w0wa"].parameters)}


def plain(text: str) -> str:
    """Keep a user's text from being read as mathematics, or hidden from a legend."""
    text = str(text).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def symbol(name: str) -> str:
    """Label a quantity or a parameter, without its unit."""
    return _KNOWN[name].label if name in _KNOWN else plain(name)


def axis_label(name: str) -> str:
    """Label a quantity or a parameter, with its unit."""
    if name in _KNOWN and _KNOWN[name].unit:
        return f"{symbol(name)} [{_KNOWN[name].unit}]"
    if name.startswith("M_B("):
        return f"$M_B$ [mag]\n{plain(name[4:-1])}"
    return symbol(name)


def parameter_label(table: pd.DataFrame, name: str) -> str:
    """Label a column of ``parameters_``, with its unit."""
    if name not in table.attrs.get(LABELS, {}):
        return axis_label(name)
    label, unit = table.attrs[LABELS][name] or plain(name), table.attrs[UNITS][name]
    return f"{label} [{plain(unit)}]" if unit else label


def _legend_above(ax: Axes) -> None:
    """Put the legend where it hides nothing, in as many columns as fit."""
    labels = ax.get_legend_handles_labels()[1]
    if not labels:
        return
    # About 15 characters fit into an inch, and a key takes the room of 6.
    room = 15 * ax.bbox.width / ax.figure.dpi
    lengths = [6 + len(re.sub(r"\\\w+|[$_{}]", "", label)) for label in labels]
    widths = [sum(map(max, np.array_split(lengths, n))) for n in range(1, len(labels) + 1)]
    n_columns = max((n for n, width in enumerate(widths, 1) if width <= room), default=1)
    place: Style = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.2}
    spacing: Style = {"ncols": n_columns, "columnspacing": 1, "handlelength": 1.8}
    legend = ax.legend(fontsize="small", frameon=False, **place, **spacing)
    if title := ax.get_title():  # it would lie under the legend
        legend.set_title(title)
        ax.set_title("")


class Display(ABC):
    """A figure and the numbers in it.

    Attributes
    ----------
    ax_ : Axes, or array of Axes
        After :meth:`plot`.
    figure_ : Figure
        After :meth:`plot`.
    """

    #: Of each panel, in inches.
    _size: ClassVar[tuple[float, float]] = 6, 4
    _n_panels = 1

    def _new_axes(self) -> Panels:
        n, (width, height) = self._n_panels, self._size
        return plt.subplots(n, figsize=(width, height * n), layout="constrained")[1]

    @abstractmethod
    def _draw(self, *axes: Any, **_: Any) -> None:
        """Draw into one Axes per panel."""

    def plot(self, ax: Panels | None = None) -> Self:
        """Draw the figure.

        Parameters
        ----------
        ax : Axes, or one Axes per panel, optional
            By default a new figure.

        Returns
        -------
        self
        """
        n, ax = self._n_panels, self._new_axes() if ax is None else ax
        axes = np.asarray(ax).ravel()
        if len(axes) != n:
            raise ValueError(f"This figure has {n} panels, so ax must hold {n} Axes.")
        self._draw(*axes)
        for panel in axes:
            panel.tick_params(direction="in", which="both", top=True, right=True)
            _legend_above(panel)
        self.ax_, self.figure_ = ax, axes[0].figure.canvas.figure  # also from a subfigure
        return self
