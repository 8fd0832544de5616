"""A fitted Ω_m, the crossing of w = −1 and its test, and the summary."""

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM, Flatw0waCDM, FlatwCDM
from numpy.testing import assert_allclose
from scipy.stats import chi2, norm

import skcosmo as sk
from skcosmo import datasets
from skcosmo.datasets import GaussianPrior, make_mock
from skcosmo.export import background
from skcosmo.validation import SignificanceResult, lcdm_test, phantom_test

SN, DESI = datasets.load_pantheon_plus_compressed(), datasets.fetch_desi_dr2()
CMB = datasets.load_cmb()
CROSSING = Flatw0waCDM(66.7, 0.319, w0=-0.75, wa=-0.86, Ob0=0.05)


def fit(estimator, n=200):
    return sk.BootstrapRegressor(estimator, n, random_state=0).fit(None, None)


def exact(truth, scale=1.0):
    like = [SN.with_errors_scaled(scale), DESI.with_errors_scaled(scale), CMB]
    return make_mock(truth, like, noise=False)


@pytest.mark.parametrize("network", [sk.IofZRegressor, sk.MagnitudeANN])
def test_the_band_on_w_holds_the_error_of_the_matter_density(network):
    wide, narrow = (
        fit(network(probes=[SN, DESI, GaussianPrior("omega_m", 0.3, std)])) for std in (0.03, 1e-4)
    )
    assert wide.parameters_["omega_m"].std() == pytest.approx(0.03, rel=0.25)
    spreads = [np.diff(m.reconstruct([0.3], "w").interval(), axis=0) for m in (wide, narrow)]
    assert spreads[0] > 1.1 * spreads[1]
    # Each draw's own Ω_m is the one that separates its dark energy.
    omega_m, rate = wide.parameters_["omega_m"], wide.reconstruct([1.0], "E").samples[:, 0]
    density = wide.reconstruct([1.0], "f_DE").samples[:, 0]
    assert_allclose(density, (rate**2 - 8 * omega_m) / (1 - omega_m), atol=1e-9)


def test_auto_fits_the_matter_density_only_where_it_is_determined():
    physical, scale = GaussianPrior("omega_m_h2", 0.143, 0.001), GaussianPrior("r_d", 147, 0.3)
    found = sk.IofZRegressor(probes=[SN, DESI, physical, scale]).fit(None, None).parameters_.iloc[0]
    assert found["omega_m"] * (found["H0"] / 100) ** 2 == pytest.approx(0.143, abs=0.001)

    auto, fixed = (sk.IofZRegressor(m, probes=[SN, DESI]).fit(None, None) for m in ("auto", 0.3))
    assert "omega_m" not in auto.parameters_
    assert_allclose(auto.reconstruct([1], "I").mean, fixed.reconstruct([1], "I").mean, atol=1e-9)
    with pytest.warns(UserWarning, match="leaves out that uncertainty"):
        assert auto.reconstruct([1], "w").assumption == "Ω_m fixed at 0.3"
    with pytest.raises(ValueError, match="omega_m"):
        sk.MagnitudeANN(probes=[SN, DESI]).fit(None, None).reconstruct([1], "w")


def test_a_rate_network_follows_a_density_below_zero():
    z = np.linspace(0.05, 2.5, 40)
    density = 1 - 0.4 * z**2
    rates = datasets.Chronometers(z, 70 * np.sqrt(0.3 * (1 + z) ** 3 + 0.7 * density), 0 * z + 0.01)
    with pytest.warns(UserWarning, match="too large"):
        model = sk.HubbleRateANN(probes=[rates, GaussianPrior("omega_m", 0.3, 1e-4)]).fit(
            None, None
        )
    assert_allclose(model.reconstruct(z, "f_DE").mean, density, atol=0.05)


def test_the_curvature_diagnostic_needs_a_fit_that_lets_it_vary():
    with pytest.raises(ValueError, match="omega_k='fit'"):
        sk.MagnitudeANN(probes=[DESI]).fit(None, None).reconstruct([1], "Ok")


