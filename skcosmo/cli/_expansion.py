"""The command ``expansion``."""

from argparse import Namespace

from .. import MagnitudeANN
from .._likelihood.parameter_table import independent_columns
from ..datasets import Chronometers, Dataset
from . import _figures, _steps
from ._candles import add_candles
from ._evolving import add_evolution
from ._output import Report
lazy from .. import plots


def run(datasets: list[Dataset], options: Namespace) -> Report:
    """Fit all probes through one expansion history."""
    report, assumed = Report(datasets, options), options.omega_m
    network = MagnitudeANN(**_steps.joint_settings(report))
    model = _steps.ensemble(network, options).fit(None, None)
    has_scale, has_matter = (name in model.parameters_ for name in ("H0", "omega_m"))
    if has_matter and assumed is not None:
        raise ValueError("These data determine Ω_m, so it is fitted. Leave out --omega-m.")

    report.add_fit(model)
    _steps.add_parameters(report, model)
    if not has_scale:
        report.lines.append("H0 is not determined: add chronometers, cmb, or a --prior.")
    _steps.add_redshift(report, report.summary, "acceleration_redshift", model)
    _steps.add_resolution(report, model)
    report.lines += ["", f"Free curve: χ² = {model.estimator_.chi2_:.2f}"]
    lcdm = _steps.add_lcdm(report, network)

    names = ["H" if has_scale else "E", "Om", "q", "w", "f_DE"]
    if has_matter:
        add_evolution(report, model, lcdm)
    elif assumed is not None:
        report.summary["omega_m"] = assumed
        report.lines.append(f"w(z) and f_DE(z) assume Ω_m = {assumed:g}, with no error on it.")
    else:
        names = names[:3]
        report.lines.append(f"w(z) needs Ω_m: {_steps.HOW_TO_FIT_MATTER}.")
    add_candles(report, model)
    _steps.add_influence(report, network)

    z, rates = _steps.redshifts(datasets), report.data_of(Chronometers)
    report.add_curves([model.reconstruct(z, name, omega_m=assumed) for name in names])
    report.figures["expansion"] = lambda: _figures.curves(model, names[:4], rates, lcdm, assumed)
    _figures.add_data(report, model, lcdm)
    n_draws, n_parameters = independent_columns(model.parameters_).shape
    if n_parameters > 1 and n_draws >= _figures.LEAST_DRAWS:
        report.figures["parameters"] = lambda: plots.CornerDisplay.from_estimator(model)
    return report
