"""The figures that the commands compose from ``skcosmo.plots``, which is imported only for them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy from matplotlib import pyplot as plt

from .._checks import Array
from .._ensembles import EnsembleRegressor
from ..datasets import BAO, Chronometers
from ..datasets._standard_probes import BAO_QUANTITIES
from ..validation import LCDMFit
from ._output import Report
from ._steps import only_diagram, redshifts
lazy from .. import plots

#: Fewer draws make no contours.
LEAST_DRAWS = 20
_FREE = "free curve"


def _panels(n_rows: int, n_columns: int, width: float, height: float) -> Array:
    size = width * n_columns, height * n_rows
    _, axes = plt.subplots(n_rows, n_columns, squeeze=False, figsize=size, layout="constrained")
    return axes.ravel()


def curves(
    model: EnsembleRegressor,
    names: Sequence[str],
    rates: Chronometers | None,
    lcdm: LCDMFit,
    omega_m: float | None,
) -> Any:
    """Draw up to four quantities beside ΛCDM, and H beside any chronometers."""
    shape = (2, 2) if len(names) == 4 else (1, len(names))
    for name, ax in zip(names, _panels(*shape, 5, 3.5), strict=True):
        display = plots.CurveDisplay.from_estimator(
            model, name, data=rates if name == "H" else None, reference=lcdm, omega_m=omega_m, ax=ax
        )
    return display


def dark_energy(model: EnsembleRegressor, w0wa: EnsembleRegressor, lcdm: LCDMFit) -> Any:
    """Draw w and f_DE of the free curve, beside those of w₀w_a and ΛCDM."""
    draw = plots.CurveDisplay.from_estimator
    for name, ax in zip(("w", "f_DE"), _panels(1, 2, 5.5, 4.2), strict=True):
        draw(model, name, ax=ax, label=_FREE, reference={"ΛCDM": lcdm})
        display = draw(w0wa, name, ax=ax, label="w₀wₐ, 68%")
    return display


def add_data(report: Report, model: EnsembleRegressor, lcdm: LCDMFit) -> None:
    """Add the Hubble diagram, the BAO and the growth rates, if any, beside the best ΛCDM."""
    if diagram := only_diagram(report.datasets):
        report.figures["residuals"] = lambda: plots.CurveDisplay.from_estimator(
            model, "m", data=diagram, reference=lcdm, difference=True, label=_FREE
        )
    if bao := report.data_of(BAO):
        is_growth = bao.quantity == "fsigma8"
        if not is_growth.all():
            report.figures["bao"] = lambda: _bao_ratios(model, bao, lcdm)
        if is_growth.any():
            report.add_curves([model.reconstruct(redshifts(report.datasets), "fsigma8")])
            report.figures["growth"] = lambda: plots.CurveDisplay.from_estimator(
                model, "fsigma8", data=bao, reference=lcdm, label=_FREE
            )


def _bao_ratios(model: EnsembleRegressor, bao: BAO, lcdm: LCDMFit) -> Any:
    """Draw each distance that BAO measure, over that of the best ΛCDM."""
    names = [BAO_QUANTITIES[label] for label in np.unique(bao.quantity) if label != "fsigma8"]
    for name, ax in zip(names, _panels(len(names), 1, 7, 2.8), strict=True):
        options = {"data": bao, "reference": lcdm, "ratio": True, "label": _FREE, "ax": ax}
        display = plots.CurveDisplay.from_estimator(model, name, **options)
    return display
