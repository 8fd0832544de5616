"""The three networks, the parametric models, and what they share."""

from .base import CurveRegressor
from .hubble_rate import HubbleRateANN
from .iofz import IofZRegressor
from .magnitude import MagnitudeANN
from .network import NetworkRegressor
from .parametric import ParametricRegressor
from .single import SingleFitRegressor
