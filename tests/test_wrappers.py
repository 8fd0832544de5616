"""No wrapper drops the covariance or the probes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import (
    GridSearchCV,
    KFold,
    RandomizedSearchCV,
    cross_val_predict,
    cross_validate,
    learning_curve,
    permutation_test_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import skcosmo as sk
from skcosmo.datasets import GaussianPrior, make_hubble_diagram
from skcosmo.metrics import neg_chi2_scorer
from skcosmo.validation import coverage, evolution_test, fit_lcdm, lcdm_test

CV = KFold(3, shuffle=True, random_state=0)
ONE = {"prior_scale": [1]}


def boot(estimator, n=60, **options):
    return sk.BootstrapRegressor(estimator, n, random_state=0, **options)


def arguments(data):
    return {"X": data.X, "y": data.y, "cov": data.cov}


def powers(z):
    return np.hstack([np.log(z), z, z**2, z**3])


@pytest.fixture(scope="module")
def contaminated(lcdm):
    """Like DES, whose likely contaminants have errors of hundreds of mag."""
    errors = np.where(np.arange(300) % 30 == 0, 300, 0.1)
    return make_hubble_diagram(lcdm, np.geomspace(0.02, 1.2, 300), errors, random_state=0)


@pytest.mark.parametrize("kind", [sk.BootstrapRegressor, sk.MCDropoutRegressor])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda net: GridSearchCV(net, ONE, cv=CV, scoring=neg_chi2_scorer),
        lambda net: RandomizedSearchCV(net, ONE, n_iter=1, cv=CV),
        lambda net: make_pipeline(FunctionTransformer(), GridSearchCV(net, ONE, cv=CV)),
        lambda net: GridSearchCV(make_pipeline(net), {"magnitudeann__prior_scale": [1]}, cv=CV),
    ],
)
def test_an_ensemble_around_a_search_equals_one_around_its_network(
    kind, wrap, survey, chronometers
):
    network, matrix = sk.MagnitudeANN(probes=[chronometers]), np.asarray(survey.cov)
    plain, wrapped = (
        kind(inner, 20, random_state=0).fit(survey.X, survey.y, cov=matrix)
        for inner in (network, wrap(network))
    )
    assert_allclose(wrapped.predict([[0.5]], True), plain.predict([[0.5]], True))
    assert_allclose(wrapped.parameters_, plain.parameters_)


class TakesAnything(RegressorMixin, BaseEstimator):
    def __init__(self, uses_them=True):
        self.uses_them = uses_them

    def fit(self, X, y, **params):
        self.model_ = LinearRegression().fit(powers(X), y, **params if self.uses_them else {})
        return self

    def predict(self, X):
        return self.model_.predict(powers(X))


class HasTypeHints(TakesAnything):
    def fit(self, X: KnownOnlyToTypeCheckers, y, sample_weight=None):  # noqa: F821
        return super().fit(X, y, sample_weight=sample_weight)


@pytest.mark.parametrize(
    "regressor",
    [
        TakesAnything(),
        HasTypeHints(),
        GridSearchCV(
            make_pipeline(FunctionTransformer(powers), Ridge()), {"ridge__alpha": [0]}, cv=2
        ),
        make_pipeline(FunctionTransformer(powers), TransformedTargetRegressor(LinearRegression())),
        make_pipeline(FunctionTransformer(powers), VotingRegressor([("a", LinearRegression())])),
    ],
)
@pytest.mark.filterwarnings("ignore:The scoring .* does not support sample_weight")
def test_another_librarys_regressor_gets_its_weights_through_any_wrapper(regressor, contaminated):
    plain = make_pipeline(FunctionTransformer(powers), LinearRegression())
    found, expected = (
        boot(model, 10).fit(**arguments(contaminated)).predict([[0.5]], True)
        for model in (regressor, plain)
    )
    assert_allclose(found, expected, rtol=1e-5)
    assert found[1] < 0.03


def test_a_regressor_that_ignores_very_unequal_errors_is_refused(contaminated):
    with pytest.raises(ValueError, match="does not use the errors"):
        boot(TakesAnything(uses_them=False), 10).fit(**arguments(contaminated))


@pytest.mark.parametrize(
    ("inner", "message"),
    [
        (boot(sk.MagnitudeANN()), "gives draws already"),
        (make_pipeline(sk.MCDropoutRegressor()), "gives draws already"),
        (FrozenEstimator(sk.MagnitudeANN()), "FrozenEstimator"),
        (VotingRegressor([("a", sk.MagnitudeANN())]), "inside VotingRegressor"),
        (TransformedTargetRegressor(sk.MagnitudeANN()), "inside TransformedTargetRegressor"),
    ],
)
def test_wrappers_that_would_lose_the_errors_are_refused(inner, message, survey):
    with pytest.raises(ValueError, match=message):
        boot(inner).fit(**arguments(survey))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda net: GridSearchCV(net, ONE, cv=CV),
        lambda net: GridSearchCV(boot(net, 5), {"n_estimators": [5]}, cv=CV),
        lambda net: boot(make_pipeline(FunctionTransformer(), net)),
        FrozenEstimator,
    ],
)
def test_fit_lcdm_and_lcdm_test_find_the_probes_inside_wrappers(wrap, survey, bao):
    network = sk.MagnitudeANN(probes=[bao])
    found, expected = (fit_lcdm(model, **arguments(survey)) for model in (wrap(network), network))
    assert (found.omega_m, found.chi2) == pytest.approx((expected.omega_m, expected.chi2))
    tests = [lcdm_test(m, **arguments(survey), n_mocks=2) for m in (wrap(network), network)]
    assert tests[0].statistic == pytest.approx(tests[1].statistic)


def test_fit_lcdm_takes_the_chronometers_of_an_inference(survey, chronometers):
    found, expected = (
        fit_lcdm(model, **arguments(survey))
        for model in (
            sk.AbsoluteMagnitudeInference(None, chronometers),
            sk.MagnitudeANN(probes=[chronometers]),
        )
    )
    assert found.parameters == pytest.approx(expected.parameters)


def test_mocks_are_refused_where_the_data_cannot_be_replaced(survey, bao, lcdm):
    frozen = FrozenEstimator(boot(None).fit(**arguments(survey)))
    for model in (frozen, sk.AbsoluteMagnitudeInference(frozen), make_pipeline(frozen)):
        with pytest.raises(ValueError, match="FrozenEstimator never refits"):
            coverage(model, survey, lcdm, n_mocks=2)
    with pytest.raises(ValueError, match="search sets as probes"):
        coverage(boot(GridSearchCV(sk.MagnitudeANN(), {"probes": [[bao]]})), survey, lcdm)


def test_the_joint_test_of_evolution_keeps_the_users_probes(survey, chronometers, bao):
    def statistic(model):
        return evolution_test(model, **arguments(survey), method="joint", n_mocks=9).statistic

    both = statistic(boot(sk.MagnitudeANN(probes=[bao, chronometers])))
    inference = sk.AbsoluteMagnitudeInference(boot(sk.MagnitudeANN(probes=[bao])), chronometers)
    assert statistic(inference) == pytest.approx(both, abs=1e-6)
    assert abs(statistic(sk.MagnitudeANN(probes=[chronometers])) - both) > 0.05

    names = ["delta_M_B(0.5)", "delta_M_B(1)", "delta_M_B(1.5)"]
    stepped = sk.MagnitudeANN(probes=[bao, chronometers], magnitude_steps=[0.5, 1, 1.5])
    jumps = boot(stepped, 2000).fit(**arguments(survey)).parameters_[names]
    assert both == pytest.approx(jumps.mean() @ np.linalg.solve(jumps.cov(), jumps.mean()), rel=0.1)


@pytest.mark.parametrize("position", [0, 1])
def test_resampling_rows_perturbs_a_prior_wherever_it_stands(contaminated, position):
    probes = [contaminated]
    probes.insert(position, GaussianPrior("H0", 73, 1))
    model = boot(sk.MagnitudeANN(probes=probes), 200, resampling="rows").fit(None, None)
    assert model.parameters_["H0"].std() == pytest.approx(1, rel=0.05)


def with_and_without_routing(function):
    results = []
    for routing in (True, False):
        with config_context(enable_metadata_routing=routing):
            results.append(function())
    return results


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:.* nodes")
def test_a_permutation_test_scores_with_the_covariance(survey):
    options = {"cv": CV, "n_permutations": 2, "params": {"cov": survey.cov}}
    routed, unrouted = with_and_without_routing(
        lambda: permutation_test_score(sk.MagnitudeANN(n_nodes=12), survey.X, survey.y, **options)
    )
    assert_allclose([unrouted[0], *unrouted[1]], [routed[0], *routed[1]])


def test_nested_cross_validation_and_learning_curves_score_with_the_covariance(survey):
    search = GridSearchCV(sk.MagnitudeANN(), {"prior_scale": [0.5, 2]}, cv=CV)
    options = {"cv": CV, "params": {"cov": survey.cov}, "scoring": neg_chi2_scorer}
    nested = with_and_without_routing(
        lambda: cross_validate(search, survey.X, survey.y, **options)["test_score"]
    )
    assert_allclose(*nested)
    curves = with_and_without_routing(
        lambda: learning_curve(sk.MagnitudeANN(), survey.X, survey.y, train_sizes=[60], **options)[
            2
        ]
    )
    assert_allclose(*curves)


def test_a_transformed_target_works_if_its_errors_stay_the_same(survey):
    shift = {"func": lambda y: y + 19.4, "inverse_func": lambda y: y - 19.4}
    options = {"cv": CV, "params": {"cov": survey.cov}, "scoring": neg_chi2_scorer}
    scores = [
        cross_validate(model, survey.X, survey.y, **options)["test_score"]
        for model in (TransformedTargetRegressor(sk.MagnitudeANN(), **shift), sk.MagnitudeANN())
    ]
    assert_allclose(*scores)
    scaled = TransformedTargetRegressor(sk.MagnitudeANN(), transformer=StandardScaler())
    with pytest.raises(ValueError, match="cov is not scaled"):
        scaled.fit(**arguments(survey))


def test_bare_variances_stop_whatever_scores_and_nothing_else(survey):
    options = {"cv": CV, "params": {"cov": survey.cov.errors**2}}
    with pytest.raises(ValueError, match="score without it"):
        permutation_test_score(sk.MagnitudeANN(), survey.X, survey.y, **options)
    predicted = cross_val_predict(sk.MagnitudeANN(), survey.X, survey.y, **options)
    assert np.std((predicted - survey.y) / survey.cov.errors) == pytest.approx(1, abs=0.2)
