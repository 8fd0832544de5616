"""When the CMB last scattered, and how far sound had travelled, for standard early physics.

Each is a cubic in the logarithms of the baryons' and the cold matter's physical densities, fitted
to CAMB. It is good to 5e-6 for ω_b from 0.0195 to 0.025 and ω_bc from 0.10 to 0.20. A factor e
from the middle of those ranges, it goes over into a power law.
"""

from pathlib import Path

import numpy as np

from .._batch import Operand

_PIVOTS = np.array([0.02223, 0.14208])
#: Each row has the powers of the two logarithms, then the coefficients of the three results.
_TABLE = np.loadtxt(Path(__file__).with_name("sound_horizon.csv"), delimiter=",")
_POWERS_OF_B, _POWERS_OF_BC = _TABLE.T[:2].astype(int)
_COEFFICIENTS = _TABLE.T[2:]
SCALES = "z_star", "r_star", "r_d"
#: The CMB's own redshift, to within a few. A grid that reaches the early universe ends beyond it.
RECOMBINATION, GRID_END = 1090.0, 1200.0


def early_scales(omega_b_h2: Operand, omega_bc_h2: Operand) -> dict[str, Operand]:
    """Return z_*, the sound horizon r_* there, and r_d at the end of the drag epoch, in Mpc."""
    logarithms = np.log(np.stack([omega_b_h2, np.maximum(omega_bc_h2, omega_b_h2)]) / _PIVOTS)
    # Far from the pivot a cubic would turn over, and give a second universe that fits the BAO.
    near = np.clip(logarithms, -1.0, 1.0)
    square = near * near
    powers = np.stack([np.ones(2), logarithms, square, square * near])  # (4, 2)
    scales = np.exp(_COEFFICIENTS @ (powers[_POWERS_OF_B, 0] * powers[_POWERS_OF_BC, 1]))
    return {name: scales[index] for index, name in enumerate(SCALES)}
