"""The command ``magnitude``."""

from argparse import Namespace

import numpy as np

from .. import AbsoluteMagnitudeInference, MagnitudeANN
from .._checks import Array
from .._inference.magnitude import PAPER_EDGES
from ..datasets import Chronometers, HubbleDiagram
from ..validation import evolution_test
from ._candles import add_drift
from ._output import Report
from ._steps import ensemble, redshifts
lazy from .. import plots

#: The layers' mocks need no fit.
_MOCKS = 99_999


def run(datasets: tuple[HubbleDiagram, Chronometers], options: Namespace) -> Report:
    """Infer M_B overall, as a curve from the joint fit, and in the paper's layers."""
    sn, chronometers = datasets
    report = Report([sn, chronometers], options)
    inference = AbsoluteMagnitudeInference(ensemble(MagnitudeANN(), options), chronometers)
    inference.fit(sn.X, sn.y, cov=sn.cov)
    report.add_fit(inference)
    last, z = sn.z.max(), chronometers.z
    edges = options.edges or _paper_edges(z[z <= last], last)
    layers = inference.layer_bins(edges)
    mean, std = inference.absolute_magnitude_, inference.absolute_magnitude_std_
    report.lines += [
        f"M_B = {mean:.3f} ± {std:.3f} mag",
        f"Chronometers: χ² = {inference.chi2_:.1f} for {inference.dof_} degrees of freedom",
    ]
    network = MagnitudeANN(probes=[sn, chronometers], magnitude_drift="free")
    add_drift(report, ensemble(network, options).fit(None, None), layers)
    report.lines += [
        "",
        "The layers of paper 2, as a check. They are biased if M_B does evolve.",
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
    report.summary |= {"M_B": mean, "M_B_std": std, "chi2": inference.chi2_, "dof": inference.dof_}
    report.summary["layers"] = layers.to_dict("records")
    if len(edges) > 2:
        mocks = _MOCKS if options.mocks is None else options.mocks
        test = {"steps": edges[1:-1], "n_mocks": mocks, "random_state": options.seed}
        report.add_test("evolution_test", evolution_test(inference, sn.X, sn.y, cov=sn.cov, **test))

    names = "m", "dm/dz", "d_L", "H"
    report.add_curves([inference.reconstruct(redshifts([sn]), name) for name in names])
    report.tables["cumulative_bins"] = inference.cumulative_bins(min(6, len(chronometers)))
    report.figures |= {
        "posterior": lambda: plots.PosteriorDisplay.from_estimator(inference),
        "layers": lambda: plots.MagnitudeBinsDisplay.from_estimator(inference, edges),
        "hubble_rate": lambda: plots.CurveDisplay.from_estimator(inference, "H", data=chronometers),
    }
    return report


def _paper_edges(z: Array, last: float) -> list[float]:
    """Return paper 2's layers, merged where one would hold fewer than two chronometers."""
    if not len(z):
        raise ValueError(f"The supernovae end at z = {last:.3g}, before the first chronometer.")
    edges = [0.0]
    for edge in PAPER_EDGES[1:-1]:
        if min(np.sum((z >= edges[-1]) & (z < edge)), np.sum(z >= edge)) >= 2:
            edges.append(edge)
    return [*edges, min(np.floor(2 * z.max() + 1) / 2, np.ceil(100 * last) / 100)]
