"""Data that ship with the package."""

import numpy as np
import pandas as pd

from .._checks import require_option
from .._covariance import Covariance
from ._dataset import altered
from ._download import DATA
from ._releases import (
    GALAXIES,
    PANTHEON_CITATION,
    PANTHEON_PLUS_CITATION,
    QUASAR_CITATION,
    QUASARS,
    SUPERNOVAE,
)
from ._standard_probes import BAO, Chronometers, GaussianPrior, HubbleDiagram, ParameterProbe


def load_chronometers(*, systematics: bool | str = True) -> Chronometers:
    """Load 32 cosmic-chronometer measurements of H(z).

    Parameters
    ----------
    systematics : bool or "all", default=True
        Include the correlated errors from the initial mass function and the stellar population
        model (Moresco et al. 2020). They were worked out for Moresco's method, so by default only
        his 15 points have them. ``"all"`` interpolates them in redshift to the other 17 as well,
        as some likelihoods do.

    Returns
    -------
    Chronometers
        In km/s/Mpc.
    """
    table = pd.read_csv(DATA / "chronometers.csv")
    require_option(systematics, "systematics", (True, False, "all"))
    percents = table.set_index("z")[["imf_percent", "sps_percent"]]
    if systematics == "all":
        percents = percents.where(percents > 0).interpolate("index", limit_direction="both")
    shifts = percents.to_numpy() * table[["H"]].to_numpy() / 100
    return Chronometers(
        table["z"],
        table["H"],
        Covariance.from_errors(table["sigma"], shifts if systematics else None),
        name="cosmic chronometers",
        surveys=table["reference"].to_numpy(str),
        citation="; ".join([*table["reference"].unique(), "Moresco et al. 2020"]),
        sources=frozenset({"the published chronometers"}),
    )


def fetch_desi_dr2() -> BAO:
    """Load DESI DR2: 13 measurements of D_V, D_M and D_H over r_d, with their covariance.

    They ship with the package, so this needs no network.

    Returns
    -------
    BAO
        For an estimator's ``probes``.
    """
    table = pd.read_csv(DATA / "desi_dr2.csv")
    below = np.diag(table["correlation_with_row_above"][1:], -1)
    cov = (np.eye(len(table)) + below + below.T) * np.outer(table["sigma"], table["sigma"])
    return BAO(
        table["z"],
        table["over_r_d"],
        Covariance(cov),
        table["quantity"],
        name="DESI DR2",
        surveys=table["tracer"].to_numpy(str),
        citation="DESI, arXiv:2503.14738",
        sources=GALAXIES,
    )


def load_cmb(*, convention: str = "chain") -> ParameterProbe:
    """Load the CMB as a prior on θ_*, Ω_b h² and Ω_bc h², with the late Universe marginalised.

    It is Planck PR4, as compressed by Lemos & Lewis 2023. A fit with it has radiation and a
    massive neutrino, fits Ω_m, and computes r_d. A free curve's dark-energy density is held
    constant from the last late-time data to recombination.

    Parameters
    ----------
    convention : {"chain", "desi"}, default="chain"
        DESI DR2's paper takes for Ω_bc h² the number that the chain's own summary gives for
        Ω_m h², which includes the neutrino and is 0.53σ higher. ``"desi"`` does as they did.

    Returns
    -------
    Probe
        For an estimator's ``probes``.
    """
    cold_matter = {"chain": 0.14143387, "desi": 0.14207901}
    require_option(convention, "convention", cold_matter)
    cov = [
        [6.62099420e-12, 1.24442058e-10, -1.19287532e-09],
        [1.24442058e-10, 2.13441666e-08, -9.40008323e-08],
        [-1.19287532e-09, -9.40008323e-08, 1.48841714e-06],
    ]
    return ParameterProbe(
        ["theta_star", "omega_b_h2", "omega_bc_h2"],
        [0.01041027, 0.02223208, cold_matter[convention]],
        cov,
        name="CMB",
        citation="Planck PR4; Lemos & Lewis 2023, arXiv:2302.12911",
        notes=(f"{convention} convention",),
        sources=frozenset({"Planck"}),
    )


def load_bbn() -> GaussianPrior:
    """Load the baryon density from big-bang nucleosynthesis: Ω_b h² = 0.02218 ± 0.00055.

    A fit with it computes r_d from Ω_b h² and Ω_m h². With BAO that gives H₀, if the model or
    another probe determines Ω_m.

    Returns
    -------
    GaussianPrior
        For an estimator's ``probes``.
    """
    prior = GaussianPrior("omega_b_h2", 0.02218, 0.00055, name="BBN")
    return altered(prior, citation="arXiv:2401.15054")


def load_pantheon_plus_compressed() -> HubbleDiagram:
    """Load Pantheon+ as :func:`compress` summarises it. Needs no network.

    Returns
    -------
    HubbleDiagram
        Apparent magnitudes in mag.
    """
    return _load("pantheon_plus", "Pantheon+", PANTHEON_PLUS_CITATION, SUPERNOVAE)


def load_pantheon_quasars_compressed() -> HubbleDiagram:
    """Load Pantheon + quasars as :func:`compress` summarises them. Needs no network.

    Returns
    -------
    HubbleDiagram
        Distance moduli in mag, with the quasars' zero point free.
    """
    citation = f"{PANTHEON_CITATION}; {QUASAR_CITATION}"
    return _load("pantheon_quasars", "Pantheon + quasars", citation, SUPERNOVAE | QUASARS)


def _load(stem: str, name: str, citation: str, sources: frozenset[str]) -> HubbleDiagram:
    table = np.loadtxt(DATA / f"{stem}_compressed.csv", delimiter=",")
    z, y, cov = table[:, 0], table[:, 1], Covariance(table[:, 2:])
    name = f"{name} (compressed)"
    return HubbleDiagram(z, y, cov, compressed=True, name=name, citation=citation, sources=sources)


def load_published_magnitudes() -> pd.DataFrame:
    """Load the published values of M_B that paper 2 lists in its Table 1, and that of SH0ES.

    Returns
    -------
    DataFrame
        Columns ``reference`` and ``data``, then ``M_B`` and its errors ``minus`` and ``plus``
        in mag.
    """
    return pd.read_csv(DATA / "published_magnitudes.csv")
