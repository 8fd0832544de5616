"""How much of a result's uncertainty the prior sets.

The variance has four parts: the data's noise; what the prior fills in where the data say nothing;
the square of the error from a bump that the data could not have noticed; and the square of the
result's shift under a prior twice as wide. The last two are not in the band, since only the prior
rules them out. The share is that of the last three. For I(z), they are joined by the square of the
shift if the dark energy may be negative.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._checks import Array
from .._fitting.bumps import Bumps
from .._fitting.evidence import PriorChoice
from .._fitting.positivity import ASSUMED_OMEGA_M, has_lowered_matter, without_the_floor
from .._fitting.priors import ANCHOR_SCALE
from .._likelihood import Universes
from .._likelihood.universes import Known, Reader
from .._parallel import small_matrices

_STEP = 1e-6
#: The spread of what the user knows per draw is taken from so many of them.
_N_KNOWN = 200


class _Parts(NamedTuple):
    """Two covariances (K + P, K + P) of the point, and its errors (K + P, bumps)."""

    from_noise: Array
    from_prior: Array
    bumps_begin: Array
    from_bumps: Array


@dataclass(frozen=True)
class PriorShare:
    """Finds the share in the linearised fit, so it depends on no seed."""

    choice: PriorChoice

    @cached_property
    def _parts(self) -> _Parts:
        choice, covariances = self.choice, self.choice.covariances
        from_noise = choice.mean(covariances @ choice.best.hessian @ covariances)
        wider = PriorChoice.of(choice.best, widening=2)
        shift = wider.mean(wider.means) - choice.mean(choice.means)
        from_prior = choice.mean(covariances) - from_noise + np.outer(shift, shift)
        from_prior *= ANCHOR_SCALE**2
        curves = choice.best.problem.likelihood.space.curve_names
        hidden = [Bumps(choice, in_candles=name == "drift").hidden() for name in curves]
        return _Parts(from_noise, from_prior, *map(np.hstack, zip(*hidden, strict=True)))

    @cached_property
    def _unbounded(self) -> Universes | None:
        """The best universe with no floor under its dark energy, if that could matter."""
        free = without_the_floor(self.choice.best)
        return None if free is None else free.universes()

    def _moved(self, shifts: Array) -> Universes:
        """Return the best universe, with its point shifted by each row (n, K + P)."""
        best, space = self.choice.best, self.choice.best.problem.likelihood.space
        curves, k = best.curves.repeat(len(shifts), axis=0), space.n_curve
        curves[:, :, : len(space.grid)] += shifts[:, :k].reshape(len(shifts), -1, len(space.grid))
        return best.universes(curves, best.trained.members.parameters + shifts[:, k:])

    @cached_property
    def _nudged(self) -> Universes:
        """The best universe, and then one with each coordinate a step higher."""
        size = self.choice.best.point.shape[1]
        return self._moved(_STEP * np.eye(size + 1, size, k=-1))

    @small_matrices()
    @np.errstate(all="ignore")
    def of(self, read: Reader, z: Array, known: Known) -> Array:
        """Return the share in each of n results, at these redshifts."""
        values = read(self._nudged.given(known.first(1)))
        slopes = (values[1:] - values[0]).T / _STEP  # (n, K + P)
        parts = self._parts
        from_data = np.sum(slopes @ parts.from_noise * slopes, axis=1)
        from_prior = np.sum(slopes @ parts.from_prior * slopes, axis=1).clip(0)
        # Below a bump, its error would be only the ringing of the grid's polynomial.
        errors = (slopes @ parts.from_bumps) * (z[:, None] >= parts.bumps_begin)
        from_prior += np.max(errors**2, axis=1)
        if self._unbounded is not None:
            from_prior += (read(self._unbounded.given(known.first(1)))[0] - values[0]) ** 2
        if (n_known := min(known.n_draws, _N_KNOWN)) > 1:
            copies = self._moved(np.zeros((n_known, slopes.shape[1])))
            from_data += read(copies.given(known.first(n_known))).var(axis=0)
        share = from_prior / (from_data + from_prior)
        if has_lowered_matter(self.choice.best) and known.omega_m is None:
            # Any lower Ω_m would have done as well, so the data say nothing of what depends on it.
            usual = known.first(1)._replace(omega_m=ASSUMED_OMEGA_M)
            share[~np.isclose(read(self._nudged.given(usual))[0], values[0])] = 1
        # What is the same in every universe, as E(0) is, owes nothing to the prior.
        is_constant = np.isclose(values, values[0], rtol=1e-14, atol=1e-14).all(axis=0)
        is_beyond = z > self.choice.best.setup.redshift_range[1] * (1 + 1e-9)
        return np.select([is_beyond, is_constant], [1, 0], np.nan_to_num(share, nan=1))
