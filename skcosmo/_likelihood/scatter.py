"""What a probe's residuals say about its fitted scatter.

−2 ln L = rᵀC⁻¹r + ln det C. With C held at its present value, the first part is an ordinary χ².
The rest depends on the parameters through the rows' variances. Its gradient and Fisher information
make it a measurement of a few numbers with white noise of their own, which joins the probe's term.
So a fit moves the scatter as Fisher scoring would, and perturbed members get its error.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, erfcx, ndtr

from .._arrays import consecutive
from .._batch import Operand, Values, linearize
from .._checks import Array
from .._cosmology.universe import Universe
from .._covariance import Covariance, precision_and_weighted
from ..datasets._dataset import detached
from ..datasets._naming import NamedProbe

#: So many rows of each probe, from the most precise to the least, stand for all in the fit.
_N_SAMPLED = 32
#: With fewer degrees of freedom, the members' errors would have no finite variance.
_FEWEST_DOF = 3


def extra_variances(probes: Sequence[NamedProbe], values: Values) -> Operand:
    """Return the variance that the probes' fitted parameters add to each row."""
    return np.concatenate([named.extra_variance(values) for named in probes])


@dataclass(frozen=True)
class LogVariances:
    """Combinations of some rows' ln(variance), which is nearly Gaussian and nearly linear."""

    sampled: Sequence[NamedProbe]
    #: Each such row's variance with no scatter, given all other rows.
    stated: Array
    combinations: Array  # (d, rows)
    #: The first combination per unit of a common change in ln(variance), the degrees of freedom
    #: behind it, and its measured distance from the present scatter.
    sensitivity: float
    dof: float
    offset: float

    def predict(self, universe: Universe) -> Operand:
        return self.at(universe.values)

    def at(self, values: Values) -> Operand:
        return self.combinations @ np.log(self.stated + extra_variances(self.sampled, values))

    def for_few_rows(self, noise: Array) -> Array:
        """Give a term's white noise (B, M), which ends in these d numbers, its true distribution.

        A variance from few rows is ν/χ²_ν of its estimate, and the rows' noise grows with it. So
        the other parameters follow Student's distribution.
        """
        first, shaped = noise.shape[1] - len(self.combinations), noise.copy()
        log_ratio = np.log(self.dof / chdtri(self.dof, ndtr(noise[:, first])))
        shaped[:, first] = self.sensitivity * log_ratio
        shaped[:, :first] *= np.exp((log_ratio + self.offset / self.sensitivity) / 2)[:, None]
        return shaped


class ScatterMeasurement(NamedTuple):
    """d numbers with unit errors: what predicts them, their values, and their χ² at present."""

    predictor: LogVariances
    target: Array
    misfit: float


def measure_scatter(
    probes: Sequence[NamedProbe],
    cov: Covariance,
    universe: Universe,
    residuals: Array | None,
    n_fitted: float,
) -> ScatterMeasurement:
    """Measure it, with ``cov`` at this universe's scatter. Without residuals, it is held there."""
    columns = [column for named in probes for column in named.columns.values()]
    values = {column: np.array([universe.parameter(column)]) for column in columns}
    extra, slopes = linearize(partial(extra_variances, probes), values, list(values))
    extra, slopes = extra[0], slopes[0]  # (n,) and (n, parameters)
    misses = np.zeros(len(cov)) if residuals is None else residuals
    precisions, weighted = precision_and_weighted(cov, misses)

    # Each row's r²/s² has the mean 1 and the variance 2. The fit has taken up some of them.
    dof_share = max(len(cov) - n_fitted + 1, 1) / len(cov)
    squares = weighted**2 / precisions / dof_share
    if residuals is None:
        squares[:] = 1
    elif all(named.probe.mock == "exact" for named in probes):  # a forecast has its expected noise
        true_extra = np.concatenate([named.probe.true_extra_variance for named in probes])
        squares += 1 + (true_extra - extra) * precisions
    by_parameter = slopes * precisions[:, None]  # of ln s²
    by_parameter /= np.linalg.norm(by_parameter, axis=0) + 1e-300
    axes, sizes, mixing = np.linalg.svd(by_parameter, full_matrices=False)
    is_measured = sizes > 1e-3
    # Far from the optimum, it is the logarithm of the mean square by which ln s² should move.
    orientation = np.sign(axes[:, 0].sum())  # so that the first axis is a rise of the variances
    axes[:, 0], mixing[0] = orientation * axes[:, 0], orientation * mixing[0]
    excess = np.average(squares, weights=abs(axes[:, 0])) - 1
    damping = np.log1p(max(excess, -0.99)) / excess if abs(excess) > 1e-9 else 1
    step = axes[:, is_measured].T @ (squares - 1) * damping / np.sqrt(2)
    if np.max(extra * precisions) < 1e-6 and step[0] < -1:
        # The errors need no scatter. Members would nearly all stop at zero, so this takes the
        # measurement 1σ below zero that has the same mean above it.
        sizes[0] *= _mean_above_zero(-1) / _mean_above_zero(step[0])
        step[0] = -1

    sampled, rows = _sample(probes, precisions)
    fisher_root = sizes[is_measured, None] * mixing[is_measured] / np.sqrt(2)
    combinations = fisher_root @ np.linalg.pinv(by_parameter[rows], 1e-9)
    stated = (1 / precisions - extra)[rows].clip(1e-300)
    n_effective = abs(axes[:, 0]).sum() ** 2  # the rows whose variance the scatter shows in
    dof = max(n_effective * dof_share, _FEWEST_DOF)
    predictor = LogVariances(sampled, stated, combinations, np.sqrt(n_effective / 2), dof, step[0])
    return ScatterMeasurement(predictor, predictor.at(values) + step, step @ step)


def _mean_above_zero(centre: float) -> float:
    """Return the mean of a unit Gaussian that is cut off at zero."""
    return centre + np.sqrt(2 / np.pi) / erfcx(-centre / np.sqrt(2))


def _sample(probes: Sequence[NamedProbe], precisions: Array) -> tuple[list[NamedProbe], Array]:
    """Return cuts of the probes at even ranks of precision, and their rows among all."""
    sampled, rows = [], []
    for named, at in zip(probes, consecutive(len(named.probe) for named in probes), strict=True):
        ranks = (np.arange(_N_SAMPLED) + 0.5) * len(named.probe) / _N_SAMPLED
        chosen = np.argsort(precisions[at])[np.unique(ranks.astype(int))]
        sampled.append(named._replace(probe=detached(named.probe, chosen)))
        rows.append(at.start + chosen)
    return sampled, np.concatenate(rows)
