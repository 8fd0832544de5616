"""Meta-estimators that turn one fit into joint draws."""

from .base import EnsembleRegressor
from .bootstrap import BootstrapRegressor
from .dropout import MCDropoutRegressor
from .scan import OmegaMScan, omega_m_scan
