import pickle
import tracemalloc

import joblib
import numpy as np
import pytest
import torch
from astropy.cosmology import Flatw0waCDM
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from skorch.callbacks import Callback, EarlyStopping

from skcosmo import (
    AbsoluteMagnitudeInference,
    BootstrapRegressor,
    Covariance,
    IofZRegressor,
    MagnitudeANN,
    MCDropoutRegressor,
    omega_m_scan,
    preset,
)
from skcosmo._engine import GaussNewton
from skcosmo.datasets import make_hubble_diagram, make_mock

Z = np.array([[0.05], [0.4], [1.0]])


@pytest.fixture(scope="module")
def independent(lcdm):
    return make_hubble_diagram(lcdm, np.linspace(0.02, 1.5, 400), 0.1, random_state=0)


def fit(model, data):
    return model.fit(data.X, data.y, cov=data.cov)


@pytest.mark.parametrize("resampling", ["perturb", "rows"])
def test_bootstrap_of_a_polynomial_has_the_closed_form_errors(resampling):
    z = np.linspace(0, 2, 300)
    y = 1 + 2 * z - z**2 + np.random.default_rng(0).normal(0, 0.1, len(z))
    quadratic = make_pipeline(PolynomialFeatures(2), LinearRegression())
    model = BootstrapRegressor(quadratic, 300, resampling=resampling, random_state=0)
    model.fit(z[:, None], y, cov=np.full(len(z), 0.01))
    design = np.vander(z, 3)
    cov = 0.01 * np.linalg.inv(design.T @ design)
    slopes = np.column_stack([2 * Z, np.ones(3), np.zeros(3)])
    for predict, rows in (
        (model.predict, np.vander(Z[:, 0], 3)),
        (model.predict_derivative, slopes),
    ):
        mean, std = predict(Z, return_std=True)
        assert_allclose(std, np.sqrt((rows @ cov @ rows.T).diagonal()), rtol=0.2)
        assert (abs(mean - rows @ np.polyfit(z, y, 2)) < 0.3 * std).all()
    with pytest.raises(ValueError, match="another library's regressor"):
        model.reconstruct(Z, "I")


def test_all_ways_of_resampling_agree_on_independent_data(independent):
    models = BootstrapRegressor(), BootstrapRegressor(resampling="rows"), MCDropoutRegressor()
    errors = [
        fit(m.set_params(random_state=0), independent).predict(Z, return_std=True)[1]
        for m in models
    ]
    unknown = BootstrapRegressor(random_state=0).fit(independent.X, independent.y)
    for error in (*errors[1:], unknown.predict(Z, return_std=True)[1]):
        assert_allclose(error, errors[0], rtol=0.3)


def test_correlated_rows_cannot_be_resampled(survey):
    with pytest.raises(ValueError, match="resampling='perturb'"):
        fit(BootstrapRegressor(resampling="rows"), survey)


def test_a_shared_systematic_goes_into_the_error_of_m_but_not_of_its_slope(independent):
    cov = Covariance.from_errors(independent.cov.errors, np.full(len(independent), 0.5))
    shared = BootstrapRegressor(random_state=0).fit(independent.X, independent.y, cov=cov)
    plain = fit(BootstrapRegressor(random_state=0), independent)
    assert_allclose(shared.predict(Z, return_std=True)[1], 0.5, rtol=0.02)
    slopes = [model.predict_derivative(Z, return_std=True)[1] for model in (shared, plain)]
    assert_allclose(*slopes, rtol=0.1)


@pytest.mark.parametrize("kind", [BootstrapRegressor, MCDropoutRegressor])
def test_bands_widen_beyond_the_data_and_then_stop(independent, kind):
    model = fit(kind(random_state=0), independent)
    std = model.predict([[1], [1.5], [2], [4], [8]], return_std=True)[1]
    assert (np.diff(std) > 0).all()
    assert std[-1] > 10 * std[0]
    with pytest.raises(ValueError, match="at most 24"):
        model.predict([[30]])


