"""A small, seeded version of benchmarks/calibration.py. Bounds allow for its few mocks."""

import numpy as np
import pytest
from astropy.cosmology import Flatw0waCDM

import skcosmo as sk
from skcosmo import datasets
from skcosmo.validation import coverage, evolution_test, lcdm_test

N = 100
Z = [0.1, 0.2, 0.4, 0.6, 1.0, 1.4, 1.75]
CPL = Flatw0waCDM(70, 0.32, w0=-0.75, wa=-0.86)
SUPERNOVAE = datasets.load_pantheon_plus_compressed()


def within(shares, low, high, n=N):
    """Tell whether shares of n mocks fit true ones between the bounds, to 2.5σ."""
    low, high = (p + sign * 2.5 * np.sqrt(p * (1 - p) / n) for p, sign in ((low, -1), (high, 1)))
    return np.all((low <= shares) & (shares <= high))


@pytest.mark.parametrize("kind", [sk.BootstrapRegressor, sk.MCDropoutRegressor])
def test_bands_on_m_and_h_cover(kind):
    table = coverage(
        kind(None, 60), SUPERNOVAE, CPL, ["m", "H"], Z, n_mocks=N, random_state=0
    ).table
    assert within(table["coverage_68"], 0.6, 0.8)
    assert within(table["coverage_95"], 0.9, 0.98)
    assert table["coverage_95"].mean() < 0.99
    assert 0.6 < table["coverage_68"].mean() < 0.8
    assert (
        (table["rms"] / table["truth"])[-3:]
        < np.array([0.05, 0.09, 0.125]) * (1 + 2.5 / np.sqrt(2 * N))
    ).all()


def test_absolute_magnitude_has_unit_pulls_and_a_constant_one_is_seldom_rejected(lcdm):
    pulls, layers, pvalues = [], [], []
    for rng in map(np.random.default_rng, range(N)):
        sn, cc = (
            datasets.make_mock(lcdm, like, random_state=rng)
            for like in (SUPERNOVAE, datasets.load_chronometers())
        )
        inference = sk.AbsoluteMagnitudeInference(
            sk.BootstrapRegressor(None, 60), cc, random_state=rng
        )
        table = inference.fit(sn.X, sn.y, cov=sn.cov).layer_bins()
        pulls.append((inference.absolute_magnitude_ + 19.4) / inference.absolute_magnitude_std_)
        layers.append((table["lower"] < -19.4) & (table["upper"] > -19.4))
        pvalues.append(evolution_test(inference, sn.X, sn.y, cov=sn.cov, random_state=rng).pvalue)
    assert abs(np.mean(pulls)) < 2.5 / np.sqrt(N)
    assert 0.8 < np.std(pulls) < 1.2
    assert within(np.mean(layers, axis=0), 0.6, 0.8)
    assert within(np.mean(np.less(pvalues, 0.05)), 0.05, 0.05)
    assert 0.4 < np.mean(pvalues) < 0.6


def test_bands_on_the_integral_cover():
    model, data = (
        sk.BootstrapRegressor(sk.IofZRegressor(0.32), 40),
        datasets.load_pantheon_quasars_compressed(),
    )
    table = coverage(model, data, CPL, "I", [0.2, 0.6, 1, 1.5, 2], n_mocks=N, random_state=0).table
    assert within(table["coverage_68"], 0.58, 0.8)
    assert table["pull_std"].between(0.7, 1.35).all()


def test_true_lcdm_gives_uniform_pvalues(lcdm):
    mocks = (datasets.make_mock(lcdm, SUPERNOVAE, random_state=seed) for seed in range(N))
    pvalues = [
        lcdm_test(sk.MagnitudeANN(), d.X, d.y, cov=d.cov, n_mocks=39, random_state=i).pvalue
        for i, d in enumerate(mocks)
    ]
    assert within(np.mean(np.less_equal(pvalues, 0.05)), 0.05, 0.05)
    assert 0.42 < np.mean(pvalues) < 0.6


@pytest.mark.filterwarnings("ignore:The data disagree")  # with a step in M_B, they do
def test_the_appendix_mocks_give_their_magnitude_and_their_steps_sign():
    def infer(step, seed):
        sn, cc = datasets.make_magnitude_mocks(
            step=step, z=np.geomspace(0.01, 2.2, 1500), random_state=seed
        )
        return sk.AbsoluteMagnitudeInference(
            sk.BootstrapRegressor(None, 60), cc, random_state=seed
        ).fit(sn.X, sn.y, cov=sn.cov)

    constant = [infer(False, seed).absolute_magnitude_ for seed in range(20)]
    assert np.mean(constant) == pytest.approx(-19.4, abs=3 * np.std(constant) / np.sqrt(20))
    layers = np.mean([infer(True, seed).layer_bins()["M_B"] for seed in range(10)], axis=0)
    assert layers[0] > layers[1] + 0.05
