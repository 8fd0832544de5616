"""Regenerate the figures and numbers of paper 1, "Non-parametric analysis of the Hubble Diagram
with Neural Networks".

    python benchmarks/paper_1.py [FOLDER]
"""  # noqa: D205

import sys
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from common import LCDM, save, show

import skcosmo as sk
from skcosmo import datasets, plots
from skcosmo.metrics import delta_lcdm
from skcosmo.validation import delta_lcdm_reference, evolution_test, fit_lcdm, lcdm_test

OUT = Path(sys.argv[1] if len(sys.argv) > 1 else "results/paper_1")
OMEGA_M = 0.1, 0.2, 0.3, 0.4, 0.5
Z = np.linspace(0.02, 2, 100)
MODEL = sk.BootstrapRegressor(sk.IofZRegressor(), 80, random_state=0)


def scan(data, figure, truth=None):
    display = plots.OmegaMScanDisplay.from_estimator(MODEL, data, omega_m=OMEGA_M, truth=truth)
    save(display, OUT / figure)
    return display.scan, {
        f"χ² at {value}": f"{loss:.1f}"
        for value, loss in zip(OMEGA_M, display.scan.loss, strict=True)
    }


def settings():
    fits, rows = {}, []
    for name, figure in zip("ABCDEF", ("4", "5", "1_C", "1_D", "1_E", "1_F"), strict=True):
        data, truth = datasets.make_setting(name, random_state=ord(name))
        fits[name], losses = scan(data, f"figure_{figure}", truth)
        curve = fits[name].estimators[OMEGA_M.index(0.3)].reconstruct(Z, "I")
        miss = abs(curve.median - np.log(truth.de_density_scale(Z)) / 3)
        errors = {"largest miss in I": miss.max(), "in σ": (miss / curve.std).max()}
        rows.append({"setting": name, **errors, **losses})
    show("Settings A to F: I(z) up to z = 2 at the true Ω_m, and the scan", pd.DataFrame(rows))
    return fits


def real_data():
    catalogues = {
        "Pantheon": datasets.fetch_pantheon(),
        "with quasars": datasets.fetch_pantheon_quasars(),
        "with quasars, zero point as published": datasets.fetch_pantheon_quasars(
            free_zero_point=False
        ),
    }
    fits, rows, tests = {}, [], []
    for (name, data), figure in zip(
        catalogues.items(), ("2_supernovae", "2", "2_published_zero_point"), strict=True
    ):
        fits[name], losses = scan(data, f"figure_{figure}")
        fit, z = fits[name].estimators[OMEGA_M.index(0.3)], np.array([0.5, 1, 2, 3])
        rows.append({"data": name, **losses})
        result = lcdm_test(
            MODEL, data.X, data.y, cov=data.cov, n_mocks=9999, n_jobs=-1, random_state=0
        )
        lcdm = fit_lcdm(MODEL, data.X, data.y, cov=data.cov)
        print(f"\n{name}. {lcdm}. Gain in χ²: {result.statistic:.1f}. {result}")
        integral, modulus = fit.reconstruct(z, "I"), fit.reconstruct(z, "m")
        for i in np.flatnonzero(z <= data.z.max()):
            shift = modulus.mean[i] - LCDM.distmod(z[i]).value
            tests.append(
                {
                    "data": name,
                    "z": z[i],
                    "I": f"{integral.mean[i]:.2f} ± {integral.std[i]:.2f}",
                    "μ − μ_ΛCDM": f"{shift:.2f} ± {modulus.std[i]:.2f}",
                }
            )
    show("The scan on real data", pd.DataFrame(rows))
    show("At Ω_m = 0.3", pd.DataFrame(tests))
    display = plots.IntegralDisplay.from_estimator(
        fits["with quasars"].estimators[OMEGA_M.index(0.3)]
    )
    save(display, OUT / "figure_3")
    show("Ranges of the median w", display.regimes)
    return catalogues, fits


