import pytest
from sklearn.utils.estimator_checks import estimator_checks_generator, parametrize_with_checks

from skcosmo import (
    AbsoluteMagnitudeInference,
    BootstrapRegressor,
    HubbleRateANN,
    IofZRegressor,
    MagnitudeANN,
    MCDropoutRegressor,
    ParametricRegressor,
)

# The checks feed wide tables of random numbers, which are no Hubble diagrams.
pytestmark = [
    pytest.mark.filterwarnings("ignore:X has . columns", "ignore:X has .. columns"),
    pytest.mark.filterwarnings(
        "ignore:Dropped", "ignore:The draws pile", "ignore:χ² is", "ignore:.* nodes are too few"
    ),
    pytest.mark.filterwarnings("ignore:The data disagree"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]

ESTIMATORS = [
    MagnitudeANN(),
    MagnitudeANN(parametrization="direct"),
    IofZRegressor(),
    HubbleRateANN(),
    ParametricRegressor(),
    ParametricRegressor("w0wa"),
    BootstrapRegressor(ParametricRegressor(), n_estimators=4),
    BootstrapRegressor(MagnitudeANN(), n_estimators=4),
    BootstrapRegressor(HubbleRateANN(max_iter=30), n_estimators=4),  # noise takes every step
    MCDropoutRegressor(MagnitudeANN(), n_draws=4),
    AbsoluteMagnitudeInference(BootstrapRegressor(n_estimators=4), prior=None, n_samples=10),
]


@parametrize_with_checks(ESTIMATORS)
def test_follows_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_tags_do_not_switch_the_checks_off(estimator):
    assert len(list(estimator_checks_generator(estimator))) >= 45
