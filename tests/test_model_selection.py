import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skcosmo import BootstrapRegressor, Covariance, IofZRegressor, MagnitudeANN, MCDropoutRegressor
from skcosmo.datasets import HubbleDiagram
from skcosmo.metrics import chi2, neg_chi2_scorer, neg_mean_chi2_scorer

NETWORK = MagnitudeANN(random_state=0)


def by_hand(model, data, cv):
    """Return each fold's R² and χ², from dense solves."""
    matrix, scores = np.asarray(data.cov), []
    for train, test in cv.split(data.X):
        fit = clone(model).fit(data.X[train], data.y[train], cov=matrix[np.ix_(train, train)])
        precision, y = np.linalg.inv(matrix[np.ix_(test, test)]), data.y[test]
        residuals, about_mean = (
            y - fit.predict(data.X[test]),
            y - precision.sum(0) @ y / precision.sum(),
        )
        misfit = residuals @ precision @ residuals
        scores.append((1 - misfit / (about_mean @ precision @ about_mean), misfit))
    return np.transpose(scores)


@pytest.mark.parametrize("routing", [True, False])
@pytest.mark.parametrize(
    "cv", [KFold(3), ShuffleSplit(2, test_size=0.2, train_size=0.5, random_state=0)]
)
@pytest.mark.parametrize(
    "model",
    [
        NETWORK,
        BootstrapRegressor(None, 5, random_state=0),
        MCDropoutRegressor(None, 5, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_each_fold_has_its_own_covariance(survey, model, cv, routing):
    with config_context(enable_metadata_routing=routing):
        result = cross_validate(
            model, survey.X, survey.y, cv=cv, params={"cov": survey.cov}, return_train_score=True
        )
    assert_allclose(result["test_score"], by_hand(model, survey, cv)[0], rtol=1e-9)
    assert np.isfinite(result["train_score"]).all()


@pytest.mark.parametrize("routing", [True, False])
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_grid_search_over_a_pipeline_with_a_chi2_scorer(survey, routing, n_jobs):
    pipeline = make_pipeline(FunctionTransformer(), IofZRegressor(random_state=0))
    grid, cv = {"iofzregressor__omega_m": [0.3, 0.8]}, KFold(3)
    scoring = {"chi2": neg_chi2_scorer, "mean": neg_mean_chi2_scorer}
    search = GridSearchCV(pipeline, grid, cv=cv, scoring=scoring, refit="chi2", n_jobs=n_jobs)
    with config_context(enable_metadata_routing=routing):
        search.fit(survey.X, survey.y, **{"cov" if routing else "iofzregressor__cov": survey.cov})
    expected = by_hand(pipeline[-1], survey, cv)[1].mean()
    assert search.best_params_ == {"iofzregressor__omega_m": 0.3}
    assert search.best_score_ == pytest.approx(-expected)
    assert search.cv_results_["mean_test_mean"][0] == pytest.approx(-expected / 50)


@pytest.mark.parametrize("routing", [True, False])
def test_a_pipelines_own_score_uses_the_covariance(survey, routing):
    pipeline, cv = make_pipeline(FunctionTransformer(), NETWORK), KFold(3)
    params = {"cov" if routing else "magnitudeann__cov": survey.cov}
    with config_context(enable_metadata_routing=routing):
        result = cross_validate(pipeline, survey.X, survey.y, cv=cv, params=params)
    assert_allclose(result["test_score"], by_hand(NETWORK, survey, cv)[0], rtol=1e-9)


def test_folds_of_sorted_and_repeated_rows(survey):
    rows = np.sort(np.append(np.argsort(survey.z).argsort(), [0, 75, 75]))
    ordered = survey[np.argsort(survey.z)]
    data = HubbleDiagram(ordered.z[rows], ordered.y[rows], np.linspace(0.01, 0.04, len(rows)))
    search = GridSearchCV(NETWORK, {"prior_scale": [1]}).fit(data.X, data.y, cov=data.cov)
    assert search.best_score_ == pytest.approx(by_hand(NETWORK, data, KFold(5))[0].mean())


@pytest.mark.parametrize(
    ("make", "fix"),
    [
        (np.asarray, r"cov=Covariance\(matrix\)"),
        (lambda cov: cov.errors**2, "enable_metadata_routing=True"),
        (lambda cov: Covariance(np.asarray(cov)), "enable_metadata_routing=True"),
    ],
)
def test_a_search_that_could_not_score_with_cov_stops_and_names_the_fix(survey, make, fix):
    with pytest.raises(ValueError, match=fix):
        GridSearchCV(NETWORK, {"prior_scale": [1]}, cv=2).fit(
            survey.X, survey.y, cov=make(survey.cov)
        )


def test_score_without_cov_is_the_ordinary_r2(survey):
    model = clone(NETWORK).fit(survey.X, survey.y, cov=survey.cov)
    residuals = survey.y - model.predict(survey.X)
    assert model.score(survey.X, survey.y) == pytest.approx(
        1 - np.mean(residuals**2) / survey.y.var()
    )
    assert chi2(survey.y, model.predict(survey.X), cov=survey.cov) == pytest.approx(model.chi2_)
    with pytest.raises(ValueError, match="needs cov"):
        neg_chi2_scorer(model, survey.X, survey.y)


def test_an_ensemble_around_a_pipeline_equals_one_around_its_network(survey):
    table = pd.DataFrame({"name": "SN", "cz": survey.z})
    pipeline = make_pipeline(make_column_transformer(("passthrough", ["cz"])), MagnitudeANN())
    wrapped = BootstrapRegressor(pipeline, 5, random_state=0).fit(table, survey.y, cov=survey.cov)
    plain = BootstrapRegressor(None, 5, random_state=0).fit(survey.X, survey.y, cov=survey.cov)
    assert_allclose(
        wrapped.predict(table, return_std=True), plain.predict(survey.X, return_std=True)
    )
    assert_allclose(
        wrapped.reconstruct([0.5], "q").samples, plain.reconstruct([[0.5]], "q").samples
    )
