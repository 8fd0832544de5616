"""The posterior of M_B (paper 2, Eqs. 4.1–4.2). It has one dimension, so a grid replaces MCMC."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from scipy.integrate import cumulative_trapezoid
from scipy.special import ndtr, ndtri

from .._checks import Array
from .._draws import central_levels
from .._hubble_law import MAG, hubble_rate
from ..datasets import Chronometers

#: The posterior reaches an edge if its density there is this share of the peak's: 3σ.
_EDGE = np.exp(-4.5)
_POINTS = 301
#: A draw of H above so many times the highest chronometer says only that H is unknown there.
_WILDEST = 100
#: A mode in which the draws vary by less than this share of the chronometers' errors.
_NEGLIGIBLE = 1e-6


def _scale(magnitude: ArrayLike, pivot: float) -> Array:
    return np.exp((np.asarray(magnitude)[..., None] - pivot) / MAG)


class MagnitudeLikelihood:
    """Eqs. 4.1 and 4.2, with Σ = C_CC + s² Cov[H_ANN] diagonalised at once for every scale s.

    ``white`` are the columns of a :class:`Comparison`, whitened by C_CC.
    """

    def __init__(self, white: Array, pivot: float) -> None:
        size = white.shape[1]
        self.triangle = np.asarray(np.linalg.qr(np.vstack([white, np.zeros((size, size))]), "r"))
        axes, sizes, _ = np.linalg.svd(self.triangle[:, :-2])
        # Along each axis: the draws' variance over the chronometers', H_CC − H_ANN, and H_ANN.
        self._ratios, self._pivot = np.append(sizes**2, [0, 0]), pivot
        self._misses, self._rates = self.triangle[:, -2:].T @ axes

    def _variances(self, magnitude: ArrayLike) -> Array:
        return 1 + _scale(magnitude, self._pivot) ** 2 * self._ratios

    def chi2(self, magnitude: ArrayLike) -> Array:
        """Return Eq. 4.1."""
        residuals = self._misses + (1 - _scale(magnitude, self._pivot)) * self._rates
        return np.sum(residuals**2 / self._variances(magnitude), axis=-1)

    def logarithm(self, magnitude: ArrayLike) -> Array:
        """Return Eq. 4.2, up to a constant."""
        return -0.5 * (self.chi2(magnitude) + np.log(self._variances(magnitude)).sum(axis=-1))

    def information(self, magnitude: float) -> float:
        """Return 1/σ² of M_B, with the fit linearised there."""
        slopes = _scale(magnitude, self._pivot) * self._rates / MAG
        return float(np.sum(slopes**2 / self._variances(magnitude)))


@dataclass(frozen=True)
class Comparison:
    """The chronometers beside draws of the supernovae's H(z), which scales as 10^(M_B/5)."""

    chronometers: Chronometers
    #: (n_draws, n_chronometers) in km/s/Mpc, for M_B = ``pivot``.
    rates: Array
    pivot: float

    @classmethod
    def of(cls, chronometers: Chronometers, m: Array, slope: Array) -> Self:
        """Compare them with draws of m and dm/dz, for an M_B at which the two agree roughly."""
        z, level = chronometers.z, m.mean()  # so that nothing overflows
        ratio = np.median(abs(chronometers.y / hubble_rate(z, m - level, slope)))
        pivot = level + MAG * np.log(ratio)
        # Beyond the supernovae a draw may run away, and past infinity it comes back negative.
        # Rounding would then drown the rest.
        rates, limit = hubble_rate(z, m - pivot, slope), _WILDEST * chronometers.y.max()
        return cls(chronometers, np.where(abs(rates) < limit, rates, limit), pivot)

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(self.chronometers[rows], self.rates[:, rows], self.pivot)

    @cached_property
    def _columns(self) -> Array:
        """(n, r + 2): the draws' r modes of variation, then H_CC − H_ANN, then H_ANN."""
        mean, errors = self.rates.mean(axis=0), self.chronometers.cov.errors
        deviations = (self.rates - mean) / np.sqrt(max(len(self.rates) - 1, 1))
        _, sizes, modes = np.linalg.svd(deviations / errors, full_matrices=False)
        modes = (sizes[:, None] * modes * errors)[sizes > _NEGLIGIBLE]
        return np.column_stack([modes.T, self.chronometers.y - mean, mean])

    @cached_property
    def likelihood(self) -> MagnitudeLikelihood:
        """That of all chronometers."""
        return MagnitudeLikelihood(self.chronometers.cov.whiten(self._columns), self.pivot)

    def cumulative_likelihoods(self, counts: Array) -> Iterator[MagnitudeLikelihood]:
        """Yield those of the first so many chronometers, each as an update of the one before."""
        root = linalg.cholesky(np.asarray(self.chronometers.cov), lower=True)
        white = linalg.solve_triangular(root, self._columns, lower=True)  # from earlier rows alone
        triangle = white[:0]
        for start, stop in pairwise([0, *counts]):
            likelihood = MagnitudeLikelihood(np.vstack([triangle, white[start:stop]]), self.pivot)
            triangle = likelihood.triangle
            yield likelihood

    def linearized(self, magnitude: float) -> tuple[Array, Array]:
        """Return each chronometer's own M_B minus ``magnitude``, and their covariance."""
        columns = _scale(magnitude, self.pivot) * self._columns
        modes, slope = columns[:, :-2], columns[:, -1] / MAG
        cov = np.asarray(self.chronometers.cov) + modes @ modes.T
        return (self.chronometers.y - columns[:, -1]) / slope, cov / np.outer(slope, slope)

    def influence(self, magnitude: float) -> Array:
        """Return the weight of each chronometer's own M_B in the estimate."""
        weights = np.linalg.solve(self.linearized(magnitude)[1], np.ones(len(self.chronometers)))
        return weights / weights.sum()

    def paired_magnitudes(self, posterior: Posterior, rng: np.random.Generator) -> Array:
        """Return one M_B for each draw: a draw whose H is high needs a brighter M_B to match."""
        rates, weights = self.rates, self.influence(posterior.mode)
        from_curve = -MAG * (rates / rates.mean(axis=0) - 1) @ weights / posterior.std  # in σ
        normal = ndtri((rng.permutation(len(rates)) + 0.5) / len(rates))
        from_chronometers = np.sqrt(max(1 - from_curve.var(), 0)) * normal
        return posterior.quantile(ndtr(from_curve + from_chronometers))


