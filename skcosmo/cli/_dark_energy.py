"""The command ``dark-energy``."""

from argparse import Namespace

from sklearn.base import clone

from .. import IofZRegressor, omega_m_scan
from .._ensembles import EnsembleRegressor
from .._fitting.report import unjudged
from ..datasets import Dataset
from . import _figures, _steps
from ._candles import add_candles
from ._evolving import add_evolution
from ._output import Report
lazy from .. import plots

_SCAN = [0.3, 0.2, 0.4]
#: A scan trains this many members for each Ω_m, and a single fit as many as the other commands.
_DRAWS_IN_SCAN, _DRAWS = 100, 500


def run(datasets: list[Dataset], options: Namespace) -> Report:
    """Reconstruct I(z), with Ω_m fitted or for each of several values, and test ΛCDM."""
    report = Report(datasets, options)
    network = IofZRegressor(**_steps.joint_settings(report))
    with unjudged():  # the fits that are reported are judged
        has_matter = not options.omega_m and "omega_m" in clone(network).fit(None, None).parameters_
    if options.draws is None:
        options.draws = _DRAWS if has_matter else _DRAWS_IN_SCAN
    report.lines.append("I(z), with 68% intervals. ΛCDM has I = 0.")
    model = _with_fitted_matter(report, network) if has_matter else _scan(report, network)
    report.add_fit(model)
    _steps.add_resolution(report, model)
    lcdm = _steps.add_lcdm(report, model.estimator)
    if has_matter:
        add_evolution(report, model, lcdm)
    add_candles(report, model)
    _steps.add_influence(report, model.estimator)
    report.figures["integral"] = lambda: plots.IntegralDisplay.from_estimator(model)
    _figures.add_data(report, model, lcdm)
    return report


def _with_fitted_matter(report: Report, network: IofZRegressor) -> EnsembleRegressor:
    model = _steps.ensemble(network, report.options).fit(None, None)
    _add_integral(report, model, model.parameters_["omega_m"].mean(), "Ω_m fitted", ["w", "f_DE"])
    report.lines.append("")
    _steps.add_parameters(report, model)
    report.lines += ["", f"Free curve: χ² = {model.estimator_.chi2_:.2f}"]
    return model


def _scan(report: Report, network: IofZRegressor) -> EnsembleRegressor:
    """Return the fit at the first Ω_m."""
    options = report.options
    # w at a given Ω_m leaves out its uncertainty, so it is only for those who state one.
    curves = ["w", "f_DE"] if options.omega_m else []
    options.omega_m = options.omega_m or _SCAN
    values = sorted(set(options.omega_m))
    scan = omega_m_scan(_steps.ensemble(network, options), None, None, omega_m=values)
    for value, fit, loss in zip(values, scan.estimators, scan.loss, strict=True):
        _add_integral(report, fit, value, f"Ω_m = {value:g} (mean χ² {loss:.1f})", curves)
    if not curves:
        report.lines += [
            "A free I(z) absorbs any lower Ω_m, so χ² limits Ω_m only from above.",
            f"w(z) needs Ω_m: {_steps.HOW_TO_FIT_MATTER}.",
        ]
    report.lines.append("")
    first = scan.estimators[values.index(options.omega_m[0])]
    if len(first.parameters_.columns):
        report.lines.append(f"With Ω_m = {options.omega_m[0]:g}:")
        _steps.add_parameters(report, first)
    report.summary["loss"] = scan.to_frame().to_dict("records")
    if diagram := _steps.only_diagram(report.datasets):
        report.figures["scan"] = lambda: plots.OmegaMScanDisplay(scan, diagram).plot()
    return first


def _add_integral(
    report: Report, fit: EnsembleRegressor, omega_m: float, title: str, more: list[str]
) -> None:
    z = _steps.redshifts(report.datasets)
    line, rows = _steps.curve_line(report, fit, "I", z[-1], (0.5, 1, 2, 3))
    report.lines.append(f"  {title}:  {line}")
    report.summary.setdefault("I", []).extend(rows.assign(omega_m=omega_m).to_dict("records"))
    names = ["I", *more] if _steps.only_diagram(report.datasets) is None else ["I", "m", *more]
    report.add_curves([fit.reconstruct(z, name) for name in names], omega_m=omega_m)
