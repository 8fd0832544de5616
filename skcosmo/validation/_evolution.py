"""The test of whether M_B is constant."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import chunks
from .._checks import Array, Seed, as_generator, require_option
from .._cosmology.parameters import step_parameter
from .._covariance import CovarianceLike
from .._ensembles.refits import seeded
from .._estimators.measurements import FitArguments
from .._estimators.tables import TableLike
from .._estimators.wrappers import Estimator
from .._fitting import BestFit, fit_best
from .._fitting.fits import fit_again
from .._inference import AbsoluteMagnitudeInference
from .._inference.bins import layer_masks
from .._inference.magnitude import PAPER_EDGES
from .._likelihood.refusals import require_sensible
from .._units import as_floats
from ._campaign import Campaign
from ._gains import significance
from ._models import exact_fit, require_ours, single_fit_in, without_draws
from ._result import SignificanceResult
from ._tails import needs_weights, tail_of_chi2, tail_of_maximum

_CONSTANT = "A constant M_B"
_OTHERWISE_CONSTANT = "An M_B that changes only by the fit's other steps or drift"
#: A search tries steps this far apart in redshift, with at least this many points on each side.
_SPACING, _FEWEST = 0.1, 3


class _Jumps(NamedTuple):
    """The steps' redshifts, and the score and the information of the jumps in M_B there."""

    z: Array
    score: Array
    information: Array
    #: Whether the fit also has a drift or steps that are not tested.
    are_partial: bool = False


