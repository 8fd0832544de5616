"""What a user's formula may hide from its derivatives at one point, and from a coarse grid."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from math import ceil
from typing import NamedTuple, Self

import numpy as np
from scipy.fft import dct

from .._batch import Operand
from .._checks import Array
from .._cosmology.grid import MOST_NODES, chebyshev_redshifts
from .._cosmology.models import Parametric
from .._cosmology.parameters import COSMOLOGICAL
from .._cosmology.universe import OfUniverse, Universe
from .._likelihood import Likelihood, Setup, Space
from .._likelihood.catalogue import at_redshifts
from .._likelihood.degeneracy import generic_point
from .._likelihood.setup import is_users
from ..datasets._standard_probes import ParameterProbe

_N_FINE, _N_SCATTERED = 2 * MOST_NODES + 1, 8
#: A grid may miss this share of a curve, in the root mean square. A model's density is evaluated
#: exactly and interpolated only for its integral, so the finest grid may miss the second of it.
_TOLERANCE, _TOLERANCE_OF_INTEGRALS = 0.01, 0.15
#: A parameter's effect is taken over this share of its size, and a step is sought over the others.
_NUDGE, _LEAPS = 0.03, (-0.9, -0.5, -0.1, 0.1, 0.5, 2)
#: What a formula raises at a point that no fit may ever visit.
_OUT_OF_RANGE = ArithmeticError, ValueError


def _moved(space: Space, point: Array, index: int, share: float) -> Array:
    """Move one parameter of a point (1, K + P) by a share of its size, within its bounds."""
    moved = point.copy()
    values = space.of_parameters(moved[0])  # a view
    size = 1 if space.is_logarithmic[index] or values[index] == 0 else values[index]
    values[index] = np.clip(values[index] + share * size, *space.bounds[:, index])
    return moved


def _formula_parameters(space: Space) -> list[int]:
    return [index for index, name in enumerate(space.free) if name not in COSMOLOGICAL]


class _Shapes(NamedTuple):
    """Chebyshev coefficients (1 + own parameters, curves, N): of curves, then of their changes."""

    #: The model's departure from ΛCDM beside the matter, on each panel.
    density: Array
    #: The predictions of the user's smooth probes.
    probes: Array

    @classmethod
    def at(cls, setup: Setup, space: Space, point: Array) -> Self:
        """Evaluate the formulas at a point (1, K + P), and with each own parameter nudged."""
        nudged = [_moved(space, point, index, _NUDGE) for index in _formula_parameters(space)]
        points = np.vstack([point, *nudged])
        panels = [chebyshev_redshifts(a, b, _N_FINE) for a, b in pairwise(space.whole_grid.edges)]
        of_user = [named for named in setup.named.probes if is_users(named.probe)]
        smooth = [at_redshifts(named, panels[0]) for named in of_user if named.probe.smooth]

        def density(universe: Universe) -> Operand:
            z = np.concatenate(panels)
            is_formula = isinstance(space.model, Parametric)
            return (universe.f_DE(z) - 1) / (1 + z) ** 3 if is_formula else 0 * z

        def probes(universe: Universe) -> Operand:
            without_jumps = [one.predict(universe)[: len(one.at_nodes.probe)] for one in smooth]
            return np.concatenate(without_jumps) if smooth else np.zeros(_N_FINE)

        def coefficients(formula: OfUniverse) -> Array:
            curves = space.evaluate(formula, points).reshape(len(points), -1, _N_FINE)
            curves = np.concatenate([curves[:1], curves[1:] - curves[0]])
            return dct(curves, type=1) / _N_FINE

        shapes = cls(coefficients(density), coefficients(probes))
        shapes.probes[:, :, 0] = 0  # a level says nothing of how large a feature is
        return shapes


def _fewest_nodes(coefficients: Array, tolerance: float) -> int:
    """Return the fewest nodes that miss no more than this share of any curve."""
    missed = np.cumsum(coefficients[..., ::-1] ** 2, axis=-1)[..., ::-1]  # by 0, 1, 2, ... nodes
    rounding = 1e-18 * (1 + missed[:1, :, :1])
    return int(np.sum(missed > tolerance**2 * missed[..., :1] + rounding, axis=-1).max())


def _shapes_around(setup: Setup, space: Space, points: Array) -> Iterator[_Shapes]:
    for point in np.unique(points, axis=0):
        with suppress(*_OUT_OF_RANGE):
            yield _Shapes.at(setup, space, point[None])


def _grid_size(shapes: Iterable[_Shapes]) -> int:
    needed = max((_fewest_nodes(part, _TOLERANCE) for one in shapes for part in one), default=0)
    return min(8 * ceil(needed / 8), MOST_NODES)


@np.errstate(all="ignore")
def nodes_before_fitting(setup: Setup, space: Space) -> int:
    """Count the nodes that follow the formulas, near the start and across their own bounds."""
    if not space.has_users_formulas:
        return 0
    points = generic_point(space).repeat(1 + _N_SCATTERED, axis=0)
    parameters, columns = space.of_parameters(points[1:]), _formula_parameters(space)
    parameters[:, columns] = space.scattered(parameters, np.random.default_rng(0))[:, columns]
    return _grid_size(_shapes_around(setup, space, points))


@np.errstate(all="ignore")
def nodes_after_fitting(setup: Setup, space: Space, best: Array) -> int:
    """Count those for the best point (1, K + P), and refuse features that no grid follows."""
    found = list(_shapes_around(setup, space, best)) if space.has_users_formulas else []
    for density, probes in found:
        if _fewest_nodes(probes, _TOLERANCE) > MOST_NODES:
            raise ValueError(
                "A smooth probe's formula has features that are too narrow for the finest grid. "
                "Give their known part as trend(z), or set smooth = False."
            )
        # The effect of moving a step is as narrow as the move, which is no feature of the model.
        # So only the density counts, with each parameter nudged in case its amplitude is zero.
        densities = np.concatenate([density[:1], density[:1] + density[1:]])
        if _fewest_nodes(densities, _TOLERANCE_OF_INTEGRALS) > MOST_NODES:
            raise ValueError("The model has features that are too narrow for the finest grid.")
    return _grid_size(found)


@np.errstate(all="ignore")
def require_no_steps(setup: Setup, likelihood: Likelihood) -> None:
    """Refuse a parameter that changes the predictions only in jumps, which no fit can follow."""
    space = likelihood.space
    if not space.has_users_formulas:
        return
    is_prior = [isinstance(group[0].probe, ParameterProbe) for group in setup.groups]
    rows = ~np.repeat(is_prior, [term.size for term in likelihood.terms])
    point = generic_point(space)
    residuals, jacobian = (array[0, rows] for array in likelihood.linearize(point))
    for index in _formula_parameters(space):
        column = space.n_curve_values + index
        if jacobian[:, column].any():
            continue
        has_slope = has_effect = False
        for share in _LEAPS:
            with suppress(*_OUT_OF_RANGE):
                there, slopes = likelihood.linearize(_moved(space, point, index, share))
                has_slope |= bool(np.nan_to_num(slopes[0, rows, column]).any())
                has_effect |= bool((abs(there[0, rows] - residuals) > 1e-6).any())
        if has_effect and not has_slope:
            raise ValueError(
                f"The predictions change with {space.free[index]} only in jumps, which a fit "
                "cannot follow. Smooth the step, as with np.tanh((z - z_step) / 0.02)."
            )


def first_parameters(likelihood: Likelihood) -> tuple[Array, Array | None]:
    """Return a start (1, P) at which χ² is not level by symmetry, and any point to start near.

    That point is for a parameter that has no effect while the curve is zero, as in a factor of q.
    """
    space, k = likelihood.space, likelihood.space.n_curve_values
    if not space.has_users_formulas:
        return space.start[None], None
    generic = generic_point(space)
    point = np.append(generic[0, :k], space.start)[None]
    point = np.where(likelihood.normal_equations(point)[1] == 0, generic, point)
    with_zero_curve = np.append(np.zeros(k), point[0, k:])
    jacobians = likelihood.linearize(np.vstack([with_zero_curve, point]))[1]
    at_zero, usual = np.linalg.norm(jacobians[:, :, k:], axis=1)
    return point[:, k:], point if (at_zero < 1e-8 * usual).any() else None
