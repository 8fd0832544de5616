"""A user's own probe, written with public names alone, works everywhere."""

import pickle
from dataclasses import dataclass, replace

import astropy.units as u
import numpy as np
import pytest
from astropy.cosmology import FlatLambdaCDM
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import least_squares
from scipy.stats import truncnorm

import skcosmo as sk
from skcosmo import Parameter, Probe, _batch, datasets, plots
from skcosmo.datasets import GaussianPrior, load_bbn, load_cmb, make_hubble_diagram, make_mock
from skcosmo.validation import coverage, evolution_test, fit_lcdm, lcdm_test


class Sirens(Probe):
    parameters = (Parameter("bias", 0.0),)

    def predict(self, universe, p):
        return (1 + p["bias"]) * (1 + self.z) * universe.D_M(self.z)


class Lenses(Probe):
    """Time-delay distances: two redshifts per row, and an __init__ of its own."""

    def __init__(self, z_lens, z_source, y, cov):
        super().__init__(z_lens, y, cov, name="lenses")
        self.z_source = np.asarray(z_source)

    def predict(self, universe, p):  # noqa: ARG002
        lens, source = universe.D_M(self.z), universe.D_M(self.z_source)
        return lens * source / (source - lens)


@dataclass(frozen=True, eq=False, repr=False)
class Bursts(Probe):
    energy: np.ndarray
    parameters = (Parameter("level", 50.0), Parameter("slope", 1.0, bounds=(0, 5)))

    def predict(self, universe, p):
        return p["level"] + p["slope"] * self.energy - 2 * np.log10(universe.d_L(self.z) * 3.086e24)


class Ratios(Probe):
    """A constant in the formula, and a redshift far beyond its own rows."""

    def predict(self, universe, p):  # noqa: ARG002
        return 0.5 + universe.D_M(self.z) / universe.D_M(4.0)


@pytest.fixture(scope="module")
def sirens(lcdm):
    z = np.linspace(0.05, 1.2, 40)
    like = Sirens(z, z, (0.03 * lcdm.luminosity_distance(z).value) ** 2)
    return replace(make_mock(lcdm, like, parameters={"bias": 0.1}, random_state=0), name="sirens")


@pytest.fixture(scope="module")
def lenses(lcdm):
    like = Lenses([0.3, 0.45, 0.7], [0.9, 1.7, 2.8], np.ones(3), np.full(3, 30.0**2))
    return make_mock(lcdm, like, random_state=1)


@pytest.fixture(scope="module")
def bursts(lcdm):
    z, energy = np.linspace(0.3, 4, 300), np.random.default_rng(0).normal(size=300)
    like = Bursts(z, z, sk.Covariance.from_errors(np.full(300, 0.3), 0.05 * z), energy)
    return make_mock(lcdm, like, parameters={"slope": 1.5}, random_state=2)


@pytest.fixture(scope="module")
def ratios(lcdm):
    return make_mock(lcdm, Ratios([0.5, 1.0], [1, 1], [1e-5, 1e-5]), random_state=3)


def test_mocks_follow_the_formula_with_astropys_distances(lcdm, sirens, lenses, ratios):
    exact = make_mock(lcdm, sirens, parameters={"bias": 0.2}, noise=False)
    assert_allclose(exact.y, 1.2 * lcdm.luminosity_distance(sirens.z).value)
    z, source = lenses.z, lenses.z_source
    between = (lcdm.comoving_distance(source) - lcdm.comoving_distance(z)) / (1 + source)
    delay = (1 + z) * lcdm.angular_diameter_distance(z) * lcdm.angular_diameter_distance(source)
    assert_allclose(make_mock(lcdm, lenses, noise=False).y, (delay / between).value)
    assert type(make_mock(lcdm, ratios)) is Ratios
    assert lenses[1:].z_source.tolist() == [1.7, 2.8]
    with pytest.raises(ValueError, match="'bias'"):
        make_mock(lcdm, sirens, parameters={"bais": 0.2})


