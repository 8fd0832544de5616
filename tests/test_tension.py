"""The report of a fit: which data disagree, and which drive the result."""

import tracemalloc
import warnings
from dataclasses import replace

import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from numpy.testing import assert_allclose
from scipy.stats import chi2, norm

import skcosmo as sk
from skcosmo import datasets
from skcosmo._fitting.tension import _significance
from skcosmo.datasets import GaussianPrior, make_mock
from skcosmo.validation import influence, lcdm_test

SN, DESI = datasets.load_pantheon_plus_compressed(), datasets.fetch_desi_dr2()
CC, CMB = datasets.load_chronometers(), datasets.load_cmb()
PLANCK, SHOES = GaussianPrior("r_d", 147.09, 0.26), GaussianPrior("M_B", -19.253, 0.027)
ESTIMATORS = {
    "rate": sk.MagnitudeANN,
    "integral": sk.IofZRegressor,
    "lcdm": sk.ParametricRegressor,
    "bootstrap": lambda probes: sk.BootstrapRegressor(sk.MagnitudeANN(probes=probes), 20),
    "dropout": lambda probes: sk.MCDropoutRegressor(sk.MagnitudeANN(probes=probes), 20),
}


def swapped_at(z):
    other = {"D_M": "D_H", "D_H": "D_M"}
    labels = [other[q] if at == z else q for q, at in zip(DESI.quantity, DESI.z, strict=True)]
    return replace(DESI, quantity=labels)


CONFLICTS = {
    "Hubble tension": ([SN, DESI, PLANCK, SHOES], "M_B prior", 5.4),
    "r_d in Mpc/h": (
        [SN, DESI, GaussianPrior("r_d", 100, 0.3), GaussianPrior("H0", 73, 1)],
        "r_d prior",
        None,
    ),
    "swapped labels": ([SN, swapped_at(0.706)], "DESI DR2", None),
    "quasars": ([datasets.load_pantheon_quasars_compressed(), DESI], "DESI DR2", None),
}


@pytest.mark.parametrize("kind", ESTIMATORS)
@pytest.mark.parametrize("case", CONFLICTS)
def test_a_conflict_gets_one_warning_that_names_it(case, kind):
    probes, culprit, size = CONFLICTS[case]
    with warnings.catch_warnings(record=True, action="always") as caught:
        report = ESTIMATORS[kind](probes=probes).fit(None, None).fit_report_
    assert [w.category for w in caught] == [sk.TensionWarning]
    assert culprit in str(caught[0].message)
    assert report.loc[culprit, "tension"] > 3
    assert size is None or report.loc[culprit, "tension"] == pytest.approx(size, abs=0.3)


@pytest.mark.parametrize("kind", ["rate", "integral", "lcdm"])
@pytest.mark.parametrize("name", ["pantheon_plus", "union3", "des_dovekie"])
@pytest.mark.usefixtures("downloads")
def test_sound_combinations_raise_no_alarm(name, kind):
    supernovae = getattr(datasets, f"fetch_{name}")()
    model = ESTIMATORS[kind](probes=[supernovae, DESI, CC, CMB]).fit(None, None)
    report = model.fit_report_
    assert list(report.index) == [supernovae.name, DESI.name, CC.name, "CMB"]
    assert list(report["rows"]) == [len(supernovae), 13, 32, 3]
    assert report["chi2"].sum() == pytest.approx(model.chi2_)
    assert report["tension"].max() < 2


@pytest.mark.filterwarnings("ignore:The data disagree")
def test_the_tension_of_two_priors_is_their_distance():
    priors = [GaussianPrior("H0", 73, 1, name="ladder"), GaussianPrior("H0", 67.4, 0.5)]
    report = sk.MagnitudeANN(probes=[SN, *priors]).fit(None, None).fit_report_
    assert_allclose(report["tension"], [0, *[5.6 / np.hypot(1, 0.5)] * 2], atol=0.06)
    assert_allclose(report["dof"].iloc[1:], [0.8, 0.2], atol=0.01)


