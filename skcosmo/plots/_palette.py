"""The colours and styles that all figures share."""

from typing import Any

#: Okabe and Ito's palette, which all common forms of colour blindness can tell apart.
BLUE, ORANGE, GREEN, PURPLE, AMBER = "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00"
COLORS = BLUE, ORANGE, GREEN, PURPLE, "#56B4E9", AMBER
GREY = "#555555"
#: Keyword arguments for matplotlib.
type Style = dict[str, Any]
#: Many rows, without their errors.
CLOUD: Style = {"color": GREY, "markersize": 2, "alpha": 0.35, "rasterized": True}


def color(index: int) -> str:
    """Cycle through the palette."""
    return COLORS[index % len(COLORS)]


def shading(color: str, alpha: float, label: str | None = None) -> Style:
    """Return the style of a band."""
    return {"color": color, "alpha": alpha, "linewidth": 0, "label": label}
