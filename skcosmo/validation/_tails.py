"""Small p-values, from mocks that are drawn far out in the tail and weighted back.

Near the null hypothesis, a gain in χ² is a quadratic form Q = Σ λᵢ εᵢ² of the data's white noise.
Giving εᵢ the variance 1/(1 − 2tλᵢ) moves the form's mean to the observed gain, and the ratio of the
densities is the weight. Q costs nothing, so a large pool of such mocks is drawn, and only some get
the real fits: first any, and then those whose Q lets them matter most. The whole pool tells how
often Q reaches the data, so the fits need only measure how the gains differ from it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, bdtrc, chdtrc, log_ndtr, ndtr, ndtri_exp, softmax

from .._checks import Array
from .._quadratic_form import sigma_of, tilt_for, value_at

#: With fewer plain mocks than this, or a higher p-value, they give it alone.
_FEWEST_MOCKS, _HIGHEST_PVALUE = 200, 0.1
#: Beyond so many σ, the p-value is given as a bound.
_FARTHEST = 6.5
_ROUND, _MOST_FITS = 250, 20_000
#: The mocks that reach the data must be worth so many of equal weight; half as many for a bound.
_FEWEST_EFFECTIVE = 20
_MOST_FAILURES = 0.05
#: Gain and Q may fall on different sides in so few mocks that their number says little of the
#: error. It is reckoned with this many more.
_UNSEEN_MISMATCHES = 2
_UNTRUSTED = "Weighted mocks cannot be trusted here, since {}"


class Tail(NamedTuple):
    """A small p-value, or NaN and the reason why weighted mocks give none."""

    pvalue: float = np.nan
    std: float = np.nan
    is_bound: bool = False
    note: str = ""


def needs_weights(statistic: float, null: Array) -> bool:
    """Tell whether the data lie where plain mocks are too few."""
    return len(null) >= _FEWEST_MOCKS and bool(np.mean(null >= statistic) < _HIGHEST_PVALUE)


def may_need_weights(statistic: float, eigenvalues: Array) -> bool:
    """Foresee the same from the form, before any mock has run."""
    return len(eigenvalues) > 0 and 2 * ndtr(-sigma_of(statistic, eigenvalues)) < _HIGHEST_PVALUE


def tail_of_form(
    statistic: float,
    null: Array,
    eigenvalues: Array,
    gains_of: Callable[[Array], Array],
    rng: np.random.Generator,
    n_mocks: int,
) -> Tail:
    """Estimate the share of gains above ``statistic``, to about 2/√n_mocks.

    ``gains_of`` takes the noise (n, d) along the form's axes, adds any other, and runs the fits.
    """
    allowance = 0.2 * eigenvalues.sum() + 4 * null.std() / np.sqrt(len(null))
    if not len(eigenvalues) or null.mean() > eigenvalues.sum() + allowance:
        return Tail(note=_UNTRUSTED.format("the fit is far from linear in the noise"))
    is_beyond = sigma_of(statistic, eigenvalues) > _FARTHEST
    threshold = value_at(_FARTHEST, eigenvalues) if is_beyond else statistic

    tilt = max(tilt_for(threshold, eigenvalues), 0)
    shrinking, n_pool = 1 - 2 * tilt * eigenvalues, min(50 * n_mocks, 400_000)
    pool = rng.standard_normal((n_pool, len(eigenvalues))) / np.sqrt(shrinking)
    forms = pool**2 @ eigenvalues
    weights = np.exp(-tilt * forms - np.log(shrinking).sum() / 2) / n_pool
    pvalue_of_form = weights[forms >= threshold].sum()
    at_threshold = abs(forms - threshold).argmin()

    chosen = rng.integers(n_pool, size=_ROUND)
    gains, chances = gains_of(pool[chosen]), np.full(n_pool, _ROUND / n_pool)
    while True:
        # Each mock counts by its weight over its chance to be chosen in any round.
        has_reached = np.where(np.isnan(gains), forms[chosen], gains) >= threshold
        counts = weights / chances
        shares = has_reached * counts[chosen]
        shares_of_form = (forms[chosen] >= threshold) * counts[chosen]
        pvalue, variance = _controlled_sum(
            shares, shares_of_form, pvalue_of_form, counts[at_threshold]
        )
        allowed = 4 / n_mocks * pvalue**2
        is_precise = is_beyond or variance < allowed
        is_trusted = shares.sum() ** 2 > _FEWEST_EFFECTIVE / (1 + is_beyond) * np.sum(shares**2)
        if (is_precise and is_trusted) or len(chosen) >= min(5 * n_mocks, _MOST_FITS):
            break
        offsets = np.nan_to_num(np.sqrt(gains.clip(0)) - np.sqrt(forms[chosen]))
        shortfalls = np.sqrt(threshold) - np.sqrt(forms)
        highest = offsets[shortfalls[chosen] < 2].max(initial=0)
        interest = _interest(shortfalls, tilt * (threshold - forms), highest)
        # Aim at half the allowed variance, since each round waits for its slowest fit.
        worth_so_far = chances[at_threshold] / interest[at_threshold]
        wanted = worth_so_far * (2 * variance / allowed - 1) if pvalue else np.inf
        wanted = len(chosen) if is_beyond else wanted  # a bound needs trust, and no precision
        more = rng.choice(n_pool, size=int(np.clip(wanted, _ROUND, 3 * len(chosen))), p=interest)
        chosen, gains = np.append(chosen, more), np.append(gains, gains_of(pool[more]))
        chances += len(more) * interest

    if np.isnan(gains).mean() > _MOST_FAILURES:
        return Tail(note=_UNTRUSTED.format("too many of their fits fail"))
    if not is_trusted:
        return Tail(note=_UNTRUSTED.format("a few of them hold all the weight"))
    n_plain, n_reaching = len(null), np.sum(null >= threshold)
    std = np.sqrt(variance + shares @ weights[chosen])  # and the pool's own
    too_many = bdtrc(n_reaching - 1, n_plain, min(pvalue + 2 * std, 1))
    if min(too_many, bdtr(n_reaching, n_plain, max(pvalue - 2 * std, 0))) < 1e-3:
        return Tail(note=_UNTRUSTED.format("they disagree with the plain ones"))
    return Tail(float(pvalue + 3 * std * is_beyond), float(std), is_beyond)


def _controlled_sum(
    shares: Array, controls: Array, true_sum_of_controls: float, one_mismatch: float
) -> tuple[float, float]:
    """Return the sum of the shares and its variance, with a control variate."""
    covariance = np.cov(shares, controls)
    slope = np.clip(covariance[0, 1] / covariance[1, 1], 0, 1) if controls.any() else 0.0
    variance = len(shares) * np.var(shares - slope * controls)
    return (
        shares.sum() + slope * (true_sum_of_controls - controls.sum()),
        variance + _UNSEEN_MISMATCHES * (slope * one_mismatch) ** 2,
    )


def _interest(shortfalls: Array, log_ratios: Array, highest_offset: float) -> Array:
    """Return each pooled mock's chance to be fitted next.

    Beyond the threshold that follows its weight, given as ``log_ratios`` to the weight there. Short
    of it, in √Q, the weight rises but the chance to reach falls as fast, and none is chosen from
    much farther than √gain has yet been seen above √Q.
    """
    is_within_reach = shortfalls < 1.5 * max(highest_offset, 0) + 0.05
    log_chances = np.minimum(0.8 * log_ratios, 0.2 * log_ratios)
    return softmax(np.where(is_within_reach, log_chances, -np.inf))


def tail_of_chi2(statistic: float, dof: int) -> Tail:
    """Return the tail of a gain that is a plain sum of squares. That needs no mocks."""
    pvalue, least = float(chdtrc(dof, statistic)), float(2 * ndtr(-_FARTHEST))
    return Tail(max(pvalue, least), 0.0, pvalue < least)


def tail_of_maximum(statistic: float, null: Array, axes: Array, rng: np.random.Generator) -> Tail:
    """Estimate how often the largest of the squares (axis · ε)² exceeds ``statistic``.

    Each mock is drawn beyond it along one of the unit ``axes`` (k, d), and weighted by the number
    along which it is (Owen, Maximov and Chertkov 2019). These weights are bounded.
    """
    least = min(np.sqrt(statistic), _FARTHEST + 1)  # the search costs less than 1σ
    n = min(len(null), _MOST_FITS)
    noise, along = rng.standard_normal((n, axes.shape[1])), axes[rng.integers(len(axes), size=n)]
    beyond = -ndtri_exp(log_ndtr(-least) + np.log1p(-rng.random(n)))
    noise += (beyond - np.sum(noise * along, axis=1))[:, None] * along
    counts = np.sum(abs(noise @ axes.T) >= least, axis=1).clip(1)
    shares = 2 * len(axes) * ndtr(-least) / counts
    return Tail(shares.mean(), shares.std() / np.sqrt(n), bool(least < np.sqrt(statistic)))