def test_a_fit_to_users_probes_equals_one_made_with_astropy(sirens, lenses, bursts, ratios):
    def residuals(p):
        universe, pieces = FlatLambdaCDM(p[0], p[1]), []
        truths = {"bias": p[2]}, None, {"level": p[3], "slope": p[4]}, None
        for data, truth in zip(probes, truths, strict=True):
            exact = make_mock(universe, data, parameters=truth, noise=False)
            pieces.append(np.linalg.solve(np.linalg.cholesky(data.cov), data.y - exact.y))
        return np.concatenate(pieces)

    probes = [sirens, lenses, bursts, ratios]
    reference = least_squares(residuals, [70, 0.3, 0, 50, 1], x_scale=[1, 0.01, 0.01, 0.1, 0.1])
    model = sk.ParametricRegressor(probes=probes).fit(None, None)
    found = model.parameters_[["H0", "omega_m", "bias", "level", "slope"]].iloc[0]
    assert_allclose(found, reference.x, rtol=1e-4)
    assert model.chi2_ == pytest.approx(2 * reference.cost, abs=1e-4)
    assert model.redshift_range_ == (0.05, 4)


@pytest.mark.parametrize(
    "model",
    [
        sk.BootstrapRegressor(sk.MagnitudeANN()),
        sk.BootstrapRegressor(sk.IofZRegressor(), resampling="perturb"),
        sk.BootstrapRegressor(sk.ParametricRegressor("wcdm")),
        sk.BootstrapRegressor(sk.MagnitudeANN(solver="adam", learning_rate=0.01, max_iter=300), 40),
        sk.MCDropoutRegressor(sk.MagnitudeANN(), 200),
    ],
    ids=["rate", "integral", "wCDM", "adam", "dropout"],
)
def test_every_estimator_recovers_the_probes_parameters(model, survey, sirens, lenses):
    model.set_params(estimator__probes=[sirens, lenses], random_state=0)
    draws = model.fit(survey.X, survey.y, cov=survey.cov).parameters_[["bias", "H0", "M_B"]]
    assert (abs(draws.mean() - [0.1, 70, -19.4]) < 3 * draws.std()).all()
    assert (draws.std() < [0.04, 2.5, 0.08]).all()
    assert_allclose(
        pickle.loads(pickle.dumps(model)).predict_probe(sirens).samples,
        model.predict_probe(sirens).samples,
    )


def test_a_parameter_that_only_mimics_h0_is_not_reported(sirens):
    model = sk.BootstrapRegressor(sk.MagnitudeANN(probes=[sirens]), 50, random_state=0).fit(
        None, None
    )
    assert list(model.parameters_) == []
    with pytest.raises(KeyError, match="combination of bias, H0"):
        model.parameters_["bias"]
    assert model.reconstruct([0.5], "E").mean == pytest.approx(1.31, abs=0.15)
    assert sirens.cov.chi2(sirens.y - model.predict_probe(sirens).mean) < 60


@pytest.mark.parametrize(
    ("name", "mean", "std"),
    [
        ("bias", 0.1, 0.02),
        ("H0_r_d", 10_000, 1),
        ("omega_m", 0.31, 0.01),
        ("delta_M_B(0.5)", 0.1, 1e-3),
    ],
)
def test_a_prior_takes_any_parameter(name, mean, std, survey, sirens, bao):
    network = sk.MagnitudeANN(
        probes=[sirens, bao, GaussianPrior(name, mean, std)], magnitude_steps=[0.5]
    )
    model = sk.BootstrapRegressor(network, random_state=0).fit(survey.X, survey.y, cov=survey.cov)
    draws = model.parameters_[name]
    assert (draws.mean(), draws.std()) == pytest.approx((mean, std), abs=0.1 * std)


def test_a_prior_on_what_is_unknown_or_fixed_is_refused(survey):
    with pytest.raises(ValueError, match=r"no parameter 'Om', only .*'omega_m'"):
        sk.MagnitudeANN(probes=[GaussianPrior("Om", 0.3, 0.1)]).fit(survey.X, survey.y)
    with pytest.raises(ValueError, match="omega_k is fixed at 0"):
        sk.MagnitudeANN(probes=[GaussianPrior("omega_k", 0, 0.1)]).fit(survey.X, survey.y)


