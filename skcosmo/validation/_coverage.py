"""How often the error bars hold the truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri

from .._checks import Array, Seed, require_option, require_redshifts
from .._cosmology.astropy_universe import AstropyUniverse, Cosmology, Magnitude
from .._cosmology.parameters import (
    DERIVED,
    GROWTH_INDEX,
    LOG_DRIFT,
    R_D,
    as_parameters,
    step_parameter,
)
from .._cosmology.universe import QUANTITIES, Candles
from .._draws import SET_BY_PRIOR, TABLE_LEVELS, Draws, draws_of
from .._estimators import SingleFitRegressor
from .._estimators.base import kind_of_y
from .._estimators.wrappers import Estimator, final_step
from .._files import PathLike
from .._hubble_law import hubble_rate
from .._inference import AbsoluteMagnitudeInference
from .._likelihood import Undetermined
from .._units import as_floats
from ..datasets import Chronometers, HubbleDiagram, Probe
from ..datasets._mocks import noise_free, true_universe, with_magnitude_kind
from ..datasets._naming import NamedProbes, as_probes, name_probes
from ..datasets._standard_probes import ParameterProbe
from ._campaign import Campaign, documented
from ._mock_fits import MockFits
from ._models import single_fit_in, without_draws


@dataclass(frozen=True, eq=False, repr=False)
class Coverage:
    """The result of :func:`coverage`. ``CoverageDisplay`` plots it.

    Attributes
    ----------
    table : DataFrame
        One row per ``quantity`` and ``z``. ``coverage_68`` and ``coverage_95`` are the shares of
        mocks whose interval held the ``truth``. ``bias``, ``rms`` and ``mean_error`` (the
        half-width of the 68% interval) are in the quantity's unit. ``pull_mean`` and ``pull_std``
        describe each mock's miss over its own error. For an ensemble of networks, ``set_by_prior``
        is the share of mocks in which the band is hatched, and ``unhatched_95`` the coverage among
        the others.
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
    estimator: Estimator,
    data: Probe | None,
    cosmology: Cosmology,
    quantity: str | Sequence[str] | None = None,
    z: ArrayLike | None = None,
    *,
    absolute_magnitude: Magnitude | None = None,
    sound_horizon: float = R_D.start,
    parameters: Mapping[str, float] | None = None,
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
    data : Probe or None
        Gives the redshifts and the covariance of X and y. A probe of another kind than the
        estimator takes as y joins its ``probes``. With None, those are all the data.
    cosmology : astropy.cosmology.FLRW
        The true universe. Its Ω_m goes to ``"f_DE"``, ``"I"`` and ``"w"`` where the fit has none.
        Its radiation and neutrinos count as dark energy in their truth, as they do in the fit.
    quantity : str or sequence of str, optional
        Any that ``reconstruct`` takes, or any column of ``parameters_``. By default what y
        measures, or without y, ``"E"``. A fit with no scale gets it from the true M_B or H₀.
    z : array-like, optional
        Redshifts to check. By default eight across the data.
    absolute_magnitude : float or callable, optional
        The true M_B in mag, or a function of z that gives it. By default −19.4, or zero for
        distance moduli. For an estimator with a ``magnitude_drift``, ``"M_B"`` is checked at z.
    sound_horizon : float, default=147
        The true r_d in Mpc.
    parameters : mapping of str to float, optional
        The true values of the probes' and the model's own parameters, by their columns' names. By
        default a probe's ``start``, 0.8 for ``sigma8``, and the cosmology's ``w0`` and ``wa``.
    n_mocks : int, default=400
        The 68% coverage then has an error of 2.3 points.
    {campaign}

    Returns
    -------
    Coverage
    """
    campaign = Campaign(n_mocks, random_state, n_jobs, checkpoint)
    fits = _mock_fits(estimator, data)
    inner = single_fit_in(without_draws(estimator))
    truth, named = _truth(inner, fits, cosmology, absolute_magnitude, sound_horizon, parameters)

    measured = "E" if fits.X is None else "H" if isinstance(data, Chronometers) else "m"
    names = [quantity or measured] if quantity is None or isinstance(quantity, str) else quantity
    if z is None:
        spanned = fits.probes[:1] if fits.X is not None else fits.probes
        all_z = np.concatenate([p.z for p in spanned if not isinstance(p, ParameterProbe)])
        z = np.geomspace(1 + all_z.min(), 1 + all_z.max(), 10)[1:-1] - 1
    z = as_floats(z).ravel()
    require_redshifts(z)
    is_parameter = {name: name in {*truth.values, *DERIVED} for name in names}
    if "M_B" in is_parameter:
        is_parameter["M_B"] = not getattr(inner, "magnitude_drift", None)
    truths = [_true_values(truth, name, is_parameter[name], z) for name in is_parameter]

    exact = replace(fits, probes=noise_free(named, truth))
    magnitude, H0 = truth.parameter(truth.candles.zero_point), cosmology.H0.value
    task = _Measurement(exact, is_parameter, z, measured, magnitude, H0, cosmology.Om0)
    return Coverage(_with_scores(pd.concat(truths, ignore_index=True), campaign.run(task)), n_mocks)


@np.errstate(divide="ignore", invalid="ignore")  # singular or single draws
def _with_scores(table: pd.DataFrame, found: Array) -> pd.DataFrame:
    """Compare the truth of n rows with what each mock's fit has found (mocks, 6, n)."""
    estimate, lower_68, upper_68, lower_95, upper_95, prior_share = found.transpose(1, 0, 2)
    truth = table["truth"].to_numpy()
    miss, error = estimate - truth, (upper_68 - lower_68) / 2
    holds_95 = (lower_95 <= truth) & (truth <= upper_95)
    table["coverage_68"] = np.mean((lower_68 <= truth) & (truth <= upper_68), axis=0)
    table["coverage_95"] = holds_95.mean(axis=0)
    table["bias"], table["rms"] = miss.mean(axis=0), np.sqrt(np.mean(miss**2, axis=0))
    table["mean_error"] = error.mean(axis=0)
    table["pull_mean"] = np.mean(miss / error, axis=0)
    table["pull_std"] = np.std(miss / error, axis=0)
    if not np.isnan(prior_share).all():
        is_clear = prior_share <= SET_BY_PRIOR
        table["set_by_prior"] = np.mean(prior_share > SET_BY_PRIOR, axis=0)
        table["unhatched_95"] = np.sum(holds_95 & is_clear, axis=0) / is_clear.sum(axis=0)
    return table


