"""The check of the supernovae against the chronometers, from a joint fit that only it needs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from .._engine import GaussNewton
from .._fitting import fit_best
from .._fitting.error_sizes import chi2_about_polynomial
from .._fitting.priors import USUAL_RATE
from .._fitting.report import FitReport
from .._likelihood.setup import flat_and_free
from ..datasets import Chronometers, HubbleDiagram, Probe


@dataclass(frozen=True)
class JointReport:
    """The ``fit_report_`` and ``pulls_`` of the inference of M_B."""

    supernovae: Probe
    chronometers: Chronometers

    @cached_property
    def _joint(self) -> FitReport:
        data = self.supernovae
        if not isinstance(data, HubbleDiagram):  # another library's regressor was fitted
            data = HubbleDiagram(data.z, data.y, data.cov, name=data.name)
        return FitReport(
            fit_best(flat_and_free(data, self.chronometers), USUAL_RATE, GaussNewton())
        )

    @property
    def table(self) -> pd.DataFrame:
        """One row per probe."""
        return self._joint.table

    @property
    def pulls(self) -> pd.DataFrame:
        """One row per measurement."""
        return self._joint.pulls

    def conflict(self, chi2: float) -> str:
        """Name any conflict, unless their χ² is about that of the chronometers' own curve."""
        data = self.chronometers
        if data.z.max() == 0:
            return ""
        n_terms = int(np.clip(len(data) // 4, 2, 8))
        alone = chi2_about_polynomial(data.z, data.y, data.cov, n_terms)
        return self._joint.conflict if chi2 - alone > 7 else ""
