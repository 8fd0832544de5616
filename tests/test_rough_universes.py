"""The choice of prior by evidence, the marks on what the prior sets, and the resolution."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from astropy.cosmology import FLRW, FlatLambdaCDM, Flatw0waCDM
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import multivariate_normal

import skcosmo as sk
from skcosmo import datasets
from skcosmo.plots import CurveDisplay
from skcosmo.validation import coverage

SUPERNOVAE, DESI = datasets.load_pantheon_plus_compressed(), datasets.fetch_desi_dr2()
LCDM = FlatLambdaCDM(70, 0.3)


def with_density(shape):
    class Shaped(FLRW):
        def de_density_scale(self, z):
            return shape(np.asarray(z, dtype=float)) / shape(0.0)

        def w(self, z):
            return -1 + (1 + z) * (shape(z + 1e-6) - shape(z - 1e-6)) / (6e-6 * shape(z))

    return Shaped(70, 0.3, 0.7)


def with_bump_in_h(centre, width, height):
    def density(z):
        bump = height * np.exp(-(((z - centre) / width) ** 2))
        return (LCDM.efunc(z) ** 2 * np.exp(2 * bump) - 0.3 * (1 + z) ** 3) / 0.7

    return with_density(density)


def fit(truth=None, kind=sk.BootstrapRegressor, n=200, **settings):
    probes = [SUPERNOVAE, DESI]
    probes = probes if truth is None else datasets.make_mock(truth, probes, noise=False)
    return kind(sk.MagnitudeANN(probes=probes, **settings), n, random_state=0).fit(None, None)


@pytest.fixture(scope="module")
def real():
    return fit()


def test_the_evidence_is_that_of_a_dense_gaussian(real):
    choice = real.shares_.choice
    best, k = choice.best, len(choice.best.prior_kernels[0])
    residuals, jacobian = best.linearized
    by_curve, by_parameter = jacobian[:, :k], jacobian[:, k:]
    data, ripples = by_curve @ best.point[0, :k] - residuals, choice.ripples[0][:k]
    log_evidence = []
    for network, ripple in choice.factors[:, 0]:
        kernel = network**2 * best.prior_kernels[0] + ripple**2 * ripples @ ripples.T
        cov = by_curve @ kernel @ by_curve.T + 100 * by_parameter @ by_parameter.T
        log_evidence.append(multivariate_normal(cov=cov + np.eye(len(data))).logpdf(data))
    odds = np.log2(choice.factors[:, 0]).sum(axis=1) * np.log(0.8)
    assert_allclose(choice.probabilities, softmax(log_evidence + odds), atol=2e-3)


@pytest.mark.parametrize("kind", [sk.BootstrapRegressor, sk.MCDropoutRegressor])
def test_rough_data_widen_the_bands_and_are_followed(kind):
    waves, z = with_density(lambda z: 1 + 0.5 * np.sin(2 * np.pi * z)), np.linspace(0.2, 1, 9)
    rough, smooth = (fit(truth, kind).reconstruct(z, "E") for truth in (waves, LCDM))
    assert (rough.std > 1.1 * smooth.std).mean() > 0.5
    assert (abs(rough.median - waves.efunc(z)) < 1.5 * rough.std).all()


def test_unhatched_bands_hold_where_the_dark_energy_changes_sign():
    truth = with_density(lambda z: np.tanh((1.7 - z) / 0.3))
    model = sk.BootstrapRegressor(sk.MagnitudeANN(probes=[DESI]), 60)
    z, names = [0.1, 0.3, 0.6, 1, 1.4, 1.8, 2.2], ["E", "q", "f_DE"]
    table = coverage(model, SUPERNOVAE, truth, names, z, n_mocks=40, random_state=0).table
    assert (table.query("set_by_prior < 0.5")["unhatched_95"] >= 0.8).all()
    assert (table.query("quantity == 'E' and z <= 1")["set_by_prior"] == 0).all()
    assert (table.query("z > 1.5")["set_by_prior"] == 1).all()


@pytest.mark.parametrize("first", [0, 1])
def test_h0_from_chronometers_holds_under_strong_acceleration(first):
    data = datasets.load_chronometers()
    data, truth = data[data.z > first], Flatw0waCDM(70, 0.3, w0=-1.5, wa=0.5)
    model = sk.BootstrapRegressor(sk.HubbleRateANN(), 60)
    table = coverage(model, data, truth, "H0", n_mocks=150, random_state=0).table
    assert table["coverage_68"][0] >= 0.6


def test_the_share_depends_on_no_seed_and_no_other_redshift(real):
    z = np.array([0, 0.3, 1.8, 5])
    share = real.prior_share(real.reconstruct(z, "E"))
    assert share[0] == 0 < share[1] < 0.5 < share[2] < share[3] == 1
    assert_allclose(fit(n=5).reconstruct(z[1:3], "E").prior_share, share[1:3], rtol=1e-6)


def test_an_uncertain_scale_from_elsewhere_is_not_the_priors(real):
    rates = np.random.default_rng(0).normal(70, 7, 200)
    fixed, uncertain = (real.reconstruct([1.8], "H", H0=H0).prior_share for H0 in (70, rates))
    assert uncertain < 0.5 < fixed


def test_the_quasars_integral_is_marked_where_the_prior_moves_it():
    data = datasets.load_pantheon_quasars_compressed()
    usual, wide = (
        sk.BootstrapRegressor(sk.IofZRegressor(0.3, prior_scale=scale), 400, random_state=0)
        .fit(data.X, data.y, cov=data.cov)
        .reconstruct([0.1, 0.3, 0.5, 1, 2, 3], "I")
        for scale in (1, 2)
    )
    assert (usual.set_by_prior | (abs(wide.median - usual.median) < 0.5 * usual.std)).all()
    assert usual.set_by_prior.tolist() == [False, False, False, True, True, True]


def test_tables_files_plots_and_arithmetic_carry_the_mark(real, tmp_path):
    curve = real.reconstruct([0.3, 1.8], "E")
    assert_array_equal(curve.set_by_prior, [False, True])
    assert_array_equal(curve.to_frame()["prior_share"], curve.prior_share)
    assert ["*" in line for line in repr(curve).splitlines()] == [False, False, False, True, True]
    assert "set by the prior" in curve._repr_html_()
    curve.save(tmp_path / "E.npz")
    assert_array_equal(sk.Draws.load(tmp_path / "E.npz").prior_share, curve.prior_share)
    assert_array_equal((2 * curve - replace(curve, prior_share=None)).set_by_prior, [False, True])
    assert "set by the prior" in CurveDisplay(curve).plot().ax_.get_legend_handles_labels()[1]


def test_a_parameter_that_the_prior_sets_is_starred(real):
    data = datasets.load_chronometers()
    model = sk.BootstrapRegressor(sk.HubbleRateANN(probes=[data[data.z > 1]]), random_state=0)
    summary = model.fit(None, None).summary()
    assert "*" in repr(summary).splitlines()[1]
    assert "* set by the prior" in summary.to_latex()
    assert "*" not in repr(real.summary())


@pytest.mark.parametrize("centre", [0.6, 1.0])
def test_a_bump_shows_if_it_is_wider_than_the_resolution(centre):
    smooth, z = fit(LCDM), np.linspace(0.01, 2.3, 300)
    (least,) = smooth.resolution([centre])
    shown = []
    for width in (least / 2, 2 * least):
        rate = fit(with_bump_in_h(centre, width, 0.05)).reconstruct(z, "E").mean
        change = np.log(rate / smooth.reconstruct(z, "E").mean)
        near, shape = abs(z - centre) < 4 * width, np.exp(-(((z - centre) / width) ** 2))
        shown.append(np.polyfit(0.05 * shape[near], change[near], 1)[0])
    assert shown[0] < 0.5 < shown[1]


def test_the_resolution_follows_the_data(real):
    dense, gap, beyond = real.resolution([0.3, 1.85, 3])
    assert 0.02 < dense < gap / 2 < beyond == np.inf
    assert real.resolution([1.85], height=0.01) > gap
    with pytest.raises(TypeError, match="Only networks"):
        sk.BootstrapRegressor(sk.ParametricRegressor(probes=[DESI])).fit(None, None).resolution([1])


def test_negligible_dark_energy_hatches_only_where_it_is_negligible():
    model = sk.BootstrapRegressor(sk.IofZRegressor(probes=[SUPERNOVAE]), 20, random_state=0)
    assert model.fit(None, None).estimator_.reconstruct([2], "f_DE").mean < 0.01
    z = np.append(np.linspace(0.05, 0.85, 17), [1.6, 2.2])
    assert_array_equal(model.reconstruct(z, "E").set_by_prior, z > 1)
    assert (model.resolution([0.3, 1.4]) < [0.2, 1]).all()


def test_a_density_that_only_dips_does_not_hatch_the_rate():
    probes, z = [SUPERNOVAE, DESI, datasets.load_cmb()], np.linspace(0.05, 1, 20)
    network, truth = sk.IofZRegressor(probes=probes), Flatw0waCDM(66.7, 0.319, w0=-0.75, wa=-1.1)
    model = sk.BootstrapRegressor(network, 2)
    table = coverage(model, None, truth, "E", z, n_mocks=20, random_state=0).table
    assert (table["set_by_prior"] == 0).all()


def test_i_of_z_seldom_leaves_a_sign_changes_bias_unhatched():
    truth, z = with_density(lambda z: np.tanh((1.7 - z) / 0.3)), [0.3, 0.4, 0.5, 0.6]
    model = sk.BootstrapRegressor(sk.IofZRegressor(0.3, probes=[DESI]), 60)
    table = coverage(model, SUPERNOVAE, truth, "f_DE", z, n_mocks=40, random_state=0).table
    assert (table["coverage_95"] < 0.8).any()
    assert ((1 - table["set_by_prior"]) * (1 - table["unhatched_95"].fillna(1)) <= 0.05).all()


@pytest.mark.parametrize("settings", [{}, {"omega_m": 0.3}])
def test_i_of_z_hatches_what_it_owes_to_positive_dark_energy(settings):
    truth, z = with_density(lambda z: np.tanh((1.2 - z) / 0.4)), np.linspace(0.1, 2.2, 22)
    probes = [SUPERNOVAE, DESI] + [datasets.GaussianPrior("omega_m", 0.3, 0.005)] * (not settings)
    network = sk.IofZRegressor(probes=datasets.make_mock(truth, probes, noise=False), **settings)
    rate = sk.BootstrapRegressor(network, random_state=0).fit(None, None).reconstruct(z, "E")
    is_missed = abs(rate.median - truth.efunc(z)) > 2 * rate.std
    assert is_missed.any()
    assert rate.set_by_prior[is_missed].all()


@pytest.mark.parametrize("seed", [0, 1, 2, 4])
def test_a_band_whose_edge_is_the_floor_is_hatched(seed):
    truth, z = FlatLambdaCDM(70, 0.25), np.array([1.5, 1.8])
    mock = datasets.make_mock(truth, SUPERNOVAE, random_state=seed)
    model = sk.BootstrapRegressor(sk.IofZRegressor(0.3, probes=[mock]), random_state=0)
    rate = model.fit(None, None).reconstruct(z, "E")
    assert (rate.interval(0.95)[0] > truth.efunc(z)).all()
    assert rate.set_by_prior.all()
    copy = pickle.loads(pickle.dumps(model))
    assert_array_equal(copy.reconstruct(z, "E").prior_share, rate.prior_share)


def test_a_floor_that_noise_hides_is_hatched_too():
    model = sk.BootstrapRegressor(sk.IofZRegressor(), 60)
    truth, z = FlatLambdaCDM(70, 0.25), [1.6]
    table = coverage(model, SUPERNOVAE, truth, "E", z, n_mocks=40, random_state=0).table
    assert table["coverage_95"].item() == 0
    assert table["set_by_prior"].item() >= 0.95


def test_with_the_cmb_a_distant_sign_change_leaves_the_nearby_rate_unhatched():
    truth, z = with_density(lambda z: np.tanh((1.7 - z) / 0.3)), np.linspace(0.1, 1, 10)
    model = sk.BootstrapRegressor(sk.IofZRegressor(probes=[DESI, datasets.load_cmb()]), 60)
    table = coverage(model, SUPERNOVAE, truth, "E", z, n_mocks=20, random_state=0).table
    assert (table["set_by_prior"] == 0).all()
    assert table["coverage_95"].mean() >= 0.8
