from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest
from astropy.cosmology import Flatw0waCDM
from numpy.testing import assert_allclose, assert_array_equal

from skcosmo.datasets import (
    compress,
    concatenate,
    load_chronometers,
    load_pantheon_plus_compressed,
    load_pantheon_quasars_compressed,
    make_hubble_diagram,
    make_magnitude_mocks,
    make_mock,
)


def test_data_sets_are_immutable(survey):
    with pytest.raises(FrozenInstanceError):
        survey.y = survey.y + 1
    with pytest.raises(ValueError, match="read-only"):
        survey.y[0] = 0


def test_cutting_and_joining_again_restores_the_correlations(survey):
    low = survey.z < 0.3
    joined, order = concatenate([survey[low], survey[~low]]), np.argsort(~low, kind="stable")
    assert_array_equal(joined.y, survey.y[order])
    assert_array_equal(joined.cov, np.asarray(survey.cov)[np.ix_(order, order)])


def test_different_data_sets_join_as_independent(survey, lcdm):
    other = make_hubble_diagram(lcdm, [0.5, 3], [0.1, 0.2], random_state=0)
    matrix = np.asarray(concatenate([other, survey]).cov)
    assert_allclose(matrix[:2], np.eye(2, 152) * [[0.01], [0.04]])
    assert_array_equal(matrix[2:, 2:], survey.cov)


def test_shared_objects_and_mixed_kinds_are_refused(survey):
    plus, quasars = load_pantheon_plus_compressed(), load_pantheon_quasars_compressed()
    named = [
        replace(survey[i : i + 2], cov=[1, 1], groups=["a", name])
        for i, name in ((0, "b"), (2, "c"))
    ]
    for parts in ([survey[:10], survey[5:]], [plus.to_distance_modulus(-19.35), quasars], named):
        with pytest.raises(ValueError, match="allow_overlap=True"):
            concatenate(parts)
    assert len(concatenate(named, allow_overlap=True)) == 4
    with pytest.raises(ValueError, match="to_distance_modulus"):
        concatenate([survey, quasars])
    with pytest.raises(ValueError, match="probes="):
        concatenate([survey, load_chronometers()])


def test_chronometers_have_their_correlated_systematics():
    matrix = np.asarray(load_chronometers().cov)
    assert matrix.shape == (32, 32)
    assert matrix[4, 5] == pytest.approx(75 * 75 * (0.0047**2 + 0.054**2))
    assert matrix[0, 5] == 0


def test_compression_keeps_differences_in_chi2(survey, lcdm):
    nodes = compress(survey, 16)
    assert_allclose(nodes.z[[0, -1]], [survey.z.min(), survey.z.max()])

    def gain(data):
        first, second = (
            make_mock(u, data, noise=False).y for u in (lcdm, Flatw0waCDM(68, 0.2, w0=-0.7))
        )
        return data.cov.chi2(data.y - first) - data.cov.chi2(data.y - second)

    assert gain(nodes) == pytest.approx(gain(survey), abs=2e-3)


def test_large_mocks_equal_astropy():
    universe, z = Flatw0waCDM(70, 0.3, w0=-1.5, wa=0.5), np.geomspace(0.001, 8, 700)
    mock = make_hubble_diagram(universe, z, 0.1, absolute_magnitude=0, noise=False)
    assert_allclose(mock.y, universe.distmod(z).value, atol=1e-8, rtol=0)
    assert mock.kind == "distance modulus"


def test_the_appendix_mocks(lcdm):
    z = np.linspace(0.02, 1, 4000)
    sn, cc = make_magnitude_mocks(step=True, z=z, random_state=0)
    magnitude = sn.y - lcdm.distmod(z).value
    assert_allclose(
        [magnitude[z < 0.5].mean(), magnitude[z >= 0.5].mean()], [-19.2, -19.4], atol=0.03
    )
    assert_allclose(cc.cov.errors, 0.02 * lcdm.H(cc.z).value)