def against_desi():
    """Ask whether the quasars' deviation is the expansion's, or the catalogue's."""
    data, desi, rows = datasets.fetch_pantheon_quasars(), datasets.fetch_desi_dr2(), []
    fluxes = {
        drift: [datasets.fetch_pantheon_plus(), datasets.fetch_quasar_fluxes(drift=drift), desi]
        for drift in (False, True)
    }
    for name, probes, drift in (
        ("moduli alone, as in the paper", [data], None),
        ("with DESI", [data, desi], None),
        ("with DESI and a free drift", [data, desi], "free"),
        ("fluxes, with DESI", fluxes[False], None),
        ("fluxes with their drift, and DESI", fluxes[True], None),
    ):
        network = sk.IofZRegressor(probes=probes, magnitude_drift=drift)
        with warnings.catch_warnings(action="ignore", category=sk.TensionWarning):
            fit = sk.BootstrapRegressor(network, 500, random_state=0).fit(None, None)
            result = lcdm_test(network, None, None, random_state=0)
        rows.append(
            {
                "fit": name,
                "H(2)/H₀": fit.reconstruct([2], "E").median.item(),
                "gain in χ²": f"{result.statistic:.1f}",
                "against ΛCDM": f"{'> ' * result.is_bound}{result.sigma:.1f}σ",
                "largest tension": f"{fit.fit_report_['tension'].max():.1f}σ",
            }
        )
        if drift:
            samples = fit.reconstruct([0.5, 2, 3], "delta_M_B").samples
            change = samples[:, 1:] - samples[:, :1]
            print(f"Drift from z = 0.5 to 2 and 3: {change.mean(axis=0)} ± {change.std(axis=0)}")
            print(evolution_test(network, None, None, random_state=0))
        elif "drift" in fit.parameters_:
            print(fit.summary())
    show("The quasars against DESI", pd.DataFrame(rows))


def delta_bands(catalogues, real, mocks):
    rows = []
    for name, ranges, figures, setting in (
        ("Pantheon", [(0, np.inf)], (6, 8), "D"),
        ("with quasars", [(0, 2), (2, np.inf)], (7, 9), "F"),
    ):
        data = catalogues[name]
        band = delta_lcdm_reference(
            MODEL,
            data.X,
            LCDM,
            errors=(0.02, 0.06, 0.1, 0.14, 0.15),
            z_ranges=ranges,
            n_jobs=-1,
            random_state=0,
        )
        at_paper = band[band["error"] == 0.14]
        for figure, (label, fits) in zip(
            figures, {name: real[name], f"CPL mock {setting}": mocks[setting]}.items(), strict=True
        ):
            fit = fits.estimators[OMEGA_M.index(0.3)]
            display = plots.DeltaLCDMDisplay.from_estimator(fit, data.X, band, label=label)
            save(display, OUT / f"figure_{figure}")
            for delta, row in zip(display.observed, at_paper.itertuples(), strict=True):
                rows.append(
                    {
                        "data": label,
                        "z": f"{row.z_low:g} to {row.z_high:g}",
                        "Δ": delta,
                        "band at 0.14 mag": f"{row.mean:.2f} ± {row.std:.2f}",
                    }
                )
    show("Δ_ΛCDM at Ω_m = 0.3, beside the paper's kind of band", pd.DataFrame(rows))
    data = catalogues["with quasars"]
    result = lcdm_test(
        MODEL,
        data.X,
        data.y,
        cov=data.cov,
        statistic="delta_lcdm",
        z_range=(2, np.inf),
        n_mocks=399,
        n_jobs=-1,
        random_state=0,
    )
    null = result.null_distribution
    print(
        f"\nWith the real errors, above z = 2: Δ = {result.statistic:.2f}, "
        f"mocks {null.mean():.2f} ± {null.std():.2f}. {result}"
    )


def own_training(data):
    """Run the paper's own settings, with 8 of its 80 members."""
    fit = sk.preset("dark-energy-integral", n_estimators=8, random_state=0).fit(
        data.X, data.y, cov=data.cov
    )
    print(f"\nIts training: χ² = {fit.estimator_.chi2_:.1f} after {fit.estimator_.n_iter_} epochs.")
    print(f"Δ above z = 2 is {delta_lcdm(fit, data.X, z_range=(2, np.inf)):.1f}.")
    print(fit.reconstruct([0.5, 1, 2, 3], "I"))


if __name__ == "__main__":
    plt.switch_backend("agg")
    mocks, (catalogues, real) = settings(), real_data()
    against_desi()
    delta_bands(catalogues, real, mocks)
    save(plots.DistanceResponseDisplay().plot(), OUT / "figure_10")
    own_training(catalogues["with quasars, zero point as published"])
