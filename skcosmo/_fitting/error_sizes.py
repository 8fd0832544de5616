"""Judging each data set's stated errors by its own scatter, or estimating them from it."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtr, chdtrc, fdtrc

from .._arrays import row_keys
from .._checks import Array, warn
from .._cosmology.grid import Grid
from .._covariance import Covariance
from .._engine import GaussNewton
from .._hubble_law import hubble_law
from .._likelihood import Setup
from .._likelihood.setup import flat_and_free
from ..datasets import BAO, Chronometers, Dataset, HubbleDiagram, Probe
from ..datasets._overlap import count_repeated_rows
from ..datasets._standard_probes import ParameterProbe
from .best_fit import BestFit
from .fits import fit_best
from .priors import LENIENT
from .report import FitReport
from .tension import CONFLICT

#: χ² per degree of freedom above the first is worth a warning, and above the second is refused,
#: if chance would give it less often than this.
_HIGH, _GROSS, _CHANCE = 1.25, 2.0, 1e-6
#: Likewise for one that is too low.
_LOW, _CHANCE_OF_LOW = 0.3, 1e-4
#: A few distances that conflict with other probes are reported as that, unless they are this bad.
_HOPELESS = 10.0

_CAUSES = {
    HubbleDiagram: (
        "intrinsic scatter left out; X that are no redshifts, or y no magnitudes; a sharp step in "
        "M_B, which needs magnitude_steps"
    ),
    Chronometers: "X that are no redshifts, or y no H(z)",
    BAO: "D_M, D_H and D_V under each other's labels",
}


class Goodness(NamedTuple):
    """χ² about a curve, and its degrees of freedom."""

    chi2: float
    dof: float
    #: Names the row that the curve misses most, if that is known.
    worst_row: str = ""

    def exceeds(self, ratio: float, noise_dof: float = np.inf) -> bool:
        """Tell whether χ² per degree is above a ratio, and beyond chance.

        ``noise_dof`` is finite if the errors were themselves estimated, with so many degrees.
        """
        chi2, dof = self.chi2, max(self.dof, 1)
        chance = chdtrc(dof, chi2) if noise_dof == np.inf else fdtrc(dof, noise_dof, chi2 / dof)
        return bool(chi2 > ratio * dof and chance < _CHANCE)

    @property
    def is_too_low(self) -> bool:
        """Whether the errors are far larger than the scatter."""
        chi2, dof = self.chi2, self.dof
        return bool(dof > 1 and chi2 < _LOW * dof and chdtr(dof, chi2) < _CHANCE_OF_LOW)


class NoCurveFits(ValueError):
    """A data set scatters far more than its errors say."""

    def __init__(self, kind: type, name: str, goodness: Goodness) -> None:
        super().__init__(kind, name, goodness)
        causes = next((text for base, text in _CAUSES.items() if issubclass(kind, base)), None)
        self.cause = (
            f"No smooth curve fits {name} within its errors: the least χ² is {goodness.chi2:.4g} "
            f"for {goodness.dof:.0f} degrees of freedom.{goodness.worst_row} Likely causes: errors "
            "σ given where variances σ² are expected, or the reverse; an inverse or "
            "systematics-only matrix; errors in another unit or row order; a wrong row; "
            f"{causes or 'a wrong formula'}. If the errors really are too small, enlarge them:"
        )
        self.factor = f"{np.sqrt(goodness.chi2 / max(goodness.dof, 1)):.3g}"
        flag = {Chronometers: "--chronometers-", BAO: "--bao-"}.get(kind, "--")
        self.for_command_line = f"{self.cause} {flag}error-scale {self.factor}."

    def __str__(self) -> str:
        return (
            f"{self.cause} data.with_errors_scaled({self.factor}), or pass sample_weight=1/σ² in "
            "place of cov to have their size estimated."
        )


def chi2_about_polynomial(z: Array, values: Array, cov: Covariance, n_terms: int) -> float:
    """Return the least χ² of a polynomial in ln(1 + z)."""
    grid, values = Grid.up_to(z.max(), n_terms), values - values.mean()
    gram = cov.gram(lambda rows: np.column_stack([grid.basis(z[rows]), values[rows]]))
    explained = gram[-1, :-1] @ np.linalg.lstsq(gram[:-1, :-1], gram[:-1, -1], rcond=1e-12)[0]
    return float(gram[-1, -1] - explained)


def scaled_to_scatter(z: Array, values: Array, relative: Covariance) -> tuple[Covariance, int]:
    """Scale independent errors to χ² = 1 per degree of freedom, and return those degrees too.

    A row that repeats another exactly is that measurement with more weight, not a new one.
    """
    n_distinct = len(np.unique(row_keys(z, values)))
    n_terms = int(np.clip(2 + len(np.unique(z)) // 8, 2, 12))
    chi2, dof = chi2_about_polynomial(z, values, relative, n_terms), max(n_distinct - n_terms, 1)
    # Noise-free data get errors of a thousandth of their spread.
    weights = relative.errors**-2
    spread = np.cov(values, aweights=weights, ddof=0)
    floor = (1e-6 * spread + 1e-12) * weights.sum() / n_distinct
    return Covariance(max(chi2 / dof, floor) / weights), dof


def judge_each_term(
    best: BestFit, tensions: Array, rescaled: Probe | None = None, noise_dof: float = np.inf
) -> None:
    """Judge every data set of a fit by itself. Disagreement between them is another matter.

    The errors of the ``rescaled`` one were scaled to its own scatter, with ``noise_dof`` degrees of
    freedom. Zero exempts it, and infinity stands for stated errors.
    """
    terms = best.likelihood.terms
    for index, (group, term) in enumerate(zip(best.setup.groups, terms, strict=True)):
        probes = [named.probe for named in group]
        goodness = Goodness(best.chi2_by_term[index], term.n_rows)
        is_rescaled = probes[0] is rescaled and noise_dof < np.inf
        if isinstance(probes[0], ParameterProbe) or (is_rescaled and noise_dof == 0):
            continue
        if goodness.exceeds(_HIGH):  # the model, or another probe, may be to blame
            goodness = _goodness_alone(best.setup, probes)
            is_conflict = term.catalogue is None and tensions[index] > CONFLICT
            if is_conflict and not goodness.exceeds(_HOPELESS):
                continue
        elif goodness.is_too_low:
            goodness = Goodness(goodness.chi2, term.n_rows - best.effective_parameters()[index])
        if not is_rescaled:
            _judge(probes[0], goodness)
        elif goodness.exceeds(_GROSS, noise_dof):
            raise ValueError(
                "No expansion history passes through these data: the best misses them by "
                f"{np.sqrt(goodness.chi2 / goodness.dof):.1f} times their scatter. X must hold "
                "redshifts, and y magnitudes, or for HubbleRateANN H(z)."
            )


def judge_probe(probe: Probe, goodness: Goodness) -> None:
    """Judge a probe by itself, given its scatter about some curve from outside a joint fit."""
    if goodness.exceeds(_HIGH):
        goodness = _goodness_alone(flat_and_free(probe), [probe])
    _judge(probe, goodness)


def judge_curve(data: Dataset, chi2: float) -> None:
    """Judge any values against redshift, given their χ² about another library's fit."""
    goodness = Goodness(chi2, len(data))
    if goodness.exceeds(_HIGH) or goodness.is_too_low:  # that fit may be too stiff, or interpolate
        n_terms = int(np.clip(len(np.unique(data.z)) // 3, 2, 24))
        trends = [0, hubble_law(data.z)] if data.z.min() > 0 else [0]
        least = min(chi2_about_polynomial(data.z, data.y - t, data.cov, n_terms) for t in trends)
        goodness = Goodness(least, len(data) - n_terms)
    _judge(data, goodness)


def _judge(data: Dataset, goodness: Goodness) -> None:
    if goodness.exceeds(_GROSS):
        raise NoCurveFits(type(data), data.name, goodness)
    has_noise = goodness.chi2 > 0.02 * goodness.dof  # a forecast's rows may well be identical
    if has_noise and not data.allows_repeats and (n_repeats := count_repeated_rows(data)):
        raise ValueError(
            f"{n_repeats} rows of {data.name} repeat others exactly, and would count twice. Remove "
            "them. If they are independent after all, mark the data set with "
            "concatenate([data], allow_overlap=True)."
        )
    if goodness.exceeds(_HIGH):
        effect = "too small. Is cov the total covariance, in the rows' order?"
    elif goodness.is_too_low and data.mock != "exact":
        effect = (
            "too large. Is cov an inverse matrix, or errors σ in place of variances σ²? For a "
            "noise-free forecast this is as it should be."
        )
    else:
        return
    size = f"χ² is {goodness.chi2:.4g} for {goodness.dof:.0f} degrees of freedom in {data.name}"
    warn(f"{size}, so error bars will be {effect}")


def _goodness_alone(setup: Setup, probes: list[Probe]) -> Goodness:
    """Fit a lenient free curve to some probes of a setup."""
    best = fit_best(setup.model_free(probes), LENIENT, GaussNewton(), must_be_determined=False)
    dof = sum(map(len, probes)) - sum(best.effective_parameters())
    goodness = Goodness(sum(best.chi2_by_term), dof)
    if not goodness.exceeds(_GROSS):
        return goodness
    pulls = FitReport(best).pulls
    z, value = pulls[["z", "value"]].iloc[abs(pulls["pull"]).fillna(0).argmax()]
    return goodness._replace(worst_row=f" The curve misses {value:g} at z = {z:g} the most.")
