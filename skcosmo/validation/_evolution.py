"""The test of whether M_B is constant."""

from typing import Any

import numpy as np
from sklearn.base import clone

from .._checks import Array, Seed, as_floats, as_generator, draw_seed, require_count, require_option
from .._cosmology.formulas import step_name
from .._ensembles import BootstrapRegressor
from .._estimators import MagnitudeANN
from .._inference import AbsoluteMagnitudeInference
from .._inference.bins import layer_masks
from .._parallel import chunks
from ..datasets import load_chronometers
from ._campaign import MAX_MOCKS
from ._lcdm_fit import innermost_network
from ._result import SignificanceResult

_PAPER_STEPS = 0.5, 1.0, 1.5
#: A search tries steps this far apart in redshift, with at least this many points on each side.
_SPACING, _FEWEST = 0.1, 3
#: Enough draws that the inverse of the steps' covariance is good to a few percent.
_JOINT_DRAWS = 1000


def evolution_test(
    inference: AbsoluteMagnitudeInference,
    X: Any,
    y: Any,
    *,
    cov: Any = None,
    steps: Any = None,
    method: str = "bins",
    n_mocks: int = 9999,
    random_state: Seed = None,
) -> SignificanceResult:
    """Test whether M_B is the same at all redshifts.

    The statistic is the gain in χ² from letting M_B jump, with the full covariance between the
    layers. Its null distribution is simulated from that covariance, search included.

    Parameters
    ----------
    inference : AbsoluteMagnitudeInference
        Gives the network and the chronometers. It is cloned.
    X, y, cov
        As for ``fit``: redshifts, apparent magnitudes in mag, and their covariance.
    steps : sequence of float or "search", optional
        The redshifts between the layers: by default those of 0.5, 1 and 1.5 that have data on
        both sides. ``"search"`` finds the best single step, in strides of 0.1.
    method : {"bins", "joint"}, default="bins"
        ``"bins"`` compares layers of chronometers with one smooth m(z), as paper 2 does; it
        leaves out those beyond the last supernova.
        ``"joint"`` puts the steps in a joint fit, where they also break m(z). That is far more
        powerful against a sharp step, but needs single supernovae, not a compressed catalogue.
    n_mocks : int, default=9999
        The smallest p-value is 1/(n_mocks + 1).
    random_state : int, Generator or RandomState, optional
        Seed.

    Returns
    -------
    SignificanceResult
        With ``statistic``, ``pvalue`` and ``null_distribution``.
    """
    require_option(method, "method", ("bins", "joint"))
    require_count(n_mocks, "n_mocks", 1, MAX_MOCKS)
    rng, search = as_generator(random_state), isinstance(steps, str)
    if search:
        require_option(steps, "As a word, steps", ["search"])
    estimate = _from_bins if method == "bins" else _from_joint_fit
    at, score, information = estimate(inference, X, y, cov, steps, rng)

    # Under the null, the score of the jumps is Gaussian, with their information as covariance.
    root = np.linalg.cholesky(information)

    def gains(scores: Array) -> Array:
        if search:
            return scores**2 / information.diagonal()
        return np.sum(np.linalg.solve(root, scores.T) ** 2, axis=0)[:, None]

    normals = (rng.standard_normal((c.stop - c.start, len(at))) for c in chunks(n_mocks, 10_000))
    null = np.concatenate([gains(normal @ root.T).max(axis=1) for normal in normals])
    observed = gains(score[None])[0]
    best = float(at[observed.argmax()]) if search else None
    return SignificanceResult("A constant M_B", float(observed.max()), null, step_redshift=best)


def _step_redshifts(z: Array, steps: Any) -> Array:
    """Return the steps that were asked for, or those of the usual ones that the data allow."""
    if steps is not None and not isinstance(steps, str):
        at = np.unique(as_floats(steps))
        layer_masks(z, [0, *at, np.inf])
    else:
        at = (
            np.array(_PAPER_STEPS)
            if steps is None
            else np.arange(_SPACING, z.max(), _SPACING).round(6)
        )
        below, first = np.unique(np.searchsorted(np.sort(z), at), return_index=True)
        fewest = 1 if steps is None else _FEWEST
        at = at[first[(below >= fewest) & (below <= len(z) - fewest)]]
    if not len(at):
        raise ValueError("No step has data on both sides. Choose the redshifts with steps=.")
    return at


def _from_bins(
    inference: Any, X: Any, y: Any, cov: Any, steps: Any, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Return the steps' redshifts, and the score and information of the jumps there."""
    inference = clone(inference)
    if inference.random_state is None:
        inference.set_params(random_state=draw_seed(rng))
    inference.fit(X, y, cov=cov)
    # Beyond the last supernova, a chronometer would test the extrapolation and not M_B.
    comparison = inference._comparison[inference.chronometers_.z <= inference.redshift_range_[1]]
    z = comparison.chronometers.z
    at = _step_redshifts(z, steps)
    offsets, precision = comparison.linearized(inference._posterior.mode)
    level = precision.sum(axis=0)
    about_constant = precision - np.outer(level, level) / level.sum()
    jumps = (z >= at[:, None]).astype(float)
    return at, jumps @ about_constant @ offsets, jumps @ about_constant @ jumps.T


def _from_joint_fit(
    inference: Any, X: Any, y: Any, cov: Any, steps: Any, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """Return the same as :func:`_from_bins`."""
    network, X = innermost_network(inference.estimator or MagnitudeANN(), X, y)
    if network is None:
        raise TypeError("method='joint' needs one of our networks.")
    at = _step_redshifts(clone(network)._data(X, y, cov, None).z, steps)
    chronometers = load_chronometers() if inference.chronometers is None else inference.chronometers
    network.set_params(probes=[chronometers], magnitude_steps=at)
    draws = BootstrapRegressor(network, _JOINT_DRAWS, random_state=draw_seed(rng)).fit(
        X, y, cov=cov
    )
    jumps = draws.parameters_[[*map(step_name, at)]]
    information = np.linalg.inv(jumps.cov())
    return at, information @ jumps.mean().to_numpy(), information
