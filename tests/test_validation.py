import tracemalloc
from dataclasses import replace

import joblib
import numpy as np
import pytest
from astropy.cosmology import Flatw0waCDM
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import quad
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skcosmo import AbsoluteMagnitudeInference, BootstrapRegressor, IofZRegressor, MagnitudeANN
from skcosmo.datasets import Chronometers, GaussianPrior, make_hubble_diagram, make_mock
from skcosmo.metrics import delta_lcdm, distance_response
from skcosmo.validation import _gains, coverage, delta_lcdm_reference, evolution_test, lcdm_test

PHANTOM = Flatw0waCDM(70, 0.3, w0=-2.5, wa=4)


def powers(X):
    return np.column_stack([np.log(X), X, X**2, X**3])


POLYNOMIAL = make_pipeline(FunctionTransformer(powers), LinearRegression())


def test_coverage_tells_right_error_bars_from_wrong_ones(lcdm):
    data = Chronometers(np.linspace(0, 2, 30), np.ones(30), np.full(30, 25.0))
    for alpha, low, high in ((25, 0.6, 0.77), (25 / 9, 0.18, 0.35)):
        process = GaussianProcessRegressor(1e4 * DotProduct() ** 3, alpha=alpha, optimizer=None)
        table = coverage(process, data, lcdm, z=[0.5, 1.5], n_mocks=200, random_state=0).table
        assert table["coverage_68"].between(low, high).all()
        assert_allclose(table["truth"], lcdm.H([0.5, 1.5]).value)


def test_coverage_derives_h_from_another_librarys_magnitudes(lcdm, survey):
    result = coverage(
        BootstrapRegressor(POLYNOMIAL, 5), survey, lcdm, "H", [0.3], n_mocks=8, random_state=0
    )
    assert result.table["rms"][0] < 0.06 * result.table["truth"][0]


def test_coverage_simulates_the_probes_too(lcdm, survey, bao):
    network = MagnitudeANN(probes=[bao, GaussianPrior("H0", 50, 2)])
    table = coverage(
        BootstrapRegressor(network, 30),
        survey,
        lcdm,
        ["H0", "r_d", "w"],
        [0.3],
        sound_horizon=120,
        n_mocks=30,
        random_state=0,
    ).table
    assert table["truth"].tolist() == [70, 120, -1]
    assert table["rms"][0] == pytest.approx(2, rel=0.4)
    assert (abs(table["pull_mean"]) < 0.6).all()


@pytest.mark.parametrize(
    "model",
    [MagnitudeANN(), BootstrapRegressor(IofZRegressor()), POLYNOMIAL],
    ids=["m", "I", "other"],
)
def test_lcdm_is_kept_when_true_and_rejected_when_far_off(survey, model):
    kept = lcdm_test(model, survey.X, survey.y, cov=survey.cov, n_mocks=39, random_state=0)
    assert kept.pvalue == (1 + np.sum(kept.null_distribution >= kept.statistic)) / 40 > 0.05
    assert "not rejected" in str(kept)
    data = make_mock(PHANTOM, survey, random_state=0)
    rejected = lcdm_test(model, data.X, data.y, cov=data.cov, n_mocks=39, random_state=0)
    assert rejected.is_bound
    assert "p ≤ 0.025" in str(rejected)
    assert "σ" not in str(rejected)


def test_batched_mocks_have_the_distribution_of_whole_refits(survey, chronometers, bao):
    model = MagnitudeANN(probes=[chronometers, bao, GaussianPrior("r_d", 147, 1)])
    batched = lcdm_test(model, survey.X, survey.y, cov=survey.cov, random_state=0).null_distribution
    search = GridSearchCV(model, {"prior_scale": [1]}, cv=ShuffleSplit(1, random_state=0))
    refitted = lcdm_test(
        search, survey.X, survey.y, cov=survey.cov, n_mocks=80, random_state=0
    ).null_distribution
    assert refitted.mean() == pytest.approx(batched.mean(), abs=3.5 * batched.std() / np.sqrt(80))


def test_distance_response_is_the_derivative_of_the_distance():
    def distance(z, shift):
        return quad(lambda t: (0.25 * (1 + t) ** 3 + 0.75 * np.exp(3 * shift)) ** -0.5, 0, z)[0]

    expected = [(distance(z, 1e-5) - distance(z, -1e-5)) / 2e-5 for z in (0.1, 1, 6)]
    assert_allclose(distance_response([0.1, 1, 6], 0.25), expected, rtol=1e-6)