@pytest.mark.parametrize("n", [1, 3, 12])
def test_the_saddle_point_gives_a_chi_squares_tail(n):
    for statistic in (0.5 * n, n, 3.0 * n + 5, 300):
        expected = norm.isf(chi2.sf(statistic, n) / 2)
        assert _significance(statistic, np.ones(n)) == pytest.approx(expected, abs=0.05)


@pytest.mark.filterwarnings("ignore:The data disagree")
def test_consistent_mocks_are_flagged_at_the_stated_rate(lcdm):
    probes = [SN, DESI, CC]
    reports = [
        sk.MagnitudeANN(probes=make_mock(lcdm, probes, random_state=seed)).fit(None, None)
        for seed in range(150)
    ]
    found = np.array([model.fit_report_[["tension", "pvalue"]] for model in reports])
    assert_allclose(np.mean(found[..., 0] > 1, axis=0), 0.317, atol=0.11)  # 3σ of 150 mocks
    assert_allclose(np.mean(found[..., 1] < 0.317, axis=0), 0.317, atol=0.11)


def test_a_pull_is_the_miss_of_a_fit_without_that_row(survey):
    """Compare with dense algebra, for a model that is linear in Ω_m and the zero point."""
    model = sk.ParametricRegressor(probes=[survey]).fit(None, None)
    best, z = model.parameters_["omega_m"][0], survey.z
    low, high = (FlatLambdaCDM(70, best + step).distmod(z).value for step in (-1e-4, 1e-4))
    design, cov = np.column_stack([z**0, (high - low) / 2e-4]), np.asarray(survey.cov)
    residuals = survey.y - model.predict(survey.X)
    for row in (0, 17, 149):  # a row's own free offset leaves it out of the fit
        wider = np.column_stack([design, np.arange(len(z)) == row])
        errors = np.linalg.inv(wider.T @ np.linalg.solve(cov, wider))
        offset = errors[-1] @ wider.T @ np.linalg.solve(cov, residuals)
        assert model.pulls_["pull"][row] == pytest.approx(offset / errors[-1, -1] ** 0.5, abs=1e-3)
    assert_allclose(model.pulls_[["z", "value"]].T, [z, survey.y])
    assert model.fit_report_["dof"].item() == pytest.approx(len(z) - 2)


def test_the_pulls_of_many_rows_take_little_memory(lcdm):
    z = np.linspace(0.01, 2, 200_000)
    data = datasets.make_hubble_diagram(lcdm, z, 0.15, random_state=0)
    model = sk.MagnitudeANN().fit(data.X, data.y, cov=data.cov)
    tracemalloc.start()
    pulls = model.pulls_
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(pulls["pull"], (data.y - model.predict(data.X)) / 0.15, rtol=2e-3, atol=1e-6)
    assert peak < 60e6


def test_the_pulls_point_at_the_swapped_labels():
    with pytest.warns(sk.TensionWarning):
        pulls = sk.MagnitudeANN(probes=[SN, swapped_at(0.706)]).fit(None, None).pulls_
    assert pulls.loc[pulls["pull"].abs().idxmax(), "z"] == 0.706


def test_the_inference_of_the_magnitude_has_a_report(survey, chronometers):
    def fit(rates):
        return sk.AbsoluteMagnitudeInference(None, rates).fit(survey.X, survey.y, cov=survey.cov)

    assert list(fit(chronometers).fit_report_["rows"]) == [150, 32]
    with pytest.warns(sk.TensionWarning, match="chronometers"):
        tilted = fit(replace(chronometers, y=chronometers.y + 80 * (1 - chronometers.z)))
    assert "The data disagree" in str(tilted.summary())


