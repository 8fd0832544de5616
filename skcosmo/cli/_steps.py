"""Steps that the commands share, written with the public interface."""

from argparse import Namespace
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .. import BootstrapRegressor, MCDropoutRegressor
from .._checks import Array
from .._draws import SET_BY_PRIOR
from .._ensembles import EnsembleRegressor
from .._estimators.wrappers import Estimator
from .._fitting.tension import CONFLICT
from .._likelihood.parameter_table import UNITS
from .._summary import decimals_for, with_errors
from ..datasets import Dataset, GaussianPrior, HubbleDiagram
from ..validation import LCDMFit, fit_lcdm, influence, lcdm_test
from ._output import Report, printed, records, redshift_data
lazy from .. import plots

#: For each: the words if it is found and if not, and the curve that it is read from.
_EVENTS = {
    "acceleration_redshift": ("Acceleration begins", "the acceleration begins", "q"),
    "crossing_redshift": ("If w crosses −1, it does so", "w crosses −1", "w"),
}
HOW_TO_FIT_MATTER = "add cmb to --data, or pass --prior omega_m=MEAN,STD"


def joint_settings(report: Report) -> dict[str, Any]:
    """Return what every estimator of a joint fit is given."""
    names = "omega_k", "magnitude_steps", "magnitude_drift", "growth_index"
    priors = [GaussianPrior(*prior) for prior in report.options.prior]
    probes = [*report.datasets, *priors]
    return {"probes": probes, **{name: getattr(report.options, name) for name in names}}


def ensemble(estimator: Estimator, options: Namespace) -> EnsembleRegressor:
    """Wrap an estimator as the options say."""
    kind = MCDropoutRegressor if vars(options).get("method") == "dropout" else BootstrapRegressor
    return kind(estimator, options.draws, random_state=options.seed)


def with_mocks[Result](
    test: Callable[..., Result], estimator: Estimator, options: Namespace, **settings: object
) -> Result:
    """Run a test on an estimator that holds all data as its probes."""
    if options.mocks is not None:
        settings["n_mocks"] = options.mocks
    return test(estimator, None, None, random_state=options.seed, **settings)


def redshifts(datasets: list[Dataset]) -> Array:
    """Return the redshifts of the table of curves."""
    z = np.concatenate([data.z for data in redshift_data(datasets)])
    return np.linspace(z.min(), z.max(), 200)


def only_diagram(datasets: list[Dataset]) -> HubbleDiagram | None:
    """Return the Hubble diagram, if there is just one and so one curve of magnitudes."""
    diagrams = [data for data in datasets if isinstance(data, HubbleDiagram)]
    return diagrams[0] if len(diagrams) == 1 else None


def asymmetric(median: float, lower: float, upper: float) -> str:
    """Write a median and its interval."""
    return f"{median:.2f} +{upper - median:.2f} -{median - lower:.2f}"


def curve_line(
    report: Report, model: EnsembleRegressor, name: str, last: float, wanted: Sequence[float]
) -> tuple[str, pd.DataFrame]:
    """Write a curve at those of some redshifts that the data reach, and tabulate it."""
    curve = model.reconstruct([at for at in wanted if at <= last] or [last], name)
    rows = curve.to_frame().assign(set_by_prior=curve.set_by_prior)
    cells = [
        f"{name}({row.z:.3g}) = {asymmetric(row.median, row.lower_68, row.upper_68)}"
        + report.mark(row.set_by_prior)
        for row in rows.itertuples()
    ]
    return ",  ".join(cells), rows


def parameters_of(model: EnsembleRegressor) -> tuple[dict[str, str], dict[str, float]]:
    """Return an ensemble's means and errors: as lines to print, and for summary.json."""
    lines, numbers = {}, {}
    for name, draws in model.parameters_.items():
        mean, std, unit = draws.mean(), draws.std(), model.parameters_.attrs[UNITS][name]
        decimals = decimals_for(std)
        line = f"{name} = {mean:.{decimals}f} ± {std:.{decimals}f} {unit}".strip()
        median, lower, upper = draws.quantile([0.5, 0.16, 0.84])
        if abs(upper + lower - 2 * median) > 0.4 * std:
            line += f" (skewed: {with_errors(median, lower, upper, len(draws))})"
        lines[name], numbers[name], numbers[f"{name}_std"] = line, mean, std
    return lines, numbers


