"""Bumps in the expansion rate: which would show in the data, and which could hide.

A bump of width w at z₀ adds height × exp[−(z − z₀)²/w²] to ln H.
"""

import numpy as np
from scipy.special import softmax

from .._arrays import variances_of
from .._batch import Operand
from .._checks import Array
from .._cosmology.grid import even_redshifts
from .._cosmology.universe import Universe
from .._hubble_law import MAG
from .evidence import PriorChoice

#: The features that bands are meant to hold, or else to be marked for. This height is about that of
#: a change in the dark energy by half at z = 1, or by all of it at z = 2.
WIDTH, HEIGHT = 0.3, 0.05
#: A bump that stands out by more than so many σ begins to move the evidence, and so the bands.
_UNNOTICED = 1.0
_TRIAL_WIDTHS = np.geomspace(0.02, 2, 31)
_N_FINE, _MOST_CENTRES = 256, 256


class Bumps:
    """The linearised fit's response to n bumps, which are given on a fine grid.

    They are in ln E or, with ``in_candles``, in the logarithm of the candles' apparent distance.
    """

    def __init__(self, choice: PriorChoice, in_candles: bool = False) -> None:
        space, self._choice = choice.best.space, choice
        grid, k = space.grid, len(space.grid)
        self._z = even_redshifts(grid.last_data, _N_FINE)

        def log_rate(universe: Universe) -> Operand:
            if in_candles:
                return universe.magnitude_drift(grid.z) / MAG
            return universe.log_rate(grid.z)

        slopes = np.nan_to_num(choice.best.linearize(log_rate)[1])  # (K, K + P)
        self._to_log_rate = grid.basis(self._z) @ slopes
        # A bump goes to the nearest polynomial, and then to the free curve that has this ln E.
        to_nodes = np.linalg.pinv(grid.basis(self._z))
        self._to_point = np.zeros((slopes.shape[1], _N_FINE))
        start = space.n_curve_values - k if in_candles else 0
        nodes, to_change = slice(start + 1, start + k), to_nodes[1:] - to_nodes[0]  # from z = 0
        self._to_point[nodes] = np.linalg.pinv(slopes[1:, nodes], 1e-13) @ to_change

    def _shapes(self, centres: Array, width: float) -> Array:
        return np.exp(-(((self._z[:, None] - centres) / width) ** 2))

    def _fit(self, shapes: Array, covariances: Array) -> tuple[Array, Array]:
        """Return what fits miss (..., K + P, n) of the bumps, and its cost (..., n) in χ²."""
        points = self._to_point @ shapes
        gradients = self._choice.best.hessian @ points
        missed = points - covariances @ gradients
        return missed, np.sum(missed * gradients, axis=-2).clip(1e-30)

    def hidden(self) -> tuple[Array, Array]:
        """Return where n bumps begin, and the errors (K + P, n) from the highest unnoticed ones."""
        centres = np.linspace(0, self._z[-1], min(int(3 * self._z[-1] / WIDTH) + 2, _MOST_CENTRES))
        covariance = self._choice.mean(self._choice.covariances)
        missed, chi2 = self._fit(self._shapes(centres, WIDTH), covariance)
        # Where ln E is less certain than HEIGHT, a bump may be as high as its error.
        variances = variances_of(self._to_log_rate, covariance)
        heights = np.sqrt(np.interp(centres, self._z, variances).clip(HEIGHT**2))
        return centres - 2 * WIDTH, missed * np.minimum(heights, _UNNOTICED / np.sqrt(chi2))

    def _share_shown(self, centres: Array, width: float, height: float) -> Array:
        """Return how much of each bump an ensemble would show, once its evidence has seen it."""
        shapes = self._shapes(centres, width)
        missed, chi2 = self._fit(height * shapes, self._choice.covariances)
        odds = np.log(self._choice.probabilities + 1e-300)[:, None] - chi2 / 2
        missed = np.einsum("cn,cpn->pn", softmax(odds, axis=0), missed) / height
        shown = self._to_log_rate @ (self._to_point @ shapes - missed)
        # A bump is measured against its surroundings, since the level of H is no part of it.
        around = self._shapes(centres, 3 * width)
        contrast = shapes / shapes.sum(axis=0) - around / around.sum(axis=0)
        return np.sum(shown * contrast, axis=0) / np.sum(shapes * contrast, axis=0)

    def narrowest(self, z: Array, height: float) -> Array:
        """Return the width from which on half of a bump at each z shows, or else infinity."""
        centres = np.minimum(z, self._z[-1])
        with np.errstate(invalid="ignore"):  # a bump may fall between the fine grid's points
            shares = np.nan_to_num([self._share_shown(centres, w, height) for w in _TRIAL_WIDTHS])
        first, rows = np.argmax(shares >= 0.5, axis=0), np.arange(len(z))
        before = np.maximum(first - 1, 0)
        excess, shortfall = shares[first, rows] - 0.5, 0.5 - shares[before, rows]
        back = np.divide(excess, excess + shortfall, out=np.zeros(len(z)), where=first > 0)
        widths = _TRIAL_WIDTHS[first] + back * (_TRIAL_WIDTHS[before] - _TRIAL_WIDTHS[first])
        return np.where((excess >= 0) & (z <= self._z[-1] * (1 + 1e-9)), widths, np.inf)
