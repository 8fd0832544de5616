"""Judging each data set's stated errors by its own scatter, or estimating them from it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtr, chdtrc, fdtrc

from .._arrays import row_keys
from .._checks import Array, warn
from .._cosmology.grid import Grid
from .._covariance import Covariance, weights_of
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
#: Up to so many rows, each may be left out in turn to find a wrong one.
_FEW_ROWS = 20
#: Those fits are cut short, since all that keep the wrong row may run away.
_SEARCH_NODES, _SEARCH_STEPS = 24, 30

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


class Suspect(NamedTuple):
    """A row that may be wrong, and how well all others fit."""

    z: float
    value: float
    without: Goodness

    @property
    def explains_all(self) -> bool:
        """Whether the other rows scatter as their errors say."""
        return self.without.chi2 < _GROSS * max(self.without.dof, 1)


class NoCurveFits(ValueError):
    """A data set scatters far more than its errors say."""

    def __init__(self, kind: type, name: str, goodness: Goodness, suspect: Suspect | None) -> None:
        super().__init__(kind, name, goodness, suspect)
        facts = (
            f"No smooth curve fits {name} within its errors: the least χ² is {goodness.chi2:.4g} "
            f"for {goodness.dof:.0f} degrees of freedom."
        )
        if suspect is not None and suspect.without.chi2 < goodness.chi2:
            row = f"the row of {suspect.value:g} at z = {suspect.z:g}"
            facts += f" Without {row} it is {suspect.without.chi2:.4g}."
        if suspect is not None and suspect.explains_all:
            self.message = self.for_command_line = f"{facts} Check that row."
            return
        causes = next((text for base, text in _CAUSES.items() if issubclass(kind, base)), None)
        advice = (
            f"{facts} Likely causes: errors σ given where variances σ² are expected, or the "
            "reverse; an inverse or systematics-only matrix; errors in another unit or row order; "
            f"wrong rows; {causes or 'a wrong formula'}. If the errors really are too small, "
            "enlarge them:"
        )
        factor = f"{np.sqrt(goodness.chi2 / max(goodness.dof, 1)):.3g}"
        flag = {Chronometers: "--chronometers-", BAO: "--bao-"}.get(kind, "--")
        self.for_command_line = f"{advice} {flag}error-scale {factor}."
        self.message = (
            f"{advice} data.with_errors_scaled({factor}), or pass sample_weight=1/σ² in place of "
            "cov to have their size estimated."
        )

    def __str__(self) -> str:
        return self.message


def chi2_about_polynomial(z: Array, values: Array, cov: Covariance, n_terms: int) -> float:
    """Return the least χ² of a polynomial in ln(1 + z), for values (n,) or the best of (k, n)."""
    grid, values = Grid.up_to(z.max(), n_terms), (values - values.mean(axis=-1, keepdims=True)).T
    gram = cov.gram(lambda rows: np.column_stack([grid.basis(z[rows]), values[rows]]))
    of_basis, cross = gram[:n_terms, :n_terms], gram[:n_terms, n_terms:]
    explained = np.sum(cross * np.linalg.lstsq(of_basis, cross, rcond=1e-12)[0], axis=0)
    return float(np.min(gram.diagonal()[n_terms:] - explained))


def scaled_to_scatter(z: Array, values: Array, relative: Covariance) -> tuple[Covariance, int]:
    """Scale independent errors to χ² = 1 per degree of freedom, and return those degrees too.

    A row that repeats another exactly is that measurement with more weight, not a new one.
    """
    n_distinct = len(np.unique(row_keys(z, values)))
    n_terms = int(np.clip(2 + len(np.unique(z)) // 8, 2, 12))
    chi2, dof = chi2_about_polynomial(z, values, relative, n_terms), max(n_distinct - n_terms, 1)
    # Noise-free data get errors of a thousandth of their spread.
    weights = weights_of(relative)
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
        alone = None
        if goodness.exceeds(_HIGH):  # the model, or another probe, may be to blame
            alone = _fit_alone(best.setup, probes)
            goodness = _goodness_of(alone)
            is_conflict = term.catalogue is None and tensions[index] > CONFLICT
            if is_conflict and not goodness.exceeds(_HOPELESS):
                continue
        elif goodness.is_too_low:
            goodness = Goodness(goodness.chi2, term.n_rows - best.effective_parameters()[index])
        if not is_rescaled:
            _judge(probes[0], goodness, alone)
        elif goodness.exceeds(_GROSS, noise_dof):
            raise ValueError(
                "No expansion history passes through these data: the best misses them by "
                f"{np.sqrt(goodness.chi2 / goodness.dof):.1f} times their scatter. X must hold "
                "redshifts, and y magnitudes, or for HubbleRateANN H(z)."
            )


def judge_probe(probe: Probe, goodness: Goodness) -> None:
    """Judge a probe by itself, given its scatter about some curve from outside a joint fit."""
    alone = _fit_alone(flat_and_free(probe), [probe]) if goodness.exceeds(_HIGH) else None
    _judge(probe, goodness if alone is None else _goodness_of(alone), alone)


def judge_curve(data: Dataset, chi2: float) -> None:
    """Judge any values against redshift, given their χ² about another library's fit."""
    goodness = Goodness(chi2, len(data))
    if goodness.exceeds(_HIGH) or goodness.is_too_low:  # that fit may be too stiff, or interpolate
        n_terms = int(np.clip(len(np.unique(data.z)) // 3, 2, 24))
        values = np.array([data.y, data.y - hubble_law(data.z)]) if data.z.min() > 0 else data.y
        least = chi2_about_polynomial(data.z, values, data.cov, n_terms)
        goodness = Goodness(least, len(data) - n_terms)
    _judge(data, goodness)


def _judge(data: Dataset, goodness: Goodness, alone: BestFit | None = None) -> None:
    if goodness.exceeds(_GROSS):
        suspect = None if alone is None else _suspect_row(alone)
        raise NoCurveFits(type(data), data.name, goodness, suspect)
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


def _fit_alone(setup: Setup, probes: Sequence[Probe]) -> BestFit:
    """Fit a lenient free curve to some probes of a setup."""
    return fit_best(setup.model_free(probes), LENIENT, GaussNewton(), must_be_determined=False)


def _goodness_of(best: BestFit) -> Goodness:
    n_rows = sum(map(len, best.setup.probes))
    return Goodness(sum(best.chi2_by_term), n_rows - sum(best.effective_parameters()))


def _suspect_row(alone: BestFit) -> Suspect | None:
    """Find the row without which a lone probe fits best.

    A fit to a few rows bends to a wrong one and misses others, so its largest pull may not be it.
    """
    probe, *others = alone.setup.probes
    if others or len(probe) < 2:
        return None
    by_pull = np.argsort(-abs(FitReport(alone).pulls["pull"].to_numpy()))
    solver, suspects = GaussNewton(max_iter=_SEARCH_STEPS), []
    for row in by_pull[: _FEW_ROWS if len(probe) <= _FEW_ROWS else 1]:
        setup = alone.setup.model_free([probe[np.arange(len(probe)) != row]])
        rest = fit_best(setup, LENIENT, solver, _SEARCH_NODES, must_be_determined=False)
        suspects.append(Suspect(probe.z[row], probe.y[row], _goodness_of(rest)))
        if suspects[-1].explains_all:
            break
    return min(suspects, key=lambda suspect: suspect.without.chi2)