def test_the_crossing_of_w0wa_is_its_closed_form():
    model = fit(sk.ParametricRegressor("w0wa", probes=exact(CROSSING)))
    w0, wa = model.parameters_[["w0", "wa"]].to_numpy().T
    share = -(1 + w0) / wa  # z/(1 + z)
    expected = np.where((share > 0) & (share < 2.33 / 3.33), share / (1 - share), np.inf)
    assert_allclose(model.crossing_redshift(), expected, atol=1e-4)
    upward = sk.ParametricRegressor("w0wa", probes=exact(Flatw0waCDM(70, 0.3, w0=-1.2, wa=0.4)))
    assert upward.fit(None, None).crossing_redshift() == pytest.approx(1, abs=0.01)
    constant = sk.ParametricRegressor(probes=exact(CROSSING)).fit(None, None)
    assert constant.crossing_redshift() == np.inf


@pytest.mark.parametrize("network", [sk.IofZRegressor, sk.MagnitudeANN])
def test_a_free_curve_crosses_at_its_peak_and_not_at_its_first_wiggle(network):
    model = fit(network(probes=exact(CROSSING, 0.5)))
    crossing, z = model.crossing_redshift(), np.linspace(0, 2.33, 500)
    low, high = np.quantile(crossing, [0.16, 0.84])
    assert 0.2 < low < 0.25 / 0.61 < high < 0.8
    density = model.reconstruct(z, "f_DE").samples
    inside = (density.argmax(axis=1) > 0) & (density.argmax(axis=1) < len(z) - 1)
    assert_allclose(crossing[inside], z[density.argmax(axis=1)][inside], atol=0.01)


@pytest.mark.parametrize("network", [sk.IofZRegressor, sk.MagnitudeANN])
def test_phantom_test_tells_a_phantom_from_other_evolution(network):
    def pvalues(truth):
        model = network(probes=exact(truth, 0.4))
        tests = lcdm_test, phantom_test
        return [test(model, None, None, n_mocks=39, random_state=0).pvalue for test in tests]

    assert pvalues(CROSSING) == [1 / 40, 1 / 40]
    against_lcdm, for_phantom = pvalues(FlatwCDM(66, 0.32, w0=-0.88, Ob0=0.05))
    assert (against_lcdm, for_phantom > 0.5) == (1 / 40, True)


def test_phantom_test_of_a_constant_w_is_half_a_chi_square():
    model = sk.ParametricRegressor("wcdm", probes=exact(FlatwCDM(69, 0.3, w0=-1.04, Ob0=0.047)))
    result = phantom_test(model, None, None, n_mocks=1999, random_state=0)
    gain = lcdm_test(model, None, None, n_mocks=1).statistic
    assert result.statistic == pytest.approx(gain, rel=0.03)
    assert result.pvalue == pytest.approx(chi2.sf(gain, 1) / 2, abs=3 * result.pvalue_std)


def test_phantom_test_follows_the_data_smoothly():
    """A fit that jams against w = −1 gives a statistic that jumps, or none."""
    (sn, desi, cmb), statistics = make_mock(CROSSING, [SN, DESI, CMB], random_state=4), []
    for factor in np.linspace(0.9, 1.1, 9):
        model = sk.IofZRegressor(probes=[sn.with_errors_scaled(factor), desi, cmb])
        statistics.append(phantom_test(model, None, None, n_mocks=1, random_state=0).statistic)
    assert abs(np.diff(statistics, 2)).max() < 0.05


def test_phantom_test_of_a_cosmological_constant_finds_nothing():
    model = sk.ParametricRegressor(probes=exact(CROSSING))
    result = phantom_test(model, None, None, n_mocks=39, random_state=0)
    assert (result.statistic, result.pvalue) == (0, 1)


def test_phantom_test_needs_the_matter_density():
    with pytest.raises(ValueError, match="load_cmb"):
        phantom_test(sk.MagnitudeANN(probes=[SN, DESI]), None, None)


