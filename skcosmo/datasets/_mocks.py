"""Mock measurements of any astropy cosmology."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar

import numpy as np
from scipy.interpolate import CubicSpline

from .._checks import Array, Seed, as_floats, as_generator, require_redshifts
from .._covariance import Covariance
from .._hubble_law import C_LIGHT, hubble_law
from ._containers import BAO, Chronometers, Dataset, GaussianPrior, HubbleDiagram

Magnitude: TypeAlias = float | Callable[[Array], Array]
P = TypeVar("P", bound=Dataset | GaussianPrior)

FIDUCIAL_M_B = -19.4
FIDUCIAL_R_D = 147.0


def make_hubble_diagram(
    cosmology: Any,
    z: Any,
    errors: Any,
    *,
    absolute_magnitude: Magnitude = FIDUCIAL_M_B,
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
    z = as_floats(z).reshape(-1)
    require_redshifts(z)
    if not isinstance(errors, Covariance):
        errors = Covariance.from_errors(np.broadcast_to(as_floats(errors, "mag"), z.shape))
    data = HubbleDiagram(z, magnitudes(cosmology, z, absolute_magnitude), errors, name="mock")
    return add_noise(data, as_generator(random_state)) if noise else data


def make_mock(
    cosmology: Any,
    like: P,
    *,
    absolute_magnitude: Magnitude | None = None,
    sound_horizon: float = FIDUCIAL_R_D,
    noise: bool = True,
    random_state: Seed = None,
) -> P:
    """Simulate a data set again: the same redshifts and covariance, in another universe.

    Parameters
    ----------
    cosmology : astropy.cosmology.FLRW
        The true universe.
    like : HubbleDiagram, Chronometers, BAO or GaussianPrior
        The measurements to imitate.
    absolute_magnitude : float or callable, optional
        M_B in mag, or a function of z that gives it. By default −19.4, or zero where ``like``
        holds distance moduli.
    sound_horizon : float, default=147
        r_d in Mpc.
    noise : bool, default=True
        Add noise with the covariance of ``like``.
    random_state : int, Generator or RandomState, optional
        Seed.

    Returns
    -------
    same type as ``like``
    """
    if absolute_magnitude is None:
        moduli = isinstance(like, HubbleDiagram) and like.kind == "distance modulus"
        absolute_magnitude = 0.0 if moduli else FIDUCIAL_M_B
    mock: Any = like
    if isinstance(like, GaussianPrior):
        local = _at(absolute_magnitude, np.zeros(1)).item()
        truth = {"M_B": local, "H0": cosmology.H0.value, "r_d": sound_horizon}
        mock = replace(mock, mean=truth[like.parameter])
    else:
        if isinstance(like, Chronometers):
            y = cosmology.H(like.z).value
        elif isinstance(like, BAO):
            y = np.array([*map(distances(cosmology, like.z).get, like.quantity)]).diagonal()
            y = y / sound_horizon
        else:
            y = magnitudes(cosmology, mock.z, absolute_magnitude)
        mock = replace(mock, y=y, name=f"mock {mock.name}", citation="", notes=())
    return add_noise(mock, as_generator(random_state)) if noise else mock


def add_noise(data: P, rng: np.random.Generator) -> P:
    """Return a new realisation of noise-free data."""
    exact: Any = data
    if isinstance(data, GaussianPrior):
        return replace(exact, mean=rng.normal(data.mean, data.std))
    return replace(exact, y=exact.y + exact.cov.sample(1, rng)[0])


def distances(cosmology: Any, z: Array) -> dict[str, Array]:
    """Return astropy's D_M, D_H and D_V in Mpc."""
    transverse = cosmology.comoving_transverse_distance(z).value
    radial = C_LIGHT / cosmology.H(z).value
    return {"D_M": transverse, "D_H": radial, "D_V": np.cbrt(z * transverse**2 * radial)}


def magnitudes(cosmology: Any, z: Array, absolute_magnitude: Magnitude) -> Array:
    """Return astropy's distance modulus plus M_B."""
    if len(z) <= 512 or z.min() in (0, z.max()):
        return cosmology.distmod(z).value + _at(absolute_magnitude, z)
    # astropy integrates once per redshift. The spline is good to 1e-9 mag, and far faster.
    knots = np.linspace(np.log1p(z.min()), np.log1p(z.max()), 512)
    remainder = cosmology.distmod(np.expm1(knots)).value - hubble_law(np.expm1(knots))
    return CubicSpline(knots, remainder)(np.log1p(z)) + hubble_law(z) + _at(absolute_magnitude, z)


def _at(magnitude: Magnitude, z: Array) -> Array:
    return np.asarray(magnitude(z) if callable(magnitude) else magnitude)
