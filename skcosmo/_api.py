"""The names that ``skcosmo`` exports."""

from ._cosmology.parameters import Parameter
from ._cosmology.universe import Universe
from ._covariance import Covariance
from ._draws import Draws
from ._ensembles import BootstrapRegressor, MCDropoutRegressor, OmegaMScan, omega_m_scan
from ._estimators import HubbleRateANN, IofZRegressor, MagnitudeANN, ParametricRegressor
from ._fitting.tension import TensionWarning
from ._inference import AbsoluteMagnitudeInference
from ._presets import preset
from .datasets import Probe

__all__ = [
    "AbsoluteMagnitudeInference",
    "BootstrapRegressor",
    "Covariance",
    "Draws",
    "HubbleRateANN",
    "IofZRegressor",
    "MCDropoutRegressor",
    "MagnitudeANN",
    "OmegaMScan",
    "Parameter",
    "ParametricRegressor",
    "Probe",
    "TensionWarning",
    "Universe",
    "omega_m_scan",
    "preset",
]
