"""Planned surveys, against a Fisher matrix from astropy."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from astropy import units as u
from astropy.cosmology import Flatw0waCDM, Planck18
from numpy.testing import assert_allclose

import skcosmo as sk
from skcosmo.datasets import Survey, load_cmb, make_mock
from skcosmo.metrics import figure_of_merit
from skcosmo.plots import CurveDisplay

Z_SN, Z_BAO = np.linspace(0.02, 1.5, 6000), np.arange(0.3, 2.5, 0.2)
BOTH = "D_M/r_d", "D_H/r_d"


@pytest.mark.filterwarnings("error")
def test_the_figure_of_merit_is_that_of_the_fisher_matrix():
    def observed(omega_m, w0, wa, magnitude, ruler):
        universe = Flatw0waCDM(70, omega_m, w0=w0, wa=wa)
        distances = universe.comoving_distance(Z_BAO).value, 1 / universe.efunc(Z_BAO)
        return np.append(universe.distmod(Z_SN[5::10]).value + magnitude, np.log(distances) + ruler)

    truth, n = np.array([0.3, -0.9, -0.3, 0, 0]), len(Z_BAO)
    slopes = [(observed(*truth + h) - observed(*truth - h)) / 2e-4 for h in 1e-4 * np.eye(5)]
    cov = np.diag(np.repeat([0.1**2 / 10, 0.002**2, 0.003**2], [600, n, n]))
    between = np.diag(np.repeat([0, -0.4 * 0.002 * 0.003], [600, n]), k=n)
    fisher = slopes @ np.linalg.solve(cov + between + between.T, np.transpose(slopes))
    expected = np.linalg.det(np.linalg.inv(fisher)[1:3, 1:3]) ** -0.5

    plans = [
        Survey("m", Z_SN, 0.1),
        Survey(BOTH, Z_BAO, (0.002, 0.003), relative=True, correlation=-0.4),
    ]
    probes = make_mock(Flatw0waCDM(70, 0.3, w0=-0.9, wa=-0.3), plans, noise=False)
    model = sk.BootstrapRegressor(sk.ParametricRegressor("w0wa", probes=probes), 4000)
    model.set_params(random_state=0).fit(None, None)
    assert figure_of_merit(model) == pytest.approx(expected, rel=0.05)
    with pytest.raises(ValueError, match="needs draws"):
        figure_of_merit(model.estimator_)
    with pytest.raises(ValueError, match="each of parameters must be one of"):
        figure_of_merit(model, ["w0", "w1"])


@pytest.mark.filterwarnings("error")
def test_surveys_of_every_kind_share_one_universe_with_the_cmb():
    class Sirens(sk.Probe):
        def predict(self, universe, _):
            return universe.d_L(self.z)

    z = np.repeat([0.3, 0.9, 1.6], 2)
    plans = [
        Survey("m", z, 1 * u.percent, relative=True),
        Survey("m", z, 20 * u.mmag, name="more"),
        Survey("H", z, 3, relative=False),
        Survey(Sirens, z, 0.05, relative=True),
        *(Survey(name, z, 0.01, relative=True) for name in (*BOTH, "fsigma8")),
    ]
    probes = make_mock(Planck18, [*plans, load_cmb()], noise=False)
    assert_allclose(probes[0].cov.errors, 5 * np.log10(1.01), rtol=0.01)
    assert_allclose(probes[1].cov.errors, 0.02)
    assert_allclose(probes[3].cov.errors, 0.05 * Planck18.luminosity_distance(z).value, rtol=1e-6)
    best = sk.ParametricRegressor("w0wa", probes=probes).fit(None, None).parameters_.iloc[0]
    assert_allclose(best[["H0", "w0", "wa"]], [Planck18.H0.value, -1, 0], atol=0.01)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("quantity", "true"),
    [("d_L", Planck18.luminosity_distance), ("d_A", Planck18.angular_diameter_distance)],
)
def test_distances_in_mpc_give_back_their_universe(quantity, true):
    z = np.geomspace(0.005, 3, 400)
    mock = make_mock(Planck18, Survey(quantity, z, 0.02, relative=True), noise=False)
    assert_allclose(mock.y, true(z).value, rtol=1e-7)
    model = sk.ParametricRegressor(probes=[mock]).fit(None, None)
    assert model.parameters_["H0"].item() == pytest.approx(Planck18.H0.value, abs=0.01)
    assert model.chi2_ < 0.01


def test_three_quantities_take_a_whole_covariance():
    n = len(Z_BAO)
    cov = sk.Covariance.from_errors(np.full(3 * n, 0.01), np.full(3 * n, 0.003))
    mock = make_mock(Planck18, Survey([*BOTH, "fsigma8"], Z_BAO, cov, relative=True), noise=False)
    assert mock.quantity[::n].tolist() == ["D_M", "D_H", "fsigma8"]
    assert_allclose(mock.cov, np.asarray(cov) * np.outer(mock.y, mock.y))


def test_the_reference_line_is_the_mocks_universe():
    plans = [Survey(BOTH, Z_BAO, 0.01, relative=True), load_cmb()]
    bao, cmb = make_mock(Planck18, plans, noise=False)
    model = sk.IofZRegressor(probes=[bao, cmb]).fit(None, None)
    for name, expected in {"w": -1, "D_H/r_d": bao.y[len(Z_BAO) :]}.items():
        (line,) = CurveDisplay.from_estimator(model, name, reference=Planck18).reference
        assert_allclose(line.values(Z_BAO), expected, rtol=1e-6)
    plt.close("all")


def test_noise_has_the_relative_size():
    mock = make_mock(Planck18, Survey("H", Z_SN, 0.03, relative=True), random_state=0)
    assert np.std(mock.y / Planck18.H(Z_SN).value) == pytest.approx(0.03, rel=0.03)


@pytest.mark.parametrize(
    ("plan", "cause"),
    [
        (Survey("D_M", Z_BAO, 1), "quantity must be one of 'D_M/r_d'"),
        (Survey(["d_A", "H"], Z_BAO, 1), "a Survey of its own"),
        (Survey(BOTH, Z_BAO, 0.01), "Say whether the errors are shares"),
        (Survey(BOTH, Z_BAO, Z_BAO, relative=False), "one entry for each"),
        (Survey("H", Z_BAO, [1, 2], relative=False), "one per redshift"),
        (Survey(BOTH, Z_BAO, (0.5, 0.9), relative=True), "0.02 for 2%"),
        (Survey("m", [0, 1], 0.1), "redshifts of magnitudes must be positive"),
        (Survey("H", Z_BAO, 2, relative=True), "0.02 for 2%"),
        (Survey("H", Z_BAO, 2, relative=False, correlation=0.5), "needs two quantities"),
        (Survey(BOTH, Z_BAO, 1, relative=False, correlation=-40), "between −1 and 1"),
    ],
)
def test_an_unclear_survey_is_refused(plan, cause):
    with pytest.raises(ValueError, match=cause):
        make_mock(Planck18, plan)


def test_a_survey_itself_cannot_be_fitted():
    with pytest.raises(TypeError, match="make_mock"):
        sk.MagnitudeANN(probes=[Survey("H", Z_BAO, 2)]).fit(None, None)
