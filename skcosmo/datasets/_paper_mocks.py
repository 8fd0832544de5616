"""The mock catalogues of the two papers."""

from dataclasses import replace
from typing import Any

import numpy as np
lazy from astropy.cosmology import FlatLambdaCDM, Flatw0waCDM

from .._checks import Array, Seed, as_generator, require_option
from .._covariance import Covariance
from ._mocks import add_noise, make_hubble_diagram, make_mock
from ._releases import fetch_pantheon, fetch_pantheon_plus, fetch_pantheon_quasars
from ._shipped import load_chronometers
from ._standard_probes import Chronometers, HubbleDiagram


def make_setting(name: str, *, random_state: Seed = None) -> tuple[HubbleDiagram, Any]:
    """Simulate one of paper 1's settings, all with H₀ = 70 km/s/Mpc and Ω_m = 0.3.

    Parameters
    ----------
    name : {"A", "B", "C", "D", "E", "F"}
        A, C and E are ΛCDM; B, D and F are CPL with w₀ = −1.5 and w_a = 0.5. A and B have 4000
        noise-free sources, even in log z from 0.01 to 6, with nominal errors of 0.001 mag. C
        and D imitate Pantheon, and E and F Pantheon with the quasars at their published zero
        point; these four fetch the real catalogues.
    random_state : int, Generator or RandomState, optional
        Seed of the noise.

    Returns
    -------
    data : HubbleDiagram
        Distance moduli in mag.
    cosmology : astropy.cosmology.FLRW
        The true universe.
    """
    name = name.upper()
    require_option(name, "name", list("ABCDEF"))
    cosmology = _universe(cpl=name in "BDF")
    if name in "AB":
        z = np.geomspace(0.01, 6, 4000)
        data = make_hubble_diagram(cosmology, z, 0.001, absolute_magnitude=0, noise=False)
    else:
        like = fetch_pantheon() if name in "CD" else fetch_pantheon_quasars(free_zero_point=False)
        data = make_mock(cosmology, like, random_state=random_state)
    return replace(data, name=f"setting {name}"), cosmology


def make_magnitude_mocks(
    *, step: bool = False, z: Any = None, random_state: Seed = None
) -> tuple[HubbleDiagram, Chronometers]:
    """Simulate paper 2's appendix: ΛCDM, with noise of 2% of each magnitude and of each H.

    Parameters
    ----------
    step : bool, default=False
        M_B is −19.4 mag. With ``step=True`` it is −19.2 below z = 0.5.
    z : array-like of shape (n,), optional
        The supernovae's redshifts. By default those of Pantheon+, which is then fetched.
    random_state : int, Generator or RandomState, optional
        Seed of the noise.

    Returns
    -------
    supernovae : HubbleDiagram
        Apparent magnitudes in mag.
    chronometers : Chronometers
        H in km/s/Mpc, at the real chronometers' redshifts.
    """

    def magnitude(z: Array) -> Array:
        return np.where(step & (z < 0.5), -19.2, -19.4)

    def observe(exact: Any) -> Any:
        return add_noise([replace(exact, cov=Covariance.from_errors(0.02 * exact.y))], rng)[0]

    rng, cosmology = as_generator(random_state), _universe(cpl=False)
    z = fetch_pantheon_plus().z if z is None else z
    return (
        observe(make_hubble_diagram(cosmology, z, 1, absolute_magnitude=magnitude, noise=False)),
        observe(make_mock(cosmology, load_chronometers(), noise=False)),
    )


def _universe(cpl: bool) -> Any:
    return Flatw0waCDM(70, 0.3, w0=-1.5, wa=0.5) if cpl else FlatLambdaCDM(70, 0.3)
