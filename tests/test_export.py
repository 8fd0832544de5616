"""What astropy, CAMB and getdist make of a fit is the fit."""

import pickle
from copy import copy

import camb
import numpy as np
import pytest
from astropy import cosmology
from astropy import units as u
from getdist import loadMCSamples, plots
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import skcosmo as sk
from skcosmo import datasets
from skcosmo.export import background, to_astropy, to_getdist

SN, RATES = datasets.load_pantheon_plus_compressed(), datasets.load_chronometers()
DESI, CMB = datasets.fetch_desi_dr2(), datasets.load_cmb()
Z = np.array([0.01, 0.3, 1.1, 1.8, 2.2])


def fit(estimator, n=30):
    return sk.BootstrapRegressor(estimator, n, random_state=0).fit(SN.X, SN.y, cov=SN.cov)


def power_law(z, p):
    return (1 + z) ** p["n"]


CASES = {
    "free, CMB": (sk.MagnitudeANN(probes=[DESI, CMB]), {}, "FlatReconstruction"),
    "I, CMB": (sk.IofZRegressor(probes=[DESI, CMB]), {}, "FlatReconstruction"),
    "I at an assumed Ω_m": (sk.IofZRegressor(), {"H0": 73}, "FlatReconstruction"),
    "no scale": (sk.MagnitudeANN(), {"H0": 70, "omega_m": 0.25}, "FlatReconstruction"),
    "curved": (
        sk.MagnitudeANN(probes=[DESI, RATES], omega_k="fit"),
        {"omega_m": 0.3},
        "Reconstruction",
    ),
    "lcdm": (sk.ParametricRegressor(probes=[RATES]), {}, "FlatLambdaCDM"),
    "wcdm, curved": (sk.ParametricRegressor("wcdm", probes=[DESI, CMB], omega_k=0.005), {}, "wCDM"),
    "w0wa": (sk.ParametricRegressor("w0wa", probes=[DESI, CMB]), {}, "Flatw0waCDM"),
    "another Ω_m": (sk.ParametricRegressor(probes=[RATES]), {"omega_m": 0.2}, "FlatReconstruction"),
    "own": (
        sk.ParametricRegressor(power_law, parameters=[sk.Parameter("n", 0.0)], probes=[DESI]),
        {"absolute_magnitude": -19.3},
        "FlatReconstruction",
    ),
}


@pytest.mark.filterwarnings("ignore:No probe determines")
@pytest.mark.parametrize("case", CASES)
def test_astropys_own_distances_are_those_of_the_draw_and_of_the_best_fit(case):
    estimator, known, kind = CASES[case]
    model = fit(estimator)
    for draw, source, row in ((7, model, 7), (None, model.estimator_, 0)):
        found = to_astropy(model, draw=draw, **known)
        assert type(found).__name__ == kind
        table = background(model, Z, draw=draw, **known)
        for name, theirs in {
            "H": found.H(Z).value,
            "D_M": found.comoving_transverse_distance(Z).value,
            "d_L": found.luminosity_distance(Z).value,
            "lookback_time": found.lookback_time(Z).to_value(u.Gyr),
            "f_DE": found.de_density_scale(Z),
            "w": found.w(Z),
        }.items():
            ours = source.reconstruct(Z, name, **known).samples[row]
            assert_allclose(theirs, ours, rtol=1e-3 if name == "w" else 2e-4, err_msg=name)
            assert_allclose(table[name], ours, rtol=1e-7)


@pytest.fixture(scope="module")
def free():
    return fit(sk.IofZRegressor(probes=[DESI, CMB]), 400)


def test_the_cosmology_does_what_astropys_own_do(free, tmp_path):
    found = to_astropy(free)
    assert found.is_flat
    assert found.age(0).value == pytest.approx(13.8, abs=0.1)
    z = cosmology.z_at_value(found.luminosity_distance, found.luminosity_distance(0.7))
    assert z.value == pytest.approx(0.7)
    found.write(tmp_path / "found.ecsv")
    stored = cosmology.Cosmology.read(tmp_path / "found.ecsv")
    for same in (
        pickle.loads(pickle.dumps(found)),
        found.clone(name="copy"),
        found.nonflat,
        stored,
    ):
        assert_allclose(same.comoving_distance(1090), found.comoving_distance(1090), rtol=1e-9)
    assert not found.is_equivalent(to_astropy(free, draw=0))
    assert found.H(0.5 * cosmology.units.redshift) == found.H(0.5)
    mock = datasets.make_mock(found, [DESI, CMB], noise=False)[0]
    assert_allclose(mock.y, free.estimator_.predict_probe(DESI).median, rtol=1e-4)


def test_matter_dominates_beyond_the_data():
    found = to_astropy(fit(sk.MagnitudeANN()), H0=70, omega_m=0.3)
    assert_allclose(found.age([0, 10]), cosmology.FlatLambdaCDM(70, 0.3).age([0, 10]), rtol=0.03)
    assert "constant density beyond z = 2.26" in found.meta["assumption"]


