"""Model-independent reconstruction of the cosmic expansion, as scikit-learn estimators."""

# Names load on first use, so that `skcosmo --help` and the data layer never import torch.
lazy from . import datasets, export, metrics, plots, validation  # noqa: F401
lazy from ._cosmology.parameters import Parameter
lazy from ._cosmology.universe import Universe
lazy from ._covariance import Covariance
lazy from ._draws import Draws
lazy from ._ensembles import BootstrapRegressor, MCDropoutRegressor, OmegaMScan, omega_m_scan
lazy from ._estimators import HubbleRateANN, IofZRegressor, MagnitudeANN, ParametricRegressor
lazy from ._fitting.tension import TensionWarning
lazy from ._inference import AbsoluteMagnitudeInference
lazy from ._presets import preset
lazy from .datasets import Probe

__version__ = "0.1.0"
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
