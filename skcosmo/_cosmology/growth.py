"""The linear growth of structure, on a grid that reaches back to where matter dominates.

With ′ = d/d ln a, general relativity has (a² E D′)′ = (3/2) Ω_m D/(a E). Integrated twice from the
grid's early end, where D ∝ a, that is a linear system for D at the nodes, and needs no slope of E.
"""

import numpy as np

from .._batch import Operand, Values, fixed_point
from .grid import Grid
from .parameters import GROWTH_INDEX


def growth_at_nodes(grid: Grid, log_rate: Operand, values: Values) -> Operand:
    """Return D′/D(today) at the nodes, from ln E there."""
    from_today = grid.x[:, None] * grid.running_mean
    from_early = from_today[-1] - from_today  # takes f to ∫ f d ln a
    a, rate = np.exp(-grid.x), np.exp(np.clip(log_rate, -30.0, 60.0))
    if GROWTH_INDEX.name in values:
        matter = np.maximum(values["omega_m"], 1e-12) / (a**3 * rate**2)
        f = matter ** values[GROWTH_INDEX.name]
        return f * np.exp(-(from_today @ f))

    def slope(factor: Operand, source: Operand, drag: Operand) -> Operand:
        return (a[-1] * drag[-1] + from_early @ (source * factor)) / drag

    def integrated(factor: Operand, source: Operand, drag: Operand) -> Operand:
        return a[-1] + from_early @ slope(factor, source, drag)

    source, drag = 1.5 * values["omega_m"] / (a * rate), a**2 * rate
    factor = fixed_point(integrated, len(grid), source, drag)  # D
    return slope(factor, source, drag) / factor[0]
