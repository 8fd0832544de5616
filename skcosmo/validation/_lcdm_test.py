"""The test of whether flat ΛCDM is enough."""

import warnings
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from .._checks import Array, Seed, as_generator, draw_seed, require_count, require_option
from .._ensembles.general import fit_clone
from .._estimators import MagnitudeANN, NetworkRegressor
from .._estimators.inputs import as_table
from .._estimators.problem import Problem, point_of
from .._files import PathLike
from ..datasets import Dataset
from ..metrics import delta_lcdm
from ._campaign import (
    FITS_PER_TASK,
    MAX_MOCKS,
    documented,
    fit_mock,
    map_side_data,
    run_campaign,
    side_data,
)
from ._lcdm_fit import Null, fit_lcdm, innermost_network
from ._result import SignificanceResult


@documented
def lcdm_test(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cov: Any = None,
    statistic: str = "chi2",
    z_range: tuple[float, float] = (0, np.inf),
    n_mocks: int = 999,
    n_jobs: int | None = None,
    checkpoint: PathLike | None = None,
    random_state: Seed = None,
) -> SignificanceResult:
    """Test flat ΛCDM against the free curve.

    Mocks of the best-fit ΛCDM, probes included, go through the same two fits as the data. An
    estimator's fixed ``omega_k`` holds for ΛCDM too.

    Parameters
    ----------
    estimator : regressor
        One of our networks, an ensemble or Pipeline around one, or another library's regressor
        of magnitudes. It is cloned.
    X, y, cov
        As for ``fit``.
    statistic : {"chi2", "delta_lcdm"}, default="chi2"
        The gain in χ² of the best free curve over ΛCDM; or paper 1's Δ_ΛCDM, tested on both
        sides, which needs an ensemble of ``IofZRegressor`` and one whole ensemble per mock.
    z_range : (float, float), default=(0, inf)
        The rows that Δ_ΛCDM averages over.
    n_mocks : int, default=999
        The smallest p-value is 1/(n_mocks + 1).
    {campaign}

    Returns
    -------
    SignificanceResult
        With ``statistic``, ``pvalue`` and ``null_distribution``.
    """
    require_option(statistic, "statistic", ("chi2", "delta_lcdm"))
    require_count(n_mocks, "n_mocks", 1, MAX_MOCKS)
    X, rng = as_table(X), as_generator(random_state)
    campaign = None if random_state is None else draw_seed(rng), n_jobs, checkpoint
    network, seen = innermost_network(estimator, X, y)
    reader = network or MagnitudeANN()
    start = draw_seed(rng)
    problem = clone(reader)._fit(seen, y, cov, None, np.random.default_rng(start))
    null = Null(problem)

    if statistic == "chi2" and network and network.solver == "gauss-newton":
        problem = problem.compressed()
        gain = null.best.chi2 - problem.likelihood.chi2(problem.reference).item()
        arguments = (
            problem,
            null.likelihood,
            null.likelihood.predicted_targets(null.point),
        )
        gains = run_campaign(
            _batch_of_gains, arguments, n_mocks, problem.chunks(n_mocks)[0].stop, *campaign
        )
        if (failed := np.isnan(gains)).any():
            message = f"{failed.sum()} of {n_mocks} mocks did not converge, and were left out."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return SignificanceResult(null.best.name, gain, gains[~failed])

    if statistic == "chi2" and network:
        estimator, X = network, seen
    if X is None or len(data := clone(reader)._data(seen, y, cov, None)) != len(y):
        raise ValueError("This statistic needs X and y, without rows at z = 0.")
    rows = z_range if statistic == "delta_lcdm" else None
    observed = _statistic(fit_clone(estimator, X, data.y, data.cov, start), X, data, rows)
    mock = estimator, X, null.imitate(data), map_side_data(null.imitate, side_data(estimator))
    mocks = run_campaign(_refit_one_by_one, (mock, rows), n_mocks, FITS_PER_TASK, *campaign)
    return SignificanceResult(null.best.name, observed, mocks, two_sided=rows is not None)


def _batch_of_gains(problem: Problem, null: Any, exact: Array, seeds: Array) -> Array:
    """Fit mocks as the members of one network. Compressed data have white noise."""
    targets = exact + [
        np.random.default_rng(seed).standard_normal(exact.shape[1]) for seed in seeds
    ]
    lcdm, free = null.with_targets(targets), problem.likelihood.with_targets(targets)
    trained = problem.train(problem.start[np.zeros(len(seeds), int)], free, None)
    gains = lcdm.misfit(Null.fit(lcdm)) - free.misfit(point_of(trained.members))
    return np.where(trained.converged, gains, np.nan)


def _refit_one_by_one(mock: tuple[Any, ...], z_range: Any, seeds: Array) -> Array:
    fits = (fit_mock(*mock, seed) for seed in seeds)  # type: ignore[call-arg]
    return np.array([_statistic(model, mock[1], data, z_range) for model, data in fits])


def _statistic(model: Any, X: Any, data: Dataset, z_range: Any) -> float:
    if z_range is not None:
        return delta_lcdm(model, X, z_range=z_range)
    if isinstance(model, NetworkRegressor):
        return fit_lcdm(model, X, data.y, cov=data.cov).chi2 - model.chi2_
    residuals = data.y - np.ravel(model.predict(X))
    return fit_lcdm(MagnitudeANN(), data.X, data.y, cov=data.cov).chi2 - data.cov.chi2(residuals)
