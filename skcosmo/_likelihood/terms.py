"""One named term of χ²: a probe, or the cuts of one data set that share a covariance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
from scipy.linalg import block_diag

from .._arrays import of_members
from .._batch import Operand
from .._checks import Array
from .._cosmology.grid import Grid
from .._cosmology.universe import Universe
from .._covariance import Covariance, floored, join, log_determinant, widened
from ..datasets._naming import NamedProbe, predictions
from .catalogue import Catalogue
from .scatter import LogVariances, ScatterMeasurement, extra_variances, measure_scatter

#: An error below this share of its value counts as this share. Beside a row that is pinned harder,
#: all the others would be lost in rounding.
LEAST_RELATIVE_ERROR = 1e-6
#: Up to this many rows, whitening is one stored matrix.
_FEW_ROWS = 256


class Predictor(Protocol):
    """Gives a part of a term's m predicted numbers."""

    def predict(self, universe: Universe) -> Operand:
        """Return them."""


@dataclass(frozen=True)
class Term:
    """χ² = |W prediction − target|² + chi2_floor, exactly. The noise of the target is white.

    The arrays lead with an axis of members, of length 1 if all members share them.
    """

    name: str
    n_rows: int
    predictors: tuple[Predictor, ...]
    #: W, as (B, m, m) matrices; or, for many rows that cannot be compressed, their covariance.
    whitening: Array | Covariance
    target: Array
    chi2_floor: Array
    #: The rows, if they were compressed and are still at hand.
    catalogue: Catalogue | None = None
    #: Multiplies χ².
    weight: float = 1.0
    #: ln det C if the scatter is fitted. The last predictor is then of what measures that.
    log_determinant: float = 0.0

    @classmethod
    def of(cls, probes: Sequence[NamedProbe], grid: Grid, universe: Universe) -> Self:
        """Build the term of probes that share a covariance, at this universe's scatter."""
        name = " + ".join(dict.fromkeys(named.name for named in probes))
        y, cov = values_and_covariance(probes, universe)
        if all(named.probe.smooth for named in probes):
            catalogue, predictors = Catalogue.of(probes, cov, grid, universe)
            term = cls(name, len(y), tuple(predictors), *catalogue.compress(), catalogue)
        else:
            term = cls(name, len(y), tuple(probes), *_whitened(y, cov))
        if not any(named.probe.scatter for named in probes):
            return term
        return term._with_scatter(measure_scatter(probes, cov, universe, None, 0), cov)

    @property
    def has_fitted_scatter(self) -> bool:
        """Whether the covariance depends on parameters."""
        return isinstance(self.predictors[-1], LogVariances)

    def shaped(self, noise: Array) -> Array:
        """Turn white noise (B, M) into that of the target, which differs for a fitted scatter."""
        last = self.predictors[-1]
        return last.for_few_rows(noise) if isinstance(last, LogVariances) else noise

    def reweighed(self, probes: Sequence[NamedProbe], universe: Universe, n_fitted: float) -> Self:
        """Build it anew at a fit's scatter, with what that fit's residuals say about it."""
        if not self.has_fitted_scatter:
            return self
        y, cov = values_and_covariance(probes, universe)
        catalogue = None if self.catalogue is None else replace(self.catalogue, cov=cov)
        compressed = _whitened(y, cov) if catalogue is None else catalogue.compress()
        term = type(self)(self.name, self.n_rows, self.predictors[:-1], *compressed, catalogue)
        residuals = y - predictions(probes, universe)
        return term._with_scatter(measure_scatter(probes, cov, universe, residuals, n_fitted), cov)

    def _with_scatter(self, scatter: ScatterMeasurement, cov: Covariance) -> Self:
        ones = np.ones(len(scatter.target))
        if isinstance(self.whitening, Covariance):
            whitening: Array | Covariance = join([self.whitening, Covariance(ones)])
        else:
            whitening = block_diag(self.whitening[0], np.diag(ones))[None]
        return replace(
            self,
            predictors=(*self.predictors, scatter.predictor),
            whitening=whitening,
            target=np.hstack([self.target, scatter.target[None]]),
            # Its numbers give the change from the present scatter.
            chi2_floor=self.chi2_floor - scatter.misfit,
            log_determinant=log_determinant(cov),
        )

    @property
    def size(self) -> int:
        """M."""
        return self.target.shape[1]

    def whiten(self, columns: Array) -> Array:
        """Apply W to an array of shape (B, m, k)."""
        if not isinstance(self.whitening, Covariance):
            return self.whitening @ columns
        n_members, m, k = columns.shape
        white = self.whitening.whiten(np.moveaxis(columns, 0, 1).reshape(m, -1))
        return white.reshape(m, n_members, k).transpose(1, 0, 2)

    def from_catalogue(self, catalogue: Catalogue, rows: Array | None = None) -> Self:
        """Compress anew: resampled rows, or only some."""
        whitening, target, chi2_floor = catalogue.compress(rows)
        return replace(
            self, whitening=whitening, target=target, chi2_floor=chi2_floor, catalogue=catalogue
        )

    def __getitem__(self, members: slice | Array) -> Self:
        shared = isinstance(self.whitening, Covariance)
        return replace(
            self,
            whitening=self.whitening if shared else of_members(self.whitening, members),
            target=of_members(self.target, members),
            chi2_floor=of_members(self.chi2_floor, members),
        )


def values_and_covariance(
    probes: Sequence[NamedProbe], universe: Universe
) -> tuple[Array, Covariance]:
    """Return the rows of a term, as the fit weighs them at this universe's scatter."""
    y = np.concatenate([named.probe.y for named in probes])
    cov = join([named.probe.cov for named in probes])
    if any(named.probe.scatter for named in probes):
        cov = widened(cov, extra_variances(probes, universe.values))
    return y, floored(cov, LEAST_RELATIVE_ERROR * abs(y))


def _whitened(y: Array, cov: Covariance) -> tuple[Array | Covariance, Array, Array]:
    """Return the whitening, the target and the floor of χ² of rows that are not compressed."""
    whitening = cov.whiten(np.eye(len(y)))[None] if len(y) <= _FEW_ROWS else cov
    return whitening, cov.whiten(y[:, None]).T, np.zeros(1)