@pytest.mark.parametrize("wrap", [lambda model: model, lambda m: sk.BootstrapRegressor(m, 10)])
def test_a_score_on_another_kind_of_data_is_refused(wrap):
    for network, own, other in ((sk.MagnitudeANN, SN, CC), (sk.HubbleRateANN, CC, SN)):
        model = wrap(network()).fit(own.X, own.y, cov=own.cov)
        for errors in ({}, {"cov": other.cov}):
            with pytest.raises(ValueError, match=r"MagnitudeANN|HubbleRateANN"):
                model.score(other.X, other.y, **errors)
        with pytest.raises(ValueError, match=r"BAO|magnitudes|H.z."):
            model.score(DESI.X, DESI.y, cov=DESI.cov)


def test_each_row_of_influence_is_the_analysis_without_that_part(survey, bao):
    def analyse(supernovae, *probes):
        model = sk.MagnitudeANN(probes=[supernovae, *probes]).fit(None, None)
        test = lcdm_test(model, None, None, n_mocks=39, random_state=4)
        return [test.statistic, test.pvalue, model.parameters_.iloc[0].get("H0_r_d", np.nan)]

    model = sk.BootstrapRegressor(sk.MagnitudeANN(probes=[bao]), 400, random_state=0)
    arguments = {"X": survey.X, "y": survey.y, "cov": survey.cov}
    table = influence(model, **arguments, z_edges=[0.1], n_mocks=39, random_state=4)
    by_hand = {
        "nothing": analyse(survey, bao),
        bao.name: analyse(survey),
        f"{bao.name}: z = 0.9": analyse(survey, bao[bao.z != 0.9]),
        f"{survey.name}: z < 0.1": analyse(survey[survey.z >= 0.1], bao),
    }
    assert len(table) == 1 + 2 + 2 + 5
    for label, expected in by_hand.items():
        found = table.loc[label, ["statistic", "pvalue", "H0_r_d"]].astype(float)
        assert_allclose(found, expected, rtol=1e-6)
    shifts = (table["H0_r_d"] - table["H0_r_d"].iloc[0]) / table["H0_r_d_shift"]
    error = model.fit(**arguments).parameters_["H0_r_d"].std()
    assert_allclose(shifts.dropna(), error, rtol=0.2)


def test_influence_finds_a_spoiled_group(survey, bao):
    groups = np.where((survey.z > 0.3) & (np.arange(150) % 2 == 0), "spoiled", "sound")
    y, model = survey.y + 0.22 * (groups == "spoiled"), sk.ParametricRegressor("wcdm")
    with warnings.catch_warnings(action="ignore"):
        table = influence(model, survey.X, y, cov=survey.cov, groups=groups, n_mocks=39)
    assert list(table.index) == ["nothing", "sound", "spoiled"]
    kept = survey[groups == "sound"]
    expected = model.fit(kept.X, kept.y, cov=kept.cov).parameters_["w0"][0]
    assert table.loc["spoiled", "w0"] == pytest.approx(expected, abs=1e-4)
    with pytest.raises(ValueError, match="one label for each row"):
        influence(model, survey.X, survey.y, cov=survey.cov, groups=groups[:5])
    with pytest.raises(ValueError, match="know theirs"):
        influence(sk.MagnitudeANN(probes=[bao]), None, None, groups="surveys")


@pytest.mark.usefixtures("downloads")
def test_des_with_desi_rests_on_one_redshift_and_the_nearby_supernovae():
    des, model = datasets.fetch_des_dovekie(), sk.MagnitudeANN(probes=[DESI])
    arguments = {"X": des.X, "y": des.y, "cov": des.cov, "random_state": 0}
    pvalue = influence(model, **arguments, z_edges=[0.1], n_mocks=399)["pvalue"]
    assert pvalue["nothing"] < 0.06 < pvalue["DESI DR2: z = 0.706"] < 0.2
    assert pvalue["DES-Dovekie: z < 0.1"] > 0.15
    rows = influence(model, **arguments, groups="surveys", n_mocks=1)["rows"]
    assert rows.filter(like="DES-Dovekie").sum() == len(des)
    assert rows.filter(like="DESI").sum() == len(DESI)
