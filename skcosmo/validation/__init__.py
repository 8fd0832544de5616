"""Checking error bars on mocks, and tests whose significance comes from mocks."""

from ._coverage import Coverage, coverage
from ._evolution import evolution_test
from ._influence import influence
from ._lcdm_fit import LCDMFit, fit_lcdm
from ._lcdm_test import lcdm_test
from ._phantom_test import phantom_test
from ._reference import delta_lcdm_reference
from ._result import SignificanceResult

__all__ = [
    "Coverage",
    "LCDMFit",
    "SignificanceResult",
    "coverage",
    "delta_lcdm_reference",
    "evolution_test",
    "fit_lcdm",
    "influence",
    "lcdm_test",
    "phantom_test",
]