def test_w0wa_against_lcdm_follows_wilks():
    model = sk.ParametricRegressor("w0wa", probes=exact(FlatLambdaCDM(68, 0.3, Ob0=0.048)))
    mocks = lcdm_test(model, None, None, n_mocks=999, random_state=0).null_distribution
    assert np.mean(mocks > chi2.isf(0.1, 2)) == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize(
    ("n_reaching", "words"),
    [(35_000, "not rejected"), (3_500, "mild tension with the data, at 2.1σ"), (100, "3.3σ")],
)
def test_a_verdict_is_in_sigma(n_reaching, words):
    result = SignificanceResult("It", 0.5, 1.0 * (np.arange(99_999) < n_reaching))
    assert result.sigma == pytest.approx(norm.isf((n_reaching + 1) / 2e5))
    assert words in str(result)
    assert "is rejected" not in str(result)


def test_the_summary_is_a_table_of_quantiles_that_rounds_itself():
    model = fit(sk.IofZRegressor(probes=[SN, DESI, CMB]))
    summary, rate = model.summary(), model.parameters_["H0"]
    assert list(summary.index) == list(model.parameters_)
    quantiles = summary.loc["H0", ["median", "lower_68", "upper_95"]].astype(float)
    assert_allclose(quantiles, rate.quantile([0.5, 0.16, 0.975]), atol=0.06)
    for text in (str(summary), summary._repr_html_(), summary.to_latex()):
        assert f"{rate.median():.2f}" in text
        assert f"{rate.median():.4f}" not in text
    assert r"$\Omega_m$" in summary.to_latex()
    assert "best fit" in str(model.estimator_.summary())


def test_every_form_of_the_summary_says_when_the_data_disagree():
    priors = [datasets.GaussianPrior("r_d", 147.09, 0.26), datasets.GaussianPrior("H0", 76, 0.5)]
    with pytest.warns(sk.TensionWarning):
        summary = fit(sk.MagnitudeANN(probes=[SN, DESI, *priors])).summary()
    for text in (str(summary), summary._repr_html_(), summary.to_latex()):
        assert "The data disagree" in text
    assert "disagree" not in str(fit(sk.MagnitudeANN(probes=[SN, DESI, priors[0]])).summary())


def test_a_users_names_stay_text_in_the_summary():
    parameter = sk.Parameter(r"<b>_50%\input{x}", 0.0, unit="a&b")
    model = sk.ParametricRegressor(
        lambda z, p: (1 + z) ** p[parameter.name], parameters=[parameter], probes=[DESI]
    )
    summary = model.fit(None, None).summary()
    assert r"<b>\_50\%\textbackslash{}input\{x\}" in summary.to_latex()
    assert r"a\&b" in summary.to_latex()
    assert "<b>" not in summary._repr_html_()


def test_sampling_noise_is_not_printed_as_a_skew():
    model, rng = fit(sk.MagnitudeANN(probes=[DESI])), np.random.default_rng(0)
    counts = []
    for _ in range(60):
        model.parameters_[list("abcde")] = rng.standard_normal((200, 5))
        counts.append(str(model.summary()).count("+"))
    assert np.sum(counts) < 0.03 * 600  # each of the 300 rows has two intervals
    model.parameters_["a"] = rng.exponential(size=200)
    assert "±" not in str(model.summary()).splitlines()[2]


def test_results_state_what_they_assume():
    fixed = sk.IofZRegressor(0.3, probes=[SN, DESI, CMB]).fit(None, None)
    assert str(fixed.summary()).endswith("With Ω_m fixed at 0.3.")
    assert r"With $\Omega_m$ fixed at 0.3." in fixed.summary().to_latex()
    assert fixed.reconstruct([1], "H").assumption == "Ω_m fixed at 0.3"
    free = sk.IofZRegressor(probes=[SN, DESI, CMB]).fit(None, None)
    assumptions = [free.reconstruct([z], "w").assumption for z in (2.33, 3)]
    assert assumptions == ["", "a constant w beyond z = 2.33"]


def test_a_fixed_hubble_constant_is_stated_too():
    network = sk.IofZRegressor(fit_intercept=False, probes=[SN.to_distance_modulus(-19.35), DESI])
    assumption = "H₀ fixed at 70 and Ω_m fixed at 0.3"
    assert str(network.fit(None, None).summary()).endswith(f"With {assumption}.")
    assert network.reconstruct([1], "f_DE").assumption == assumption


