import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from numpy.testing import assert_allclose
from scipy.optimize import least_squares

from skcosmo import (
    BootstrapRegressor,
    HubbleRateANN,
    IofZRegressor,
    MagnitudeANN,
    MCDropoutRegressor,
)
from skcosmo.datasets import GaussianPrior, make_hubble_diagram, make_mock
from skcosmo.validation import fit_lcdm


def draws(network, data, kind=BootstrapRegressor):
    return kind(network, random_state=0).fit(data.X, data.y, cov=data.cov)


def test_only_what_the_data_determine_is_reported(survey, chronometers, bao):
    cases = [
        ([], []),
        ([bao], ["H0_r_d"]),
        ([chronometers], ["H0", "M_B"]),
        ([GaussianPrior("H0", 73, 1)], ["H0", "M_B"]),
        ([bao, GaussianPrior("r_d", 147, 0.3)], ["H0", "M_B", "r_d", "H0_r_d"]),
    ]
    for probes, columns in cases:
        assert list(MagnitudeANN(probes=probes).fit(survey.X, survey.y).parameters_) == columns
    alone = MagnitudeANN().fit(survey.X, survey.y)
    with pytest.raises(KeyError, match="r_d needs BAO"):
        alone.parameters_["r_d"]
    with pytest.raises(KeyError, match="chronometers"):
        alone.parameters_[["H0"]]
    for quantity, missing in (("H", "chronometers"), ("w", "omega_m="), ("D_M/r_d", "BAO")):
        with pytest.raises(ValueError, match=f"{quantity} needs .*{missing}"):
            alone.reconstruct([0.5], quantity)


def test_distance_moduli_give_an_offset_and_no_absolute_magnitude(survey, chronometers):
    table = MagnitudeANN(probes=[chronometers]).fit(survey.X, survey.y + 19.4).parameters_
    assert list(table) == ["H0", "mu_offset"]
    with pytest.raises(KeyError, match="apparent magnitudes"):
        table["M_B"]


@pytest.mark.parametrize("kind", [BootstrapRegressor, MCDropoutRegressor])
@pytest.mark.parametrize("prior", [("M_B", -19.25, 0.03), ("H0", 73, 1.0), ("r_d", 147, 0.3)])
def test_a_lone_prior_comes_back_with_its_own_error(survey, bao, prior, kind):
    name, mean, std = prior
    found = draws(MagnitudeANN(probes=[bao, GaussianPrior(*prior)]), survey, kind).parameters_[name]
    assert found.mean() == pytest.approx(mean, abs=0.05 * std)
    assert found.std() == pytest.approx(std, rel=0.05)


def test_it_does_not_matter_which_probe_is_y(survey, chronometers, bao):
    first = draws(MagnitudeANN(probes=[chronometers, bao]), survey).parameters_
    second = draws(HubbleRateANN(probes=[bao, survey]), chronometers).parameters_
    third = BootstrapRegressor(
        MagnitudeANN(probes=[bao, survey, chronometers]), random_state=1
    ).fit(None, None)
    for other in (second, third.parameters_):
        assert (abs(other.mean() - first.mean()) < 0.1 * first.std()).all()
        assert_allclose(other.std(), first.std(), rtol=0.1)


def test_a_step_in_the_absolute_magnitude_is_recovered(lcdm, chronometers):
    def magnitude(z):
        return np.where(z < 0.5, -19.2, -19.4)

    data = make_hubble_diagram(
        lcdm, np.linspace(0.01, 2, 400), 0.01, absolute_magnitude=magnitude, noise=False
    )
    probes = [make_mock(lcdm, chronometers, noise=False)]
    model = draws(MagnitudeANN(probes=probes, magnitude_steps=[0.5, 1]), data)
    assert_allclose(
        model.parameters_[["delta_M_B(0.5)", "delta_M_B(1)"]].mean(), [-0.2, 0], atol=2e-3
    )
    assert_allclose(model.reconstruct([0.2, 0.7], "M_B").mean, [-19.2, -19.4], atol=0.01)
    assert_allclose(model.reconstruct([0.45, 0.55], "E").mean, lcdm.efunc([0.45, 0.55]), rtol=5e-3)


