"""Figures, in scikit-learn's Display convention: ``from_estimator(...)``, then ``.ax_``."""

from ._candles import DriftDisplay, LadderDisplay, QuasarDisplay
from ._contours import ContourDisplay, CornerDisplay
from ._curves import CurveDisplay
from ._dark_energy import (
    DeltaLCDMDisplay,
    DistanceResponseDisplay,
    IntegralDisplay,
    OmegaMScanDisplay,
)
from ._diagnostics import CoverageDisplay, TrainingCurveDisplay
from ._draws import CorrelationDisplay, DrawsDisplay
from ._influence import InfluenceDisplay
from ._magnitude import MagnitudeBinsDisplay, PosteriorDisplay, WhiskerDisplay
from ._probes import ProbeDisplay

__all__ = [
    "ContourDisplay",
    "CornerDisplay",
    "CorrelationDisplay",
    "CoverageDisplay",
    "CurveDisplay",
    "DeltaLCDMDisplay",
    "DistanceResponseDisplay",
    "DrawsDisplay",
    "DriftDisplay",
    "InfluenceDisplay",
    "IntegralDisplay",
    "LadderDisplay",
    "MagnitudeBinsDisplay",
    "OmegaMScanDisplay",
    "PosteriorDisplay",
    "ProbeDisplay",
    "QuasarDisplay",
    "TrainingCurveDisplay",
    "WhiskerDisplay",
]
