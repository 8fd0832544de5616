"""The outcome of a test whose null distribution is simulated."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from .._checks import Array


@dataclass(frozen=True, eq=False, repr=False)
class SignificanceResult:
    """The outcome of :func:`lcdm_test` or :func:`evolution_test`. ``print`` gives the verdict.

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

    def __repr__(self) -> str:
        if self.is_bound:
            n_mocks = len(self.null_distribution)
            p = f"p ≤ {self.pvalue:.2g}, as none of {n_mocks} mocks reached the data"
        else:
            p = f"p = {self.pvalue:.2g}, or {abs(ndtri(self.pvalue / 2)):.1f}σ"
        verdict = "rejected" if self.pvalue <= 0.05 else "not rejected"
        if self.is_bound and self.pvalue > 0.05:
            verdict = "not tested by so few mocks"
        step = "" if self.step_redshift is None else f"; best step at z = {self.step_redshift:.3g}"
        return f"{self.hypothesis} is {verdict} at the 5% level ({p}{step})."
