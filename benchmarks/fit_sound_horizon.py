"""Refit z_*, r_* and r_d to CAMB, and write the coefficients that ship with the package.

pip install camb && python benchmarks/fit_sound_horizon.py
"""

from itertools import product
from pathlib import Path

import camb
import numpy as np
import pandas as pd

TARGET = Path(__file__).parents[1] / "skcosmo" / "_cosmology" / "sound_horizon.csv"
#: As in skcosmo/_cosmology/recombination.py.
PIVOT_B, PIVOT_BC = 0.02223, 0.14208
POWERS = [(i, j) for i, j in product(range(4), repeat=2) if i + j <= 3]
NAMES = {"z_star": "zstar", "r_star": "rstar", "r_d": "rdrag"}


def from_camb(omega_b, omega_bc):
    settings = camb.set_params(
        H0=67.5, ombh2=omega_b, omch2=omega_bc - omega_b, mnu=0.06, nnu=3.044
    )
    derived = camb.get_background(settings).get_derived_params()
    return [derived[name] for name in NAMES.values()]


# Wide enough for BBN with BAO, and denser where the CMB puts the densities.
wide = product(np.linspace(0.0195, 0.025, 7), np.geomspace(0.10, 0.20, 9))
narrow = product(np.linspace(0.0213, 0.0232, 5), np.linspace(0.134, 0.15, 5))
densities = np.array([*wide, *narrow])
values = np.log([from_camb(*pair) for pair in densities])
u, v = np.log(densities / [PIVOT_B, PIVOT_BC]).T
design = np.column_stack([u**i * v**j for i, j in POWERS])
coefficients = np.linalg.lstsq(design, values)[0]
print(
    "Largest relative error:",
    dict(zip(NAMES, abs(design @ coefficients - values).max(0), strict=True)),
)

table = pd.DataFrame(np.hstack([POWERS, coefficients]), columns=["i", "j", *NAMES])
with TARGET.open("w") as file:
    file.write(f"# Fitted to CAMB {camb.__version__} by benchmarks/{Path(__file__).name}.\n# ")
    table.to_csv(file, index=False, float_format="%.8g")
