"""Draw the README's figure from the shipped data.

python benchmarks/overview.py
"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import skcosmo as sk
from skcosmo import datasets
from skcosmo.plots import CurveDisplay, DriftDisplay

TITLES = (
    "Paper 1: Pantheon, quasars",
    "Paper 2: Pantheon+, chronometers",
    "DESI DR2, CMB, Pantheon+",
)


def fit(estimator):
    return sk.BootstrapRegressor(estimator, 2000, random_state=0).fit(None, None)


sn, rates = datasets.load_pantheon_plus_compressed(), datasets.load_chronometers()
probes = [sn, datasets.fetch_desi_dr2(), datasets.load_cmb()]
figure = plt.figure(figsize=(14.5, 4.4), layout="constrained")
panels = figure.subfigures(1, 3)
first, second, third = (panel.subplots() for panel in panels)
for panel, title in zip(panels, TITLES, strict=True):
    panel.suptitle(title, fontweight="bold")

quasars = fit(sk.IofZRegressor(0.3, probes=[datasets.load_pantheon_quasars_compressed()]))
z = np.linspace(0, 2.33, 200)
CurveDisplay.from_estimator(quasars, "I", z, label="free curve", ax=first)
beside_desi = fit(sk.IofZRegressor(probes=probes)).reconstruct(z, "I")
CurveDisplay(beside_desi, label="DESI, CMB, Pantheon+", reference=("ΛCDM", np.zeros_like)).plot(
    first
)

layers = sk.AbsoluteMagnitudeInference(random_state=0).fit(sn.X, sn.y, cov=sn.cov).layer_bins()
drifting = fit(sk.MagnitudeANN(probes=[sn, rates], magnitude_drift="free"))
DriftDisplay.from_estimator(drifting, layers=layers, ax=second)

lcdm = {"ΛCDM": sk.ParametricRegressor(probes=probes).fit(None, None)}
free = fit(sk.IofZRegressor(probes=probes))
w0wa = fit(sk.ParametricRegressor("w0wa", probes=probes))
CurveDisplay.from_estimator(free, "w", label="free curve", reference=lcdm, ax=third)
CurveDisplay.from_estimator(w0wa, "w", label="w₀wₐ", ax=third)
figure.savefig(Path(__file__).parents[1] / "docs" / "overview.png", dpi=100)
