"""What the data determine, decided from the rank of the likelihood's Jacobian.

A direction in the parameters that changes no prediction is flat: supernovae alone have one, along
which H₀ and M_B move together. A result is determined if it is constant along every flat direction.
"""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.linalg import null_space

from .._checks import Array
from .._cosmology.parameters import REMEDIES
from .._cosmology.universe import OfUniverse
from .likelihood import Likelihood
from .space import Space

#: Relative sizes below this are rounding error, also from finite differences.
_ZERO = 1e-7
#: The same for what is computed from the flat directions.
_TOLERANCE = 10 * _ZERO


class Undetermined(ValueError):
    """The fit lacks the probe that would determine a result."""

    def __init__(self, result: str, remedy: str) -> None:
        super().__init__(result, remedy)
        self.result, self.remedy = result, remedy

    def __str__(self) -> str:
        return f"{self.result} {self.remedy}"


@dataclass(frozen=True)
class Degeneracy:
    """The flat directions, found at a point that has nothing special about it."""

    space: Space
    #: (P,): the size of each parameter's coordinate.
    scales: Array
    #: (P, number of flat directions): orthonormal, in units of the scales.
    flat: Array
    #: The parameters that no probe depends on.
    unused: frozenset[str]
    #: (M, K + P), with each term's rows scaled alike.
    jacobian: Array

    @classmethod
    def of(cls, likelihood: Likelihood) -> Self:
        """Analyse a likelihood in which only what the user has fixed is fixed."""
        space = likelihood.space
        point = generic_point(space)
        (residuals,), (jacobian,) = likelihood.linearize(point)
        for term, at in likelihood.placed_terms:
            if not (np.isfinite(residuals[at]).all() and np.isfinite(jacobian[at]).all()):
                raise ValueError(
                    f"The prediction for {term.name} is not finite where the fit starts. Check the "
                    "formula, and the start of its parameters."
                )
            # How precise a probe is has no bearing on what it measures.
            jacobian[at] /= max(np.linalg.norm(jacobian[at]), 1e-300)

        scales = np.where(space.is_logarithmic, 1, abs(space.of_parameters(point[0])))
        by_parameter = space.of_parameters(jacobian) * scales
        sizes = np.linalg.norm(by_parameter, axis=0)
        of_curves = np.linalg.norm(jacobian[:, : space.n_curve_values], axis=0).sum()
        is_unused = sizes <= 1e-12 * sizes.max(initial=of_curves)
        sizes[is_unused], by_parameter[:, is_unused] = 1, 0
        # The triangle has the same null space, and at most P rows.
        triangle = np.linalg.qr(by_parameter / sizes, mode="r")
        flat = np.linalg.qr(null_space(triangle, _ZERO) / sizes[:, None]).Q
        unused = frozenset(compress(space.free, is_unused))
        return cls(space, scales, flat, unused, jacobian)

    def is_determined(self, name: str) -> bool:
        """Tell whether a parameter is fixed, or constant along every flat direction."""
        if name not in self.space.free:
            return True
        return bool(np.linalg.norm(self.flat[self.space.free.index(name)]) < _TOLERANCE)

    def require_determined(self, result: str, compute: OfUniverse) -> None:
        """Refuse a result that changes along a flat direction, and name what is missing."""
        if not self.flat.size:
            return
        space = self.space.extended
        (values,), (slopes,) = space.linearize(
            lambda universe: np.reshape(compute(universe), -1), generic_point(space), by_curve=False
        )
        slopes = np.nan_to_num(slopes) * self.scales
        tolerance = _TOLERANCE * np.maximum(np.nan_to_num(abs(values)), abs(slopes).max(axis=1))
        if (abs(slopes @ self.flat) <= tolerance[:, None]).all():
            return
        depends = (abs(slopes) > tolerance[:, None]).any(axis=0)
        culprits = [name for name in compress(space.free, depends) if not self.is_determined(name)]
        raise Undetermined(result, self.remedy(culprits))

    def require_parameter(self, name: str) -> None:
        """Refuse a fit that does not determine a parameter."""
        if self.is_determined(name):
            return
        if name in self.unused:
            why = "No prediction depends on it near its start."
        else:
            why = f"It {self.remedy([name])}"
        raise ValueError(f"These data do not determine {name}. {why}")

    def remedy(self, names: list[str]) -> str:
        """Say what would determine a result that depends on these undetermined parameters."""
        for name in names:
            if name in self.unused and name != "H0":
                return REMEDIES.get(name, f"needs a probe that depends on {name}.")
        moved = abs(self.flat @ self.flat.T)[[self.space.free.index(name) for name in names]]
        partners = list(compress(self.space.free, moved.max(axis=0) > _TOLERANCE))
        mixed = f"These data fix only a combination of {', '.join(partners)}."
        if "H0" not in partners or "omega_m" in partners:
            return f"needs a further probe or a GaussianPrior. {mixed}"
        return REMEDIES["H0"] + (f" {mixed}" if len(partners) > 1 else "")

    def direction(self, name: str) -> dict[str, float]:
        """Return the flat direction in which the coordinate of ``name`` rises by one."""
        index = self.space.free.index(name)
        moves = self.flat @ self.flat[index]
        moves = np.where(abs(moves) > _TOLERANCE * abs(moves[index]), moves, 0) * self.scales
        return dict(zip(self.space.free, moves / moves[index], strict=True))

    def given(self, name: str) -> Self:
        """Return what remains flat once an undetermined parameter is known."""
        row = self.flat[[self.space.free.index(name)]]
        return replace(self, flat=self.flat @ null_space(row), unused=self.unused - {name})

    def to_hold(self) -> list[str]:
        """Choose one parameter for each flat direction, so that holding them removes all."""
        remaining, held = self, []
        for name in sorted(self.space.free, key=lambda name: name != "H0"):
            if not remaining.is_determined(name):
                remaining = remaining.given(name)
                held.append(name)
        return held

    def curve_can_imitate(self, name: str) -> bool:
        """Tell whether a smooth change of the free curves undoes a parameter's effect on the data.

        A rough enough curve imitates anything at a few redshifts, so each further Chebyshev
        polynomial costs twice as much as the last.
        """
        space, k = self.space, self.space.n_curve_values
        index = space.free.index(name)
        effect = self.jacobian[:, k + index]
        others = np.delete(self.jacobian[:, k:], index, axis=1)
        x, each_curve = space.grid.x, np.eye(k // len(space.grid))
        polynomials = np.kron(each_curve, chebvander(2 * x / x[-1] - 1, len(x) - 1))
        by_polynomial = self.jacobian[:, :k] @ polynomials
        least_cost = 1e-5 * np.linalg.norm(by_polynomial[:, 1])
        cost = np.kron(each_curve, np.diag(least_cost * 2.0 ** np.arange(len(x))))
        design = np.block([[by_polynomial, others], [cost, np.zeros((k, others.shape[1]))]])
        wanted = np.append(effect, np.zeros(k))
        left_over = wanted - design @ np.linalg.lstsq(design, wanted, rcond=1e-12)[0]
        return bool(np.linalg.norm(left_over) <= 1e-3 * np.linalg.norm(effect))


def generic_point(space: Space) -> Array:
    """Return a point (1, K + P) near the start. At the start itself, a derivative may be zero."""
    start, (lowest, highest) = space.start, space.bounds
    sizes = np.where(space.is_logarithmic | (start == 0), 1, abs(start))
    steps = np.minimum(0.03 * sizes, (highest - lowest) / 4)
    steps *= 0.5 + np.arange(1, len(start) + 1) * np.sqrt(2) % 0.5  # no two alike
    parameters = np.where(start + steps < highest, start + steps, start - steps)
    curves = 0.1 * np.sin(np.resize(space.grid.x, space.n_curve_values)) ** 2
    return np.append(curves, parameters)[None]
