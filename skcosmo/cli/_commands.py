"""The three analyses, written with the public interface."""

from argparse import Namespace
from typing import Any

import numpy as np

from .. import (
    AbsoluteMagnitudeInference,
    BootstrapRegressor,
    IofZRegressor,
    MagnitudeANN,
    MCDropoutRegressor,
    omega_m_scan,
)
from .._likelihood.parameter_table import UNITS, independent_columns
from ..datasets import Chronometers, Dataset, GaussianPrior, HubbleDiagram
from ..validation import evolution_test, fit_lcdm, lcdm_test
from ._output import Report

#: No supernova with a distance lies beyond this, so such a diagram has quasars or bursts in it.
_LAST_SUPERNOVA = 3.0
_QUASAR_CAVEAT = (
    "With quasars, a deviation may come from their luminosity relation, if it evolves, "
    "and not from cosmology."
)


def magnitude(datasets: list[Any], options: Namespace) -> Report:
    """Infer M_B, overall and in layers."""
    (sn, chronometers), report = datasets, Report(datasets, options)
    inference = AbsoluteMagnitudeInference(_ensemble(MagnitudeANN(), options), chronometers)
    inference.fit(sn.X, sn.y, cov=sn.cov)
    last, z = sn.z.max(), chronometers.z
    edges = options.edges or _paper_edges(z[z <= last], last)
    layers = inference.layer_bins(edges)
    mean, std = inference.absolute_magnitude_, inference.absolute_magnitude_std_
    report.lines += [
        f"M_B = {mean:.3f} ± {std:.3f} mag",
        f"Chronometers: χ² = {inference.chi2_:.1f} for {inference.dof_} degrees of freedom",
        "",
        *(
            f"  {low:g} < z < {high:g}:".ljust(18) + f"{row.M_B:.2f} ± {row.M_B_std:.2f}"
            for low, high, row in zip(edges, edges[1:], layers.itertuples(), strict=False)
        ),
    ]
    if (z > last).any():
        report.lines.append(
            f"{np.sum(z > last)} chronometers lie beyond the last supernova. They enter the "
            "overall M_B through an extrapolation with wide errors, and stay out of the test."
        )
    report.summary = {"M_B": mean, "M_B_std": std, "chi2": inference.chi2_, "dof": inference.dof_}
    report.summary["layers"] = layers.to_dict("records")
    if len(edges) > 2:
        test = {"steps": edges[1:-1], "n_mocks": options.mocks, "random_state": options.seed}
        report.add_test("evolution_test", evolution_test(inference, sn.X, sn.y, cov=sn.cov, **test))

    report.add_curves(
        [inference.reconstruct(_redshifts([sn]), name) for name in ("m", "dm/dz", "d_L", "H")]
    )
    report.tables["cumulative_bins"] = inference.cumulative_bins(min(6, len(chronometers)))
    report.figures = {
        "posterior": lambda plots: plots.PosteriorDisplay.from_estimator(inference),
        "layers": lambda plots: plots.MagnitudeBinsDisplay.from_estimator(inference, edges),
        "hubble_rate": lambda plots: plots.CurveDisplay.from_estimator(
            inference, "H", data=chronometers
        ),
    }
    return report


def dark_energy(datasets: list[Any], options: Namespace) -> Report:
    """Reconstruct I(z) for each Ω_m, and test ΛCDM."""
    (data,), report = datasets, Report(datasets, options)
    model = BootstrapRegressor(
        IofZRegressor(options.omega_m[0]), options.draws, random_state=options.seed
    )
    values = sorted(set(options.omega_m))
    scan = omega_m_scan(model, data.X, data.y, cov=data.cov, omega_m=values)
    at = [z for z in (0.5, 1, 2, 3) if z <= data.z.max()] or [data.z.max()]
    report.lines.append(
        "I(z), with 68% intervals. ΛCDM has I = 0; * marks where the prior sets it."
    )
    report.summary["I"] = []
    for value, fit, loss in zip(values, scan.estimators, scan.loss, strict=True):
        curve = fit.reconstruct(at, "I")
        rows = curve.to_frame().assign(omega_m=value, set_by_prior=fit.prior_share(curve) > 0.5)
        cells = [
            f"I({r.z:.3g}) = {_asymmetric(r.median, r.lower_68, r.upper_68)}{'*' * r.set_by_prior}"
            for r in rows.itertuples()
        ]
        report.lines.append(f"  Ω_m = {value:g} (mean χ² {loss:.1f}):  " + ",  ".join(cells))
        report.summary["I"] += rows.to_dict("records")
        report.add_curves(
            [fit.reconstruct(_redshifts([data]), name) for name in ("I", "m", "w")], omega_m=value
        )
    report.lines.append("A free I(z) absorbs any lower Ω_m, so χ² limits Ω_m only from above.\n")
    report.summary["loss"] = scan.to_frame().to_dict("records")
    lcdm = _test_lcdm(report, model.estimator, data.X, data.y, data.cov)

    first = scan.estimators[values.index(options.omega_m[0])]
    report.figures = {
        "scan": lambda plots: plots.OmegaMScanDisplay(scan, data).plot(),
        "integral": lambda plots: plots.IntegralDisplay.from_estimator(first),
        "residuals": lambda plots: plots.CurveDisplay.from_estimator(
            first, "m", data=data, reference=lcdm, difference=True
        ),
    }
    return report