def _mock_fits(estimator: Estimator, data: Probe | None) -> MockFits:
    if data is not None and not isinstance(data, Probe):
        raise TypeError("data must be a data set, such as HubbleDiagram(z, y, cov).")
    fits = MockFits.of(estimator, None if data is None else data.X, data)
    if data is None or isinstance(final_step(estimator), AbsoluteMagnitudeInference):
        return fits
    inner = single_fit_in(fits.estimator)
    if isinstance(data, kind_of_y(inner) or HubbleDiagram | Chronometers):
        return fits
    if inner is None:
        raise TypeError("Another library's regressor takes a HubbleDiagram or Chronometers.")
    inner.set_params(probes=[data, *(p for p in as_probes(inner.probes) if p is not data)])
    return MockFits.of(fits.estimator, None, None)


def _truth(
    inner: SingleFitRegressor | None,
    fits: MockFits,
    cosmology: Cosmology,
    absolute_magnitude: Magnitude | None,
    sound_horizon: float,
    parameters: Mapping[str, float] | None,
) -> tuple[AstropyUniverse, NamedProbes]:
    """Return the true universe, with a value for every parameter of the estimator."""
    at = getattr(inner, "magnitude_steps", None)
    steps = () if at is None else tuple(np.ravel(at))
    of_candles = Candles(steps=steps, drift=getattr(inner, "magnitude_drift", None)).parameters
    of_model = [p.name for p in as_parameters(getattr(inner, "parameters", None)) + of_candles]
    named = name_probes(with_magnitude_kind(list(fits.probes), absolute_magnitude), of_model)
    known = dict(parameters or {})
    if given := known.keys() & {parameter.name for parameter in of_candles}:
        raise ValueError(f"{min(given)} follows from absolute_magnitude. Pass that as a function.")
    if getattr(inner, "growth_index", None) == "fit":
        known.setdefault(GROWTH_INDEX.name, GROWTH_INDEX.start)
    truth = true_universe(cosmology, named, absolute_magnitude, sound_horizon, known, of_model)
    sizes = {
        step_parameter(z).name: np.diff(truth.delta_M_B([z * (1 - 1e-9), z * (1 + 1e-9)])).item()
        for z in steps
    }
    sizes[LOG_DRIFT.name] = np.ravel(truth.magnitude_drift(np.zeros(1), 1))[0]
    truth.values = {**truth.values, **{p.name: sizes[p.name] for p in of_candles}}
    return truth, named