def test_what_the_prior_sets_keeps_its_star(free):
    w = free.reconstruct([0.3, 1.5, 3], "w")
    assert w.set_by_prior.tolist() == [False, True, True]
    labels = [
        name.label for name in to_getdist(free, free.reconstruct([0.3, 1.5], "w")).paramNames.names
    ]
    assert labels[-2:] == [r"\mathrm{w(0.3)}", r"\mathrm{w(1.5)}^*"]
    added = copy(free)
    added.parameters_ = free.parameters_.assign(w=w.samples[:, 1])
    assert added.summary()["prior_share"].isna().to_dict() == {
        n: n == "w" for n in added.parameters_
    }


def test_camb_takes_the_background(free):
    table, best = background(free)[::-1], free.estimator_.parameters_.iloc[0]
    assert table["z"].iloc[[0, -1]].tolist() == pytest.approx([1200, 0])
    assert "constant w beyond" in table.attrs["assumption"]
    cold = best["omega_m_h2"] - best["omega_b_h2"] - 6.44867e-4
    settings = camb.CAMBparams()
    settings.set_cosmology(H0=best["H0"], ombh2=best["omega_b_h2"], omch2=cold, mnu=0.06)
    settings.set_dark_energy_w_a(table["a"].to_numpy(), table["w"].to_numpy(), "ppf")
    theirs = camb.get_background(settings).comoving_radial_distance(table["z"].to_numpy()[:-1])
    assert_allclose(theirs, table["D_M"][:-1], rtol=2e-4)


def test_the_inference_of_m_b_has_its_own_scale():
    inference = sk.AbsoluteMagnitudeInference(random_state=0)
    pipeline = make_pipeline(inference).fit(SN.X, SN.y, absolutemagnitudeinference__cov=SN.cov)
    table = background(pipeline, Z[:4], draw=3)
    assert_allclose(table["H"], inference.reconstruct(Z[:4], "H").samples[3], rtol=2e-4)
    assert "w" not in table
    rate = inference.reconstruct([0], "H")
    assert to_astropy(inference, omega_m=0.3).H0.value == pytest.approx(rate.median, abs=0.6)
    assert to_getdist(inference).std("M_B") == pytest.approx(
        inference.absolute_magnitude_std_, 0.03
    )


def test_what_is_not_determined_is_asked_for():
    model = fit(sk.MagnitudeANN())
    assert list(background(model)) == ["z", "a", "E", "q"]
    for call, cause in (
        (lambda: to_astropy(model, omega_m=0.3), "astropy needs H0"),
        (lambda: to_astropy(model, H0=70), "astropy needs H0"),
        (lambda: to_astropy(model, H0=0.7, omega_m=0.3), "H0, in km/s/Mpc, must be"),
        (lambda: to_astropy(model, H0=np.full(30, 70.0), omega_m=0.3), "Pass draw="),
        (lambda: background(model, draw=30), "draw must be a whole number from 0"),
        (lambda: to_getdist(model), "no draws to give"),
        (lambda: to_getdist(sk.MagnitudeANN()), "not fitted"),
    ):
        with pytest.raises(ValueError, match=cause):
            call()
    with pytest.raises(
        TypeError, match="This takes only our own regressors, and ensembles of them"
    ):
        background(fit(LinearRegression(), 3))


def test_getdist_gets_names_symbols_and_bounds(tmp_path):
    class Rates(sk.Probe):
        parameters = (sk.Parameter("100% \\odd $name^_{", 0.0, bounds=(-30, 30)),)

        def predict(self, universe, p):
            return universe.H(self.z) + p[self.parameters[0].name]

    probes = [DESI, CMB, Rates(RATES.z, RATES.y, RATES.cov)]
    model = fit(sk.ParametricRegressor("w0wa", probes=probes, magnitude_drift="log"), 1000)
    samples = to_getdist(model, w := model.reconstruct([1], "w"))
    samples.saveAsText(str(tmp_path / "chain"))
    stored = loadMCSamples(str(tmp_path / "chain"), no_cache=True)
    assert_allclose(stored.getMeans(), [*model.parameters_.mean(), *w.mean], rtol=1e-6)
    assert stored.paramNames.parWithName("omega_m").label == r"\Omega_m"
    assert stored.paramNames.parWithName("H0_r_d").isDerived
    assert (stored.getLower("wa"), stored.getUpper("wa"), stored.getUpper("H0")) == (-3, 2, None)
    plotter = plots.get_subplot_plotter()
    plotter.triangle_plot(stored, ["w0", "w_1", "100_odd_name"], filled=True)
    plotter.export(str(tmp_path / "triangle.png"))
    assert plotter.subplots[2, 2].get_xlabel() == r"$\mathrm{100\%\ \ odd\ \ name\ \_\{}$"
