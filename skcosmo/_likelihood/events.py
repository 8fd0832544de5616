"""The redshift, in each draw, at which the acceleration begins or w crosses −1."""

import numpy as np

from .._checks import Array
from .._cosmology.grid import even_redshifts
from .._cosmology.universe import differentiate
from .universes import Universes

_N_REDSHIFTS = 400


def acceleration_redshift(universes: Universes) -> Array:
    """Return each draw's lowest redshift where q turns positive; if none, infinity or zero."""
    z = even_redshifts(universes.space.grid.last_data, _N_REDSHIFTS)
    q = universes.reconstruct(z, "q").samples
    turn = _zero_of(z, q, np.where((q[:, :-1] < 0) & (q[:, 1:] >= 0), -z[:-1], -np.inf))
    return np.where(np.isinf(turn) & (q[:, -1] >= 0), 0, turn)


def crossing_redshift(universes: Universes) -> Array:
    """Return each draw's redshift of the density's highest peak, or else its deepest trough."""
    z = even_redshifts(universes.space.grid.last_data, _N_REDSHIFTS)
    universes.require_quantity(z, "w")
    # The density's slope is 3 (1 + w) f_DE, but has no pole where f_DE passes zero.
    slope = universes.evaluate(lambda universe: differentiate(universe.dark_energy_density, z))
    density = universes.evaluate(lambda universe: universe.dark_energy_density(z[:-1]))
    crosses, was_rising = slope[:, :-1] * slope[:, 1:] < -1e-16, slope[:, :-1] > 0
    peak = _zero_of(z, slope, np.where(crosses & was_rising, density, -np.inf))
    trough = _zero_of(z, slope, np.where(crosses & ~was_rising, -density, -np.inf))
    return np.where(np.isfinite(peak), peak, trough)


@np.errstate(divide="ignore", invalid="ignore")
def _zero_of(z: Array, curves: Array, rank: Array) -> Array:
    """Interpolate each curve's zero in its interval of highest rank; infinity if all are −∞."""
    draw, node = np.arange(len(curves)), rank.argmax(axis=1)
    before, after = (curves[draw, at].clip(-1e9, 1e9) for at in (node, node + 1))
    zero = z[node] + np.diff(z)[node] * before / (before - after)
    return np.where(rank[draw, node] > -np.inf, zero, np.inf)
