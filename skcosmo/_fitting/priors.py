"""The networks before they see any data. The constants were settled on mocks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from .._checks import Array
from .._cosmology.grid import Grid
from .._engine import Architecture, Networks, prior_kernels
from .._parallel import small_matrices

#: The members' prior draws, relative to the prior that they are fitted under. At 1 the bands are
#: a posterior, whose 68% band on H holds a smooth universe in over 80% of mocks.
ANCHOR_SCALE = 0.75
#: The ripples' width and spacing, in x.
_RIPPLE_WIDTH = 0.09
#: The priors were settled for this many hidden layers.
_USUAL_DEPTH = 2
#: Networks are compared with each other over the redshifts of today's surveys.
_YARDSTICK = Grid.up_to(2.5, 12)


@dataclass(frozen=True)
class NetworkPrior:
    """An architecture, its inputs as a function of x = ln(1 + z), and its output's amplitude."""

    architecture: Architecture
    features: Callable[[Array], Array]
    amplitude: float
    #: An ensemble's members add ripples to the output, of at least this × (1 + z)^ripple_growth.
    ripple_amplitude: float = 0.0
    ripple_growth: float = 0.0
    #: The factors on the two amplitudes that an ensemble's evidence chooses among. None is below 1:
    #: evidence favours the narrowest prior that the data allow, whose bands are too narrow where
    #: the data are thin.
    factors: tuple[float, ...] = (1.3, 2.6, 5.2, 10.4)
    ripple_factors: tuple[float, ...] = (1, 2, 4, 8, 16, 32)
    #: Multiplies both amplitudes.
    scale: float = 1.0

    def scaled(self, factor: float) -> Self:
        """Multiply the amplitudes."""
        return replace(self, scale=factor * self.scale)

    def ripples(self, grid: Grid) -> Array:
        """Return Gaussians across the data (nodes of the extended grid, n), for unit weights."""
        centres = np.arange(-1, grid.edges[1] / _RIPPLE_WIDTH + 1.5) * _RIPPLE_WIDTH
        shapes = np.exp(-(((grid.extended.x[:, None] - centres) / _RIPPLE_WIDTH) ** 2))
        heights = self.scale * self.ripple_amplitude * np.exp(self.ripple_growth * centres)
        return shapes * heights / (np.pi / 2) ** 0.25  # the squared shapes add up to √(π/2)

    def networks(self, grid: Grid, weights: Array) -> Networks:
        """Return networks with these weights (B, number of weights)."""
        inputs = self.features(grid.extended.x)[None]
        amplitude = np.full((len(weights), 1), self.scale * self.amplitude)
        direct = np.empty((len(weights), len(grid.extended), 0))
        return Networks(self.architecture, inputs, len(grid), weights, amplitude, direct)

    def draw(self, grid: Grid, n: int, rng: np.random.Generator) -> Networks:
        """Draw n networks."""
        shape = n, self.architecture.n_weights
        weights = rng.standard_normal(shape, dtype=np.float32).astype(float)
        weights[:, self.architecture.output_layer] *= ANCHOR_SCALE
        return self.networks(grid, weights)

    def typical(self, grid: Grid) -> Networks:
        """Return the network for a best fit. Its prior mean is zero, and no seed chooses it."""
        return self.networks(grid, _typical_weights(self.architecture, self.features))

    def for_any_depth(self) -> Self:
        """Raise the amplitude by what further layers take from the output's dependence on z."""
        architecture = self.architecture
        if len(architecture.hidden) <= _USUAL_DEPTH:
            return self
        shallow = replace(architecture, hidden=architecture.hidden[:_USUAL_DEPTH])
        usual, deep = (_flexibility(layers, self.features) for layers in (shallow, architecture))
        return replace(self, amplitude=max(usual / deep, 1) * self.amplitude)


def _slope_kernels(prior: NetworkPrior, weights: Array) -> Array:
    """Return each network's prior covariance of its output's slope, at the yardstick's nodes."""
    slope = _YARDSTICK.basis(_YARDSTICK.z, 1)
    return slope @ prior_kernels(prior.networks(_YARDSTICK, weights)) @ slope.T


def _random_kernels(architecture: Architecture, features: Callable[[Array], Array]) -> Array:
    """Return those of many networks; the wider they are, the more alike, so the fewer will do."""
    prior, n = NetworkPrior(architecture, features, 1.0), 2**18 // architecture.n_weights
    networks = prior.draw(_YARDSTICK, int(np.clip(n, 1, 128)), np.random.default_rng(0))
    return _slope_kernels(prior, networks.weights)


@lru_cache(maxsize=64)
def _flexibility(architecture: Architecture, features: Callable[[Array], Array]) -> float:
    """Return the median network's prior spread of the output's slope."""
    kernels = _random_kernels(architecture, features)
    return float(np.sqrt(np.median(np.trace(kernels, axis1=1, axis2=2))))


@lru_cache(maxsize=16)
@small_matrices()
def _typical_weights(architecture: Architecture, features: Callable[[Array], Array]) -> Array:
    """Return, of a fixed set of networks, the one whose prior is most like the ensemble's."""
    rng, n = np.random.default_rng(0), int(np.clip(2**15 // architecture.n_weights, 1, 24))
    candidates = np.array([architecture.even_weights(rng) for _ in range(n)])
    if n == 1:
        return candidates
    kernels = _slope_kernels(NetworkPrior(architecture, features, 1.0), candidates)
    mean = _random_kernels(architecture, features).mean(axis=0)
    # Compare the variance of each mode, down to those that are too small for any data to excite.
    floor = 1e-5 * np.trace(mean) * np.eye(len(mean))
    ratios = np.linalg.eigvals(np.linalg.solve(mean + floor, kernels + floor)).real
    return candidates[[np.sum(np.log(ratios) ** 2, axis=1).argmin()]]


def _rate_features(x: Array) -> Array:
    # The units bend near the input's zero, so the prior is most flexible at low redshift.
    return 4.6 * (x[:, None] - 0.13)


def rate_prior(architecture: Architecture) -> NetworkPrior:
    """Return the prior on ln H(z)."""
    layers = replace(architecture, bias=1.6)
    return NetworkPrior(layers, _rate_features, 0.4, ripple_amplitude=0.003, ripple_growth=-0.8)


USUAL_RATE = rate_prior(Architecture(1, (32, 32), "silu"))
#: Stands for any smooth expansion history, where data are to be judged with no model.
LENIENT = USUAL_RATE.scaled(10)


def _drift_features(x: Array) -> Array:
    return 3.0 * (x[:, None] - 0.4)


#: The prior on the candles' drift, in mag. It changes by about 0.3 mag up to z = 1.
DRIFT = NetworkPrior(
    Architecture(1, (16,), "tanh", bias=1.5),
    _drift_features,
    amplitude=0.3,
    ripple_amplitude=0.004,
    factors=(2, 4, 9),  # no probe holds the nearby drift, so the least of them sets its band
    ripple_factors=(1, 4, 16),
)


def _integral_features(x: Array) -> Array:
    # A bias-free tanh network is odd, so x alone could not give I a curvature, or w a slope, at 0.
    return np.column_stack([x / 2, x**2])


def integral_prior(architecture: Architecture) -> NetworkPrior:
    """Return the prior on I(z): wide enough that the data set the fit where quasars leave ΛCDM."""
    layers = replace(architecture, n_inputs=2)
    return NetworkPrior(layers, _integral_features, 30.0, ripple_amplitude=0.004, ripple_growth=0.7)
