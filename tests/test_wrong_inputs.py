"""The fit gets redshifts and magnitudes in their units, or refuses."""

from dataclasses import replace

import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    QuantileTransformer,
    StandardScaler,
)

import skcosmo as sk
from skcosmo.datasets import (
    GaussianPrior,
    HubbleDiagram,
    load_pantheon_quasars_compressed,
    make_mock,
)
from skcosmo.metrics import chi2
from skcosmo.validation import fit_lcdm

C = 299_792.458


@pytest.mark.filterwarnings("ignore:Dropped", "ignore::sklearn.exceptions.FitFailedWarning")
@pytest.mark.parametrize(
    "step",
    [
        MaxAbsScaler(),
        MinMaxScaler(),
        StandardScaler(with_mean=False),
        QuantileTransformer(n_quantiles=20),
        make_column_transformer((MaxAbsScaler(), [0])),
        FunctionTransformer(np.log1p),
        FunctionTransformer(lambda z: z / 2),
    ],
    ids=lambda step: type(step).__name__,
)
@pytest.mark.parametrize(
    "build",
    [
        lambda step: make_pipeline(step, sk.MagnitudeANN()),
        lambda step: make_pipeline(step, make_pipeline(sk.BootstrapRegressor(None, 5))),
        lambda step: sk.BootstrapRegressor(make_pipeline(step, sk.IofZRegressor()), 5),
        lambda step: make_pipeline(
            step, GridSearchCV(sk.ParametricRegressor(), {"tol": [1]}, cv=2)
        ),
        lambda step: make_pipeline(step, sk.AbsoluteMagnitudeInference()),
    ],
)
def test_a_pipeline_that_changes_the_redshifts_is_refused(step, build, survey):
    with pytest.raises(ValueError, match="needs true redshifts"):
        build(step).fit(survey.X, survey.y)


def test_scaling_by_hand_or_after_a_conversion_is_refused_too(survey):
    with pytest.raises(ValueError, match="Was X scaled"):
        sk.MagnitudeANN().fit(survey.X / survey.z.max(), survey.y, cov=survey.cov)
    with pytest.raises(ValueError, match="scales the redshifts by the sample"):
        make_pipeline(MaxAbsScaler(), sk.MagnitudeANN()).fit(C * survey.X, survey.y)


@pytest.mark.parametrize(
    ("there", "back"),
    [
        (lambda z: C * z, lambda cz: cz / C),
        (lambda z: 1 / (1 + z), lambda a: 1 / a - 1),
        (np.log10, lambda log_z: 10**log_z),
        (lambda z: 1000 * z + 50, lambda other: (other - 50) / 1000),
    ],
)
def test_a_pipeline_that_converts_to_redshifts_works(survey, there, back):
    pipeline = make_pipeline(FunctionTransformer(back), sk.MagnitudeANN())
    pipeline.fit(there(survey.X), survey.y, magnitudeann__cov=survey.cov)
    assert pipeline[-1].chi2_ == pytest.approx(
        sk.MagnitudeANN().fit(survey.X, survey.y, cov=survey.cov).chi2_
    )


@pytest.mark.parametrize("errors", [lambda d: d.cov, lambda d: d.cov.errors**2, lambda _: None])
def test_one_kind_of_data_is_not_fitted_as_another(survey, chronometers, bao, errors):
    for model in (sk.BootstrapRegressor(), sk.IofZRegressor(), sk.ParametricRegressor()):
        with pytest.raises(ValueError, match="HubbleRateANN"):
            model.fit(chronometers.X, chronometers.y, cov=errors(chronometers))
    with pytest.raises(ValueError, match="HubbleRateANN"):
        fit_lcdm(sk.MagnitudeANN(), chronometers.X, chronometers.y, cov=errors(chronometers))
    for shift in (0, 19.4):
        with pytest.raises(ValueError, match="magnitudes"):
            sk.HubbleRateANN().fit(survey.X, survey.y + shift, cov=errors(survey))
    if errors(bao) is not None:
        with pytest.raises(ValueError, match=r"probes=|No smooth curve"):
            sk.MagnitudeANN().fit(bao.X, bao.y, cov=errors(bao))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "wrong",
    [lambda y: 10 ** (-0.4 * (y - 15)), lambda y: 10 ** ((y - 20.6) / 5), lambda y: -y, np.log10],
    ids=["fluxes", "Gpc", "sign", "log"],
)
def test_values_that_no_expansion_passes_through_are_refused_without_errors_too(survey, wrong):
    with pytest.raises(ValueError, match="magnitudes"):
        sk.MagnitudeANN().fit(survey.X, wrong(survey.y))


