"""The outcome of a test whose null distribution is simulated."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from .._checks import Array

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
        The mocks'.
    two_sided : bool
        Whether low values count against the hypothesis too.
    step_redshift : float or None
        Where a step in M_B fits best, if it was searched for.
    """

    hypothesis: str
    statistic: float
    null_distribution: Array
    two_sided: bool = False
    step_redshift: float | None = None

    @property
    def _n_reaching(self) -> int:
        above, below = (np.sum(s * self.null_distribution >= s * self.statistic) for s in (1, -1))
        return int(min(above, below) if self.two_sided else above)

    @property
    def pvalue(self) -> float:
        """The share of mocks as extreme as the data, with the data counted among them."""
        share = (1 + self._n_reaching) / (1 + len(self.null_distribution))
        return min(1.0, share * (1 + self.two_sided))

    @property
    def is_bound(self) -> bool:
        """Whether no mock reached the data, so that ``pvalue`` is only an upper bound."""
        return self._n_reaching == 0

    @property
    def pvalue_std(self) -> float:
        """The Monte Carlo error of ``pvalue``."""
        sides = 1 + self.two_sided
        share = self.pvalue / sides
        return float(sides * np.sqrt(share * (1 - share) / len(self.null_distribution)))

    @property
    def sigma(self) -> float:
        """``pvalue`` in two-sided Gaussian σ. It is a lower bound where that is an upper one."""
        return float(abs(ndtri(self.pvalue / 2)))

    def __repr__(self) -> str:
        n_mocks = len(self.null_distribution)
        if not self.is_bound:
            wording = next(words for least, words in _WORDINGS if round(self.sigma, 1) >= least)
            verdict, detail = wording.format(f"{self.sigma:.1f}σ"), f"p = {self.pvalue:.2g}"
        else:
            detail = f"p ≤ {self.pvalue:.2g}, as none of {n_mocks} mocks reached the data"
            verdict = "may be in tension with the data: take more mocks to see how far"
            if self.sigma >= 3:
                verdict = f"is disfavoured at more than {np.floor(10 * self.sigma) / 10:.1f}σ"
        step = "" if self.step_redshift is None else f"; best step at z = {self.step_redshift:.3g}"
        return f"{self.hypothesis} {verdict} ({detail}{step})."
