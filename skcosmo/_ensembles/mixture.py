"""A mixture of Student distributions, to draw from and to fit to weighted points."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._checks import Array

_DOF = 8
#: No component gets less than this share, so that a faint tail keeps being visited.
_LEAST_SHARE = 0.02


@dataclass(frozen=True)
class StudentMixture:
    """C components in P dimensions."""

    shares: Array  # (C,)
    means: Array  # (C, P)
    covariances: Array  # (C, P, P)

    @property
    def _roots(self) -> Array:
        """The Cholesky factors of the components' scale matrices."""
        return np.linalg.cholesky(self.covariances * (_DOF - 2) / _DOF)

    def draw(self, n: int, rng: np.random.Generator) -> Array:
        """Return about n points (n, P), from each component its share."""
        counts = np.diff(np.floor(n * np.cumsum(self.shares) + rng.random()), prepend=0).astype(int)
        white = rng.standard_normal((counts.sum(), self.means.shape[1]))
        white /= np.sqrt(rng.chisquare(_DOF, (len(white), 1)) / _DOF)
        parts = zip(self.means, self._roots, np.split(white, np.cumsum(counts)), strict=False)
        return np.vstack([mean + part @ root.T for mean, root, part in parts])

    def densities(self, points: Array) -> Array:
        """Return each component's share times its density (C, n), up to one constant."""
        roots, size = self._roots, self.means.shape[1]
        white = np.linalg.inv(roots) @ (points.T - self.means[:, :, None])  # (C, P, n)
        heights = self.shares / roots.diagonal(axis1=1, axis2=2).prod(axis=1)
        squares = np.einsum("cpn,cpn->cn", white, white)
        return heights[:, None] * np.exp(-(_DOF + size) / 2 * np.log1p(squares / _DOF))

    def refitted(self, points: Array, weights: Array) -> Self:
        """Take one step of expectation-maximisation towards weighted points."""
        densities, size = self.densities(points) + 1e-300, self.means.shape[1]
        owned = densities * (weights / weights.sum() / densities.sum(axis=0)) + 1e-100  # (C, n)
        shares = owned.sum(axis=1)
        owned /= shares[:, None]
        means = owned @ points
        offsets = points.T - means[:, :, None]
        covariances = (offsets * owned[:, None, :]) @ offsets.mT
        # A component that few points inform keeps most of its shape.
        n_points = 1 / np.sum(owned**2, axis=1)[:, None, None]
        covariances = (n_points * covariances + size * self.covariances) / (n_points + size)
        shares = np.maximum(shares, _LEAST_SHARE)
        return type(self)(shares / shares.sum(), means, covariances)
