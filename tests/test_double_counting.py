"""Data neither count twice nor lose their correlations."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import skcosmo as sk
from skcosmo import datasets
from skcosmo.datasets import BAO, GaussianPrior, HubbleDiagram, concatenate, make_hubble_diagram
from skcosmo.validation import coverage, lcdm_test


def bare(data, shift=0, **about):
    """Return the same numbers with nothing that tells where they are from."""
    return HubbleDiagram(data.z, data.y + shift, np.asarray(data.cov), **about)


def joint(*probes):
    return sk.MagnitudeANN(probes=probes).fit(None, None)


def test_a_repeated_prior_is_refused_and_two_measurements_are_combined(survey):
    with pytest.raises(ValueError, match="count twice"):
        joint(survey, GaussianPrior("H0", 73, 1), GaussianPrior("H0", 73, 1))
    both = joint(survey, GaussianPrior("H0", 73, 1), GaussianPrior("H0", 72, 1))
    assert both.parameters_["H0"][0] == pytest.approx(72.5, abs=0.01)


@pytest.mark.parametrize("n_repeated", [150, 30, 1])
def test_a_table_with_repeated_rows_is_refused(survey, n_repeated):
    rows = np.append(np.arange(150), np.arange(n_repeated))
    X, y, variances = survey.X[rows], survey.y[rows], survey.cov.errors[rows] ** 2
    with pytest.raises(ValueError, match=f"{n_repeated} rows of data repeat"):
        lcdm_test(sk.MagnitudeANN(), X, y, cov=variances)
    accepted = concatenate([HubbleDiagram(X, y, variances)], allow_overlap=True)
    assert sk.MagnitudeANN().fit(accepted.X, accepted.y, cov=accepted.cov).converged_


def test_repeated_chronometers_and_bao_are_refused(survey, bao):
    cc = datasets.load_chronometers(systematics=False)
    twice = cc[np.tile(np.arange(32), 2)]
    with pytest.raises(ValueError, match="count twice"):
        sk.AbsoluteMagnitudeInference(None, twice).fit(survey.X, survey.y, cov=survey.cov)
    with pytest.raises(ValueError, match="count twice"):
        joint(survey, bao[np.tile(np.arange(9), 2)])


@pytest.mark.filterwarnings("ignore:χ² is")
def test_rows_that_are_equal_by_rounding_or_in_a_forecast_are_no_repeats(lcdm):
    z = np.repeat(np.linspace(0.1, 1, 10), 300)
    noisy, exact = (
        make_hubble_diagram(lcdm, z, 0.15, noise=noise, random_state=0) for noise in (True, False)
    )
    for y in (noisy.y.round(2), exact.y):
        assert sk.MagnitudeANN().fit(z[:, None], y, cov=np.full(3000, 0.15**2)).converged_


def test_a_catalogue_and_its_summary_or_recalibration_are_refused(survey):
    summary = datasets.compress(survey, 12)
    for pair in (
        (survey, summary),
        (survey[survey.z < 0.5], summary),
        (bare(survey), datasets.compress(bare(survey), 12)),
        (bare(survey), bare(summary)),
        (survey, survey.to_distance_modulus(-19.3)),
        (bare(survey), bare(survey, 19.3)),
        (bare(survey), bare(survey, 0.02 * survey.z)),
    ):
        with pytest.raises(ValueError, match="count twice"):
            joint(*pair)
    with pytest.raises(ValueError, match="count twice"):
        sk.MagnitudeANN(probes=[summary]).fit(survey.X, survey.y, cov=survey.cov)


def test_the_real_releases_are_refused_however_they_were_read(pantheon_plus, downloads):
    with pytest.raises(ValueError, match="summary of the other"):
        concatenate([bare(pantheon_plus), datasets.load_pantheon_plus_compressed()])
    stem = downloads / "desi_dr1" / "desi_2024_gaussian_bao_ALL_GCcomb"
    first = datasets.read_bao(f"{stem}_mean.txt", f"{stem}_cov.txt")
    with pytest.raises(ValueError, match="one survey"):
        joint(first, datasets.fetch_desi_dr2())


def test_two_releases_of_a_bao_survey_are_refused_but_other_surveys_are_not(bao):
    def release(z, factor):
        return BAO(z, factor * bao.y, bao.cov.errors**2, bao.quantity)

    with pytest.raises(ValueError, match="one survey"):
        joint(release(bao.z, 1), release(bao.z + 0.001, 1.001))
    assert joint(release(bao.z, 1), release(bao.z * 1.01, 1.003)).converged_


def test_objects_are_the_same_if_names_and_redshifts_agree(lcdm, tmp_path):
    def read(z, names, seed):
        mock = make_hubble_diagram(lcdm, z, 0.1, random_state=seed)
        rows = zip(names, mock.z, mock.y, strict=True)
        path = tmp_path / f"{seed}.txt"
        path.write_text("".join(f"{name} {at:.5f} {m:.4f} 0.1\n" for name, at, m in rows))
        return datasets.read_hubble_diagram(path)

    z, names = np.geomspace(0.02, 1, 30), [f"sn{i}" for i in range(30)]
    first = read(z, names, 0)
    with pytest.raises(ValueError, match="name the same objects"):
        concatenate([first, read(z[10:] + 0.001, names[10:], 1)])
    assert len(concatenate([first, read(np.linspace(0.3, 1.4, 30), names, 2)])) == 60
    numbered = [replace(bare(d), groups=np.arange(1, 31)) for d in (first, read(z * 1.5, names, 3))]
    assert len(concatenate(numbered)) == 60


def test_independent_mocks_of_one_survey_are_not_the_same_objects(survey, lcdm):
    other = datasets.make_mock(lcdm, survey, random_state=5)
    assert len(concatenate([survey, other])) == len(concatenate([bare(survey), bare(other)])) == 300


@pytest.mark.parametrize("as_y", [False, True])
def test_cuts_of_one_data_set_keep_their_correlations(survey, as_y):
    cc = datasets.load_chronometers()
    for data, network, other in ((cc, sk.HubbleRateANN, survey), (survey, sk.MagnitudeANN, cc)):
        low, high = data[data.z < 0.45], data[data.z >= 0.45]
        whole = sk.BootstrapRegressor(network(probes=[data, other]), 400, random_state=0)
        split = sk.BootstrapRegressor(
            network(probes=[low, other, high][as_y:]), 400, random_state=0
        )
        split.fit(*((low.X, low.y) if as_y else (None, None)), cov=low.cov if as_y else None)
        assert split.estimator_.chi2_ == pytest.approx(whole.fit(None, None).estimator_.chi2_)
        assert_allclose(split.parameters_.std(), whole.parameters_.std(), rtol=0.03)


def test_mocks_of_cuts_share_their_noise(lcdm):
    z = np.linspace(0.1, 1.5, 20)
    cov = sk.Covariance.from_errors(np.ones(20), systematics=8 * lcdm.efunc(z))
    cc = datasets.Chronometers(z, lcdm.H(z), cov)
    model = sk.BootstrapRegressor(sk.HubbleRateANN(probes=[cc[10:]]), 30)
    table = coverage(model, cc[:10], lcdm, "H", [0.7], n_mocks=40, random_state=0).table
    assert table["pull_std"][0] == pytest.approx(1, abs=0.3)
