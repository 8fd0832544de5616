"""Reference values from the public catalogues. Most need the downloads."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import skcosmo as sk
from skcosmo import datasets
from skcosmo.datasets._dataset import altered
from skcosmo.validation import fit_lcdm, lcdm_test


def fit(model, data):
    return model.fit(data.X, data.y, cov=data.cov)


@pytest.mark.usefixtures("downloads")
@pytest.mark.parametrize(
    ("name", "options", "n", "omega_m", "error", "chi2", "kind"),
    [
        ("pantheon_plus", {}, 1590, 0.3316, 0.0182, 1402.92, "apparent magnitude"),
        ("pantheon", {}, 1048, 0.2850, 0.0125, 1033.95, "distance modulus"),
        ("des_dovekie", {}, 1820, 0.3303, 0.0153, 1631.42, "distance modulus"),
        ("union3", {}, 22, 0.3559, 0.0270, 23.96, "distance modulus"),
        ("desi_dr2", {}, 13, 0.2975, 0.0086, 10.27, None),
        ("pantheon_quasars", {}, 3071, 0.299, None, 3070.0, "distance modulus"),
        (
            "pantheon_quasars",
            {"free_zero_point": False},
            3071,
            0.335,
            None,
            3127.4,
            "distance modulus",
        ),
    ],
)
def test_each_release_gives_its_lcdm_fit(name, options, n, omega_m, error, chi2, kind):
    data = getattr(datasets, f"fetch_{name}")(**options)
    found = fit_lcdm(sk.MagnitudeANN(probes=[data]), None, None)
    assert (len(data), getattr(data, "kind", None), bool(data.citation)) == (n, kind, True)
    assert found.omega_m == pytest.approx(omega_m, abs=0.001)
    assert found.chi2 == pytest.approx(chi2, abs=0.1)
    assert error is None or found.omega_m_std == pytest.approx(error, rel=0.02)


def test_the_chronometers_alone():
    data = datasets.load_chronometers()
    lcdm = fit_lcdm(sk.HubbleRateANN(), data.X, data.y, cov=data.cov)
    assert_allclose([lcdm.parameters["H0"], lcdm.chi2], [69.5, 14.3], atol=0.1)
    assert lcdm.omega_m == pytest.approx(0.31, abs=0.005)
    found = fit(sk.BootstrapRegressor(sk.HubbleRateANN(), random_state=0), data).parameters_["H0"]
    assert found.mean() == pytest.approx(69.5, abs=4.1)


@pytest.mark.parametrize("kind", [sk.BootstrapRegressor, sk.MCDropoutRegressor])
def test_absolute_magnitude_of_pantheon_plus(pantheon_plus, kind):
    fits = [
        fit(sk.AbsoluteMagnitudeInference(kind(random_state=s)), pantheon_plus) for s in range(5)
    ]
    values, first = [inference.absolute_magnitude_ for inference in fits], fits[0]
    assert_allclose(values, -19.38, atol=0.06)
    assert np.ptp(values) < 0.01
    assert 0.07 < first.absolute_magnitude_std_ < 0.10

    layers = first.layer_bins()
    errors = np.maximum(layers["M_B_std"], [0.10, 0.15, 0.14, 0.22])
    assert (abs(layers["M_B"] - [-19.404, -19.61, -19.14, -19.46]) < 1.5 * errors).all()

    shipped = fit(first, datasets.load_pantheon_plus_compressed())
    assert shipped.absolute_magnitude_ == pytest.approx(values[0], abs=0.15 * 0.085)
    assert (abs(shipped.layer_bins()["M_B"] - layers["M_B"]) < 0.15 * layers["M_B_std"]).all()


def test_quasars_fall_below_lcdm_and_their_summary_agrees(pantheon_quasars, lcdm):
    model, z = sk.BootstrapRegressor(sk.IofZRegressor(), random_state=0), np.array([0.5, 1, 2, 3])
    full = [fit(model, pantheon_quasars).reconstruct(z, name) for name in ("m", "I")]
    assert_allclose(full[0].mean[2:] - lcdm.distmod(z[2:]).value, [-0.39, -0.95], atol=0.15)
    fit(model, datasets.load_pantheon_quasars_compressed())
    for curve in full:
        assert (
            abs(model.reconstruct(z, curve.quantity).mean - curve.mean) < 0.15 * curve.std
        ).all()


def test_the_shipped_summaries_are_what_compress_gives(pantheon_plus, pantheon_quasars):
    pairs = (
        (pantheon_plus, datasets.load_pantheon_plus_compressed()),
        (pantheon_quasars, datasets.load_pantheon_quasars_compressed()),
    )
    for full, shipped in pairs:
        fresh = datasets.compress(full, len(shipped))
        assert_allclose(shipped.y, fresh.y, atol=1e-6)
        assert_allclose(shipped.cov, fresh.cov, atol=1e-7)


def test_the_joint_fit_agrees_with_cpl(pantheon_plus):
    network = sk.MagnitudeANN(probes=[datasets.load_chronometers(), datasets.fetch_desi_dr2()])
    draws = fit(sk.BootstrapRegressor(network, random_state=0), pantheon_plus).parameters_
    draws = draws[["H0", "M_B", "r_d"]]
    errors = np.array([2.4, 0.074, 4.9])
    assert (abs(draws.mean() - [68.9, -19.379, 144.7]) < 0.5 * errors).all()
    assert (draws.std() < 1.3 * errors).all()
    data = pantheon_plus
    assert fit_lcdm(network, data.X, data.y, cov=data.cov).chi2 == pytest.approx(1430.4, abs=0.1)


def test_the_shipped_data_give_the_headline_results():
    inference = fit(
        sk.AbsoluteMagnitudeInference(random_state=0), datasets.load_pantheon_plus_compressed()
    )
    assert inference.absolute_magnitude_ == pytest.approx(-19.38, abs=0.06)
    data = datasets.load_pantheon_quasars_compressed()
    assert lcdm_test(
        sk.IofZRegressor(), data.X, data.y, cov=data.cov, n_mocks=99, random_state=0
    ).is_bound


def test_releases_that_share_supernovae_do_not_join(pantheon_plus):
    with pytest.raises(ValueError, match="share objects"):
        datasets.concatenate([pantheon_plus, datasets.fetch_pantheon(apparent=True)])


def posterior(*probes, estimator=sk.ParametricRegressor, **settings):
    model = sk.BootstrapRegressor(estimator(probes=probes, **settings), 1000, random_state=0)
    return model.fit(None, None)


@pytest.mark.usefixtures("downloads")
@pytest.mark.filterwarnings("ignore:The data disagree")  # quasars with no drift do
@pytest.mark.parametrize(
    ("load", "chi2", "expected"),
    [
        (
            lambda: [datasets.fetch_pantheon_plus_shoes()],
            1452.02,
            {"H0": (73.53, 1.02), "M_B": (-19.244, 0.030), "omega_m": (0.332, 0.018)},
        ),
        (
            lambda: [datasets.fetch_pantheon_plus(), datasets.fetch_quasar_fluxes()],
            -2372.68,
            {"omega_m": (0.350, 0.018), "slope": (0.641, 0.009), "scatter": (0.229, 0.004)},
        ),
        (
            lambda: [datasets.fetch_pantheon_plus(), datasets.fetch_quasar_fluxes(drift=True)],
            -2481.69,
            {"slope": (0.557, 0.012), "intercept": (26.576, 0.007), "drift": (0.69, 0.07)},
        ),
        (
            lambda: [datasets.fetch_sdss_dr16()],
            11.08,
            {"omega_m": (0.297, 0.028), "sigma8": (0.877, 0.037)},
        ),
        (
            lambda: [datasets.fetch_desi_dr1()],
            12.74,
            {"omega_m": (0.295, 0.015), "H0_r_d": (10190, 130)},
        ),
    ],
)
def test_further_probes_give_the_reference_fits(load, chi2, expected):
    model = posterior(*load())
    assert model.estimator_.chi2_ == pytest.approx(chi2, abs=0.03)
    for name, (mean, std) in expected.items():
        assert model.parameters_[name].mean() == pytest.approx(mean, abs=0.2 * std)
        assert model.parameters_[name].std() == pytest.approx(std, rel=0.12)


@pytest.mark.usefixtures("downloads")
def test_a_step_in_the_magnitude_would_remove_the_hubble_tension():
    probes = datasets.fetch_pantheon_plus_shoes(), datasets.fetch_desi_dr2(), datasets.load_cmb()
    with pytest.warns(sk.TensionWarning, match="SH0ES"):
        assert sk.MagnitudeANN(probes=probes).fit(None, None).fit_report_["tension"].max() > 5
    stepped = posterior(*probes, estimator=sk.MagnitudeANN, magnitude_steps=[0.01])
    assert stepped.fit_report_["tension"].max() < 2
    assert stepped.parameters_["delta_M_B(0.01)"].mean() == pytest.approx(-0.17, abs=0.03)


@pytest.mark.usefixtures("downloads")
def test_further_probes_that_overlap_are_refused():
    ladder = datasets.fetch_pantheon_plus_shoes()
    for pair in (
        (datasets.fetch_desi_dr1(), datasets.fetch_desi_dr2()),
        (datasets.fetch_sdss_dr16(), datasets.fetch_desi_dr1()),
        (datasets.fetch_sdss_dr16(), datasets.fetch_desi_dr2()),
        (datasets.fetch_quasar_fluxes(), datasets.load_pantheon_quasars_compressed()),
        (ladder, datasets.fetch_union3()),
        (ladder, datasets.GaussianPrior("H0", 73.04, 1.04)),
        (datasets.GaussianPrior("M_B", -19.253, 0.027), ladder),
    ):
        with pytest.raises(ValueError, match="count twice"):
            sk.ParametricRegressor(probes=pair).fit(None, None)


@pytest.mark.usefixtures("downloads")
@pytest.mark.parametrize("name", ["pantheon_plus", "pantheon_plus_shoes"])
def test_pantheon_plus_needs_no_further_scatter(name):
    data = getattr(datasets, f"fetch_{name}")().with_fitted_scatter()
    scatter = posterior(data, estimator=sk.MagnitudeANN).parameters_["scatter"]
    assert 0 < scatter.quantile(0.95) < 0.04


@pytest.mark.filterwarnings("ignore:The data disagree")
@pytest.mark.parametrize(
    ("drift", "expected", "error"), [(False, -1.08, 0.10), (True, -0.29, 0.20)]
)
def test_the_quasars_deviation_in_distance_modulus(pantheon_plus, drift, expected, error):
    class Deviating(datasets.QuasarFluxes):
        smooth, linear_in = False, ()

        def predict(self, universe, p):
            modulus = p["deviation"] * np.log((1 + self.z) / 2.5).clip(0) / np.log(4 / 2.5)
            return super().predict(universe, p) + 0.4 * (p["slope"] - 1) * modulus

    real = datasets.fetch_quasar_fluxes()
    quasars = Deviating(real.z, real.y, real.cov, real.log_uv, real.log_uv_error, drift=drift)
    quasars = altered(quasars, parameters=(*quasars.parameters, sk.Parameter("deviation", 0.0)))
    draws = posterior(pantheon_plus, quasars).parameters_["deviation"]
    assert draws.mean() == pytest.approx(expected, abs=0.2 * error)
    assert draws.std() == pytest.approx(error, rel=0.1)