def test_pandas_rows_in_different_orders_are_refused(survey):
    table = pd.DataFrame({"z": survey.z, "m": survey.y, "variance": survey.cov.errors**2})
    X, other = table[["z"]], table.sort_values("z")
    fitted = sk.MagnitudeANN().fit(X, table["m"])
    for call in (
        lambda: sk.MagnitudeANN().fit(X, other["m"]),
        lambda: sk.BootstrapRegressor(LinearRegression()).fit(X, other["m"]),
        lambda: sk.MagnitudeANN().fit(X, table["m"], cov=other["variance"]),
        lambda: sk.MagnitudeANN().fit(X, table["m"], sample_weight=1 / other["variance"]),
        lambda: make_pipeline(FunctionTransformer(np.asarray), sk.MagnitudeANN()).fit(
            X, other["m"]
        ),
        lambda: fitted.score(X, other["m"]),
        lambda: HubbleDiagram(table["z"], other["m"], table["variance"]),
        lambda: chi2(table["m"], other["m"], cov=table["variance"]),
    ):
        with pytest.raises(ValueError, match="same pandas index in different orders"):
            call()
    assert sk.MagnitudeANN().fit(other[["z"]], other["m"]).chi2_ == pytest.approx(fitted.chi2_)


@pytest.mark.parametrize(
    "regressor",
    [
        None,
        make_pipeline(FunctionTransformer(lambda z: np.hstack([np.log(z), z])), LinearRegression()),
    ],
    ids=["ours", "other"],
)
def test_every_way_to_give_units_gives_the_same_errors(survey, regressor):
    def band(y, cov):
        model = sk.BootstrapRegressor(regressor, 10, random_state=0).fit(survey.X, y, cov=cov)
        return model.predict([[0.5]], return_std=True)

    errors, in_mmag = survey.cov.errors, 1000 * survey.y * u.mmag
    for y, cov in [
        (in_mmag, (1000 * errors) ** 2),
        (in_mmag, (1000 * errors * u.mmag) ** 2),
        (in_mmag, (errors * u.mag) ** 2),
        (in_mmag, sk.Covariance.from_errors(1000 * errors)),
        (in_mmag, sk.Covariance.from_errors(1000 * errors * u.mmag)),
        (survey.y * u.ABmag, sk.Covariance.from_errors(errors * u.mag)),
        (u.Magnitude(survey.y), errors**2),
    ]:
        assert_allclose(band(y, cov), band(survey.y, errors**2), rtol=1e-6)
        assert_allclose(HubbleDiagram(survey.z, y, cov).cov.errors, errors)
    assert_allclose(band(in_mmag, survey.cov), band(survey.y, survey.cov), rtol=1e-6)


def test_units_are_converted_and_never_stripped(survey, bao, lcdm):
    model = sk.MagnitudeANN().fit(survey.X, survey.y, cov=survey.cov)
    predicted, matrix = model.predict(survey.X), np.asarray(survey.cov)
    for y, guess, cov in [
        (1000 * survey.y * u.mmag, predicted * u.mag, 1e6 * matrix),
        (1000 * survey.y * u.mmag, predicted, matrix * u.mag**2),
        (survey.y, 1000 * predicted * u.mmag, matrix),
    ]:
        assert chi2(y, guess, cov=cov) == pytest.approx(model.chi2_)
    rates = [
        model.reconstruct([0.5], "H", absolute_magnitude=value).mean
        for value in (-19.3, -19_300 * u.mmag, -19.3 * u.ABmag)
    ]
    assert_allclose(np.ravel(rates), rates[0].item())
    assert model.reconstruct([0], "H", H0=0.07 * u.km / u.s / u.kpc).mean == pytest.approx(70)
    mocks = [make_mock(lcdm, bao, sound_horizon=r, noise=False).y for r in (147, 0.147 * u.Gpc)]
    assert_allclose(*mocks)
    prior = GaussianPrior("r_d", 0.147 * u.Gpc, 0.0003)
    assert (prior.mean, prior.std) == pytest.approx((147, 0.3))
    for call in (
        lambda: model.predict(survey.X * u.km / u.s),
        lambda: model.reconstruct([0.5], "w", omega_m=0.3 * u.Mpc),
    ):
        with pytest.raises(ValueError, match="not convertible"):
            call()
    assert model.reconstruct([0.5], "w", omega_m=30 * u.percent).mean == pytest.approx(
        model.reconstruct([0.5], "w", omega_m=0.3).mean
    )


def test_a_fit_to_probes_alone_takes_redshifts_as_one_column(survey, bao):
    model = sk.MagnitudeANN(probes=[bao]).fit(pd.DataFrame({"a": 1, "z": survey.z}), survey.y)
    model.fit(None, None)
    assert len(model.reconstruct([[0.1], [0.5], [1.0]], "E").z) == 3
    with pytest.raises(ValueError, match="one column of redshifts"):
        model.reconstruct([[0.1, 0.5, 1.0]], "E")


def test_a_mock_with_a_far_zero_point_is_still_magnitudes(lcdm):
    like = load_pantheon_quasars_compressed()
    wide = replace(like, cov=np.asarray(like.cov) + 30**2)
    mocks = (make_mock(lcdm, wide, random_state=seed) for seed in range(50))
    far = next(mock for mock in mocks if mock.y.min() > 55)
    rate = sk.MagnitudeANN().fit(far.X, far.y, cov=far.cov).reconstruct([0.5], "E").mean
    assert rate == pytest.approx(lcdm.efunc(0.5), abs=0.08)
