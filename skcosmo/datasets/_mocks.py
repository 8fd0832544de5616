"""Mock measurements of any astropy cosmology."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import consecutive, fingerprint
from .._checks import Seed, as_generator, require_finite, require_option
from .._cosmology.astropy_universe import AstropyUniverse, Cosmology, Magnitude
from .._cosmology.parameters import COSMOLOGICAL, DERIVED, GROWTH_INDEX, M_B, R_D, SIGMA_8
from .._cosmology.universe import Universe
from .._covariance import Covariance, join
from .._units import as_floats
from ._dataset import Dataset, Origin, altered
from ._naming import NamedProbes, as_probes, correlated_groups, name_probes
from ._needs import needs_of
from ._probe import Probe
from ._standard_probes import APPARENT, MODULUS, HubbleDiagram, ParameterProbe
from ._survey import Survey, placeholder_for, with_absolute_errors

_OF_GROWTH = SIGMA_8.name, GROWTH_INDEX.name


def make_hubble_diagram(
    cosmology: Cosmology,
    z: ArrayLike,
    errors: ArrayLike | Covariance,
    *,
    absolute_magnitude: Magnitude = M_B.start,
    noise: bool = True,
    random_state: Seed = None,
) -> HubbleDiagram:
    """Simulate standard candles at given redshifts.

    Parameters
    ----------
    cosmology : astropy.cosmology.FLRW
        The true universe.
    z : array-like of shape (n,)
        Redshifts.
    errors : float, array-like of shape (n,), or Covariance
        1σ errors in mag, or a covariance.
    absolute_magnitude : float or callable, default=-19.4
        M_B in mag, or a function of z that gives it. Zero gives distance moduli.
    noise : bool, default=True
        Add noise with that covariance.
    random_state : int, Generator or RandomState, optional
        Seed.

    Returns
    -------
    HubbleDiagram
    """
    mock = make_mock(
        cosmology,
        Survey("m", z, errors),
        absolute_magnitude=absolute_magnitude,
        noise=noise,
        random_state=random_state,
    )
    return altered(mock, name="mock")


def make_mock(
    cosmology: Cosmology,
    like: Probe | Survey | Iterable[Probe | Survey],
    *,
    absolute_magnitude: Magnitude | None = None,
    sound_horizon: float = R_D.start,
    parameters: Mapping[str, float] | None = None,
    noise: bool = True,
    random_state: Seed = None,
) -> Any:
    """Simulate a data set again, or a planned survey: its redshifts and covariance, in a universe.

    Parameters
    ----------
    cosmology : astropy.cosmology.FLRW
        The true universe.
    like : Probe or Survey, or a list of them
        The measurements to imitate: ours, or your own. Pass the CMB or BBN together with the other
        probes, so that all have one r_d. A cosmology without radiation then gets the standard one.
    absolute_magnitude : float or callable, optional
        M_B in mag, or a function of z that gives it. By default −19.4, or zero where ``like``
        holds distance moduli.
    sound_horizon : float, default=147
        r_d in Mpc. With the CMB or BBN it is computed from the cosmology's ``Ob0``, if it has one.
    parameters : mapping of str to float, optional
        The true values of the probe's own parameters, by default their ``start``; of ``sigma8``, by
        default 0.8; and of a ``growth_index``, in place of general relativity.
    noise : bool, default=True
        Add noise with the covariance of ``like``.
    random_state : int, Generator or RandomState, optional
        Seed. Two calls with one seed draw the same noise, so pass the probes of one fit together.

    Returns
    -------
    Probe, or list of them
    """
    is_single = isinstance(like, Survey | Dataset) or not isinstance(like, Iterable)
    plans: list[Any] = [like] if is_single else list(like)  # type: ignore[arg-type]
    probes = as_probes([placeholder_for(one) if isinstance(one, Survey) else one for one in plans])
    named = name_probes(with_magnitude_kind(probes, absolute_magnitude))
    truth = true_universe(cosmology, named, absolute_magnitude, sound_horizon, parameters)
    mocks = [
        with_absolute_errors(mock) if isinstance(plan, Survey) and plan.relative else mock
        for plan, mock in zip(plans, noise_free(named, truth), strict=True)
    ]
    if noise:
        mocks = add_noise(mocks, as_generator(random_state))
    origins = {mock.origin: Origin() for mock in mocks}
    about = {"citation": "", "notes": (), "true_sound_horizon": float(truth.parameter("r_d"))}
    for index, mock in enumerate(mocks):
        # Its noise is its own: it shares objects with its cuts and summaries alone.
        sources = frozenset({f"one mock ({fingerprint(mock.y, mock.y / mock.cov.errors):x})"})
        name, origin = f"mock {mock.name}", origins[mock.origin]
        mocks[index] = altered(mock, name=name, origin=origin, sources=sources, **about)
    return mocks[0] if is_single else mocks


def with_magnitude_kind(probes: list[Probe], absolute_magnitude: Magnitude | None) -> list[Probe]:
    """Make the first Hubble diagram, and its cuts, of the kind that an absolute magnitude gives."""
    first = next((probe for probe in probes if isinstance(probe, HubbleDiagram)), None)
    if first is None or absolute_magnitude is None:
        return probes
    local = absolute_magnitude(np.zeros(1)) if callable(absolute_magnitude) else absolute_magnitude
    kind = MODULUS if abs(as_floats(local, "mag")) < 2 else APPARENT
    return [altered(p, kind=kind) if p.origin is first.origin else p for p in probes]


def true_universe(
    cosmology: Cosmology,
    named: NamedProbes,
    absolute_magnitude: Magnitude | None = None,
    sound_horizon: float = R_D.start,
    parameters: Mapping[str, float] | None = None,
    further_names: Iterable[str] = (),
) -> AstropyUniverse:
    """Give a cosmology the true value of every parameter that the probes need."""
    if not hasattr(cosmology, "efunc"):
        raise TypeError("cosmology must be one of astropy's. For a fit, use export.to_astropy.")
    values = {name: p.start for name, p in named.parameters.items() if name not in COSMOLOGICAL}
    for diagram, column in zip(named.diagrams, named.zero_points, strict=True):
        values[column] = diagram.zero_point.start
    first = named.zero_points[0] if named.diagrams else M_B.name
    default = values.pop(first, M_B.start)
    values["r_d"] = as_floats(sound_horizon, "Mpc").item()
    priors = [one.probe for one in named.probes if isinstance(one.probe, ParameterProbe)]
    derived = DERIVED.keys() - COSMOLOGICAL.keys()  # they follow from the cosmology
    measured = [name for prior in priors for name in prior.quantity if name not in derived]
    for name, value in (parameters or {}).items():
        known = dict.fromkeys([*named.parameters, *_OF_GROWTH, *further_names, *map(str, measured)])
        require_option(name, "Each key of parameters", known)
        values[name] = as_floats(value, None).item()
    magnitude = default if absolute_magnitude is None else absolute_magnitude
    late = AstropyUniverse(cosmology, magnitude, values, first)
    if any(needs_of(one, late.values, late.candles).is_early for one in named.probes):
        return AstropyUniverse(cosmology, magnitude, values, first, early=True)
    return late


def noise_free(named: NamedProbes, universe: Universe) -> list[Probe]:
    """Return the probes with the universe's values in place of the measured ones."""
    mocks = []
    for one in named.probes:
        values = np.array(as_floats(one.predict(universe), None))
        require_finite(values, f"The prediction for {one.name}")
        mock = altered(one.probe, y=values, mock="exact", true_sound_horizon=None)
        if mock.scatter:
            mock = altered(mock, true_extra_variance=one.extra_variance(universe.values))
        mocks.append(mock)
    return mocks


def add_noise(probes: Sequence[Probe], rng: np.random.Generator) -> list[Probe]:
    """Return a new realisation of noise-free probes. Cuts of one data set share its noise."""
    noisy = list(probes)
    for group in correlated_groups(probes):
        covs = [probes[position].cov for position in group]
        noise = join(covs).sample(1, rng)[0]
        for position, rows in zip(group, consecutive(map(len, covs)), strict=True):
            exact = probes[position]
            y = exact.y + noise[rows]
            if exact.scatter:
                y += np.sqrt(exact.true_extra_variance) * rng.standard_normal(len(y))
            noisy[position] = altered(exact, y=y, mock="noisy")
    return noisy
