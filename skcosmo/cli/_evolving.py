"""Whether dark energy evolves: what both commands add to a fit that determines Ω_m."""

from scipy.special import chdtrc, ndtri

from .. import BootstrapRegressor, ParametricRegressor
from .._ensembles import EnsembleRegressor
from ..validation import LCDMFit, lcdm_test, phantom_test
from . import _figures
from ._output import Report, numbers_of
from ._steps import add_redshift, joint_settings, parameters_of, with_mocks
lazy from .. import plots


def add_evolution(report: Report, model: EnsembleRegressor, lcdm: LCDMFit) -> None:
    """Record the crossing of w = −1 and its test, and w₀w_a on the same data."""
    network, options = model.estimator, report.options
    add_redshift(report, report.summary, "crossing_redshift", model)
    if not report.conflict:
        report.add_test("phantom_test", with_mocks(phantom_test, network, options))

    two_numbers = ParametricRegressor("w0wa", **joint_settings(report))
    w0wa = BootstrapRegressor(two_numbers, options.draws, random_state=options.seed).fit(None, None)
    (lines, numbers), chi2 = parameters_of(w0wa), w0wa.estimator_.chi2_
    shown = [lines[name] for name in lines if name in ("w0", "wa", "omega_m", "H0", "omega_k")]
    report.lines += ["", f"With w = w0 + wa z/(1 + z): χ² = {chi2:.2f}", *shown]
    report.parameters["w0wa"] = w0wa.summary()
    report.summary["w0wa"] = {**numbers, "chi2": chi2}
    add_redshift(report, report.summary["w0wa"], "crossing_redshift", w0wa)
    if not report.conflict:
        result = with_mocks(lcdm_test, two_numbers, options)
        n_more = 2 + (network.omega_k == "fit")
        wilks = abs(ndtri(max(chdtrc(n_more, max(result.statistic, 0)), 1e-300) / 2))
        report.lines += [
            str(result),
            f"Δχ² = {result.statistic:.1f} for {n_more} more parameters, which is {wilks:.1f}σ "
            "by Wilks' theorem.",
        ]
        report.summary["w0wa"]["lcdm_test"] = {**numbers_of(result), "sigma_wilks": wilks}
    report.figures["dark_energy"] = lambda: _figures.dark_energy(model, w0wa, lcdm)
    if len(w0wa.parameters_) >= _figures.LEAST_DRAWS:
        report.figures["w0_wa"] = lambda: plots.ContourDisplay.from_estimator(w0wa)
