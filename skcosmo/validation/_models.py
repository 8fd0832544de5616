"""Finding the one fit inside whatever estimator a user hands to a test."""

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from .._covariance import described
from .._ensembles import BootstrapRegressor, EnsembleRegressor
from .._ensembles.base import (
    fit_through_wrappers,
    refitted_step,
    require_plain_wrappers,
    template_of,
)
from .._estimators import HubbleRateANN, MagnitudeANN, NetworkRegressor, SingleFitRegressor
from .._estimators.base import RedshiftEstimator
from .._estimators.measurements import FitArguments
from .._estimators.network import GAUSS_NEWTON
from .._estimators.tables import as_table
from .._estimators.wrappers import Estimator, all_inside, final_step
from .._inference import AbsoluteMagnitudeInference
from ..datasets import Chronometers, load_chronometers
from ..datasets._naming import as_probes


def without_draws(estimator: Estimator) -> Estimator:
    """Return a clone with the ensembles taken out, and so with one fit to the same data."""
    if isinstance(estimator, FrozenEstimator):
        return without_draws(estimator.estimator)
    if isinstance(estimator, EnsembleRegressor):
        return without_draws(template_of(estimator))
    if isinstance(estimator, Pipeline):
        *head, (name, last) = estimator.steps
        return Pipeline([*clone(head, safe=False), (name, without_draws(last))])
    if not isinstance(estimator, AbsoluteMagnitudeInference):
        return clone(estimator)
    model = without_draws(estimator.estimator or BootstrapRegressor())
    if inner := single_fit_in(model):  # the chronometers become a probe
        probes = as_probes(inner.probes)
        if estimator.chronometers is not None:
            if not any(probe is estimator.chronometers for probe in probes):
                probes.append(estimator.chronometers)
        elif not any(isinstance(probe, Chronometers) for probe in probes):
            probes.append(load_chronometers())
        inner.set_params(probes=probes)
    return model


def single_fit_in(estimator: Estimator) -> SingleFitRegressor | None:
    """Go through Pipelines, searches and ensembles to our estimator, fitted if they are."""
    inner = final_step(estimator)
    if isinstance(inner, EnsembleRegressor):
        if not hasattr(inner, "estimator_") and inner.estimator is None:
            inner.set_params(estimator=template_of(inner))
        return single_fit_in(getattr(inner, "estimator_", inner.estimator))
    if any(isinstance(part, RedshiftEstimator) for part in all_inside(inner)):
        require_plain_wrappers(inner, "This function")
    return inner if isinstance(inner, SingleFitRegressor) else None


def require_ours(estimator: Estimator, who: str) -> SingleFitRegressor:
    """Return a clone of the single fit inside an estimator, and refuse another library's."""
    if (inner := single_fit_in(without_draws(estimator))) is None:
        raise TypeError(f"{who} needs one of our estimators.")
    return inner


def exact_fit(estimator: Estimator, given: FitArguments) -> SingleFitRegressor:
    """Fit the data that an estimator would see, by Gauss-Newton and with one of ours."""
    model, given = without_draws(estimator), given._replace(X=as_table(given.X))
    inner = single_fit_in(model)
    if inner is None:
        origin = described(given.cov)
        measures_rates = origin is not None and isinstance(origin.data, Chronometers)
        network = HubbleRateANN() if measures_rates else MagnitudeANN()
        return network.fit(given.X, given.y, cov=given.cov)
    if isinstance(inner, NetworkRegressor) and inner.solver != "gauss-newton":
        inner.set_params(**GAUSS_NEWTON)
    return refitted_step(single_fit_in(fit_through_wrappers(model, given)))
