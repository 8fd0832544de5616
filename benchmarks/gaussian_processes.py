"""Gaussian processes to compare calibration with. Both use the full covariance."""

from itertools import product

import numpy as np
from common import M_B
from sklearn.base import BaseEstimator

from skcosmo import Draws
from skcosmo._hubble_law import MAG, hubble_law, hubble_rate

N_DRAWS = 500


def squared_exponential(r):
    return np.exp(-(r**2) / 2)


def matern_7_2(r):
    r = np.sqrt(7) * abs(r)
    return (1 + r + 2 * r**2 / 5 + r**3 / 15) * np.exp(-r)


class Process(BaseEstimator):
    """Draws of a transformed magnitude, with hyperparameters on a grid."""

    def __init__(self, random_state=None):
        self.random_state = random_state

    def fit(self, X, y, cov):
        self.x_, self.y_, slope = self.transform(X[:, 0], y)
        self.cov_ = np.asarray(cov) * np.outer(slope, slope)
        total = np.array([self.kernel(self.x_, *h) for h in self.grid]) + self.cov_
        misfit = np.linalg.solve(total, self.y_[:, None])[..., 0] @ self.y_
        evidence = -0.5 * (misfit + np.linalg.slogdet(total)[1])
        self.weights_ = self.weigh(np.exp(evidence - evidence.max()))
        return self

    def reconstruct(self, z, quantity):
        rng, n, step = np.random.default_rng(self.random_state), len(self.x_), 3e-3
        at = np.concatenate([z - step, z, z + step])
        x, draws = np.append(self.x_, self.transform(at, 0 * at)[0]), []
        for h, count in zip(self.grid, rng.multinomial(N_DRAWS, self.weights_), strict=True):
            if count:
                kernel = self.kernel(x, *h)
                gain = np.linalg.solve(kernel[:n, :n] + self.cov_, kernel[:n, n:]).T
                cov = kernel[n:, n:] - gain @ kernel[:n, n:]
                draws.append(
                    rng.multivariate_normal(
                        gain @ self.y_, cov, count, check_valid="ignore", method="eigh"
                    )
                )
        below, m, above = np.hsplit(self.magnitude(at, np.vstack(draws)), 3)
        slope = (above - hubble_law(z + step) - below + hubble_law(z - step)) / (2 * step)
        slope += MAG * (1 + 1 / np.log1p(z)) / (1 + z)
        samples = m if quantity == "m" else hubble_rate(z, m - M_B, slope)
        return Draws(z, samples, quantity, "", np.zeros(len(z), bool))


class UsualProcess(Process):
    """A squared exponential on the comoving distance against z, at maximum evidence."""

    grid = tuple(product(np.geomspace(0.3, 30, 20), np.geomspace(0.3, 15, 20)))

    def transform(self, z, m):
        distance = np.exp((m - 23.8) / MAG) / (1 + z)
        return z, distance, distance / MAG

    def magnitude(self, z, distance):
        return MAG * np.log((1 + z) * distance) + 23.8

    def kernel(self, x, amplitude, length):
        return amplitude**2 * squared_exponential((x[:, None] - x) / length)

    def weigh(self, evidence):
        return (np.arange(len(evidence)) == evidence.argmax()).astype(float)


class MarginalizedProcess(Process):
    """A Matérn 7/2 about a free line, on m minus the Hubble law, averaged over hyperparameters.

    The shortest length and the least amplitude are bounded, since the evidence alone favours
    curves so smooth that the bands are too narrow.
    """

    grid = tuple(product(np.geomspace(0.5, 3, 5), np.geomspace(1, 3, 5)))

    def transform(self, z, m):
        return np.log1p(z), m - hubble_law(z) - 23.8, np.ones(len(z))

    def magnitude(self, z, remainder):
        return remainder + hubble_law(z) + 23.8

    def kernel(self, x, amplitude, length):
        return amplitude**2 * matern_7_2((x[:, None] - x) / length) + 1 + 4 * np.outer(x, x)

    def weigh(self, evidence):
        return evidence / evidence.sum()
