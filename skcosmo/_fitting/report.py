"""How well each probe, and each of its rows, is fitted."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Protocol

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from .._arrays import chunks
from .._checks import Array
from .._covariance import standardized
from .._likelihood.terms import values_and_covariance
from ..datasets._naming import NamedProbe, predictions
from ..datasets._standard_probes import ParameterProbe
from .best_fit import BestFit
from .tension import describe_conflict, tensions_of

#: False while fitting our own mocks, or parts of data that were judged whole.
IS_JUDGING = ContextVar("IS_JUDGING", default=True)
_ROWS_AT_ONCE = 2**14


@contextmanager
def unjudged() -> Iterator[None]:
    """Fit with no check of the errors and no warning of tension."""
    with IS_JUDGING.set(False):
        yield


def report_table(names: list[str], **columns: object) -> pd.DataFrame:
    """Return ``fit_report_``, with any column that is not known as NaN."""
    table = pd.DataFrame(columns, index=pd.Index(names, name="probe"))
    return table.reindex(columns=["rows", "chi2", "dof", "pvalue", "tension"])


def pulls_table(probes: Sequence[NamedProbe], predicted: Array, pulls: Array) -> pd.DataFrame:
    """Return some probes' part of ``pulls_``."""
    tables = []
    for probe, name, _ in probes:
        z = np.nan if isinstance(probe, ParameterProbe) else probe.z
        quantity = getattr(probe, "quantity", "")
        tables.append(pd.DataFrame({"probe": name, "z": z, "quantity": quantity, "value": probe.y}))
    return pd.concat(tables).assign(predicted=predicted, pull=pulls)


class FitTables(Protocol):
    """What is behind an estimator's ``fit_report_`` and ``pulls_``."""

    @property
    def table(self) -> pd.DataFrame:
        """One row per probe."""

    @property
    def pulls(self) -> pd.DataFrame:
        """One row per measurement."""


@dataclass(frozen=True)
class FitReport:
    """Each part is computed when it is first asked for."""

    best: BestFit

    @property
    def names(self) -> list[str]:
        """The terms' names."""
        return [term.name for term in self.best.likelihood.terms]

    @cached_property
    def tensions(self) -> Array:
        """Each term's, in σ."""
        return tensions_of(self.best)

    @property
    def conflict(self) -> str:
        """The message that names the probes which disagree, if any do."""
        return describe_conflict(self.names, self.tensions)

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row per term."""
        rows = np.array([term.n_rows for term in self.best.likelihood.terms])
        chi2, leverages = np.array(self.best.chi2_by_term), self.best.leverages()
        dof = rows - np.array(self.best.effective_parameters())
        # A term's χ² is a weighted sum of χ² variables. This has its mean and variance.
        half_variance = 2 * dof - rows + np.array([np.sum(one * one.T) for one in leverages])
        is_checked = dof > 1e-3
        with np.errstate(all="ignore"):
            scale = half_variance / dof
            pvalue = np.where(is_checked, chdtrc(dof / scale, chi2 / scale), 1)
        columns = {"rows": rows, "chi2": chi2, "dof": dof * is_checked, "pvalue": pvalue}
        return report_table(self.names, **columns, tension=self.tensions)

    @cached_property
    def pulls(self) -> pd.DataFrame:
        """One row per measurement."""
        parts = [part for group in self.best.setup.groups for part in _independent_parts(group)]
        return pd.concat(map(self._pulls_of, parts), ignore_index=True)

    def _pulls_of(self, group: list[NamedProbe]) -> pd.DataFrame:
        predicted, slopes = self.best.linearize(partial(predictions, group))
        y, cov = values_and_covariance(group, self.best.universe)
        pulls = standardized(cov, y - predicted, slopes, self.best.covariance)
        return pulls_table(group, predicted, pulls)


def _independent_parts(group: list[NamedProbe]) -> list[list[NamedProbe]]:
    """Cut a long catalogue of independent rows, whose derivatives would take gigabytes."""
    named, probe = group[0], group[0].probe
    if len(group) > 1 or len(probe) <= _ROWS_AT_ONCE or not probe.cov.is_diagonal:
        return [group]
    return [[named._replace(probe=probe[rows])] for rows in chunks(len(probe), _ROWS_AT_ONCE)]
