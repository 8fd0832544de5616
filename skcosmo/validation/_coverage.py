"""How often the error bars hold the truth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from .._checks import Array, Seed, as_floats, require_option, require_redshifts
from .._cosmology.history import Undetermined
from .._draws import Draws, central_levels
from .._ensembles.base import final_step
from .._files import PathLike
from .._hubble_law import hubble_rate
from .._inference import AbsoluteMagnitudeInference
from ..datasets import Chronometers, HubbleDiagram
from ..datasets._mocks import FIDUCIAL_M_B, FIDUCIAL_R_D
from ._campaign import (
    FITS_PER_TASK,
    documented,
    fit_mock,
    flattened,
    map_side_data,
    run_campaign,
    side_data,
)
from ._truth import PARAMETERS, Truth

_LEVELS = 0.68, 0.95


@dataclass(frozen=True, eq=False, repr=False)
class Coverage:
    """The result of :func:`coverage`. ``CoverageDisplay`` plots it.

    Attributes
    ----------
    table : DataFrame
        One row per ``quantity`` and ``z``. ``coverage_68`` and ``coverage_95`` are the shares of
        mocks whose interval held the ``truth``. ``bias``, ``rms`` and ``mean_error`` (the
        half-width of the 68% interval) are in the quantity's unit. ``pull_mean`` and ``pull_std``
        describe each mock's miss over its own error.
    n_mocks : int
        Number of mocks.
    """

    table: pd.DataFrame
    n_mocks: int

    def __repr__(self) -> str:
        table = self.table.to_string(index=False, float_format="{:.3g}".format)
        return f"Coverage over {self.n_mocks} mocks\n{table}"

    def _repr_html_(self) -> str:
        return self.table.to_html(index=False, float_format="{:.3g}".format)


@documented
def coverage(
    estimator: Any,
    data: HubbleDiagram | Chronometers,
    cosmology: Any,
    quantity: str | Sequence[str] | None = None,
    z: Any = None,
    *,
    absolute_magnitude: float | None = None,
    sound_horizon: float = FIDUCIAL_R_D,
    n_mocks: int = 400,
    n_jobs: int | None = None,
    checkpoint: PathLike | None = None,
    random_state: Seed = None,
) -> Coverage:
    """Fit mocks of a known universe, and measure coverage, bias and RMS error against redshift.

    Parameters
    ----------
    estimator : estimator
        An ensemble, an ``AbsoluteMagnitudeInference``, or any regressor whose ``predict`` takes
        ``return_std``. Its probes and chronometers are simulated too. Wrapped in
        ``BootstrapRegressor``, any regressor of magnitudes also gives ``"dm/dz"`` and ``"H"``.
    data : HubbleDiagram or Chronometers
        Gives the redshifts and the covariance.
    cosmology : astropy.cosmology.FLRW
        The true universe. Its Ω_m goes to ``"I"`` and ``"w"`` where the fit has none.
    quantity : str or sequence of str, optional
        Any that ``reconstruct`` takes, or the parameters ``"H0"``, ``"M_B"`` and ``"r_d"``. By
        default what ``data`` measure. Supernovae alone get their scale from the true M_B.
    z : array-like, optional
        Redshifts to check. By default eight across the data.
    absolute_magnitude : float, optional
        The true M_B in mag: by default −19.4, or zero for distance moduli.
    sound_horizon : float, default=147
        The true r_d in Mpc.
    n_mocks : int, default=400
        The 68% coverage then has an error of 2.3 points.
    {campaign}

    Returns
    -------
    Coverage
    """
    if not isinstance(data, HubbleDiagram | Chronometers):
        raise TypeError("data must be a data set, such as HubbleDiagram(z, y, cov).")
    measured = "H" if isinstance(data, Chronometers) else "m"
    names = [quantity or measured] if quantity is None or isinstance(quantity, str) else quantity
    if z is None:
        z = np.geomspace(1 + data.z.min(), 1 + data.z.max(), 10)[1:-1] - 1
    require_redshifts(z := as_floats(z).ravel())
    others = side_data(estimator)
    if absolute_magnitude is None:
        kinds = [getattr(probe, "kind", "") for probe in [data, *flattened(others)]]
        absolute_magnitude = 0.0 if "distance modulus" in kinds else FIDUCIAL_M_B
    truth = Truth(cosmology, absolute_magnitude, sound_horizon)
    rows = pd.concat([truth.table(name, z) for name in names], ignore_index=True)

    mock = estimator, data.X, truth.observe(data), map_side_data(truth.observe, others)
    arguments = mock, names, z, measured, absolute_magnitude, float(cosmology.Om0)
    found = run_campaign(
        _fit_and_measure, arguments, n_mocks, FITS_PER_TASK, random_state, n_jobs, checkpoint
    )
    miss, *bounds = (found - rows["truth"].to_numpy()).transpose(1, 0, 2)
    for percent, lower, upper in zip((68, 95), bounds[::2], bounds[1::2], strict=True):
        rows[f"coverage_{percent}"] = np.mean((lower <= 0) & (upper >= 0), axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):  # singular or single draws
        error = (bounds[1] - bounds[0]) / 2
        rows["bias"], rows["rms"] = miss.mean(axis=0), np.sqrt(np.mean(miss**2, axis=0))
        rows["mean_error"] = error.mean(axis=0)
        rows["pull_mean"], rows["pull_std"] = (
            np.mean(miss / error, axis=0),
            np.std(miss / error, axis=0),
        )
    return Coverage(rows, n_mocks)


def _fit_and_measure(mock: tuple[Any, ...], names: Sequence[str], *where: Any) -> Array:
    """Return, for each mock, the estimate and the ends of both intervals at each table row."""
    *known, seeds = where
    models = (fit_mock(*mock, seed)[0] for seed in seeds)  # type: ignore[call-arg]
    return np.array(
        [np.hstack([_measure(model, name, *known) for name in names]) for model in models]
    )


def _measure(
    model: Any, name: str, z: Array, measured: str, magnitude: float, omega_m: float
) -> Array:
    if not hasattr(final_step(model), "reconstruct"):
        require_option(name, "Without BootstrapRegressor, quantity", [measured])
        mean, std = model.predict(z[:, None], return_std=True)
        return mean + ndtri([0.5, *np.ravel([*map(central_levels, _LEVELS)])])[:, None] * std
    draws = _draws(final_step(model), name, z, measured, magnitude, omega_m)
    center = draws.median if name in ("I", "w") or draws.singular.any() else draws.mean
    return np.vstack([center, *(end for level in _LEVELS for end in draws.interval(level))])


def _draws(
    model: Any, name: str, z: Array, measured: str, magnitude: float, omega_m: float
) -> Draws:
    inference = isinstance(model, AbsoluteMagnitudeInference)
    if name in PARAMETERS:
        if inference and name == "H0":
            return model.reconstruct([0], "H")
        samples = model.samples_ if inference and name == "M_B" else model.parameters_[name]
        return Draws(np.zeros(1), np.asarray(samples)[:, None], name, "", np.zeros(1, bool))
    if hasattr(model, "estimators_") and name == "H":  # another library's regressor
        values = model.reconstruct(z, "m")
        if measured == "H":
            return values
        slope = model.reconstruct(z, "dm/dz").samples
        return replace(values, samples=hubble_rate(z, values.samples - magnitude, slope))
    try:
        return model.reconstruct(z, name)
    except Undetermined:
        known = {"omega_m": omega_m} if name in ("I", "w") else {"absolute_magnitude": magnitude}
        return (model.estimator_ if inference else model).reconstruct(z, name, **known)
