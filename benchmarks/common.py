"""What the benchmarks share: true universes, surveys and table printing."""

import matplotlib.pyplot as plt
import numpy as np
from astropy.cosmology import FLRW, FlatLambdaCDM, Flatw0waCDM

from skcosmo import Covariance
from skcosmo.datasets import HubbleDiagram, make_hubble_diagram

M_B = -19.4
Z = np.array([0.1, 0.2, 0.4, 0.6, 1.0, 1.4, 1.75])


class Emergent(FLRW):
    """Dark energy that is absent early on: its density is 1 − tanh log₁₀(1 + z)."""

    def w(self, z):
        return -1 - (1 + np.tanh(np.log10(1 + np.asarray(z)))) / (3 * np.log(10))

    def de_density_scale(self, z):
        return 1 - np.tanh(np.log10(1 + np.asarray(z)))


class Chaplygin(FLRW):
    """A Chaplygin gas, whose w rises from −0.9 today to that of matter near z = 1."""

    def w(self, z):
        return -0.9 / self.de_density_scale(z) ** 2

    def de_density_scale(self, z):
        return np.sqrt(0.9 + 0.1 * (1 + np.asarray(z)) ** 6)


class Thawing(FLRW):
    """A field that has only lately begun to roll: 1 + w = 0.2 a³, so w ≥ −1 throughout."""

    def w(self, z):
        return -1 + 0.2 / (1 + np.asarray(z)) ** 3

    def de_density_scale(self, z):
        return np.exp(0.2 * (1 - (1 + np.asarray(z)) ** -3.0))


class Rough(FLRW):
    """Flat, with any dark-energy density: a subclass gives its shape, up to a factor."""

    def shape(self, z):
        raise NotImplementedError

    def de_density_scale(self, z):
        return self.shape(np.asarray(z, dtype=float)) / self.shape(0.0)

    def w(self, z):
        z = np.asarray(z, dtype=float)
        slope = (self.shape(z + 1e-6) - self.shape(z - 1e-6)) / 2e-6
        return -1 + (1 + z) * slope / (3 * self.shape(z))


def rough(shape):
    """Return a universe whose dark-energy density goes as a function of z."""
    return type("Shaped", (Rough,), {"shape": staticmethod(shape)})(68.2, 0.302, 0.698, Ob0=0.048)


def bump(z, centre, width):
    return np.exp(-(((z - centre) / width) ** 2))


LCDM = FlatLambdaCDM(70, 0.3)
NAMED = {
    "ΛCDM": LCDM,
    "CPL (−1.5, 0.5)": Flatw0waCDM(70, 0.3, w0=-1.5, wa=0.5),
    "CPL (−0.75, −0.86)": Flatw0waCDM(70, 0.32, w0=-0.75, wa=-0.86),
}
#: The last two played no part in settling the defaults.
TRUTHS = {**NAMED, "emergent": Emergent(70, 0.3, 0.7), "Chaplygin": Chaplygin(70, 0.2, 0.8)}
#: For fits with the CMB. The second is DESI's best w₀w_a with DES's supernovae.
WITH_BARYONS = {
    "ΛCDM": FlatLambdaCDM(68.2, 0.302, Ob0=0.048),
    "w₀w_a": Flatw0waCDM(66.74, 0.3191, w0=-0.752, wa=-0.86, Ob0=0.05),
    "thawing": Thawing(66.5, 0.318, 0.682, Ob0=0.0505),
}
#: The dark-energy density, with features 0.3 or more wide in z.
SHAPES = {
    "sign change at 1.7": lambda z: np.tanh((1.7 - z) / 0.3),
    "step down at 0.6": lambda z: 1 - 0.15 * np.tanh((z - 0.6) / 0.3),
    "bump at 1": lambda z: 1 + 0.5 * bump(z, 1, 0.3),
    "waves of period 1": lambda z: 1 + 0.15 * np.sin(2 * np.pi * z),
    # These two played a part only in settling IofZRegressor's hatching.
    "sign change at 1.2": lambda z: np.tanh((1.2 - z) / 0.4),
    "waves in ln(1 + z)": lambda z: 1 + 0.25 * np.sin(12 * np.log1p(z)),
    # These played no part in settling anything.
    "step up at 1.3": lambda z: 1.4 + 0.4 * np.tanh((z - 1.3) / 0.3),
    "dip at 0.45": lambda z: 1 - 0.2 * bump(z, 0.45, 0.3),
    "sign change at 2": lambda z: np.tanh((2 - z) / 0.3),
    "step down at 1": lambda z: 1 - 0.3 * np.tanh((z - 1) / 0.3),
    "bump at 1.6": lambda z: 1 + 0.8 * bump(z, 1.6, 0.35),
    "waves of period 1.5": lambda z: 1 - 0.25 * np.sin(2 * np.pi * z / 1.5),
}


def enlarged(data, n_rows, n_systematics, size=0.002):
    """Return a ΛCDM survey with the redshifts and errors of ``data``, and smooth systematics."""
    rng = np.random.default_rng(0)
    rows = rng.integers(len(data), size=n_rows)
    z = data.z[rows] * rng.uniform(0.98, 1, n_rows)
    shifts = np.outer(np.log1p(z), rng.uniform(0, 6, n_systematics))
    shifts += rng.uniform(0, 6.3, n_systematics)
    np.cos(shifts, out=shifts)
    shifts *= size / np.sqrt(max(n_systematics, 1))
    cov = Covariance.from_errors(data.cov.errors[rows], shifts)
    magnitude = 0 if isinstance(data, HubbleDiagram) and data.kind == "distance modulus" else M_B
    return make_hubble_diagram(LCDM, z, cov, absolute_magnitude=magnitude, random_state=1)


def show(title, table):
    """Print a DataFrame as a Markdown table."""
    cells = table.map(lambda cell: f"{cell:.3g}" if isinstance(cell, float) else cell)
    print(f"\n## {title}\n\n{cells.to_markdown(index=False, disable_numparse=True)}", flush=True)


def save(display, stem):
    """Write a Display's figure as PDF and PNG."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    for suffix in (".pdf", ".png"):
        display.figure_.savefig(stem.with_suffix(suffix), dpi=130)
    plt.close(display.figure_)
