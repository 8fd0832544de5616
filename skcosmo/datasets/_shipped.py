"""Data that ship with the package."""

import numpy as np
import pandas as pd

from .._covariance import Covariance
from ._download import DATA
from ._releases import (
    PANTHEON_CITATION,
    PANTHEON_PLUS_CITATION,
    QUASAR_CITATION,
    QUASARS,
    SUPERNOVAE,
)
from ._standard_probes import Chronometers, HubbleDiagram


def load_chronometers(*, systematics: bool = True) -> Chronometers:
    """Load 32 cosmic-chronometer measurements of H(z).

    Parameters
    ----------
    systematics : bool, default=True
        Include the correlated errors from the initial mass function and the stellar
        population model (Moresco et al. 2020).

    Returns
    -------
    Chronometers
        In km/s/Mpc.
    """
    table = pd.read_csv(DATA / "chronometers.csv")
    shifts = table[["imf_percent", "sps_percent"]].mul(table["H"] / 100, axis=0)
    return Chronometers(
        table["z"],
        table["H"],
        Covariance.from_errors(table["sigma"], shifts if systematics else None),
        name="cosmic chronometers",
        citation="; ".join([*table["reference"].unique(), "Moresco et al. 2020"]),
        sources=frozenset({"the published chronometers"}),
    )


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
    about = {"name": f"{name} (compressed)", "citation": citation, "sources": sources}
    return HubbleDiagram(z, y, cov, compressed=True, **about)  # type: ignore[arg-type]


def load_published_magnitudes() -> pd.DataFrame:
    """Load the published values of M_B that paper 2 lists in its Table 1, and that of SH0ES.

    Returns
    -------
    DataFrame
        Columns ``reference`` and ``data``, then ``M_B`` and its errors ``minus`` and ``plus``
        in mag.
    """
    return pd.read_csv(DATA / "published_magnitudes.csv")
