"""The supernovae's absolute magnitude, from their reconstruction and the chronometers."""

from .magnitude import AbsoluteMagnitudeInference