def test_results_do_not_depend_on_n_jobs(survey):
    draws = [
        fit(BootstrapRegressor(None, 300, n_jobs=n, random_state=0), survey).reconstruct(Z, "m")
        for n in (1, 2)
    ]
    assert_array_equal(draws[0].samples, draws[1].samples)


def test_prediction_memory_does_not_grow_as_members_times_rows(survey):
    model, z = (
        fit(BootstrapRegressor(random_state=0), survey),
        np.linspace(0.01, 2, 100_000)[:, None],
    )
    tracemalloc.start()
    model.predict(z, return_std=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200 * len(z) * 8 / 5


def test_stalled_members_are_restarted_or_left_out(survey, monkeypatch):
    train, calls = GaussNewton.train, []

    def stall_the_first(solver, members, *rest):
        trained = train(solver, members, *rest)
        if len(members) > 1:
            trained.members.parameters[0] += 5
            trained.misfits[0] += 1e4
        calls.append(len(members))
        return trained

    monkeypatch.setattr(GaussNewton, "train", stall_the_first)
    model = fit(BootstrapRegressor(None, 20, random_state=0), survey)
    assert calls == [1, 20, 1]
    assert len(model.chi2_) == 20
    assert model.predict(Z, return_std=True)[1].max() < 0.1

    def always(solver, members, *rest):
        trained = train(solver, members, *rest)
        trained.converged[0] = not calls
        calls.append(len(members))
        return trained

    calls = []
    monkeypatch.setattr(GaussNewton, "train", always)
    with pytest.warns(
        ConvergenceWarning, match="1 of 20 members did not converge, and were left out"
    ):
        assert len(fit(BootstrapRegressor(None, 20, random_state=0), survey).chi2_) == 19


def test_convergence_is_reported(survey):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = fit(MagnitudeANN(max_iter=1), survey)
    assert (model.n_iter_, model.converged_) == (1, False)
    model = fit(MagnitudeANN(random_state=0), survey)
    assert model.converged_
    assert model.n_iter_ == len(model.loss_curve_) < 20


class Interrupt(Callback):
    def on_epoch_end(self, net, **_):
        if len(net.history) == 2:
            raise KeyboardInterrupt


@pytest.mark.parametrize("solver", ["gauss-newton", "adam"])
@pytest.mark.parametrize(
    "wrap",
    [lambda n: n, BootstrapRegressor, lambda n: AbsoluteMagnitudeInference(MCDropoutRegressor(n))],
)
def test_ctrl_c_leaves_no_half_fitted_estimator(survey, wrap, solver):
    model, threads = (
        wrap(MagnitudeANN(solver=solver, callbacks=[Interrupt()])),
        torch.get_num_threads(),
    )
    with pytest.raises(KeyboardInterrupt):
        fit(model, survey)
    with pytest.raises(NotFittedError):
        model.reconstruct(Z, "m")
    assert torch.get_num_threads() == threads


def test_a_failed_refit_keeps_the_earlier_fit(survey):
    model = fit(MagnitudeANN(), survey)
    before = model.predict(Z)
    with pytest.raises(KeyboardInterrupt):
        fit(model.set_params(callbacks=[Interrupt()]), survey[:50])
    assert_array_equal(model.predict(Z), before)


def test_skorch_early_stopping_is_no_interruption(survey):
    rule = EarlyStopping("train_loss", patience=2, threshold=0.5)
    assert fit(MagnitudeANN(solver="adam", callbacks=[rule], random_state=0), survey).n_iter_ < 10


@pytest.mark.parametrize(
    "model",
    [IofZRegressor(), BootstrapRegressor(), MCDropoutRegressor(), AbsoluteMagnitudeInference()],
    ids=repr,
)
def test_pickle_and_joblib_keep_predictions(survey, model, tmp_path):
    fit(model, survey)
    joblib.dump(model, tmp_path / "model")
    for copy in (pickle.loads(pickle.dumps(model)), joblib.load(tmp_path / "model")):
        assert_array_equal(
            copy.reconstruct(Z, "dm/dz").samples, model.reconstruct(Z, "dm/dz").samples
        )


def test_scan_equals_separate_fits_and_penalises_too_much_matter(survey):
    model = BootstrapRegressor(IofZRegressor(), 60, random_state=0)
    scan = omega_m_scan(model, survey.X, survey.y, cov=survey.cov, omega_m=[0.2, 0.3, 0.7])
    for omega_m, together in zip(scan.omega_m[:2], scan.estimators, strict=False):
        alone = fit(model.set_params(estimator__omega_m=omega_m), survey).reconstruct(Z, "I")
        assert (abs(together.reconstruct(Z, "I").median - alone.median) < 0.5 * alone.std).all()
    assert scan.loss[2] > scan.loss[1] + 5
    assert scan.best_estimator.estimator_.omega_m < 0.7


@pytest.mark.parametrize("batch_size", [None, 50])
def test_adam_reaches_the_gauss_newton_fit(survey, batch_size):
    adam = fit(
        MagnitudeANN(solver="adam", batch_size=batch_size, max_iter=300, random_state=0), survey
    )
    assert adam.chi2_ == pytest.approx(fit(MagnitudeANN(random_state=0), survey).chi2_, abs=5)


@pytest.mark.parametrize("resampling", ["perturb", "rows"])
def test_adam_members_see_their_own_data(independent, resampling):
    # Adam has no prior, so its errors lie between those of a stiff and a loose polynomial.
    network = MagnitudeANN(solver="adam", batch_size=200, max_iter=400, learning_rate=1e-3)
    model = BootstrapRegressor(network, 40, resampling=resampling, random_state=0)
    mean, std = fit(model, independent).predict(Z[1:], True)
    errors = []
    for n_terms in (2, 7):
        design, at = (np.vander(np.log1p(z), n_terms) for z in (independent.z, Z[1:, 0]))
        errors.append(0.1 * np.sqrt(np.diag(at @ np.linalg.solve(design.T @ design, at.T))))
    assert (errors[0] < std).all()
    assert (std < errors[1]).all()
    assert (abs(mean - fit(MagnitudeANN(), independent).predict(Z[1:])) < std).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_presets_train_as_the_papers_do(independent):
    # The untrained network is ΛCDM, so the truth must be far from it.
    truth = Flatw0waCDM(70, 0.3, w0=-0.6, wa=0)
    moduli = make_mock(truth, independent, absolute_magnitude=0, random_state=0)
    first = preset("dark-energy-integral", n_estimators=3, estimator__max_iter=80, random_state=0)
    found = fit(first, moduli).reconstruct([0.4, 1.0], "I").mean
    assert len(first.estimator_.validation_loss_curve_) == first.estimator_.n_iter_
    assert_allclose(found, 0.4 * np.log1p([0.4, 1.0]), atol=0.06)

    second = fit(preset("absolute-magnitude", estimator__max_iter=15, random_state=0), independent)
    assert_allclose(second.predict(independent.X), independent.y, atol=0.5)
    # Batch normalisation must not mix the rows that are predicted together.
    assert_allclose(second.predict_derivative(Z)[1:2], second.predict_derivative(Z[1:2]))


def test_raw_dropout_spread_follows_the_rate_and_not_the_data(independent):
    def spread(rate, scale):
        model = MCDropoutRegressor(
            MagnitudeANN(max_iter=200), dropout=rate, refit=False, random_state=0
        )
        return model.fit(
            independent.X, independent.y, cov=scale * independent.cov.errors**2
        ).predict([[1.0]], True)[1]

    assert spread(0.1, 100) == pytest.approx(spread(0.1, 1), rel=0.05)
    assert spread(0.4, 1) > 1.3 * spread(0.05, 1)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("solver", ["gauss-newton", "adam"])
@pytest.mark.parametrize("kind", [BootstrapRegressor, MCDropoutRegressor])
def test_a_gpu_gives_the_same_draws(survey, kind, solver):
    models = (
        kind(MagnitudeANN(device=d, solver=solver, max_iter=50), 20, random_state=0)
        for d in ("cpu", "cuda")
    )
    assert_allclose(
        *(fit(model, survey).reconstruct(Z, "m").samples for model in models), atol=1e-5
    )
