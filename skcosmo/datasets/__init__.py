"""Measurements: public releases, users' own files, and mocks."""

from ._bao_reader import read_bao
from ._compress import compress
from ._concatenate import concatenate
from ._dataset import Dataset
from ._ladder import DistanceLadder
from ._mocks import make_hubble_diagram, make_mock
from ._paper_mocks import make_magnitude_mocks, make_setting
from ._probe import Probe
from ._quasar_fluxes import QuasarFluxes
from ._readers import read_chronometers, read_hubble_diagram
from ._releases import (
    fetch_des_dovekie,
    fetch_desi_dr1,
    fetch_pantheon,
    fetch_pantheon_plus,
    fetch_pantheon_plus_shoes,
    fetch_pantheon_quasars,
    fetch_quasar_fluxes,
    fetch_quasars,
    fetch_sdss_dr16,
    fetch_union3,
)
from ._shipped import (
    fetch_desi_dr2,
    load_bbn,
    load_chronometers,
    load_cmb,
    load_pantheon_plus_compressed,
    load_pantheon_quasars_compressed,
    load_published_magnitudes,
)
from ._standard_probes import BAO, Chronometers, GaussianPrior, HubbleDiagram
from ._survey import Survey

__all__ = [
    "BAO",
    "Chronometers",
    "Dataset",
    "DistanceLadder",
    "GaussianPrior",
    "HubbleDiagram",
    "Probe",
    "QuasarFluxes",
    "Survey",
    "compress",
    "concatenate",
    "fetch_des_dovekie",
    "fetch_desi_dr1",
    "fetch_desi_dr2",
    "fetch_pantheon",
    "fetch_pantheon_plus",
    "fetch_pantheon_plus_shoes",
    "fetch_pantheon_quasars",
    "fetch_quasar_fluxes",
    "fetch_quasars",
    "fetch_sdss_dr16",
    "fetch_union3",
    "load_bbn",
    "load_chronometers",
    "load_cmb",
    "load_pantheon_plus_compressed",
    "load_pantheon_quasars_compressed",
    "load_published_magnitudes",
    "make_hubble_diagram",
    "make_magnitude_mocks",
    "make_mock",
    "make_setting",
    "read_bao",
    "read_chronometers",
    "read_hubble_diagram",
]
