"""The outcome of a test whose null distribution is simulated."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from .._checks import Array
from ._tails import Tail

#: From how many σ on each is said, as cosmologists do.
_WORDINGS = (
    (5, "is rejected at {}"),
    (3, "is disfavoured at {}"),
    (2, "is in mild tension with the data, at {}"),
    (0, "is not rejected: the data lie {} from it"),
)


@dataclass(frozen=True, eq=False, repr=False)
class SignificanceResult:
    """The outcome of a test against mocks. ``print`` gives the verdict, in σ.

    Attributes
    ----------
    hypothesis : str
        The null hypothesis.
    statistic : float
        The data's.
    null_distribution : ndarray of shape (n_mocks,)
        That of plain mocks of the hypothesis, which all count alike.
    two_sided : bool
        Whether low values count against the hypothesis too.
    step_redshift : float or None
        Where a step in M_B fits best, if it was searched for.
    tail : tuple or None
        The estimate of a small p-value. Its ``note`` says why weighted mocks were not trusted.
    """

    hypothesis: str
    statistic: float
    null_distribution: Array
    two_sided: bool = False
    step_redshift: float | None = None
    tail: Tail | None = None

    @property
    def _n_reaching(self) -> int:
        mocks = self.null_distribution
        above, below = np.sum(mocks >= self.statistic), np.sum(mocks <= self.statistic)
        return int(min(above, below) if self.two_sided else above)

    @property
    def _estimate(self) -> Tail:
        """That of the plain mocks, unless the tail is more precise."""
        sides, n_mocks = 1 + self.two_sided, len(self.null_distribution)
        share = min((1 + self._n_reaching) / (1 + n_mocks), 1 / sides)
        std = float(np.sqrt(share * (1 - share) / n_mocks))
        if self.tail is not None and self.tail.std < std:
            return self.tail
        return Tail(sides * share, sides * std, self._n_reaching == 0)

    @property
    def pvalue(self) -> float:
        """The chance of data as extreme: from ``tail``, or as (1 + such mocks)/(1 + all)."""
        return float(self._estimate.pvalue)

    @property
    def is_bound(self) -> bool:
        """Whether the data lie beyond the mocks, so that ``pvalue`` is only an upper bound."""
        return bool(self._estimate.is_bound)

    @property
    def pvalue_std(self) -> float:
        """The Monte Carlo error of ``pvalue``."""
        return float(self._estimate.std)

    @property
    def sigma(self) -> float:
        """``pvalue`` in two-sided Gaussian σ. It is a lower bound where that is an upper one."""
        return float(abs(ndtri(self.pvalue / 2)))

    def __repr__(self) -> str:
        sigma = np.floor(10 * self.sigma) / 10 if self.is_bound else round(self.sigma, 1)
        wording = next(words for least, words in _WORDINGS if sigma >= least)
        verdict, detail = wording.format(f"{sigma:.1f}σ"), f"p = {self.pvalue:.2g}"
        if self.is_bound:
            verdict, detail = wording.format(f"more than {sigma:.1f}σ"), f"p ≤ {self.pvalue:.2g}"
            if self._estimate is not self.tail:
                detail += f", as none of {len(self.null_distribution)} mocks reached the data"
            if sigma < 3:
                verdict = "may be in tension with the data: take more mocks to see how far"
        step = "" if self.step_redshift is None else f"; best step at z = {self.step_redshift:.3g}"
        note = f" {self.tail.note}." if self.tail is not None and self.tail.note else ""
        return f"{self.hypothesis} {verdict} ({detail}{step}).{note}"