def test_parameters_are_prefixed_only_where_they_clash(lcdm, sirens, bursts, chronometers):
    other = replace(make_mock(lcdm, sirens, random_state=7), name="LISA")
    model = sk.ParametricRegressor(probes=[sirens, other, bursts, chronometers]).fit(None, None)
    found = model.parameters_.iloc[0]
    assert list(found.index[:6]) == ["H0", "sirens_bias", "LISA_bias", "level", "slope", "omega_m"]
    assert (1 + found["sirens_bias"]) / (1 + found["LISA_bias"]) == pytest.approx(1.1, abs=0.02)
    assert_allclose(model.predict_probe(other).mean, other.y, rtol=0.12)


def test_each_hubble_diagram_has_its_own_zero_point(lcdm, chronometers):
    def diagram(name, low, high, magnitude, seed):
        z = np.linspace(low, high, 200)
        mock = make_hubble_diagram(lcdm, z, 0.02, absolute_magnitude=magnitude, random_state=seed)
        return replace(mock, name=name)

    near, far = diagram("near", 0.02, 0.8, -19.3, 0), diagram("far", 0.3, 1.8, -12.0, 1)
    rates = make_mock(lcdm, chronometers, noise=False)
    network = sk.MagnitudeANN(probes=[far, diagram("moduli", 0.1, 1, 0.2, 2), rates])
    found = network.fit(near.X, near.y, cov=near.cov).parameters_.iloc[0]
    assert_allclose(found[["near_M_B", "far_M_B", "mu_offset"]], [-19.3, -12, 0.2], atol=0.015)
    assert_allclose(network.predict(near.X), near.y, atol=0.08)
    with pytest.raises(ValueError, match="'near_M_B', 'far_M_B'"):
        network.set_params(probes=[far, GaussianPrior("M_B", -19, 1)]).fit(
            near.X, near.y, cov=near.cov
        )


def test_renamed_cuts_get_their_own_zero_points_and_keep_their_correlations(survey):
    near, far = survey[survey.z < 0.3], survey[survey.z >= 0.3]
    model = sk.MagnitudeANN(probes=[near, replace(far, name="far", y=far.y + 1)]).fit(None, None)
    stepped = sk.MagnitudeANN(magnitude_steps=[0.3]).fit(survey.X, survey.y, cov=survey.cov)
    assert model.chi2_ == pytest.approx(stepped.chi2_, abs=1e-3)


def test_the_kind_of_magnitudes_is_stored_and_not_guessed_again(lcdm, chronometers):
    faint = make_hubble_diagram(
        lcdm, np.linspace(0.01, 1, 50), 0.05, absolute_magnitude=-6, random_state=0
    )
    assert faint.kind == faint[:10].kind == datasets.compress(faint, 6).kind == "apparent magnitude"
    model = sk.MagnitudeANN(probes=[chronometers]).fit(faint.X, faint.y, cov=faint.cov)
    assert model.parameters_["M_B"][0] == pytest.approx(-6, abs=0.3)
    assert replace(faint, y=faint.y + 6).kind == "distance modulus"


def test_coverage_and_the_tests_simulate_a_users_probe(survey, sirens, lenses, lcdm):
    model = sk.BootstrapRegressor(sk.MagnitudeANN(probes=[lenses]), 40)
    options = {"parameters": {"bias": -0.2}, "n_mocks": 60, "random_state": 0}
    table = coverage(model, sirens, lcdm, ["bias", "H0", "d_L"], [0.5], **options).table
    assert_allclose(table["truth"], [-0.2, 70, lcdm.luminosity_distance(0.5).value])
    assert table["coverage_68"].between(0.52, 0.86).all()

    model.set_params(estimator__probes=[sirens, lenses])
    data = {"X": survey.X, "y": survey.y, "cov": survey.cov}
    assert fit_lcdm(model, **data).parameters["bias"] == pytest.approx(0.1, abs=0.05)
    assert lcdm_test(model, **data, n_mocks=99, random_state=0).pvalue > 0.05
    assert evolution_test(model, **data, method="joint", random_state=0).pvalue > 0.01
    far_off = replace(sirens, y=sirens.y * (1 + 0.4 * np.sin(5 * sirens.z) * sirens.z / 3))
    assert lcdm_test(sk.MagnitudeANN(probes=[far_off]), None, None, n_mocks=99).pvalue <= 0.01


