"""Regenerate the figures and numbers of paper 2, "A possible late-time transition of M_B inferred
via neural networks".

    python benchmarks/paper_2.py [FOLDER]
"""  # noqa: D205

import sys
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import sklearn
from common import M_B, save, show
from joblib import Parallel, delayed
from sklearn.model_selection import GridSearchCV, GroupKFold

import skcosmo as sk
from skcosmo import datasets, plots
from skcosmo.metrics import neg_chi2_scorer
from skcosmo.validation import evolution_test, fit_lcdm

OUT = Path(sys.argv[1] if len(sys.argv) > 1 else "results/paper_2")


def infer(ensemble, sn, chronometers=None):
    # The mocks with a step in M_B do disagree with their chronometers.
    with warnings.catch_warnings(action="ignore", category=sk.TensionWarning):
        return sk.AbsoluteMagnitudeInference(ensemble, chronometers).fit(sn.X, sn.y, cov=sn.cov)


def summary(inference):
    layers = inference.layer_bins()
    cells = [f"{row.M_B:.2f} ± {row.M_B_std:.2f}" for row in layers.itertuples()]
    overall = f"{inference.absolute_magnitude_:.3f} ± {inference.absolute_magnitude_std_:.3f}"
    return {
        "all": overall,
        **{f"z = {z:.3f}": cell for z, cell in zip(layers["z"], cells, strict=True)},
    }


def bins(inference, figure, truth=None):
    axes = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")[1]
    plots.MagnitudeBinsDisplay.from_estimator(inference, cumulative=True, truth=truth, ax=axes[0])
    save(
        plots.MagnitudeBinsDisplay.from_estimator(inference, truth=truth, ax=axes[1]), OUT / figure
    )


def architecture_search(sn):
    sizes = [(width,) * depth for depth in (1, 2, 3) for width in (32, 64, 128, 256)]
    search = GridSearchCV(
        sk.MagnitudeANN(random_state=0),
        {"hidden_layer_sizes": sizes},
        cv=GroupKFold(5, shuffle=True, random_state=0),
        scoring=neg_chi2_scorer,
    )
    with sklearn.config_context(enable_metadata_routing=True):
        scores = search.fit(sn.X, sn.y, cov=sn.cov, groups=sn.groups).cv_results_["mean_test_score"]
    show(
        "Architecture search",
        pd.DataFrame({"layers": sizes, "held-out χ²": [f"{-5 * s:.2f}" for s in scores]}),
    )


def real_data(sn):
    ensembles = {
        "dropout": sk.MCDropoutRegressor(random_state=0),
        "bootstrap": sk.BootstrapRegressor(random_state=0),
        "dropout, direct": sk.MCDropoutRegressor(
            sk.MagnitudeANN(parametrization="direct"), random_state=0
        ),
        "the paper's training": sk.preset("absolute-magnitude", random_state=0),
    }
    fits = {name: infer(ensemble, sn) for name, ensemble in ensembles.items()}
    show(
        "M_B (Table 2)",
        pd.DataFrame([{"method": name, **summary(fit)} for name, fit in fits.items()]),
    )
    inference, z = fits["dropout"], fits["dropout"].chronometers_.z
    print(f"\nχ² = {inference.chi2_:.1f} for {inference.dof_} degrees of freedom")
    for name in ("dropout", "the paper's training"):
        print(
            f"Error of m at z = 0.1 and 1, {name}:",
            fits[name].reconstruct([0.1, 1], "m").std.round(3),
        )
    for method in ("bins", "joint"):
        for steps in (None, [1.0], "search"):
            result = evolution_test(
                inference, sn.X, sn.y, cov=sn.cov, method=method, steps=steps, random_state=0
            )
            print(f"{method}, steps={steps}: gain in χ² {result.statistic:.1f}. {result}")

    axes = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")[1]
    plots.TrainingCurveDisplay.from_estimator(fits["the paper's training"], ax=axes[0])
    save(
        plots.CurveDisplay.from_estimator(inference.estimator_, "m", data=sn, ax=axes[1]),
        OUT / "figure_2",
    )
    axes = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")[1]
    plots.DrawsDisplay.from_estimator(inference, "m", z, ax=axes[0])
    save(plots.DrawsDisplay.from_estimator(inference, "dm/dz", z, ax=axes[1]), OUT / "figure_3")
    save(plots.CorrelationDisplay.from_estimator(inference, z), OUT / "figure_4")
    save(plots.PosteriorDisplay.from_estimator(inference, [100, 200, 300, 400]), OUT / "figure_5")
    means = [np.average(p.index, weights=p) for p in map(inference.posterior, range(100, 501, 100))]
    print("M_B from 100 to 500 draws:", np.round(means, 3))
    save(plots.WhiskerDisplay.from_estimator(inference), OUT / "figure_6")
    bins(inference, "figure_7")
    save(plots.CornerDisplay.from_estimator(inference), OUT / "layers_corner")
    print(fit_lcdm(inference.estimator, sn.X, sn.y, cov=sn.cov))


def mock(z, step, seed):
    sn, chronometers = datasets.make_magnitude_mocks(step=step, z=z, random_state=seed)
    return sn, infer(sk.MCDropoutRegressor(random_state=seed), sn, chronometers)


def realisation(z, step, seed):
    inference = mock(z, step, seed)[1]
    return [
        inference.absolute_magnitude_,
        inference.absolute_magnitude_std_,
        *inference.layer_bins()["M_B"],
    ]


def appendix(z):
    rows = []
    for step, name in ((False, "constant"), (True, "step")):
        sn, inference = mock(z, step, 0)
        save(
            plots.CurveDisplay.from_estimator(inference.estimator_, "m", data=sn),
            OUT / f"figure_8_{name}",
        )
        bins(inference, f"figure_9_{name}", lambda z, step=step: M_B + 0.2 * step * (z < 0.5))
        found = np.array(Parallel(-1)(delayed(realisation)(z, step, seed) for seed in range(200)))
        means = [
            f"{c.mean():.3f} ± {c.std() / np.sqrt(len(c)):.3f}"
            for c in np.delete(found, 1, axis=1).T
        ]
        rows.append({"mock": f"{name}, one", **summary(inference)})
        rows.append(
            {"mock": f"{name}, mean of 200", **dict(zip(summary(inference), means, strict=True))}
        )
        print(f"{name}: scatter {found[:, 0].std():.3f}, stated error {found[:, 1].mean():.3f}")
    show("The appendix's mocks", pd.DataFrame(rows))


if __name__ == "__main__":
    plt.switch_backend("agg")
    supernovae = datasets.fetch_pantheon_plus()
    architecture_search(supernovae)
    real_data(supernovae)
    appendix(supernovae.z)