def expansion(datasets: list[Any], options: Namespace) -> Report:
    """Fit all probes through one expansion history."""
    report = Report(datasets, options)
    probes = [*datasets, *(GaussianPrior(*prior) for prior in options.prior)]
    network = MagnitudeANN(probes=probes, omega_k=options.omega_k)
    model = _ensemble(network, options).fit(None, None)
    for name, draws in independent_columns(model.parameters_).items():
        digits = 0 if draws.std() > 20 else 1 if draws.std() > 1 else 3
        unit = model.parameters_.attrs[UNITS][name]
        report.lines.append(
            f"{name} = {draws.mean():.{digits}f} ± {draws.std():.{digits}f} {unit}".strip()
        )
    for name, draws in model.parameters_.items():
        report.summary |= {name: draws.mean(), f"{name}_std": draws.std()}
    if "H0" not in model.parameters_:
        report.lines.append("H0 is not determined: add chronometers, or a --prior.")
    turn = np.quantile(model.acceleration_redshift(), [0.5, 0.16, 0.84], method="inverted_cdf")
    if np.isfinite(turn).all():
        report.lines.append(f"Acceleration begins at z = {_asymmetric(*turn)}")
        report.summary["acceleration_redshift"] = dict(
            zip(("median", "lower_68", "upper_68"), turn, strict=True)
        )
    else:
        report.lines.append("These data do not show where the acceleration begins.")
    report.lines.append(f"Free curve: χ² = {model.estimator_.chi2_:.2f}")
    lcdm = _test_lcdm(report, network, None, None, None)

    fitted = lcdm.omega_m if 0 < lcdm.omega_m < 1 else 0.3  # a shallow survey can fit any value
    omega_m = report.summary["omega_m"] = fitted if options.omega_m is None else options.omega_m
    report.lines.append(f"w(z) assumes Ω_m = {omega_m:.3f}; set it with --omega-m.")
    names, z = ("H" if "H0" in model.parameters_ else "E", "Om", "q", "w"), _redshifts(datasets)
    report.add_curves([model.reconstruct(z, name, omega_m=omega_m) for name in names])
    rates = next((data for data in datasets if isinstance(data, Chronometers)), None)

    def diagnostics(plots: Any) -> Any:
        from matplotlib import pyplot as plt

        axes = plt.subplots(2, 2, figsize=(10, 7), layout="constrained")[1]
        for name, ax in zip(names, axes.flat, strict=True):
            extras = {"data": rates if name == "H" else None, "reference": lcdm, "omega_m": omega_m}
            display = plots.CurveDisplay.from_estimator(model, name, z, ax=ax, **extras)
        return display

    report.figures["expansion"] = diagnostics
    if independent_columns(model.parameters_).shape[1] > 1 and len(model.parameters_) >= 20:
        report.figures["parameters"] = lambda plots: plots.CornerDisplay.from_estimator(model)
    return report


def _test_lcdm(report: Report, network: Any, X: Any, y: Any, cov: Any) -> Any:
    lcdm, options = fit_lcdm(network, X, y, cov=cov), report.options
    report.lines.append(str(lcdm))
    report.summary["lcdm"] = {key: getattr(lcdm, key) for key in ("omega_m", "omega_m_std", "chi2")}
    report.add_test(
        "lcdm_test",
        lcdm_test(network, X, y, cov=cov, n_mocks=options.mocks, random_state=options.seed),
    )
    if any(isinstance(d, HubbleDiagram) and d.z.max() > _LAST_SUPERNOVA for d in report.datasets):
        report.lines.append(_QUASAR_CAVEAT)
    return lcdm


def _ensemble(network: Any, options: Namespace) -> Any:
    kind = BootstrapRegressor if options.method == "bootstrap" else MCDropoutRegressor
    return kind(network, options.draws, random_state=options.seed)


def _redshifts(datasets: list[Dataset]) -> Any:
    return np.linspace(min(d.z.min() for d in datasets), max(d.z.max() for d in datasets), 200)


def _paper_edges(z: Any, last: float) -> list[float]:
    """Return paper 2's layers, merged where one would hold fewer than two chronometers."""
    if not len(z):
        raise ValueError(f"The supernovae end at z = {last:.3g}, before the first chronometer.")
    edges = [0.0]
    for edge in (0.5, 1.0, 1.5):
        if min(np.sum((z >= edges[-1]) & (z < edge)), np.sum(z >= edge)) >= 2:
            edges.append(edge)
    return [*edges, min(np.floor(2 * z.max() + 1) / 2, np.ceil(100 * last) / 100)]


def _asymmetric(median: float, lower: float, upper: float) -> str:
    return f"{median:.2f} +{upper - median:.2f} -{median - lower:.2f}"


COMMANDS = {"magnitude": magnitude, "dark-energy": dark_energy, "expansion": expansion}
