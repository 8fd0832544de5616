import os
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from hypothesis import settings

from skcosmo import Covariance, datasets
from skcosmo.datasets._download import REGISTRY, fetch

matplotlib.use("Agg")
settings.register_profile("quick", max_examples=12, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def downloads():
    """Skip unless SKCOSMO_DATA holds every release: the tests never use the network."""
    folder = os.environ.get("SKCOSMO_DATA")
    if not folder or not all(Path(folder, name).exists() for name in REGISTRY):
        pytest.skip("needs the full catalogues in SKCOSMO_DATA")
    return Path(folder).resolve()


@pytest.fixture(autouse=True)
def _no_catalogue_without_downloads(request, monkeypatch):
    """Fail a test that would download on a machine which lacks the catalogues."""

    def checked(name):
        assert "downloads" in request.fixturenames, "This test needs the fixture downloads."
        return fetch(name)

    monkeypatch.setattr("skcosmo.datasets._releases.fetch", checked)


@pytest.fixture(scope="session")
def pantheon_plus(downloads):  # noqa: ARG001
    return datasets.fetch_pantheon_plus()


@pytest.fixture(scope="session")
def pantheon_quasars(downloads):  # noqa: ARG001
    return datasets.fetch_pantheon_quasars()


@pytest.fixture(scope="session")
def lcdm():
    return FlatLambdaCDM(70, 0.3)


@pytest.fixture(scope="session")
def survey(lcdm):
    """150 mock supernovae, unsorted, with a dense covariance."""
    rng = np.random.default_rng(0)
    z = rng.permutation(np.geomspace(0.015, 2.1, 150))
    drift = 0.04**2 * np.exp(-abs(z[:, None] - z) / 0.3)
    cov = Covariance(np.diag(rng.uniform(0.05, 0.2, len(z)) ** 2) + drift)
    return datasets.make_hubble_diagram(lcdm, z, cov, random_state=1)


@pytest.fixture(scope="session")
def chronometers(lcdm):
    return datasets.make_mock(lcdm, datasets.load_chronometers(), random_state=2)


@pytest.fixture(scope="session")
def bao(lcdm):
    """A DESI-like mock, with 1.5% errors."""
    z = np.array([0.3, 0.5, 0.5, 0.9, 0.9, 1.4, 1.4, 2.3, 2.3])
    labels = ["D_V", *["D_M", "D_H"] * 3, "D_H", "D_M"]
    exact = datasets.make_mock(lcdm, datasets.BAO(z, z, z, labels), noise=False)
    like = datasets.BAO(z, exact.y, (0.015 * exact.y) ** 2, labels)
    return datasets.make_mock(lcdm, like, random_state=3)