def _true_values(truth: AstropyUniverse, name: str, is_parameter: bool, z: Array) -> pd.DataFrame:
    """Tabulate a quantity at z, or a parameter at z = 0."""
    require_option(name, "quantity", dict.fromkeys([*QUANTITIES, *truth.values, *DERIVED]))
    if not is_parameter:
        values = QUANTITIES[name].compute(truth, z)
        return pd.DataFrame({"quantity": name, "z": z, "truth": values})
    value = truth.M_B(0) if name == "M_B" else truth.parameter(name)
    return pd.DataFrame({"quantity": name, "z": [0.0], "truth": float(value)})


@dataclass(frozen=True)
class _Measurement:
    """Fits mocks, and reads each row's estimate, the ends of both intervals and prior_share."""

    fits: MockFits
    is_parameter: Mapping[str, bool]
    z: Array
    #: The quantity that y is.
    measured: str
    # The true values, for a fit that lacks them.
    absolute_magnitude: float
    H0: float
    omega_m: float

    def __call__(self, seeds: Array) -> Array:
        models = (self.fits.fit_mock(seed)[0] for seed in seeds)
        return np.array([np.hstack([self._read(m, n) for n in self.is_parameter]) for m in models])

    def _read(self, model: Estimator, name: str) -> Array:
        if not hasattr(final_step(model), "reconstruct"):
            require_option(name, "Without BootstrapRegressor, quantity", [self.measured])
            mean, std = model.predict(self.z[:, None], return_std=True)
            quantiles = mean + ndtri(TABLE_LEVELS)[:, None] * std
            return np.vstack([quantiles, np.full(len(mean), np.nan)])
        draws = self._draws(final_step(model), name)
        center = draws.median if name in ("I", "w") or draws.singular.any() else draws.mean
        share = np.full(len(draws.z), np.nan) if draws.prior_share is None else draws.prior_share
        return np.vstack([center, *draws.interval(0.68), *draws.interval(0.95), share])

    def _draws(self, model: Estimator, name: str) -> Draws:
        z, is_inference = self.z, isinstance(model, AbsoluteMagnitudeInference)
        if self.is_parameter[name]:
            if is_inference and name == "H0":
                return model.reconstruct([0], "H")
            samples = model.samples_ if is_inference and name == "M_B" else model.parameters_[name]
            return draws_of(np.asarray(samples)[:, None], np.zeros(1), name)
        if getattr(model, "refits_", None) and name == "H":  # another library's regressor
            values = model.reconstruct(z, "m")
            if self.measured == "H":
                return values
            moduli, slope = values.samples - self.absolute_magnitude, model.reconstruct(z, "dm/dz")
            return replace(values, samples=hubble_rate(z, moduli, slope.samples))
        try:
            return model.reconstruct(z, name)
        except Undetermined:
            model = model.estimator_ if is_inference else model
        if name in ("f_DE", "I", "w"):
            return model.reconstruct(z, name, omega_m=self.omega_m)
        if model.setup_.named.diagrams:
            return model.reconstruct(z, name, absolute_magnitude=self.absolute_magnitude)
        return model.reconstruct(z, name, H0=self.H0)