def add_parameters(report: Report, model: EnsembleRegressor) -> None:
    """Record an ensemble's parameters."""
    (lines, numbers), table = parameters_of(model), model.summary()
    is_marked = table["prior_share"] > SET_BY_PRIOR
    if len(table):
        report.parameters["parameters"] = table
    report.lines += [line + report.mark(bool(is_marked[name])) for name, line in lines.items()]
    report.summary |= {**numbers, "set_by_prior": list(is_marked.index[is_marked])}


def add_redshift(report: Report, into: dict[str, Any], key: str, model: EnsembleRegressor) -> None:
    """Record the redshift of an event in a part of the summary, if its interval is finite."""
    found, not_found, curve = _EVENTS[key]
    quantiles = np.quantile(getattr(model, key)(), [0.5, 0.16, 0.84], method="inverted_cdf")
    if not np.isfinite(quantiles).all():
        report.lines.append(f"These data do not show where {not_found}.")
        return
    is_marked = bool(model.reconstruct(quantiles[:1], curve).set_by_prior[0])
    report.lines.append(f"{found} at z = {asymmetric(*quantiles)}{report.mark(is_marked)}")
    into[key] = dict(zip(("median", "lower_68", "upper_68"), quantiles, strict=True))
    into[key]["set_by_prior"] = is_marked


def add_resolution(report: Report, model: EnsembleRegressor) -> None:
    """Record how narrow a feature the data could have shown."""
    z = redshifts(report.datasets)[::5]
    report.tables["resolution"] = pd.DataFrame({"z": z, "width": model.resolution(z)})
    some = [at for at in (0.2, 0.5, 1, 2) if z[0] <= at <= z[-1]] or [np.median(z)]
    widths = (f"{width:.2f}" if width < np.inf else "none" for width in model.resolution(some))
    report.lines.append(
        "The narrowest 5% bump in H that would show, as a width in z: "
        + ", ".join(f"{width} at z = {at:.2g}" for width, at in zip(widths, some, strict=True))
    )


def add_lcdm(report: Report, network: Estimator) -> LCDMFit:
    """Record the best ΛCDM and, unless the data disagree, its test against the free curve."""
    lcdm = fit_lcdm(network, None, None)
    report.lines.append(str(lcdm))
    report.summary["lcdm"] = {key: getattr(lcdm, key) for key in ("omega_m", "omega_m_std", "chi2")}
    if report.conflict:
        report.lines.append("ΛCDM is not tested, since no expansion history fits all these data.")
    else:
        report.add_test("lcdm_test", with_mocks(lcdm_test, network, report.options))
    return lcdm


def add_influence(report: Report, network: Estimator) -> None:
    """Record what the result rests on, if the options ask for it."""
    if report.options.influence is None:
        return
    groups = "surveys" if report.options.influence == "surveys" else None
    table = with_mocks(influence, network, report.options, groups=groups)
    disagree = table["tension"] > CONFLICT
    table.loc[disagree, ["statistic", "pvalue", "sigma"]] = np.nan
    table["is_bound"] &= ~disagree
    shown = table[["rows", "pvalue", "sigma", "tension"]].join(table.filter(regex="_shift$"))
    shown = shown.rename({part: f"{part} >" for part in table.index[table["is_bound"]]})
    report.lines += [
        "",
        "With each part left out: the test of ΛCDM, the largest tension, and the shifts, in σ.",
    ]
    if table["is_bound"].any():
        report.lines.append("> marks where the data lie beyond the mocks, so σ is a lower bound.")
    report.lines.append(printed(shown, na_rep="-"))
    report.lines += [f"Without {part}: {note}" for part, note in table["note"].items() if note]
    report.summary["influence"] = records(table)
    report.tables["influence"] = table.reset_index()
    report.figures["influence"] = lambda: plots.InfluenceDisplay(table).plot()
