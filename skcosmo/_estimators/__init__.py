"""The three networks, and what they share."""

from .base import CurveRegressor
from .hubble_rate import HubbleRateANN
from .iofz import IofZRegressor
from .magnitude import MagnitudeANN
from .network import NetworkRegressor

__all__ = ["CurveRegressor", "HubbleRateANN", "IofZRegressor", "MagnitudeANN", "NetworkRegressor"]