def test_plots_show_a_users_probe(survey, sirens, lenses):
    model = sk.BootstrapRegressor(sk.MagnitudeANN(probes=[sirens, lenses]), 50, random_state=0)
    model.fit(survey.X, survey.y, cov=survey.cov)
    points = plots.CurveDisplay.from_estimator(model, "d_L", data=sirens).ax_.containers[0]
    assert_allclose(np.asarray(points.lines[0].get_ydata(), float), sirens.y)
    with pytest.raises(ValueError, match="no measurements of m"):
        plots.CurveDisplay.from_estimator(model, "m", data=sirens)
    residuals = plots.ProbeDisplay.from_estimator(model, lenses).ax_[1].lines[1].get_ydata()
    assert_allclose(residuals, (lenses.y - model.predict_probe(lenses).median) / 30)
    labels = [ax.get_xlabel() for ax in plots.CornerDisplay.from_estimator(model).ax_[-1]]
    assert labels == ["$H_0$ [km/s/Mpc]", "$M_B$ [mag]", "bias"]


def test_a_smooth_probe_and_a_plain_python_one_give_the_same_fit(sirens, lenses):
    class Smooth(Sirens):
        smooth = True

    class Looping(Sirens):
        def predict(self, universe, p):
            return [float(universe.d_L(z)) * (1 + p["bias"]) for z in self.z]

    fits = [
        sk.MagnitudeANN(probes=[kind(sirens.z, y, cov), lenses]).fit(None, None)
        for kind, y, cov in [
            (Sirens, sirens.y, sirens.cov),
            (Smooth, sirens.y, sirens.cov),
            (Looping, sirens.y, sirens.cov),
            (Sirens, sirens.y / 1000 * u.Gpc, (sirens.cov.errors / 1000) ** 2),
        ]
    ]
    for other in fits[1:]:
        assert other.chi2_ == pytest.approx(fits[0].chi2_, abs=1e-3)
        assert_allclose(other.parameters_, fits[0].parameters_, rtol=1e-5)


def test_faults_in_a_probe_are_named(survey):
    def refused(predict, error, message, **attributes):
        probe = type("Mine", (Probe,), {"predict": predict, **attributes})([0.5, 1], [1, 2], [1, 1])
        with pytest.raises(error, match=message):
            sk.MagnitudeANN(probes=[probe]).fit(survey.X, survey.y)

    refused(Probe.predict, NotImplementedError, "Mine needs a method predict")
    refused(lambda _, universe, __: universe.E([1, 2, 3]), ValueError, "2 rows.*shape")
    refused(lambda self, _, p: p["bais"] * self.z, ValueError, "Mine: There is no parameter 'bais'")
    refused(lambda self, universe, _: np.log(-universe.E(self.z)), ValueError, "Mine is not finite")
    refused(lambda self, universe, _: universe.E(-self.z), ValueError, "redshifts from -1")
    refused(Sirens.predict, TypeError, "must each be a Parameter", parameters=("bias",))
    with pytest.raises(TypeError, match="subclass of Probe"):
        sk.MagnitudeANN(probes=[datasets.Dataset([1], [1], [1])]).fit(survey.X, survey.y)


MODELS = [
    sk.MagnitudeANN(magnitude_steps=[0.5]),
    sk.HubbleRateANN(),
    sk.IofZRegressor(),
    sk.ParametricRegressor("lcdm"),
    sk.ParametricRegressor("wcdm"),
    sk.ParametricRegressor("w0wa"),
    sk.ParametricRegressor(lambda z, p: 1 + p["a"] * np.tanh(z), parameters=[Parameter("a", 0.0)]),
]


