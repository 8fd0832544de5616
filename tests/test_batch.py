"""A formula gives the same on a Batch as on each member, and its slopes are finite differences."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special
from scipy.integrate import quad

from skcosmo import _batch

MATRIX, MASK = np.arange(6.0).reshape(2, 3), np.array([True, False, True])


def in_place(v, s):
    total = 2 * v
    total *= s
    return total


def through_a_view(v, s):
    total = 2 * v
    part = total[:2]
    part += s
    return total


BATCHED = {
    "arithmetic": lambda v, s: (1 + s) * v / (2 - v) - s**2 + (-v) + 3 / s,
    "powers": lambda v, s: v**s + 2**v + np.sqrt(v) + MATRIX[0] ** (s + 1),
    "functions": lambda v, s: np.log10(v) + np.exp(s) * np.log(v) + abs(v - 2 * s),
    "any ufunc": lambda v, s: special.erf(v) + np.arctan2(v, s) + np.tanh(s) + np.cbrt(v),
    "branches": lambda v, s: np.where(v > s, v**2, 1.0) + np.clip(v, 0.41, s + 1) + (v < 0.5),
    "indices": lambda v, s: v[MASK] * v[[1, 0]] + v[-1] + v[::2] * s,
    "axes": lambda v, s: (v[:, None] * MATRIX.T * s).sum(axis=1) + v[..., None].sum(axis=-1),
    "sums": lambda v, s: v / np.mean(v) + np.sum(v * s) + v.mean(),
    "matrices": lambda v, s: MATRIX @ (v * s) + v @ MATRIX.T + v @ v + MATRIX[0] @ v,
    "joining": lambda v, s: np.concatenate([v, [1.0], np.stack([s, 2.0]), np.hstack([s, v[:1]])]),
    "constant": lambda v, _: np.ones_like(v) + len(v),
    "in place": in_place,
}
ONE_AT_A_TIME = {
    "if": lambda v, s: v * s if s > 0.5 else v + s,
    "math": lambda v, s: v * math.sin(s),
    "quad": lambda v, s: [quad(lambda t: math.exp(s * t), 0, top)[0] for top in v],
    "array": lambda v, s: np.array([v[0] * s, v[1]]),
    "interp": lambda v, s: np.interp([0.5, 1.5], [0, 1, 2], v * s),
    "view": through_a_view,
}


@pytest.mark.parametrize("name", [*BATCHED, *ONE_AT_A_TIME])
@given(seed=st.integers(0, 10**6), n_members=st.sampled_from([1, 2, 3, 7]))
def test_values_and_slopes(name, seed, n_members):
    function, calls = (BATCHED | ONE_AT_A_TIME)[name], []
    points = np.random.default_rng(seed).uniform(0.1, 1, (n_members, 4))

    def formula(inputs):
        calls.append(1)
        return function(inputs["v"], inputs["s"])

    values, slopes = _batch.linearize(formula, {"v": points[:, :3], "s": points[:, 3]}, "vs")
    assert (len(calls) == 1) == (name in BATCHED)

    def plain(point):
        return np.asarray(function(point[:3], point[3]))

    for point, value, slope in zip(points, values, slopes, strict=True):
        assert_allclose(value, plain(point), rtol=1e-13)
        differences = [(plain(point + h) - plain(point - h)) / 2e-6 for h in 1e-6 * np.eye(4)]
        assert_allclose(slope, np.transpose(differences), rtol=1e-5, atol=1e-6)


def test_a_fault_in_a_formula_shows_as_it_would_with_plain_arrays():
    with pytest.raises(ValueError, match=r"shapes \(3,\) \(2,\)"):
        _batch.evaluate(lambda inputs: inputs["v"] + np.ones(2), {"v": np.ones((2, 3))})
    with pytest.raises(IndexError, match="too many indices"):
        _batch.evaluate(lambda inputs: inputs["v"][0, 0], {"v": np.ones((2, 3))})
