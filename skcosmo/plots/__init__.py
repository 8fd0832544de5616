"""Figures, in scikit-learn's Display convention: ``from_estimator(...)``, then ``.ax_``."""

from ._curves import CorrelationDisplay, CurveDisplay, DrawsDisplay
from ._dark_energy import (
    DeltaLCDMDisplay,
    DistanceResponseDisplay,
    IntegralDisplay,
    OmegaMScanDisplay,
)
from ._diagnostics import CornerDisplay, CoverageDisplay, TrainingCurveDisplay
from ._magnitude import MagnitudeBinsDisplay, PosteriorDisplay, WhiskerDisplay
from ._probes import ProbeDisplay

__all__ = [
    "CornerDisplay",
    "CorrelationDisplay",
    "CoverageDisplay",
    "CurveDisplay",
    "DeltaLCDMDisplay",
    "DistanceResponseDisplay",
    "DrawsDisplay",
    "IntegralDisplay",
    "MagnitudeBinsDisplay",
    "OmegaMScanDisplay",
    "PosteriorDisplay",
    "ProbeDisplay",
    "TrainingCurveDisplay",
    "WhiskerDisplay",
]
