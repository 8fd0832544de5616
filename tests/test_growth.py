"""fσ₈, against the closed form and an ODE solver."""

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM, Flatw0waCDM, w0waCDM
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp
from scipy.special import hyp2f1

import skcosmo as sk
from skcosmo import datasets
from skcosmo._cosmology.grid import Grid
from skcosmo._cosmology.models import NAMED_MODELS
from skcosmo._cosmology.universe import Candles

Z = np.array([0, 0.1, 0.5, 1.4, 3, 8])
LIKE = datasets.BAO(
    np.repeat([0.2, 0.5, 0.9, 1.5], 3),
    np.ones(12),
    np.tile([0.1, 0.2, 0.01], 4) ** 2,
    ["D_M", "D_H", "fsigma8"] * 4,
)


def ours(cosmology, last_data, **more):
    values = {"omega_m": cosmology.Om0, "omega_k": cosmology.Ok0, "sigma8": 1.0, **more}
    values |= {"w0": getattr(cosmology, "w0", -1), "wa": getattr(cosmology, "wa", 0)}
    return NAMED_MODELS["w0wa"].universe(Grid.up_to(last_data, 16), None, values, Candles())


@pytest.mark.parametrize("last_data", [0.05, 0.2, 0.6, 1.5, 2.5])
@pytest.mark.parametrize("omega_m", [0.15, 0.3, 0.9])
def test_lcdm_has_the_closed_form(omega_m, last_data):
    def factor(a):
        return a * hyp2f1(1 / 3, 1, 11 / 6, a**3 * (1 - 1 / omega_m))

    a = 1 / (1 + Z)
    expected = (factor(a * (1 + 1e-5)) - factor(a * (1 - 1e-5))) / 2e-5 / factor(1)
    assert_allclose(ours(FlatLambdaCDM(70, omega_m), last_data).fsigma8(Z), expected, rtol=1e-5)


@pytest.mark.parametrize(
    "cosmology", [Flatw0waCDM(70, 0.32, w0=-0.7, wa=-1), w0waCDM(70, 0.3, 0.62, w0=-1.2, wa=0.4)]
)
def test_other_universes_equal_an_ode_solver(cosmology):
    def rates(a, state):  # of D and a³ E dD/da
        rate = cosmology.efunc(1 / a - 1)
        return [state[1] / (a**3 * rate), 1.5 * cosmology.Om0 * state[0] / (a**2 * rate)]

    a, first = 1 / (1 + Z), 1e-6
    start = [first, first**3 * cosmology.efunc(1 / first - 1)]
    solution = solve_ivp(rates, (first, 1), start, t_eval=a[::-1], rtol=1e-10, atol=1e-20).y[
        :, ::-1
    ]
    expected = solution[1] / (a**2 * cosmology.efunc(Z)) / solution[0, 0]
    assert_allclose(ours(cosmology, 1.5).fsigma8(Z), expected, rtol=1e-5)


@pytest.mark.parametrize("index", [None, 0.8])
def test_sigma8_and_the_growth_index_come_back_from_astropys_universe(index):
    truth = {"sigma8": 0.7} | ({"growth_index": index} if index else {})
    data = datasets.make_mock(FlatLambdaCDM(70, 0.28), LIKE, parameters=truth, noise=False)
    model = sk.ParametricRegressor(probes=[data], growth_index=index and "fit").fit(None, None)
    assert_allclose(model.parameters_[[*truth, "omega_m"]].iloc[0], [*truth.values(), 0.28], 1e-3)
    assert ("general relativity" in model.reconstruct(Z, "fsigma8").assumption) == (not index)


@pytest.mark.parametrize("network", [sk.MagnitudeANN, sk.IofZRegressor])
def test_a_free_curve_grows_as_its_expansion_says(network):
    truth = Flatw0waCDM(68, 0.31, w0=-0.8, wa=-0.5, Ob0=0.048)
    like = [datasets.load_pantheon_plus_compressed(), LIKE, datasets.load_cmb()]
    probes = datasets.make_mock(truth, like, noise=False)
    model = sk.BootstrapRegressor(network(probes=probes), 100, random_state=0).fit(None, None)
    sigma8 = model.parameters_["sigma8"]
    assert sigma8.mean() == pytest.approx(0.8, abs=0.4 * sigma8.std())
    likelihood, point = (
        model.estimator_.best_fit_.problem.likelihood,
        model.estimator_.best_fit_.point,
    )
    steps = 1e-6 * np.eye(point.shape[1])
    changes = likelihood.predicted_targets(point + steps) - likelihood.predicted_targets(
        point - steps
    )
    assert_allclose(likelihood.linearize(point)[1][0], changes.T / 2e-6, rtol=1e-4, atol=1e-3)


def test_growth_needs_rows_of_it():
    model = sk.ParametricRegressor(probes=[datasets.fetch_desi_dr2()])
    with pytest.raises(ValueError, match="needs rows of fσ₈"):
        model.fit(None, None).reconstruct([0.5], "fsigma8")
    with pytest.raises(ValueError, match="needs rows of fσ₈"):
        model.set_params(growth_index="fit").fit(None, None)


@pytest.mark.parametrize("omega_m", [0.15, 0.3, 0.85])
def test_all_members_converge_where_only_growth_holds_the_matter(omega_m):
    like = [datasets.load_pantheon_plus_compressed(), LIKE.with_errors_scaled(4)]
    probes = datasets.make_mock(FlatLambdaCDM(70, omega_m), like, noise=False)
    model = sk.BootstrapRegressor(sk.MagnitudeANN(probes=probes, max_iter=40), random_state=0)
    draws = model.fit(None, None).parameters_["omega_m"]
    assert (model.converged_, len(draws)) == (True, 200)
    assert draws.quantile(0.16) < omega_m < draws.quantile(0.84)


@pytest.mark.usefixtures("downloads")
def test_a_free_curve_cannot_fit_the_index_without_the_matter_density():
    probes = [datasets.load_pantheon_plus_compressed(), datasets.fetch_sdss_dr16()]
    with pytest.raises(ValueError, match="cannot tell its index"):
        sk.MagnitudeANN(probes=probes, growth_index="fit").fit(None, None)
    probes.append(datasets.GaussianPrior("omega_m", 0.31, 0.01))
    fit = sk.MagnitudeANN(probes=probes, growth_index="fit").fit(None, None)
    assert 0.3 < fit.parameters_["growth_index"].item() < 1
