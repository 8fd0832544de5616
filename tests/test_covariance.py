import pickle
import threading
import tracemalloc

import numpy as np
import pytest
from astropy import units
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from skcosmo import Covariance, MagnitudeANN
from skcosmo._covariance import join
from skcosmo.datasets import Chronometers

N = 12


def forms():
    rng = np.random.default_rng(0)
    sigma, shifts = rng.uniform(0.5, 2, N), rng.normal(size=(N, 3))
    matrix = np.diag(sigma**2) + shifts @ shifts.T
    blocks = matrix.copy()
    blocks[:5, 5:] = blocks[5:, :5] = 0
    parts = [Covariance(matrix[:5, :5]), Covariance.from_errors(sigma[5:], shifts[5:])]
    return {
        "dense": (Covariance(matrix), matrix),
        "variances": (Covariance(sigma**2), np.diag(sigma**2)),
        "errors": (Covariance.from_errors(sigma), np.diag(sigma**2)),
        "low rank": (Covariance.from_errors(sigma, shifts), matrix),
        "blocks": (join(parts), blocks),
    }


each_form = pytest.mark.parametrize(("cov", "matrix"), forms().values(), ids=forms())


@each_form
@given(rows=st.lists(st.integers(0, N - 1), min_size=1, unique=True))
def test_slicing_equals_slicing_the_matrix(cov, matrix, rows):
    expected = matrix[np.ix_(rows, rows)]
    assert_allclose(np.asarray(cov[rows]), expected)
    assert_allclose(np.asarray(cov[np.array(rows), ...]), expected)
    residuals = np.cos(rows)
    assert_allclose(cov[rows].chi2(residuals), residuals @ np.linalg.solve(expected, residuals))


@each_form
def test_gram_equals_a_dense_solve(cov, matrix):
    design = np.vander(np.linspace(0, 1, N), 4)
    assert_allclose(cov.gram(design), design.T @ np.linalg.solve(matrix, design))
    assert_allclose(pickle.loads(pickle.dumps(cov)).gram(design), cov.gram(design))
    assert_allclose(cov.errors**2, matrix.diagonal())


@each_form
def test_gram_in_chunks_takes_a_function_that_is_not_thread_safe(cov, matrix, monkeypatch):
    monkeypatch.setattr("skcosmo._noise._CHUNK", 2)
    design, buffer, callers = np.vander(np.linspace(0, 1, N), 4), np.empty((N, 4)), set()

    def rows_of_design(rows):
        callers.add(threading.current_thread())
        return np.positive(design[rows], out=buffer[: len(design[rows])])

    assert_allclose(cov.gram(rows_of_design), design.T @ np.linalg.solve(matrix, design))
    assert callers == {threading.current_thread()}


@each_form
def test_samples_have_the_covariance(cov, matrix):
    white = np.linalg.solve(np.linalg.cholesky(matrix), cov.sample(20_000, 0).T)
    assert_allclose(np.cov(white), np.eye(N), atol=0.05)


def test_low_rank_is_never_made_dense():
    n = 100_000
    cov = Covariance.from_errors(np.ones(n), np.ones((n, 2)))
    tracemalloc.start()
    chi2 = cov[::2].chi2(np.ones(n // 2))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert chi2 == pytest.approx((n / 2) / (1 + n), rel=1e-5)
    assert peak < 20e6


def test_rounding_asymmetry_is_averaged():
    assert_allclose(
        np.asarray(Covariance([[1, 0.5 + 2e-8], [0.5, 1]]))[1, 0], 0.5 + 1e-8, rtol=1e-12
    )


@pytest.mark.parametrize("units", [1, np.logspace(-8, 8, 500)])
def test_one_wrong_entry_among_many_is_found(units):
    matrix = (np.eye(500) + 1) * np.outer(units, units)
    matrix[3, 400] *= 1.001
    with pytest.raises(ValueError, match=r"not symmetric: entry \(3, 400\)"):
        Covariance(matrix)


def test_later_changes_to_the_input_do_not_reach_it():
    matrix = np.array([[2.0, 1], [1, 2]])
    cov = Covariance(matrix)
    matrix[:] = 0
    assert cov.chi2([1, 1]) == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[1, 0.5], [0.1, 1]], r"not symmetric: entry \(., .\)"),
        ([[1, 2], [2, 1]], "not positive definite"),
        ([[1, 1], [1, 1]], "not positive definite"),
        ([[1, np.nan], [np.nan, 1]], "row 0, column 1"),
        ([1, 0, 1], "row 1"),
        (np.ones((2, 3)), "square"),
        (np.broadcast_to(1.0, (40_000, 40_000)), "limit of 30,000"),
    ],
)
def test_bad_matrices_are_refused(matrix, message):
    with pytest.raises(ValueError, match=message):
        Covariance(matrix)


@each_form
def test_whitening_and_scaling_equal_the_dense_matrix(cov, matrix):
    white = cov.whiten(np.eye(N))
    assert_allclose(white.T @ white, np.linalg.inv(matrix), atol=1e-12)
    assert_allclose(cov.scaled(3), 9 * matrix)


def test_errors_with_a_unit_are_not_taken_for_variances():
    with pytest.raises(ValueError, match="in Mpc, which is no square"):
        Covariance([5, 7] * units.Mpc)


def test_one_measurement_needs_no_lists():
    assert Chronometers(0.5, 90, 25).cov.errors.tolist() == [5]
    with pytest.raises(ValueError, match="has 1 rows, but the data have 2"):
        Chronometers([0.5, 1], [90, 120], 25)


def test_workers_get_the_rows_of_a_cut_and_not_the_whole_matrix(survey):
    terms = MagnitudeANN(probes=[survey[:20]]).fit(None, None).best_fit_.likelihood.terms
    assert len(pickle.dumps(terms)) < np.asarray(survey.cov).nbytes / 4
