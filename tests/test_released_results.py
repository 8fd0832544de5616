"""The results of release 0.1.0, which today's wider priors may move only within their errors."""

import numpy as np
import pytest

import skcosmo as sk
from skcosmo import datasets
from skcosmo.datasets import GaussianPrior

N = 2000
SUPERNOVAE, CHRONOMETERS = datasets.load_pantheon_plus_compressed(), datasets.load_chronometers()
QUASARS = datasets.load_pantheon_quasars_compressed()


def joint(bao):
    return sk.MagnitudeANN(probes=[CHRONOMETERS, bao], omega_k="fit")


def calibrated(bao):
    return sk.IofZRegressor(0.3, probes=[bao, GaussianPrior("r_d", 147.1, 0.3)])


#: Each case's ensemble, network, data, and what is read from it.
CASES = {
    "supernovae": (sk.BootstrapRegressor, lambda _: sk.MagnitudeANN(), SUPERNOVAE, "m E q"),
    "dropout": (sk.MCDropoutRegressor, lambda _: sk.MagnitudeANN(), SUPERNOVAE, "m E"),
    "direct": (
        sk.BootstrapRegressor,
        lambda _: sk.MagnitudeANN(parametrization="direct"),
        SUPERNOVAE,
        "m dm/dz",
    ),
    "chronometers": (sk.BootstrapRegressor, lambda _: sk.HubbleRateANN(), CHRONOMETERS, "H H0"),
    "quasars": (sk.BootstrapRegressor, lambda _: sk.IofZRegressor(0.3), QUASARS, "m I"),
    "joint": (sk.BootstrapRegressor, joint, SUPERNOVAE, "H Om H0 M_B r_d omega_k"),
    "calibrated": (sk.BootstrapRegressor, calibrated, SUPERNOVAE, "w D_M H0 M_B"),
}
#: From 20,000 draws with the released code.
RELEASED = {
    "supernovae": {
        "m": ([21.5873, 25.2107], [0.00687, 0.0305]),
        "E": ([1.18604, 1.94529], [0.0113, 0.111]),
        "q": ([-0.200763, -0.00666489], [0.074, 0.23]),
    },
    "dropout": {
        "m": ([21.5871, 25.2093], [0.00684, 0.031]),
        "E": ([1.18613, 1.95723], [0.0113, 0.117]),
    },
    "direct": {
        "m": ([21.5888, 25.2172], [0.00717, 0.033]),
        "dm/dz": ([8.30936, 2.29804], [0.0495, 0.0676]),
    },
    "chronometers": {"H": ([81.3934, 140.148], [3.72, 5.82]), "H0": ([67.8454], [5.57])},
    "quasars": {
        "m": ([40.9612, 44.5656], [0.00587, 0.0221]),
        "I": ([-0.0212149, 0.411929], [0.0121, 0.0994]),
    },
    "joint": {
        "H": ([80.8264, 139.633], [2.75, 4.79]),
        "Om": ([0.333493, 0.328936], [0.0218, 0.0135]),
        "H0": ([68.3054], [2.38]),
        "M_B": ([-19.3977], [0.0743]),
        "r_d": ([148.498], [5.03]),
        "omega_k": ([-0.0185883], [0.053]),
    },
    "calibrated": {
        "w": ([-0.94408, -0.5897], [0.078, 0.239]),
        "D_M": ([1198.31, 3746.59], [11.0, 22.9]),
        "H0": ([69.0682], [0.733]),
        "M_B": ([-19.3762], [0.0199]),
    },
}


def measure(case, bao):
    """Return each quantity's median and the half-width of its 68% interval."""
    ensemble, network, data, names = CASES[case]
    model = ensemble(network(bao), N, random_state=0).fit(data.X, data.y, cov=data.cov)
    found = {}
    for name in names.split():
        if name in ("H0", "M_B", "r_d", "omega_k"):
            samples = model.parameters_[[name]].to_numpy()
        else:
            samples = model.reconstruct([0.3, 1.2], name).samples
        lower, median, upper = np.quantile(samples, [0.16, 0.5, 0.84], axis=0)
        found[name] = median, (upper - lower) / 2
    return found


@pytest.mark.parametrize("case", CASES)
def test_curves_and_parameters_agree_with_the_release_and_are_no_surer(case, bao):
    for name, (median, error) in measure(case, bao).items():
        released_median, released_error = np.array(RELEASED[case][name])
        assert (abs(median - released_median) < 0.6 * error).all(), name
        assert ((0.93 * released_error < error) & (error < 2 * released_error)).all(), name


def test_the_absolute_magnitude_is_as_released():
    inference = sk.AbsoluteMagnitudeInference(sk.BootstrapRegressor(None, N), random_state=0)
    inference.fit(SUPERNOVAE.X, SUPERNOVAE.y, cov=SUPERNOVAE.cov)
    assert inference.absolute_magnitude_ == pytest.approx(-19.377, abs=0.0086)
    assert inference.absolute_magnitude_std_ == pytest.approx(0.086, rel=0.03)