def test_delta_lcdm_is_the_mean_shift_of_the_distances_over_their_error(lcdm, survey):
    data = make_mock(
        Flatw0waCDM(70, 0.3, w0=-0.95, wa=0),
        replace(survey, cov=survey.cov.errors**2 / 100),
        noise=False,
    )
    model = BootstrapRegressor(IofZRegressor(), 50, random_state=0).fit(
        data.X, data.y, cov=data.cov
    )
    distance = model.reconstruct(data.z, "D")
    pulls = (
        distance.mean - (lcdm.comoving_distance(data.z) / lcdm.hubble_distance).value
    ) / distance.std
    assert delta_lcdm(model, data.X) == pytest.approx(pulls.mean(), rel=0.05)
    assert delta_lcdm(model, data.X, z_range=(1, 3)) == pytest.approx(
        pulls[data.z > 1].mean(), rel=0.05
    )
    many = np.tile(data.z, 200_000 // len(data))
    tracemalloc.start()
    of_many = delta_lcdm(model, many)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert of_many == pytest.approx(delta_lcdm(model, data.X), rel=1e-8)
    assert peak < 20 * many.nbytes


@pytest.mark.parametrize("w0", [-0.6, -1, -1.5])
def test_delta_lcdm_is_tested_on_both_sides(survey, w0):
    # ΛCDM absorbs most of a change in w, but the estimator's fixed Ω_m does not.
    data = make_mock(Flatw0waCDM(70, 0.3, w0=w0, wa=0), survey, random_state=1)
    model = BootstrapRegressor(IofZRegressor(0.3), 20)
    options = {"statistic": "delta_lcdm", "n_mocks": 19, "random_state": 0}
    result = lcdm_test(model, data.X, data.y, cov=data.cov, **options)
    if w0 != -1:
        assert np.sign(result.statistic) == np.sign(-1 - w0)
    below = np.sum(result.null_distribution <= result.statistic)
    assert result.pvalue == min(1, 2 * (1 + min(below, 19 - below)) / 20)
    for extreme in (-99, 99):
        assert replace(result, statistic=extreme).pvalue == 0.1
    assert replace(result, statistic=np.median(result.null_distribution)).pvalue == 1
    assert 0.3 < result.null_distribution.std() < 2


def test_reference_band_is_centred_on_zero_at_the_true_density(lcdm, survey):
    model = BootstrapRegressor(IofZRegressor(), 10)
    band = delta_lcdm_reference(
        model,
        survey.X,
        lcdm,
        errors=[0.05],
        omega_m=[0.3],
        z_ranges=[(0, 1), (1, 3)],
        n_mocks=12,
        random_state=0,
    )
    assert band["z_low"].tolist() == [0, 1]
    assert (abs(band["mean"]) < band["std"]).all()


@pytest.mark.filterwarnings("ignore:The data disagree")  # with a step in M_B, they do
def test_evolution_test_finds_a_sharp_step_in_the_joint_fit(lcdm, chronometers):
    z = np.linspace(0.02, 1.6, 600)
    data = make_hubble_diagram(
        lcdm, z, 0.1, absolute_magnitude=lambda z: -19.4 + 0.2 * (z < 0.7), random_state=0
    )
    inference = AbsoluteMagnitudeInference(chronometers=chronometers)
    found = evolution_test(
        inference, data.X, data.y, cov=data.cov, steps="search", method="joint", random_state=0
    )
    assert found.is_bound
    assert found.step_redshift == pytest.approx(0.7)


def test_evolution_test_pays_for_its_search(survey, chronometers):
    inference = AbsoluteMagnitudeInference(chronometers=chronometers)

    def run(steps):
        return evolution_test(
            inference, survey.X, survey.y, cov=survey.cov, steps=steps, random_state=0
        )

    searched = run("search")
    fixed = run([searched.step_redshift])
    assert searched.statistic == pytest.approx(fixed.statistic)
    assert searched.pvalue > fixed.pvalue
    assert fixed.null_distribution.mean() == pytest.approx(1, abs=0.05)
    assert run(None).null_distribution.mean() == pytest.approx(3, abs=0.1)
    with pytest.raises(ValueError, match="is empty"):
        run([2.5])


def test_an_interrupted_campaign_resumes(survey, tmp_path, monkeypatch):
    def run(y=survey.y, **options):
        return lcdm_test(
            MagnitudeANN(),
            survey.X,
            y,
            cov=survey.cov,
            n_mocks=1600,
            n_jobs=1,
            random_state=0,
            **options,
        ).null_distribution

    expected, original, calls = run(), _gains.Gains.of_plain, []

    def counted(gains, size, seeds):
        calls.extend([1] * (len(seeds) > 1))
        if len(calls) == 2 and len(seeds) > 1:
            raise KeyboardInterrupt
        return original(gains, size, seeds)

    monkeypatch.setattr(_gains.Gains, "of_plain", counted)
    with pytest.raises(KeyboardInterrupt):
        run(checkpoint=tmp_path)
    assert_array_equal(run(checkpoint=tmp_path), expected)
    assert len(calls) == 5  # four chunks, of which one was cut off
    assert not np.array_equal(run(survey.y + 0.1 * survey.z, checkpoint=tmp_path), expected)


def test_results_do_not_depend_on_the_backend(lcdm, survey):
    distributed = pytest.importorskip("distributed")

    def run():
        table = coverage(
            BootstrapRegressor(None, 5), survey, lcdm, n_mocks=12, n_jobs=2, random_state=0
        ).table
        test = lcdm_test(
            MagnitudeANN(),
            survey.X,
            survey.y,
            cov=survey.cov,
            n_mocks=300,
            n_jobs=2,
            random_state=0,
        )
        model = BootstrapRegressor(None, 300, n_jobs=2, random_state=0).fit(
            survey.X, survey.y, cov=survey.cov
        )
        return np.concatenate([table["rms"], test.null_distribution, model.chi2_])

    with joblib.parallel_config(backend="sequential"):
        expected = run()
    assert_allclose(run(), expected, rtol=1e-9)
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        assert_allclose(run(), expected, rtol=1e-9)
