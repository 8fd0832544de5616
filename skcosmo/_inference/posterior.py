"""The posterior of M_B (paper 2, Eqs. 4.1–4.2). It has one dimension, so a grid replaces MCMC."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from scipy.integrate import cumulative_trapezoid

from .._checks import Array
from .._draws import central_levels
from .._hubble_law import MAG
from ..datasets import Chronometers

#: The posterior reaches an edge if its density there is this share of the peak's: 3σ.
_EDGE = np.exp(-4.5)
_POINTS = 301
#: A draw of H above so many times the highest chronometer says only that H is unknown there.
_WILDEST = 100


def bounded(rates: Array, chronometers: Chronometers) -> Array:
    """Cut off draws of H that run away beyond the supernovae, or rounding would drown the rest."""
    limit = _WILDEST * chronometers.y.max()
    return np.where(abs(rates) < limit, rates, limit)  # past infinity, a draw comes back negative


@dataclass(frozen=True)
class Comparison:
    """The chronometers beside draws of the supernovae's H(z), which scales as 10^(M_B/5)."""

    chronometers: Chronometers
    #: (n_draws, n_chronometers) in km/s/Mpc, for M_B = ``pivot``.
    rates: Array
    pivot: float

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(self.chronometers[rows], self.rates[:, rows], self.pivot)

    @cached_property
    def _deviations(self) -> Array:
        return (self.rates - self.rates.mean(axis=0)) / np.sqrt(max(len(self.rates) - 1, 1))

    @cached_property
    def _modes(self) -> tuple[Array, Array]:
        """Diagonalise both parts of Σ = C_CC + s² Cov[H_ANN] at once, for every scale s."""
        spread = self._deviations.T @ self._deviations
        ratios, modes = linalg.eigh(spread, np.asarray(self.chronometers.cov))
        return ratios.clip(0), modes

    def _scale(self, magnitude: ArrayLike) -> Array:
        return np.exp((np.asarray(magnitude)[..., None] - self.pivot) / MAG)

    def residuals(self, magnitude: ArrayLike) -> Array:
        """Return H_CC − H_ANN."""
        return self.chronometers.y - self._scale(magnitude) * self.rates.mean(axis=0)

    def _variances(self, magnitude: ArrayLike) -> Array:
        return 1 + self._scale(magnitude) ** 2 * self._modes[0]

    def chi2(self, magnitude: ArrayLike) -> Array:
        """Return Eq. 4.1."""
        return np.sum(
            (self.residuals(magnitude) @ self._modes[1]) ** 2 / self._variances(magnitude), -1
        )

    def log_likelihood(self, magnitude: ArrayLike) -> Array:
        """Return Eq. 4.2, up to a constant."""
        return -0.5 * (self.chi2(magnitude) + np.log(self._variances(magnitude)).sum(axis=-1))

    def linearized(self, magnitude: float) -> tuple[Array, Array]:
        """Return each chronometer's own M_B minus ``magnitude``, and their precision matrix."""
        slope = self._scale(magnitude) * self.rates.mean(axis=0) / MAG
        root = slope[:, None] * self._modes[1] / np.sqrt(self._variances(magnitude))
        return self.residuals(magnitude) / slope, root @ root.T

    def influence(self, magnitude: float) -> Array:
        """Return the weight of each chronometer's own M_B in the estimate."""
        weights = self.linearized(magnitude)[1].sum(axis=1)
        return weights / weights.sum()


class Posterior:
    """The density of M_B for a flat prior between two bounds."""

    def __init__(self, comparison: Comparison, low: float, high: float) -> None:
        self.magnitudes = np.linspace(low, high, _POINTS)
        log_density = comparison.log_likelihood(self.magnitudes)
        at_edges = np.exp(log_density[[0, -1]] - log_density.max())
        self.reaches_edge = not (at_edges < _EDGE).all()
        for _ in range(8):  # zoom in until the density fills the grid
            inside = np.flatnonzero(log_density >= log_density.max() - 20)
            if np.ptp(inside) > _POINTS / 2:
                break
            low, high = self.magnitudes[np.clip(inside[[0, -1]] + [-1, 1], 0, len(log_density) - 1)]
            self.magnitudes = np.linspace(low, high, _POINTS)
            log_density = comparison.log_likelihood(self.magnitudes)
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