@pytest.fixture(scope="module", params=range(3 * len(MODELS) + 1))
def best_fit(request, lcdm, survey, chronometers, bao, sirens, lenses, bursts):
    if request.param == 3 * len(MODELS):
        return sk.MagnitudeANN(parametrization="direct", probes=[survey]).fit(None, None).best_fit_
    model, case = divmod(request.param, 3)  # flat; curved; curved, with the CMB
    priors = [
        GaussianPrior(*p) for p in (("M_B", -19.3, 0.1), ("r_d", 147, 2), ("H0_r_d", 1e4, 300))
    ]
    probes = [survey, chronometers, bao, sirens, lenses, bursts, *priors]
    if case == 2:
        probes += make_mock(lcdm, [load_cmb(), load_bbn()], noise=False)
    return (
        MODELS[model]
        .set_params(probes=probes, omega_k="fit" if case else 0)
        .fit(None, None)
        .best_fit_
    )


@given(seed=st.integers(0, 10**6))
def test_the_jacobian_equals_finite_differences(best_fit, seed):
    likelihood, size = best_fit.problem.likelihood, best_fit.point.shape[1]
    points = best_fit.point + np.random.default_rng(seed).normal(0, 0.01, (2, size))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_batch, "_one_at_a_time", None)  # every shipped formula runs as one batch
        residuals, jacobians = likelihood.linearize(points)
    assert_allclose(residuals, likelihood.predicted_targets(points) - likelihood.targets)
    for point, jacobian in zip(points, jacobians, strict=True):
        above, below = (
            likelihood.predicted_targets(point + h * np.eye(size)) for h in (1e-6, -1e-6)
        )
        assert_allclose(jacobian, (above - below).T / 2e-6, rtol=1e-5, atol=1e-5)


class Level(Probe):
    parameters = (Parameter("level", 0.01, bounds=(0, 1)),)

    def predict(self, universe, p):  # noqa: ARG002
        return p["level"] + 0 * self.z


@pytest.mark.parametrize("kind", ["bootstrap", "dropout", "scan"])
def test_a_bound_cuts_the_draws_off_and_does_not_pile_them_up(kind, bao):
    def fit(measured, n_draws=300):
        network = sk.IofZRegressor(0.3, probes=[bao, Level([0.5], [measured], [0.1**2])])
        ensemble = sk.MCDropoutRegressor if kind == "dropout" else sk.BootstrapRegressor
        model = ensemble(network, n_draws, random_state=0)
        if kind == "scan":
            return sk.omega_m_scan(model, None, None, omega_m=[0.3, 0.25]).estimators[1]
        return model.fit(None, None)

    draws, exact = fit(-0.05).parameters_["level"], truncnorm(0.5, np.inf, -0.05, 0.1)
    assert len(draws) == 300
    assert (draws.mean(), draws.std()) == pytest.approx((exact.mean(), exact.std()), rel=0.15)
    if kind == "dropout":
        with pytest.raises(ValueError, match="level beyond its bounds"):
            fit(-0.35, n_draws=20)


def test_a_probe_can_ask_for_the_distance_to_recombination(bao):
    class Shift(Probe):
        def predict(self, universe, p):
            return np.sqrt(p["omega_m"]) * universe.D(1089.9 + self.z)

    probes = [bao, Shift([0.0], [1.75], [0.005**2]), GaussianPrior("H0", 67.4, 0.5)]
    found = sk.ParametricRegressor(probes=probes).fit(None, None)
    omega_m, rate = found.parameters_.iloc[0][["omega_m", "H0"]]
    cold = omega_m - 6.45e-4 / (rate / 100) ** 2
    truth = FlatLambdaCDM(rate, cold, Tcmb0=2.7255, Neff=3.044, m_nu=[0, 0, 0.06])
    expected = np.sqrt(omega_m) * truth.comoving_distance(1089.9) / truth.hubble_distance
    assert found.predict_probe(probes[1]).mean == pytest.approx(expected.value, rel=1e-4)


def test_distances_in_another_unit_are_refused(lcdm):
    class Distances(sk.Probe):
        def predict(self, universe, _):
            return universe.d_L(self.z)

    z = np.linspace(0.1, 1, 10)
    in_gpc = lcdm.luminosity_distance(z).value / 1000
    with pytest.raises(ValueError, match="unit must be wrong"):
        sk.ParametricRegressor(probes=[Distances(z, in_gpc, (0.05 * in_gpc) ** 2)]).fit(None, None)