def test_w_has_quantiles_but_no_mean_at_its_poles(survey):
    model = draws(MagnitudeANN(), survey)
    omega_m = np.random.default_rng(0).normal(0.3, 0.01, 200)
    for name in ("w", "I"):
        curve = model.reconstruct([0.2, 2.0], name, omega_m=omega_m)
        assert curve.singular.tolist() == [False, True]
        with pytest.warns(UserWarning, match="median and interval"):
            assert np.isnan(curve.mean).tolist() == [False, True]
        assert not np.isnan(curve.to_frame().to_numpy()).any()


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (MagnitudeANN(omega_k="fit"), "add BAO"),
        (MagnitudeANN(probes=[GaussianPrior("r_d", 147, 1)]), "needs BAO"),
        (MagnitudeANN(parametrization="direct", omega_k=0.1), "parametrization='rate'"),
        (MagnitudeANN(magnitude_steps=[3]), "z = 3 to inf is empty"),
    ],
)
def test_what_cannot_be_fitted_is_refused(survey, network, message):
    with pytest.raises(ValueError, match=message):
        network.fit(survey.X, survey.y)


@pytest.mark.parametrize("network", [MagnitudeANN, IofZRegressor])
def test_the_lcdm_fit_equals_one_made_with_astropy(survey, chronometers, bao, network):
    def residuals(p):
        known = {"absolute_magnitude": p[2], "sound_horizon": p[3], "noise": False}
        return np.concatenate(
            [
                np.linalg.solve(
                    np.linalg.cholesky(d.cov),
                    d.y - make_mock(FlatLambdaCDM(p[1], p[0]), d, **known).y,
                )
                for d in (survey, chronometers, bao)
            ]
        )

    reference = least_squares(residuals, [0.3, 70, -19.4, 147], x_scale=[0.01, 1, 0.03, 2])
    found = fit_lcdm(network(probes=[chronometers, bao]), survey.X, survey.y, cov=survey.cov)
    assert_allclose([found.omega_m, *found.parameters.values()], reference.x, rtol=1e-4)
    assert found.chi2 == pytest.approx(2 * reference.cost, abs=1e-4)
    assert found.omega_m_std**2 == pytest.approx(
        np.linalg.inv(reference.jac.T @ reference.jac)[0, 0], rel=0.01
    )


def test_a_scale_must_suit_the_kind_of_magnitude(survey):
    moduli = MagnitudeANN(random_state=0).fit(survey.X, survey.y + 19.4)
    assert moduli.reconstruct([0], "H", H0=73).mean == pytest.approx(73)
    assert moduli.reconstruct([0], "H", absolute_magnitude=0).mean == pytest.approx(70, abs=3)
    with pytest.raises(ValueError, match="near 0 for distance moduli"):
        moduli.reconstruct([0], "H", absolute_magnitude=-19.3)
    with pytest.raises(ValueError, match="mean of M_B"):
        GaussianPrior("M_B", 19.25, 0.03)


def test_a_probe_cannot_count_twice(chronometers):
    with pytest.raises(ValueError, match="count twice"):
        HubbleRateANN(probes=[chronometers]).fit(chronometers.X, chronometers.y)


@pytest.mark.filterwarnings("ignore:The data disagree")  # at a wrong curvature, they do
def test_fixed_curvature_holds_for_lcdm_too(survey, bao):
    network = MagnitudeANN(probes=[bao], omega_k=0.3, random_state=0).fit(
        survey.X, survey.y, cov=survey.cov
    )
    found = fit_lcdm(network, survey.X, survey.y, cov=survey.cov)
    assert found.name == "ΛCDM with Ω_k = 0.3"
    assert found.chi2 > network.chi2_
