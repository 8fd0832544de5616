"""Small p-values, against closed forms and plain mocks."""

import numpy as np
import pytest
from astropy.cosmology import Flatw0waCDM
from scipy.stats import chi2

import skcosmo as sk
from skcosmo import datasets
from skcosmo.validation import SignificanceResult, evolution_test, lcdm_test
from skcosmo.validation._tails import tail_of_form, tail_of_maximum

SUPERNOVAE, DESI = datasets.load_pantheon_plus_compressed(), datasets.fetch_desi_dr2()


def lcdm_against(kind, w0, error_scale=1, **options):
    like = [data.with_errors_scaled(error_scale) for data in (SUPERNOVAE, DESI)]
    probes = datasets.make_mock(Flatw0waCDM(70, 0.3, w0=w0, wa=0), like, noise=False)
    return lcdm_test(kind.set_params(probes=probes), None, None, **options)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("w0", "sigma"), [(-0.986, 3), (-0.979, 5), (-0.975, 6)])
def test_w0wa_on_precise_data_follows_wilks(w0, sigma, seed):
    result = lcdm_against(sk.ParametricRegressor("w0wa"), w0, 0.1, random_state=seed)
    assert result.sigma == pytest.approx(sigma, abs=0.4)
    assert result.pvalue == pytest.approx(chi2.sf(result.statistic, 2), rel=0.2)
    assert 0.01 < result.pvalue_std / result.pvalue < 0.1
    assert not result.is_bound
    assert len(result.null_distribution) == 999
    assert result.null_distribution.mean() == pytest.approx(2, abs=0.25)


def test_a_free_curve_agrees_with_many_plain_mocks():
    weighted = lcdm_against(sk.MagnitudeANN(), -0.85, random_state=0)
    plain = lcdm_against(sk.MagnitudeANN(), -0.85, n_mocks=12_000, random_state=1)
    n_reaching = np.sum(plain.null_distribution >= weighted.statistic)
    assert n_reaching > 40
    assert n_reaching / 12_000 == pytest.approx(weighted.pvalue, rel=3.3 / np.sqrt(n_reaching))


def test_data_beyond_all_mocks_get_a_bound():
    result = lcdm_against(sk.MagnitudeANN(), -0.4, random_state=0)
    assert result.is_bound
    assert result.pvalue < 1e-9
    assert "is rejected at more than 6." in str(result)


@pytest.mark.parametrize(
    ("distortion", "reason"),
    [
        (lambda form, rng: form + rng.chisquare(2, len(form)), "far from linear"),
        (lambda form, _: np.minimum(form, 20), "hold all the weight"),
        (lambda form, _: np.where(form > 25, np.nan, form), "fits fail"),
    ],
)
def test_weights_that_cannot_be_trusted_give_a_bound_and_say_so(distortion, reason):
    rng = np.random.default_rng(0)
    null = distortion(rng.chisquare(2, 999), rng)
    tail = tail_of_form(30, null, np.ones(2), lambda x: distortion((x**2).sum(1), rng), rng, 999)
    result = SignificanceResult("It", 30, null, tail=tail)
    assert (result.is_bound, result.pvalue) == (True, 0.001)
    assert reason in str(result)


def test_a_search_is_paid_for_far_out():
    rng, null, single = np.random.default_rng(0), np.zeros(9999), chi2.sf(30, 1)
    independent, repeated = np.eye(8), np.eye(2).repeat(4, axis=0)
    assert tail_of_maximum(30, null, independent, rng).pvalue == pytest.approx(8 * single, rel=0.01)
    assert tail_of_maximum(30, null, repeated, rng).pvalue == pytest.approx(2 * single, rel=0.01)
    axes = np.linalg.cholesky(0.9 ** abs(np.subtract.outer(range(8), range(8))))
    plain = np.mean((rng.standard_normal((1_000_000, 8)) @ axes.T) ** 2 >= 9, axis=1)
    assert tail_of_maximum(9, null, axes, rng).pvalue == pytest.approx(np.mean(plain > 0), rel=0.04)


def test_a_step_far_beyond_six_sigma_gets_a_bound(lcdm):
    z = np.linspace(0.02, 1.6, 600)
    data = datasets.make_hubble_diagram(
        lcdm, z, 0.1, absolute_magnitude=lambda z: -19.4 + 2 * (z < 0.7), random_state=0
    )
    model = sk.MagnitudeANN(magnitude_steps=[0.7, 1.2])
    result = evolution_test(model, data.X, data.y, cov=data.cov)
    assert result.is_bound
    assert result.sigma == pytest.approx(6.5)
    assert "is rejected at more than 6.5σ" in str(result)


def test_a_step_in_the_magnitude_is_measured_at_five_sigma(lcdm):
    z = np.linspace(0.02, 1.6, 600)
    data = datasets.make_hubble_diagram(
        lcdm, z, 0.1, absolute_magnitude=lambda z: -19.4 + 0.09 * (z < 0.7), random_state=0
    )
    fixed, searched = (
        evolution_test(
            sk.MagnitudeANN(), data.X, data.y, cov=data.cov, steps=s, method="joint", random_state=0
        )
        for s in ([0.7], "search")
    )
    assert 4 < fixed.sigma < 6.5
    assert fixed.pvalue / chi2.sf(fixed.statistic, 1) == pytest.approx(1)
    assert (fixed.pvalue_std, fixed.is_bound) == (0, False)
    assert 5 < searched.pvalue / chi2.sf(searched.statistic, 1) <= 15


@pytest.mark.parametrize("statistic", [7, 30])
@pytest.mark.parametrize("factor", [0.85, 1.0, 1.02, 1.15])
def test_the_stated_error_of_a_pvalue_holds_however_gains_differ_from_the_form(statistic, factor):
    rngs = [np.random.default_rng(seed) for seed in range(40)]
    null = factor * chi2.ppf((np.arange(999) + 0.5) / 999, 2)
    tails = [
        tail_of_form(statistic, null, np.ones(2), lambda x: factor * (x**2).sum(1), rng, 999)
        for rng in rngs
    ]
    pvalues, errors = np.array([(tail.pvalue, tail.std) for tail in tails]).T
    pulls = (pvalues - chi2.sf(statistic / factor, 2)) / errors
    assert abs(pulls.mean()) < 0.6
    assert np.sqrt(np.mean(pulls**2)) < 1.35


def test_gains_that_follow_the_form_need_few_fits():
    rng, n_fits = np.random.default_rng(0), []

    def gains_of(noise):
        n_fits.append(len(noise))
        return (noise**2).sum(1)

    tail = tail_of_form(12, rng.chisquare(6, 999), np.ones(6), gains_of, rng, 999)
    assert tail.pvalue == pytest.approx(chi2.sf(12, 6), rel=0.03)
    assert sum(n_fits) <= 250