def test_the_summary_takes_added_columns_and_gives_no_interval_without_a_spread():
    model = fit(sk.MagnitudeANN(probes=[DESI]), 30)
    model.parameters_["double"], model.parameters_["given"] = 2 * model.parameters_["H0_r_d"], 1.0
    lower = model.summary()["lower_68"]
    assert lower["double"] == pytest.approx(2 * lower["H0_r_d"])
    assert np.isnan(lower["given"])


def test_dark_energy_stays_constant_out_to_the_cmb():
    probes = [datasets.fetch_desi_dr2(), datasets.load_cmb()]
    table = background(sk.MagnitudeANN(probes=probes).fit(None, None), [2.33, 10, 300, 1100])
    assert_allclose(table["f_DE"], table["f_DE"][0], rtol=1e-8)
    assert_allclose(table["w"][1:], -1, atol=1e-6)


@pytest.mark.parametrize(("omega_m", "assumed"), [(0.25, 0.25), (0.21, 0.2)])
def test_an_assumed_matter_density_gives_way_to_the_data(omega_m, assumed):
    truth, z = FlatLambdaCDM(70, omega_m), np.array([0.3, 0.5, 1, 2])
    like = [datasets.load_pantheon_plus_compressed(), datasets.fetch_desi_dr2()]
    network = sk.IofZRegressor(probes=datasets.make_mock(truth, like, noise=False))
    with pytest.warns(UserWarning, match=f"so {assumed} is assumed"):
        model = sk.BootstrapRegressor(network, random_state=0).fit(None, None)
    rate = model.reconstruct(z, "E")
    assert (abs(rate.mean - truth.efunc(z)) < 0.6 * rate.std).all()
    assert rate.assumption == f"Ω_m fixed at {assumed}"
    assert not rate.set_by_prior[:2].any()
    assert model.reconstruct(z, "f_DE").set_by_prior.all()
    assert not model.reconstruct(z[:2], "f_DE", omega_m=omega_m).set_by_prior.any()
    assert "H0_r_d" in model.summary().index
    stated = network.set_params(omega_m=0.3).fit(None, None)
    assert stated.reconstruct(z, "E").assumption == "Ω_m fixed at 0.3"


def test_mocks_of_delta_lcdm_keep_the_datas_matter_density():
    truth, like = FlatLambdaCDM(70, 0.15), datasets.load_pantheon_quasars_compressed()
    data = datasets.make_mock(truth, like, noise=False)
    options = {"cov": data.cov, "statistic": "delta_lcdm", "n_mocks": 12, "random_state": 0}
    with pytest.warns(UserWarning, match="is assumed"):
        assumed = sk.IofZRegressor().fit(data.X, data.y, cov=data.cov).universes_.matter_density()
    default, stated = (sk.BootstrapRegressor(sk.IofZRegressor(m), 20) for m in ("auto", assumed[0]))
    with pytest.warns(UserWarning, match="is assumed"):
        found = lcdm_test(default, data.X, data.y, **options)
    expected = lcdm_test(stated, data.X, data.y, **options)
    assert_allclose(found.null_distribution, expected.null_distribution)
    assert default.estimator.omega_m == "auto"


def test_a_matter_density_given_after_the_fit_only_splits_the_expansion():
    model = fit(sk.MagnitudeANN(probes=[SN, DESI, CMB]), 20)
    own, given = (model.reconstruct([1], "D_M/r_d", omega_m=value) for value in (None, 0.2))
    assert_allclose(given.samples, own.samples, rtol=1e-12)


def test_the_assumption_tells_the_fits_matter_density_from_a_later_one():
    model = sk.IofZRegressor(0.3, probes=[datasets.load_pantheon_plus_compressed()]).fit(None, None)
    assert model.reconstruct([1], "f_DE", omega_m=0.3).assumption == "Ω_m fixed at 0.3"
    assert model.reconstruct([1], "f_DE", omega_m=0.25).assumption == (
        "Ω_m fixed at 0.25 and an expansion fitted with Ω_m fixed at 0.3"
    )
