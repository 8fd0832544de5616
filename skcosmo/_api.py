"""The names that ``skcosmo`` exports."""

from ._covariance import Covariance
from ._draws import Draws
from ._ensembles import BootstrapRegressor, MCDropoutRegressor, OmegaMScan, omega_m_scan
from ._estimators import HubbleRateANN, IofZRegressor, MagnitudeANN
