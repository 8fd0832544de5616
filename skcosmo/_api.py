"""The names that ``skcosmo`` exports."""

from ._covariance import Covariance
from ._draws import Draws
from ._ensembles import BootstrapRegressor, MCDropoutRegressor, OmegaMScan, omega_m_scan
from ._estimators import HubbleRateANN, IofZRegressor, MagnitudeANN
from ._inference import AbsoluteMagnitudeInference
from ._presets import preset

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
    "omega_m_scan",
    "preset",
]