def evolution_test(
    inference: Estimator,
    X: TableLike,
    y: ArrayLike | None,
    *,
    cov: CovarianceLike | None = None,
    steps: ArrayLike | None = None,
    method: str | None = None,
    n_mocks: int | None = None,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> SignificanceResult:
    """Test whether M_B is the same at all redshifts.

    The statistic is the gain in χ² from letting M_B jump or drift. For jumps, its null
    distribution is simulated from their full covariance, search included. For a drift, mocks of the
    best fit with a constant M_B go through both fits.

    Parameters
    ----------
    inference : AbsoluteMagnitudeInference, or any of our estimators
        Gives the network, the chronometers and any other probes. It is cloned.
    X, y, cov
        As for ``fit``: redshifts, apparent magnitudes in mag, and their covariance.
    steps : sequence of float or "search", optional
        The redshifts between the layers: by default the estimator's ``magnitude_steps``, or else
        those of 0.5, 1 and 1.5 that have data on both sides.
        ``"search"`` finds the best single step, in strides of 0.1.
    method : {"bins", "joint", "drift"}, optional
        ``"bins"`` compares layers of chronometers with one smooth m(z), as paper 2 does; it
        leaves out those beyond the last supernova.
        ``"joint"`` puts the steps in a joint fit, where they also break m(z). That is far more
        powerful against a sharp step, but needs single supernovae, not a compressed catalogue.
        ``"drift"`` tests the estimator's ``magnitude_drift``, or if it has none, a free one,
        together with any ``magnitude_steps``.
        By default ``"bins"`` for an ``AbsoluteMagnitudeInference``, and otherwise ``"joint"``. But
        a joint fit with a ``magnitude_drift`` has that tested, unless ``steps`` are given.
    n_mocks : int, optional
        The size of ``null_distribution``: by default 9999 for jumps and 999 for a drift. Small
        p-values come from further, weighted mocks, as in :func:`lcdm_test`, or for jumps at given
        redshifts from the χ² distribution.
    n_jobs : int, optional
        joblib workers for the mocks of a drift. Results do not depend on it.
    random_state : int, Generator or RandomState, optional
        Seed of the mocks. The statistic does not depend on it.

    Returns
    -------
    SignificanceResult
        With ``statistic``, ``pvalue``, ``pvalue_std``, ``sigma`` and ``null_distribution``.
    """
    require_option(method, "method", (None, "bins", "joint", "drift"))
    method = method or ("bins" if isinstance(inference, AbsoluteMagnitudeInference) else "joint")
    if method != "bins":
        has_drift = require_ours(inference, f"method={method!r}").magnitude_drift
        method = "drift" if has_drift and steps is None else method
    n_mocks = (999 if method == "drift" else 9999) if n_mocks is None else n_mocks
    given, campaign = FitArguments(X, y, cov), Campaign(n_mocks, random_state, n_jobs)
    if method == "drift":
        if steps is not None:
            raise ValueError("A drift has no steps. To test those, pass method='joint'.")
        return significance(_CONSTANT, *_with_and_without_drift(inference, given), campaign)
    if isinstance(steps, str):
        require_option(steps, "As a word, steps", ["search"])
    find_jumps = _from_bins if method == "bins" else _from_joint_fit
    jumps = find_jumps(inference, given, steps)
    return _significance_of(jumps, isinstance(steps, str), n_mocks, as_generator(random_state))


def _significance_of(
    jumps: _Jumps, search: bool, n_mocks: int, rng: np.random.Generator
) -> SignificanceResult:
    """Test all jumps together, or with ``search`` the best single one."""
    at, score, information, are_partial = jumps
    # Under the null, the score of the jumps is Gaussian, with their information as covariance.
    root = np.linalg.cholesky(information)
    axes = root / np.sqrt(information.diagonal())[:, None]

    def gains(white: Array) -> Array:
        return np.max((white @ axes.T) ** 2, axis=1) if search else np.sum(white**2, axis=1)

    sizes = (part.stop - part.start for part in chunks(n_mocks, 10_000))
    null = np.concatenate([gains(rng.standard_normal((size, len(at)))) for size in sizes])
    statistic, tail = gains(np.linalg.solve(root, score)[None]).item(), None
    best = float(at[np.argmax(score**2 / information.diagonal())]) if search else None
    if needs_weights(statistic, null) and search:
        tail = tail_of_maximum(statistic, null, axes, rng)
    elif needs_weights(statistic, null):
        tail = tail_of_chi2(statistic, len(at))
    hypothesis = _OTHERWISE_CONSTANT if are_partial else _CONSTANT
    return SignificanceResult(hypothesis, statistic, null, step_redshift=best, tail=tail)


def _with_and_without_drift(estimator: Estimator, given: FitArguments) -> tuple[BestFit, BestFit]:
    model = without_draws(estimator)
    inner = single_fit_in(model)
    assert inner is not None
    inner.set_params(magnitude_drift=inner.magnitude_drift or "free")
    best = exact_fit(model, given).best_fit_
    no_steps = {step_parameter(z).name: 0.0 for z in best.setup.steps}
    setup = replace(best.setup, drift=None, fixed={**best.setup.fixed, **no_steps})
    return best, fit_again(best, setup)


def _with_data_around(z: Array, steps: Array, fewest: int) -> Array:
    """Keep the steps that split the data differently, with so many rows on each side."""
    below, first = np.unique(np.searchsorted(np.sort(z), steps), return_index=True)
    return steps[first[(below >= fewest) & (below <= len(z) - fewest)]]


def _step_redshifts(z: Array, steps: ArrayLike | None) -> Array:
    """Return the steps that were asked for, or those of the usual ones that the data allow."""
    if steps is None:
        at = _with_data_around(z, np.array(PAPER_EDGES[1:-1]), 1)
    elif isinstance(steps, str):
        at = _with_data_around(z, np.arange(_SPACING, z.max(), _SPACING).round(6), _FEWEST)
    else:
        at = np.unique(as_floats(steps))
        layer_masks(z, [0, *at, np.inf])  # refuses an empty layer
    if not len(at):
        raise ValueError("No step has data on both sides. Choose the redshifts with steps=.")
    return at


def _from_bins(inference: Estimator, given: FitArguments, steps: ArrayLike | None) -> _Jumps:
    if not isinstance(inference, AbsoluteMagnitudeInference):
        raise TypeError(
            "method='bins' needs an AbsoluteMagnitudeInference. For a joint fit, pass "
            "method='joint'."
        )
    inference = seeded(inference, 0).fit(given.X, given.y, cov=given.cov)  # for one statistic
    # Beyond the last supernova, a chronometer would test the extrapolation and not M_B.
    comparison = inference.comparison_[inference.chronometers_.z <= inference.redshift_range_[1]]
    z = comparison.chronometers.z
    at = _step_redshifts(z, steps)
    offsets, cov = comparison.linearized(inference.posterior_.mode)
    precision = np.linalg.inv(cov)
    level = precision.sum(axis=0)
    about_constant = precision - np.outer(level, level) / level.sum()
    jumps = (z >= at[:, None]).astype(float)
    return _Jumps(at, jumps @ about_constant @ offsets, jumps @ about_constant @ jumps.T)


def _from_joint_fit(estimator: Estimator, given: FitArguments, steps: ArrayLike | None) -> _Jumps:
    smooth = exact_fit(estimator, given).best_fit_
    setup, problem = smooth.setup, smooth.problem
    if not setup.named.diagrams:
        raise ValueError("Steps in M_B need a Hubble diagram.")
    z = np.concatenate([diagram.z for diagram in setup.named.diagrams])
    at = _step_redshifts(z, (setup.steps or None) if steps is None else steps)
    # The estimator's own steps stay in the fit, whether or not they are the ones tested.
    setup = replace(setup, steps=tuple(sorted({*setup.steps, *at.tolist()})))
    require_sensible(setup)
    best = fit_best(setup, problem.prior, problem.solver)
    columns = [best.space.position(step_parameter(z_step).name) for z_step in at]
    information = np.linalg.inv(best.covariance_of_draws[np.ix_(columns, columns)])
    are_partial = bool(setup.drift) or len(setup.steps) > len(at)
    return _Jumps(at, information @ best.point[0, columns], information, are_partial)
