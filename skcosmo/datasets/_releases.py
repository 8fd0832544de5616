"""Public releases, each read as its authors intend."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .._covariance import Covariance
from ._bao_reader import read_bao
from ._concatenate import concatenate
from ._download import fetch
from ._ladder import DistanceLadder
from ._quasar_fluxes import QuasarFluxes
from ._readers import read_hubble_diagram
from ._standard_probes import BAO, HubbleDiagram

#: Every supernova compilation draws on the same nearby objects.
SUPERNOVAE = frozenset({"the nearby supernovae of every compilation"})
QUASARS = frozenset({"Lusso et al. 2020"})
#: DESI's first year lies within its second release, and both observe SDSS's sky again.
GALAXIES = frozenset({"the sky and objects that DESI and SDSS share"})
PANTHEON_PLUS_CITATION = "Brout et al. 2022; Scolnic et al. 2022"
PANTHEON_CITATION = "Scolnic et al. 2018"
QUASAR_CITATION = "Lusso et al. 2020"
PANTHEON_M_B = -19.35

_PANTHEON_PLUS = "pantheon_plus/Pantheon+SH0ES.dat", "pantheon_plus/Pantheon+SH0ES_STAT+SYS.cov"
_QUASAR_SCATTER = 1.49  # mag; the catalogue's e_DM leaves it out
_FREE_ZERO_POINT = 5.0  # mag; the data fix the quasars' zero point fifty times better
#: The codes of SNANA's IDSURVEY column, as the Pantheon+ and DES releases list them.
_SURVEYS = {
    **{1: "SDSS", 4: "SNLS", 5: "CSP", 10: "DES", 15: "PS1MD", 18: "CNIa0.02", 50: "LOWZ"},
    **{51: "LOSS1", 56: "SOUSA", 57: "LOSS2", 61: "CfA1", 62: "CfA2", 63: "CfA3S", 64: "CfA3K"},
    **{65: "CfA4p2", 66: "CfA4p3", 100: "HST", 101: "SNAP", 106: "CANDELS", 150: "Foundation"},
}


def _read_with_surveys(table: str, matrix: str, kind: str, **options: Any) -> HubbleDiagram:
    data = read_hubble_diagram(fetch(table), fetch(matrix), cov_kind=kind, **options)
    names = [_SURVEYS.get(int(float(code)), code) for code in np.asarray(data.surveys)]
    return replace(data, surveys=np.array(names))


def fetch_pantheon_plus() -> HubbleDiagram:
    """Fetch Pantheon+: 1590 apparent magnitudes at z > 0.01, with their total covariance.

    Returns
    -------
    HubbleDiagram
        In mag. A supernova can have several rows; ``groups`` names it, and ``surveys`` who
        observed it.
    """
    data = _read_with_surveys(*_PANTHEON_PLUS, "total")
    return replace(data, name="Pantheon+", citation=PANTHEON_PLUS_CITATION, sources=SUPERNOVAE)


def fetch_pantheon_plus_shoes() -> DistanceLadder:
    """Fetch Pantheon+ with its Cepheid calibrators, which give H₀ with no cosmological model.

    Returns
    -------
    DistanceLadder
        1657 rows in mag, with their joint covariance: 1580 at z > 0.01, and 77 calibrators.
    """
    data = _read_with_surveys(*_PANTHEON_PLUS, "total", z_min=0)
    table = pd.read_csv(fetch(_PANTHEON_PLUS[0]), sep=r"\s+")
    is_calibrator = table["IS_CALIBRATOR"].to_numpy(bool)
    ladder = DistanceLadder(
        data.z,
        np.where(is_calibrator, table["m_b_corr"] - table["CEPH_DIST"], data.y),
        data.cov,
        is_calibrator=is_calibrator,
        name="Pantheon+SH0ES",
        citation=f"{PANTHEON_PLUS_CITATION}; Riess et al. 2022",
        groups=data.groups,
        surveys=data.surveys,
        sources=SUPERNOVAE,
    )
    return ladder[is_calibrator | (data.z > 0.01)]


def fetch_pantheon(*, apparent: bool = False) -> HubbleDiagram:
    """Fetch Pantheon: 1048 supernovae with statistical errors only, as paper 1 used them.

    Parameters
    ----------
    apparent : bool, default=False
        Return the apparent magnitudes m, instead of the distance moduli m + 19.35.

    Returns
    -------
    HubbleDiagram
        In mag.
    """
    data = read_hubble_diagram(fetch("pantheon/lcparam_full_long_zhel.txt"))
    data = replace(data, name="Pantheon", citation=PANTHEON_CITATION, sources=SUPERNOVAE)
    return data if apparent else data.to_distance_modulus(PANTHEON_M_B)


def _quasar_table(z_min: float) -> pd.DataFrame:
    names = {0: "name", 3: "z", 4: "UV", 5: "e_UV", 6: "X", 7: "e_X", 11: "DM", 12: "e_DM"}
    table = pd.read_csv(fetch("quasars/table3.dat"), sep=r"\s+", header=None, dtype={0: str})
    return table.rename(columns=names)[table[3] > z_min]


def fetch_quasar_fluxes(*, drift: bool = False, z_min: float = 0.7) -> QuasarFluxes:
    """Fetch the quasars' fluxes, to fit their luminosity relation together with the cosmology.

    Parameters
    ----------
    drift : bool, default=False
        Let the relation change with redshift.
    z_min : float, default=0.7
        Keep the quasars above this redshift: 2023 of 2421 by default.

    Returns
    -------
    QuasarFluxes
        For ``probes``. It brings ``slope``, ``intercept``, ``scatter`` and ``drift``.
    """
    table = _quasar_table(z_min)
    return QuasarFluxes(
        table["z"],
        table["X"],
        Covariance.from_errors(table["e_X"]),
        table["UV"],
        table["e_UV"],
        drift=drift,
        name="quasar fluxes",
        citation=QUASAR_CITATION,
        notes=(f"quasars: z > {z_min:g}",),
        groups=table["name"].to_numpy(str),
        sources=QUASARS,
    )


def fetch_quasars(*, z_min: float = 0.7, free_zero_point: bool = True) -> HubbleDiagram:
    """Fetch the quasars' distance moduli, with 1.49 mag of intrinsic scatter in their errors.

    Parameters
    ----------
    z_min : float, default=0.7
        Keep the quasars above this redshift: 2023 of 2421 by default.
    free_zero_point : bool, default=True
        The catalogue was calibrated on supernovae. By default one fully correlated term in
        the covariance frees its zero point, so that they do not count twice.

    Returns
    -------
    HubbleDiagram
        In mag.
    """
    table = _quasar_table(z_min)
    zero_point = np.full(len(table), _FREE_ZERO_POINT) if free_zero_point else None
    return HubbleDiagram(
        table["z"],
        table["DM"],
        Covariance.from_errors(np.hypot(table["e_DM"], _QUASAR_SCATTER), zero_point),
        name="quasars",
        citation=QUASAR_CITATION,
        notes=(f"quasars: z > {z_min:g}, zero point {'free' if free_zero_point else 'fixed'}",),
        groups=table["name"].to_numpy(str),
        sources=QUASARS,
    )


def fetch_pantheon_quasars(*, z_min: float = 0.7, free_zero_point: bool = True) -> HubbleDiagram:
    """Fetch paper 1's Hubble diagram: Pantheon, then the quasars, as distance moduli.

    Parameters
    ----------
    z_min, free_zero_point
        As for :func:`fetch_quasars`.

    Returns
    -------
    HubbleDiagram
        In mag; 3071 rows by default.
    """
    quasars = fetch_quasars(z_min=z_min, free_zero_point=free_zero_point)
    return concatenate([fetch_pantheon(), quasars])


def fetch_des_dovekie() -> HubbleDiagram:
    """Fetch DES-Dovekie: 1820 distance moduli with their total covariance.

    Returns
    -------
    HubbleDiagram
        In mag. Likely contaminants have errors of up to 468 mag, by design.
    """
    data = _read_with_surveys(
        "des_dovekie/DES-Dovekie_HD.csv", "des_dovekie/STAT+SYS.npz", "inverse"
    )
    return replace(data, name="DES-Dovekie", citation="arXiv:2511.07517", sources=SUPERNOVAE)


def fetch_union3() -> HubbleDiagram:
    """Fetch Union3: distance moduli at 22 spline nodes, with their total covariance.

    Returns
    -------
    HubbleDiagram
        In mag, with an arbitrary zero point.
    """
    table, matrix = fetch("union3/lcparam_full.txt"), fetch("union3/mag_covmat.txt")
    data = read_hubble_diagram(table, matrix, cov_kind="total")
    citation = "Rubin et al., arXiv:2311.12098"
    return replace(data, name="Union3", citation=citation, sources=SUPERNOVAE, compressed=True)


def fetch_desi_dr1() -> BAO:
    """Fetch DESI DR1: 12 measurements of D_V, D_M and D_H over r_d, with their covariance.

    Returns
    -------
    BAO
        For an estimator's ``probes``.
    """
    stem = "desi_dr1/desi_2024_gaussian_bao_ALL_GCcomb"
    data = read_bao(fetch(f"{stem}_mean.txt"), fetch(f"{stem}_cov.txt"), cov_kind="total")
    return replace(data, name="DESI DR1", citation="DESI, arXiv:2404.03002", sources=GALAXIES)


def fetch_sdss_dr16() -> BAO:
    """Fetch SDSS DR16's galaxies and quasars: D_M and D_H over r_d, and fσ₈, at four redshifts.

    The three were fitted together, so their covariance already holds the Alcock-Paczynski effect.

    Returns
    -------
    BAO
        12 rows, for an estimator's ``probes``. They bring the parameter ``sigma8``.
    """
    parts = []
    for tracer in ("LRG", "QSO"):
        stem = f"sdss_dr16/sdss_DR16_BAOplus_{tracer}_FSBAO_DMDHfs8"
        part = read_bao(fetch(f"{stem}.dat"), fetch(f"{stem}_covtot.txt"), cov_kind="total")
        parts.append(replace(part, surveys=np.full(len(part), tracer), notes=()))
    citation = "eBOSS, arXiv:2007.08991"
    return replace(concatenate(parts), name="SDSS DR16", citation=citation, sources=GALAXIES)
