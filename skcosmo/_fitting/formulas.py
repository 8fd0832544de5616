"""What a user's formula may hide from its derivatives at one point, and from a coarse grid."""

from collections.abc import Mapping
from itertools import pairwise
from math import ceil

import numpy as np
from scipy.fft import dct

from .._batch import Operand, evaluate
from .._checks import Array
from .._cosmology.grid import MOST_NODES, chebyshev_redshifts
from .._cosmology.models import Parametric
from .._cosmology.parameters import COSMOLOGICAL
from .._likelihood import Likelihood, Setup, Space
from .._likelihood.catalogue import at_redshifts
from .._likelihood.degeneracy import generic_point
from ..datasets._standard_probes import ParameterProbe

_N_FINE, _N_SCATTERED = 2 * MOST_NODES + 1, 8
#: A grid may miss this share of a curve, in the root mean square. Beyond the second it is refused.
_TOLERANCE, _HOPELESS = 1e-2, 0.5
#: A parameter's effect is taken over this share of its size, and a step is sought over the others.
_NUDGE, _LEAPS = 0.03, np.array([-0.9, -0.5, -0.1, 0.1, 0.5, 2])


def _moved(space: Space, points: Array, index: int, shares: Array | float) -> Array:
    """Move one parameter of each point (B, K + P) by a share of its size, within its bounds."""
    moved, column = points.copy(), space.n_curve + index
    sizes = np.where(space.is_logarithmic[index] | (points[:, column] == 0), 1, points[:, column])
    moved[:, column] = np.clip(points[:, column] + shares * sizes, *space.bounds[:, index])
    return moved


def _own_parameters(space: Space) -> list[int]:
    return [index for index, name in enumerate(space.free) if name not in COSMOLOGICAL]


def _curves(setup: Setup, space: Space, points: Array) -> Array:
    """Return what the grid has to follow, at many Chebyshev nodes: (B, curves, nodes)."""
    panels = [chebyshev_redshifts(a, b, _N_FINE) for a, b in pairwise(space.whole_grid.edges)]
    smooth = [at_redshifts(one, panels[0]) for one in setup.named.probes if one.probe.smooth]

    def formula(inputs: Mapping[str, Operand]) -> Operand:
        universe = space.universe(inputs)
        curves = [one.predict(universe)[: len(one.at_nodes.probe)] for one in smooth]
        if isinstance(space.model, Parametric):  # its departure from ΛCDM, beside the matter
            curves += [(universe.f_DE(z) - 1) / (1 + z) ** 3 for z in panels]
        return np.concatenate([np.zeros(_N_FINE), *curves])

    return evaluate(formula, space.inputs(points)).reshape(len(points), -1, _N_FINE)


@np.errstate(all="ignore")
def _missed_shares(changes: Array, curves: Array) -> Array:
    """Return the most that each number of nodes misses of any change (..., nodes) in the curves."""
    squares = dct(changes, type=1)[..., 1:] ** 2  # of Chebyshev's polynomials, without the constant
    beyond = np.cumsum(squares[..., ::-1], axis=-1)[..., ::-1]
    rounding = (1e-7 * _N_FINE * (1 + abs(curves).max(axis=-1, keepdims=True))) ** 2
    shares = np.nan_to_num(np.sqrt(beyond / (beyond[..., :1] + rounding)))
    return np.append(1, shares.reshape(-1, _N_FINE - 1).max(axis=0))


def nodes_for_formulas(setup: Setup, space: Space, best: Array | None = None) -> int:
    """Count the nodes that follow the formulas and each parameter's effect on them.

    That is around a best point (1, K + P), or else around the start and across the bounds.
    """
    if not space.has_users_formulas:
        return 0
    points = generic_point(space) if best is None else best
    if best is None:
        points = points.repeat(1 + _N_SCATTERED, axis=0)
        points[1:, space.n_curve :] = space.scattered(
            points[1:, space.n_curve :], np.random.default_rng(0)
        )
    curves = _curves(setup, space, points)
    if _missed_shares(curves[0], curves[0])[MOST_NODES] > _HOPELESS:
        raise ValueError(
            "The model, or a smooth probe's formula, has features that are too narrow for the "
            f"finest grid, of {MOST_NODES} nodes. Widen them, or give the probe a trend(z)."
        )
    nudged = [_moved(space, points, index, _NUDGE) for index in _own_parameters(space)]
    changes = [curves, *(_curves(setup, space, other) - curves for other in nudged)]
    is_too_few = _missed_shares(np.array(changes), curves) > _TOLERANCE
    return min(8 * ceil(is_too_few.sum() / 8), MOST_NODES)


def require_no_steps(setup: Setup, likelihood: Likelihood) -> None:
    """Refuse a parameter that changes the predictions only in jumps, which no fit can follow."""
    space = likelihood.space
    if not space.has_users_formulas:
        return
    is_prior = [isinstance(group[0].probe, ParameterProbe) for group in setup.groups]
    rows = ~np.repeat(is_prior, [term.size for term in likelihood.terms])
    point = generic_point(space)
    slopes = likelihood.linearize(point)[1][0, rows, space.n_curve :]
    for index in _own_parameters(space):
        if slopes[:, index].any():
            continue
        points = _moved(space, point.repeat(len(_LEAPS), axis=0), index, _LEAPS)
        if (np.ptp(likelihood.predicted_targets(points)[:, rows], axis=0) > 1e-6).any():
            raise ValueError(
                f"The predictions change with {space.free[index]} only in jumps, which a fit "
                "cannot follow. Smooth the step, as with np.tanh((z - z_step) / 0.02)."
            )


def first_parameters(likelihood: Likelihood) -> Array:
    """Return the parameters' start (P,), moved off any point where χ² is level by symmetry."""
    space = likelihood.space
    if not space.has_users_formulas:
        return space.start
    point = np.append(np.zeros(space.n_curve), space.start)[None]
    is_level = likelihood.normal_equations(point)[1][0] == 0
    return np.where(is_level, generic_point(space), point)[0, space.n_curve :]
