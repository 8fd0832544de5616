"""One fit to the real data, and what follows from it when it is linearised."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from .._checks import Array
from .._cosmology.universe import OfUniverse, Universe
from .._engine import Members, Trained, prior_kernels
from .._likelihood import Degeneracy, Likelihood, Setup, Space, Universes
from .._parallel import small_matrices
from .priors import ANCHOR_SCALE
from .problem import Problem

#: The data cannot see a grid's error that is worth less than this χ².
_GRID_CHI2 = 0.05


class Posteriors(NamedTuple):
    """The point's Gaussian posterior under each of C priors."""

    means: Array  # (C, K + P)
    covariances: Array  # (C, K + P, K + P)
    #: (C,), up to one constant.
    log_evidence: Array


@dataclass(frozen=True)
class BestFit:
    """A problem, and its solution for the real data."""

    setup: Setup
    problem: Problem
    degeneracy: Degeneracy
    start: Members
    trained: Trained

    @property
    def likelihood(self) -> Likelihood:
        """That of the real data."""
        return self.problem.likelihood

    @property
    def space(self) -> Space:
        """The universes that it was chosen from."""
        return self.likelihood.space

    @cached_property
    def curves(self) -> Array:
        """The free curves (1, number of curves, nodes of the extended grid)."""
        return self.trained.members.curves()

    @property
    def parameters(self) -> Array:
        """The free parameters' coordinates (1, P)."""
        return self.trained.members.parameters

    @cached_property
    def point(self) -> Array:
        """The likelihood's argument (1, K + P)."""
        return self.space.points(self.curves, self.parameters)

    @cached_property
    def chi2_by_term(self) -> list[float]:
        """Each term's χ²."""
        return self.likelihood.chi2_by_term(self.point)

    @property
    def chi2(self) -> float:
        """χ² over all probes, plus ln det C of those whose scatter is fitted."""
        terms = self.likelihood.terms
        return float(sum(self.chi2_by_term) + sum(term.log_determinant for term in terms))

    @cached_property
    def is_resolved(self) -> bool:
        """Whether the data cannot see the grid's error."""
        return self.likelihood.grid_error(self.point) < _GRID_CHI2

    def universes(self, curves: Array | None = None, parameters: Array | None = None) -> Universes:
        """Return the best universe, or those of other members of the same problem."""
        if curves is None or parameters is None:
            curves, parameters = self.curves, self.parameters
        space = self.space.extended
        return Universes(space, space.inputs(space.points(curves, parameters)), self.degeneracy)

    @property
    def universe(self) -> Universe:
        """The best universe by itself."""
        return self.universes().as_universe()

    def linearize(self, formula: OfUniverse) -> tuple[Array, Array]:
        """Return a formula's result (n,) in the best universe, and its derivatives (n, K + P)."""
        (result,), (slopes,) = self.space.linearize(formula, self.point)
        return result, slopes

    @cached_property
    def linearized(self) -> tuple[Array, Array]:
        """The whitened residuals (M,), and their derivatives (M, K + P)."""
        residuals, jacobian = self.likelihood.linearize(self.point)
        return residuals[0], jacobian[0]

    @property
    def jacobian(self) -> Array:
        """J, those derivatives."""
        return self.linearized[1]

    @cached_property
    def hessian(self) -> Array:
        """JᵀJ."""
        return self.jacobian.T @ self.jacobian

    @cached_property
    def prior_kernels(self) -> list[Array]:
        """The prior covariance of each free curve at the nodes, with its network linearised."""
        return [prior_kernels(networks)[0] for networks in self.trained.members.networks]

    @small_matrices()
    def posteriors(self, curve_kernels: Array) -> Posteriors:
        """Linearise the fit under each of C prior covariances (C, K, K) of the curves.

        All is done in square roots, which keeps rows of any precision.
        """
        (residuals, jacobian), (n_priors, k, _) = self.linearized, curve_kernels.shape
        size = jacobian.shape[1]
        # The unknowns are the curve's modes, with a unit prior, and the parameters' shifts.
        variances, modes = np.linalg.eigh(curve_kernels)
        to_point = np.tile(np.eye(size), (n_priors, 1, 1))
        to_point[:, :k, :k] = modes * np.sqrt(variances.clip(0))[:, None, :]
        data = jacobian[:, :k] @ self.point[0, :k] - residuals
        reduced = np.asarray(np.linalg.qr(np.column_stack([jacobian, data]), mode="r"))
        prior = np.append(1e-9 * np.linalg.norm(jacobian, axis=0) + 1e-50, 0)  # as good as none
        prior[:k] = 1

        rows = np.zeros((n_priors, len(reduced) + size + 1, size + 1))
        rows[:, : len(reduced), :-1] = reduced[:, :-1] @ to_point
        rows[:, : len(reduced), -1] = reduced[:, -1]
        rows[:, len(reduced) :] = np.diag(prior)
        triangles = np.asarray(np.linalg.qr(rows, mode="r"))  # (C, K + P + 1, K + P + 1)
        diagonals = abs(triangles.diagonal(axis1=1, axis2=2))
        # The last is the root of the least χ² plus penalty. The others give Occam's factor.
        log_evidence = -(diagonals[:, -1] ** 2) / 2 - np.log(diagonals[:, :-1]).sum(axis=1)
        roots = to_point @ np.linalg.inv(triangles[:, :-1, :-1])
        means = (roots @ triangles[:, :-1, -1:])[:, :, 0]
        means[:, k:] += self.point[0, k:]
        return Posteriors(means, roots @ roots.mT, log_evidence)

    @cached_property
    def covariance(self) -> Array:
        """The covariance (K + P, K + P) of the point, with everything linearised."""
        kernel = block_diag(np.empty((0, 0)), *self.prior_kernels)
        return self.posteriors(kernel[None]).covariances[0]

    @property
    def covariance_of_draws(self) -> Array:
        """The same for a bootstrap's members, whose anchors are narrower than the prior."""
        from_noise = self.covariance @ self.hessian @ self.covariance
        return from_noise + ANCHOR_SCALE**2 * (self.covariance - from_noise)

    def leverages(self) -> list[Array]:
        """Return each term's H Σ, whose eigenvalues are its share of each direction."""
        jacobians = [self.jacobian[at] for at in self.likelihood.slices]
        return [jacobian.T @ jacobian @ self.covariance for jacobian in jacobians]

    def effective_parameters(self) -> list[float]:
        """Return how many of the fit's degrees of freedom each term determines."""
        # Where a fit has run away, rounding can give any trace.
        sizes = [term.size for term in self.likelihood.terms]
        return np.clip([np.trace(leverage) for leverage in self.leverages()], 0, sizes).tolist()
