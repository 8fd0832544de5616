"""How much of a result's uncertainty the prior sets.

The variance has four parts: the data's noise; what the prior fills in where the data say nothing;
the square of the result's shift under a prior twice as wide; and the square of the error from a
bump that the data could not have noticed. The last two are not in the band, since only the prior
rules them out. The share is that of the last three.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._arrays import chunks, variances_of
from .._checks import Array
from .._cosmology.models import FreeIntegral
from .._fitting import BestFit
from .._fitting.bumps import Bumps
from .._fitting.evidence import PriorChoice
from .._fitting.positivity import (
    ASSUMED_OMEGA_M,
    Floor,
    floor_under,
    has_lowered_matter,
    with_free_rate,
)
from .._fitting.priors import ANCHOR_SCALE
from .._likelihood import Universes
from .._likelihood.universes import Known, Reader
from .._parallel import small_matrices

_STEP = 1e-6
#: The spread of what the user knows per draw is taken from so many of them.
_N_KNOWN = 200
#: The lift of a floor at a fixed Ω_m counts this many times. That value may be too high, and noise
#: that hides a part of the lift errs in its direction.
_FIXED_FLOOR_WEIGHT = 2


@dataclass(frozen=True)
class PriorShare:
    """Finds the share in the linearised fit, so it depends on no seed."""

    choice: PriorChoice

    @cached_property
    def _covariances(self) -> tuple[Array, Array]:
        """Those (K + P, K + P) of the point: from the noise, and from the prior and its shift."""
        choice, covariances = self.choice, self.choice.covariances
        from_noise = choice.mean(covariances @ choice.best.hessian @ covariances)
        wider = PriorChoice.of(choice.best, widening=2)
        shift = wider.mean(wider.means) - choice.mean(choice.means)
        from_prior = choice.mean(covariances) - from_noise + np.outer(shift, shift)
        return from_noise, ANCHOR_SCALE**2 * from_prior

    @cached_property
    def _hidden_bumps(self) -> list[Array]:
        """Where each begins, and the point's errors (K + P, bumps)."""
        curves = self.choice.best.space.curve_names
        hidden = [Bumps(self.choice, in_candles=name == "drift").hidden() for name in curves]
        return [np.hstack(part) for part in zip(*hidden, strict=True)]

    def _moved(self, shifts: Array) -> Universes:
        """Return the best universe, with its point shifted by each row (n, K + P)."""
        best, space = self.choice.best, self.choice.best.space
        curves, k = best.curves.repeat(len(shifts), axis=0), space.n_curve_values
        curves[:, :, : len(space.grid)] += shifts[:, :k].reshape(len(shifts), -1, len(space.grid))
        return best.universes(curves, best.parameters + shifts[:, k:])

    @cached_property
    def _nudged(self) -> Universes:
        """The best universe, and then one with each coordinate a step higher."""
        size = self.choice.best.point.shape[1]
        return self._moved(_STEP * np.eye(size + 1, size, k=-1))

    def _squared_bias(self, read: Reader, z: Array, known: Known, slopes: Array) -> Array:  # noqa: ARG002
        """Return the variance's last part, given the results' derivatives (n, K + P)."""
        begins, errors = self._hidden_bumps
        # Below a bump, its error would be only the ringing of the grid's polynomial.
        return np.max((slopes @ errors) ** 2 * (z[:, None] >= begins), axis=1)

    @small_matrices()
    @np.errstate(all="ignore")
    def of(self, read: Reader, z: Array, known: Known) -> Array:
        """Return the share in each of n results, at these redshifts."""
        values = read(self._nudged.given(known.first(1)))
        slopes = (values[1:] - values[0]).T / _STEP  # (n, K + P)
        from_data, from_prior = (variances_of(slopes, c) for c in self._covariances)
        from_prior = from_prior.clip(0) + self._squared_bias(read, z, known.first(1), slopes)
        if (n_known := min(known.n_draws, _N_KNOWN)) > 1:
            copies = self._moved(np.zeros((n_known, slopes.shape[1])))
            from_data += read(copies.given(known.first(n_known))).var(axis=0)
        share = from_prior / (from_data + from_prior)
        # What is the same in every universe, as E(0) is, owes nothing to the prior.
        is_constant = np.isclose(values, values[0], rtol=1e-14, atol=1e-14).all(axis=0)
        is_beyond = z > self.choice.best.setup.redshift_range[1] * (1 + 1e-9)
        return np.select([is_beyond, is_constant], [1, 0], np.nan_to_num(share, nan=1))

    @small_matrices()
    def resolution(self, z: Array, height: float) -> Array:
        """Return the width of the narrowest bump that would show at each z."""
        bumps = Bumps(self.choice)
        return np.concatenate([bumps.narrowest(z[rows], height) for rows in chunks(len(z), 256)])


class _IntegralShare(PriorShare):
    """The share for I(z): the higher of its own, and that of a free rate fitted to the same data.

    Where dark energy is negligible, no I has a bump in H, so bumps are left to the free rate. In
    their place stand the difference between the two fits, and the lift of the floor under E that
    comes from dark energy having to be positive. Where that floor cuts the band, the share is 1.
    """

    @cached_property
    def _of_free_rate(self) -> PriorShare:
        return PriorShare(PriorChoice.of(with_free_rate(self.choice.best)))

    @cached_property
    def _floor(self) -> Floor:
        assumed = self.choice.best.setup.model.assumed_omega_m
        return floor_under(self._of_free_rate.choice.best, assumed)

    def _squared_bias(self, read: Reader, z: Array, known: Known, slopes: Array) -> Array:  # noqa: ARG002
        best = self.choice.best
        shifts = np.array([np.zeros_like(self._floor.shift), self._floor.shift])
        free_rates = self._of_free_rate._moved(shifts).given(self._with_assumed_matter(known))
        free, floored = read(free_rates)
        difference = read(best.universes().given(known))[0] - free
        # Each fit is blamed for half of it, unless the free rate's dark energy is negative.
        blamed = difference if self._floor.clearance.min() < 0 else difference / 2
        is_fixed = best.setup.model.assumed_omega_m or "omega_m" in best.setup.fixed
        lift = (floored - free) * (_FIXED_FLOOR_WEIGHT if is_fixed else 1)
        return lift**2 + blamed**2

    def _with_assumed_matter(self, known: Known) -> Known:
        assumed = self.choice.best.setup.model.assumed_omega_m
        return known._replace(omega_m=assumed) if known.omega_m is None else known

    def of(self, read: Reader, z: Array, known: Known) -> Array:
        of_free_rate = self._of_free_rate.of(read, z, self._with_assumed_matter(known))
        share = np.maximum(super().of(read, z, known), of_free_rate)
        share[self._floor.is_within_band(z)] = 1
        if has_lowered_matter(self.choice.best) and known.omega_m is None:
            # Any lower Ω_m would have done as well, so the data say nothing of what depends on it.
            best = self.choice.best.universes().given(known.first(1))
            share[~np.isclose(read(best.given(Known(ASSUMED_OMEGA_M))), read(best))[0]] = 1
        return share

    def resolution(self, z: Array, height: float) -> Array:
        return self._of_free_rate.resolution(z, height)


def shares_of(best: BestFit) -> PriorShare:
    """Weigh a fit's candidate priors, and return what finds their share in any result."""
    kind = _IntegralShare if isinstance(best.setup.model, FreeIntegral) else PriorShare
    return kind(PriorChoice.of(best))
