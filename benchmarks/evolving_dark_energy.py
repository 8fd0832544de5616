"""Does dark energy evolve? The figure and the tables for DESI DR2, the CMB and each supernova set.

    python benchmarks/evolving_dark_energy.py [--out results] [--convention chain] [--mocks 9999]

Needs the full catalogues.
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from common import save, show

from skcosmo import BootstrapRegressor, IofZRegressor, MagnitudeANN, ParametricRegressor, datasets
from skcosmo._summary import with_errors
from skcosmo.plots import ContourDisplay, CurveDisplay
from skcosmo.validation import lcdm_test, phantom_test

SUPERNOVAE = datasets.fetch_pantheon_plus, datasets.fetch_union3, datasets.fetch_des_dovekie


def fit(estimator):
    return BootstrapRegressor(estimator, 2000, random_state=0).fit(None, None)


def interval(draws):
    return with_errors(*np.quantile(draws, [0.5, 0.16, 0.84], method="inverted_cdf"), len(draws))


def numbers(model):
    """Return the draws of what the tables quote for a free curve."""
    density = model.reconstruct([0.5, 1, 2], "f_DE")
    return {
        "H₀": model.parameters_["H0"],
        "Ω_m": model.parameters_["omega_m"],
        **{f"f_DE({z:g})": draws for z, draws in zip(density.z, density.samples.T, strict=True)},
        "w(1)": model.reconstruct([1], "w").samples[:, 0],
    }


def verdicts(model):
    mocks = {"n_mocks": options.mocks, "n_jobs": options.jobs, "random_state": 0}
    against_lcdm = lcdm_test(model, None, None, **mocks)
    phantom = phantom_test(model, None, None, **mocks | {"n_mocks": options.mocks // 5})
    return {
        "w = −1 at z": interval(model.crossing_redshift()),
        "Δχ²": f"{against_lcdm.statistic:.2f}",
        **{
            name: f"{'> ' * result.is_bound}{result.sigma:.1f}σ"
            for name, result in {"against ΛCDM": against_lcdm, "for w < −1": phantom}.items()
        },
    }


def beyond_the_data(probes):
    """Tabulate how far other continuations to recombination move the free curve."""
    usual, rows = numbers(fit(IofZRegressor(probes=probes))), []
    for mean, std in ((-1.5, 1e-3), (-0.5, 1e-3), (-0.2, 1e-3), (-1, 0.3)):
        prior = datasets.GaussianPrior("w_beyond", mean, std)
        other = numbers(fit(IofZRegressor(probes=[*probes, prior])))
        shifts = {
            name: f"{(np.median(other[name]) - np.median(draws)) / np.std(draws):+.2f}σ"
            for name, draws in usual.items()
        }
        rows.append({"w beyond": f"{mean:g} ± {std:g}" if std > 0.1 else f"{mean:g}", **shifts})
    return pd.DataFrame(rows)


def main():
    others = [datasets.fetch_desi_dr2(), datasets.load_cmb(convention=options.convention)]
    axes = plt.subplots(1, 3, figsize=(14.5, 4.8), layout="constrained")[1]
    free_rows, w0wa_rows = [], []
    for supernovae in (fetch() for fetch in SUPERNOVAE):
        probes, name = [supernovae, *others], supernovae.name
        free = {kind.__name__: fit(kind(probes=probes)) for kind in (IofZRegressor, MagnitudeANN)}
        for kind, model in free.items():
            quoted = {label: interval(draws) for label, draws in numbers(model).items()}
            free_rows.append({"supernovae": name, "estimator": kind, **quoted, **verdicts(model)})
        w0wa = fit(ParametricRegressor("w0wa", probes=probes))
        quoted = {key: interval(w0wa.parameters_[key]) for key in ("H0", "omega_m", "w0", "wa")}
        w0wa_rows.append({"supernovae": name, **quoted, **verdicts(w0wa)})

        lcdm = {"ΛCDM": ParametricRegressor(probes=probes).fit(None, None)}
        for quantity, ax in zip(("w", "f_DE"), axes, strict=False):
            style = {"label": name, "reference": lcdm, "ax": ax}
            CurveDisplay.from_estimator(free["IofZRegressor"], quantity, **style)
        display = ContourDisplay.from_estimator(w0wa, label=name, ax=axes[2])
    save(display, options.out / "evolving_dark_energy")
    show("The free curve", pd.DataFrame(free_rows))
    show("w₀w_a", pd.DataFrame(w0wa_rows))
    show(f"Shifts with another w beyond the data, for {name}", beyond_the_data(probes))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results"))
    parser.add_argument("--convention", choices=["chain", "desi"], default="chain")
    parser.add_argument("--mocks", type=int, default=9999)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    main()
