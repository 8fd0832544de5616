"""The papers' own training settings."""

from ._checks import require_option
from ._ensembles import BootstrapRegressor, MCDropoutRegressor
from ._estimators import IofZRegressor, MagnitudeANN


def _paper_1() -> BootstrapRegressor:
    # The authors' code, where it differs from Table 1: five hidden layers, and Adamax at 4e-5.
    network = IofZRegressor(
        fit_intercept=False,
        hidden_layer_sizes=(20,) * 5,
        solver="adamax",
        learning_rate=4e-5,
        max_iter=600,
        batch_size=100,
        validation_fraction=0.15,
        n_iter_no_change=35,
        tol=1e-6,
    )
    return BootstrapRegressor(network, n_estimators=80, resampling="rows")


def _paper_2() -> MCDropoutRegressor:
    # 30,000 steps are 857 epochs of 35 batches. The paper states no step size or patience.
    network = MagnitudeANN(
        parametrization="direct",
        hidden_layer_sizes=(128, 128),
        activation="elu",
        solver="adam",
        learning_rate=1e-3,
        max_iter=857,
        batch_size=32,
        validation_fraction=0.3,
        n_iter_no_change=50,
        tol=1e-4,
        batch_norm=True,
    )
    return MCDropoutRegressor(network, n_draws=500, dropout=0.1, refit=False)


_PRESETS = {"dark-energy-integral": _paper_1, "absolute-magnitude": _paper_2}


def preset(name: str, **params: object) -> BootstrapRegressor | MCDropoutRegressor:
    """Build an ensemble that trains as one of the papers does.

    These are for comparison: they are slow, and their error bars are not calibrated.

    Parameters
    ----------
    name : {"dark-energy-integral", "absolute-magnitude"}
        Paper 1 or paper 2. The first takes distance moduli at H₀ = 70 km/s/Mpc, with
        independent errors.
    **params
        Passed to ``set_params``, such as ``random_state=0`` or ``estimator__max_iter=50``.

    Returns
    -------
    BootstrapRegressor or MCDropoutRegressor
    """
    require_option(name, "name", _PRESETS)
    return _PRESETS[name]().set_params(**params)