class Posterior:
    """The density of M_B for a flat prior between two bounds."""

    def __init__(self, likelihood: MagnitudeLikelihood, low: float, high: float) -> None:
        self.magnitudes = np.linspace(low, high, _POINTS)
        log_density = likelihood.logarithm(self.magnitudes)
        at_edges = np.exp(log_density[[0, -1]] - log_density.max())
        self.reaches_edge = not (at_edges < _EDGE).all()
        for _ in range(8):  # zoom in until the density fills the grid
            inside = np.flatnonzero(log_density >= log_density.max() - 20)
            if np.ptp(inside) > _POINTS / 2:
                break
            low, high = self.magnitudes[np.clip(inside[[0, -1]] + [-1, 1], 0, len(log_density) - 1)]
            self.magnitudes = np.linspace(low, high, _POINTS)
            log_density = likelihood.logarithm(self.magnitudes)
        density = np.exp(log_density - log_density.max())
        mass = cumulative_trapezoid(density, self.magnitudes, initial=0)
        self.density, self._cdf = density / mass[-1], mass / mass[-1]
        self.mean = float(np.trapezoid(self.magnitudes * self.density, self.magnitudes))
        squares = (self.magnitudes - self.mean) ** 2
        self.std = float(np.sqrt(np.trapezoid(squares * self.density, self.magnitudes)))
        self.mode = float(self.magnitudes[density.argmax()])

    def quantile(self, share: Array | list[float]) -> Array:
        """Invert the cumulative distribution."""
        return np.interp(share, self._cdf, self.magnitudes)

    def interval(self, level: float) -> tuple[float, float]:
        """Return the central interval."""
        lower, upper = self.quantile(central_levels(level))
        return float(lower), float(upper)
