"""Whether it is the Universe or the candle: what the commands add about drifts and quasars."""

import numpy as np
import pandas as pd
from sklearn.base import clone

from .._ensembles import EnsembleRegressor
from .._fitting.report import unjudged
from .._fitting.tension import CONFLICT
from ..datasets import BAO, DistanceLadder, HubbleDiagram, QuasarFluxes, fetch_desi_dr2
from ..validation import evolution_test, fit_lcdm
from ._output import Report, numbers_of
from ._steps import curve_line, ensemble, redshifts, with_mocks
lazy from .. import plots

#: No supernova with a distance lies beyond this, so such a diagram has quasars or bursts in it.
_LAST_SUPERNOVA = 3.0
#: The far candles are compared with the near ones at these redshifts, which DESI spans.
_NEAR, _FAR = 0.5, 2.0


def add_drift(report: Report, model: EnsembleRegressor, layers: pd.DataFrame | None = None) -> None:
    """Record M_B(z) and its test, for a fit with a drift."""
    z = redshifts([data for data in report.datasets if isinstance(data, HubbleDiagram)])
    name = "M_B" if "M_B" in model.parameters_ else "delta_M_B"
    line, rows = curve_line(report, model, name, z[-1], (0.1, 0.5, 1, 1.5, 2))
    result = with_mocks(evolution_test, model.estimator, report.options)
    report.lines += ["", "M_B(z) from the joint fit, in mag:", f"  {line}", str(result)]
    report.summary["drift"] = {name: rows.to_dict("records"), "evolution_test": numbers_of(result)}
    names = dict.fromkeys([name, "delta_M_B", "eta"])
    report.add_curves([model.reconstruct(z, one) for one in names])
    report.figures["drift"] = lambda: plots.DriftDisplay.from_estimator(model, z, layers=layers)


def add_candles(report: Report, model: EnsembleRegressor) -> None:
    """Record whatever the data and the options ask for."""
    if report.options.magnitude_drift:
        add_drift(report, model)
    if ladder := report.data_of(DistanceLadder):
        report.figures["ladder"] = lambda: plots.LadderDisplay.from_estimator(model, ladder)
    if quasars := report.data_of(QuasarFluxes):
        report.figures["quasars"] = lambda: plots.QuasarDisplay.from_estimator(model, quasars)
    reaches = [data.z.max() for data in report.datasets if isinstance(data, HubbleDiagram)]
    has_far_candles = max(reaches, default=0) > _LAST_SUPERNOVA
    if has_far_candles and not (report.data_of(BAO) or report.options.magnitude_drift):
        _add_check_against_desi(report, model)


@unjudged()
def _add_check_against_desi(report: Report, model: EnsembleRegressor) -> None:
    """Ask DESI, which measures the expansion out to z = 2.3, whether far candles follow it."""
    joint = clone(model.estimator).set_params(probes=[*model.estimator.probes, fetch_desi_dr2()])
    tension = joint.fit(None, None).fit_report_["tension"].iloc[-1]
    gain = report.summary["lcdm"]["chi2"] - model.estimator_.chi2_
    gain_with_desi = fit_lcdm(joint, None, None).chi2 - joint.chi2_
    drifting = ensemble(joint.set_params(magnitude_drift="free"), report.options).fit(None, None)
    rate, desi_rate = (fit.reconstruct([_FAR], "E").median.item() for fit in (model, drifting))
    change = np.diff(drifting.reconstruct([_NEAR, _FAR], "delta_M_B").samples)
    verdict = "agrees with them"
    if tension > CONFLICT:
        verdict = "shows that the deviation is in the catalogue, and is not the expansion"
    report.lines += [
        "",
        "Far candles are only as good as their luminosity relation, so they are set against DESI.",
        f"DESI DR2 {verdict}.",
        f"  This fit has H({_FAR:g}) = {rate:.2g} H0, and DESI measures {desi_rate:.2g} H0. Their "
        f"tension is {tension:.1f}σ.",
        f"  With DESI, the gain in χ² over ΛCDM goes from {gain:.0f} to {gain_with_desi:.0f}.",
        f"  With a free drift, the candles change by {change.mean():+.2f} ± {change.std():.2f} mag "
        f"from z = {_NEAR:g} to {_FAR:g}.",
    ]
    report.summary["check_against_desi"] = {
        "tension": tension,
        "statistic": gain,
        "statistic_with_desi": gain_with_desi,
        "E": rate,
        "E_with_desi": desi_rate,
        "drift": change.mean(),
        "drift_std": change.std(),
    }
