"""The CMB and BBN, against CAMB and against published fits."""

import numpy as np
import pandas as pd
import pytest
from astropy.cosmology import FlatLambdaCDM, Flatw0waCDM, LambdaCDM
from numpy.testing import assert_allclose
from skorch.callbacks import Callback

import skcosmo as sk
from skcosmo import datasets
from skcosmo._cosmology.recombination import early_scales
from skcosmo.datasets import GaussianPrior, load_bbn, load_cmb, make_mock
from skcosmo.validation import fit_lcdm

DESI, CMB = datasets.fetch_desi_dr2(), load_cmb()
SN = datasets.load_pantheon_plus_compressed()


def pinned(**values):
    return [GaussianPrior(name, value, 1e-6 * abs(value)) for name, value in values.items()]


@pytest.mark.parametrize(
    ("H0", "omega_b", "omega_bc", "w0", "wa", "omega_k"),
    [
        (67.4, 0.02223, 0.1414, -1.001, 0.001, 0),
        (72.0, 0.0215, 0.135, -1.001, 0.001, 0),
        (64.0, 0.0230, 0.148, -1.001, 0.001, 0),
        (63.7, 0.0222, 0.1425, -0.43, -1.72, 0),
        (75.0, 0.0225, 0.140, -1.3, 0.6, 0),
        (66.0, 0.0222, 0.143, -0.8, 0.25, 0),
        (68.0, 0.0222, 0.143, -0.9, -0.3, 0.02),
    ],
)
def test_the_background_agrees_with_camb(H0, omega_b, omega_bc, w0, wa, omega_k):
    camb = pytest.importorskip("camb")
    densities = {"ombh2": omega_b, "omch2": omega_bc - omega_b, "mnu": 0.06, "omk": omega_k}
    truth = camb.get_background(
        camb.set_params(H0=H0, w=w0, wa=wa, dark_energy_model="ppf", nnu=3.044, **densities)
    )
    derived = truth.get_derived_params()
    transverse = truth.angular_diameter_distance(DESI.z) * (1 + DESI.z)
    radial = 299_792.458 / truth.hubble_parameter(DESI.z)
    distances = {"D_M": transverse, "D_H": radial, "D_V": np.cbrt(DESI.z * transverse**2 * radial)}
    bao = np.array([distances[q][row] for row, q in enumerate(DESI.quantity)]) / derived["rdrag"]

    # With errors this wide, the data only make the fit reach them.
    probes = pinned(H0=H0, omega_b_h2=omega_b, omega_bc_h2=omega_bc, w0=w0, wa=wa)
    probes += [GaussianPrior("theta_star", 0.0104, 1), DESI.with_errors_scaled(50)]
    with pytest.warns(UserWarning, match="too large"):
        fit = sk.ParametricRegressor("w0wa", probes=probes, omega_k=omega_k).fit(None, None)
    angle = fit.predict_probe(CMB).mean[0]
    assert angle == pytest.approx(derived["thetastar"] / 100, abs=0.05 * CMB.cov.errors[0])
    assert fit.parameters_["r_d"][0] == pytest.approx(derived["rdrag"], abs=0.05 * 0.25)
    assert np.all(abs(fit.predict_probe(DESI).mean - bao) < 0.05 * DESI.cov.errors)


# Independent fits: Ω_m and χ² of ΛCDM; w₀ and w_a with their errors; Δχ² in both conventions.
REFERENCES = {
    None: (0.3005, 15.13, (-0.434, 0.215), (-1.69, 0.62), 8.00, 6.57),
    "pantheon_plus": (0.3019, 1420.92, (-0.850, 0.055), (-0.54, 0.22), 7.56, 6.88),
    "union3": (0.3018, 43.56, (-0.679, 0.090), (-1.03, 0.31), 13.77, 12.76),
    "des_dovekie": (0.3024, 1650.24, (-0.817, 0.057), (-0.67, 0.23), 10.77, 9.98),
}


@pytest.mark.parametrize("supernovae", REFERENCES)
def test_desis_fits_are_reproduced(supernovae, request):
    omega_m, chi2, w0, wa, *gains = REFERENCES[supernovae]
    late = [DESI]
    if supernovae:
        request.getfixturevalue("downloads")
        late.append(getattr(datasets, f"fetch_{supernovae}")())
    for convention, gain in zip(("chain", "desi"), gains[::-1], strict=True):
        model = sk.ParametricRegressor("w0wa", probes=[*late, load_cmb(convention=convention)])
        lcdm = fit_lcdm(model, None, None)
        assert lcdm.chi2 - model.fit(None, None).chi2_ == pytest.approx(gain, abs=0.1)
    assert lcdm.chi2 == pytest.approx(chi2, abs=0.1)
    assert lcdm.omega_m == pytest.approx(omega_m, abs=0.2 * 0.0038)
    draws = sk.BootstrapRegressor(model, 2000, random_state=0).fit(None, None).parameters_
    for name, (mean, std) in {"w0": w0, "wa": wa}.items():
        assert draws[name].mean() == pytest.approx(mean, abs=0.2 * std)
        assert draws[name].std() == pytest.approx(std, rel=0.1)


def test_bbn_gives_bao_a_scale_only_with_a_matter_density():
    probes = [DESI, load_bbn()]
    lcdm = sk.BootstrapRegressor(sk.ParametricRegressor(probes=probes), 1000, random_state=0)
    rate = lcdm.fit(None, None).parameters_["H0"]
    assert (rate.mean(), rate.std()) == pytest.approx((68.51, 0.58), abs=0.08)  # DESI's
    free, alone = (sk.MagnitudeANN(probes=p).fit(None, None).parameters_ for p in (probes, [DESI]))
    assert not {"H0", "omega_m", "r_d"} & set(free)
    assert free["H0_r_d"][0] == pytest.approx(alone["H0_r_d"][0], rel=2e-3)


@pytest.mark.parametrize(
    "truth",
    [
        FlatLambdaCDM(68, 0.31),
        FlatLambdaCDM(70, 0.29, Tcmb0=2.7255, Neff=3.044, m_nu=[0, 0, 0.06], Ob0=0.046),
        Flatw0waCDM(66.7, 0.319, w0=-0.75, wa=-0.86, Ob0=0.05),
        LambdaCDM(68, 0.31, 0.68, Ob0=0.048),
        FlatLambdaCDM(68, 0.31, Tcmb0=2.7255, Ob0=0.048),
    ],
    ids=["bare", "hot", "w0wa", "open", "massless"],
)
def test_a_noise_free_mock_gives_back_its_astropy_universe(truth):
    probes = make_mock(truth, [SN, DESI, CMB], noise=False)
    fit = sk.ParametricRegressor("w0wa", probes=probes, omega_k="fit").fit(None, None)
    found = fit.parameters_.iloc[0]
    expected = [truth.w(0), 2 * (truth.w(1) - truth.w(0)), truth.Ok0]
    assert_allclose(found[["w0", "wa", "omega_k"]], expected, atol=2e-3)
    assert found["H0"] == pytest.approx(truth.H0.value, abs=0.01)
    neutrino = 6.45e-4 / truth.h**2 if truth.has_massive_nu else 0
    assert found["omega_m"] == pytest.approx(truth.Om0 + neutrino, abs=1e-4)


@pytest.mark.parametrize("ensemble", [sk.BootstrapRegressor, sk.MCDropoutRegressor])
@pytest.mark.parametrize("network", [sk.IofZRegressor, sk.MagnitudeANN])
def test_the_free_curve_agrees_with_an_independent_gaussian_process(ensemble, network):
    model = ensemble(network(probes=[DESI, load_cmb(convention="desi")]), 1000, random_state=0)
    found = model.fit(SN.X, SN.y, cov=SN.cov).parameters_
    density = model.reconstruct([0.5, 1, 2], "f_DE").samples
    draws = np.column_stack([found["H0"], found["omega_m"], density])
    mean, std = np.array([[67.54, 0.311, 1.10, 1.00, 0.69], [0.62, 0.006, 0.04, 0.07, 0.17]])
    assert np.all(abs(np.median(draws, axis=0) - mean) < std)
    assert np.all((draws.std(axis=0) > 0.8 * std) & (draws.std(axis=0) < 1.6 * std))


def test_members_follow_the_cmbs_narrow_valley_in_few_steps():
    class Counter(Callback):
        def on_epoch_end(self, *_, **__):
            steps.append(1)

    steps, network = [], sk.IofZRegressor(probes=[SN, CMB], callbacks=[Counter()])
    assert sk.BootstrapRegressor(network, random_state=0).fit(None, None).converged_
    assert len(steps) < 150


def test_a_mock_takes_the_baryon_density_that_it_is_given():
    truth = FlatLambdaCDM(68, 0.31, Ob0=0.048)
    assert make_mock(truth, CMB, noise=False, parameters={"omega_b_h2": 0.023}).y[1] == 0.023
    with pytest.raises(ValueError, match="theta_star"):
        make_mock(truth, CMB, parameters={"theta_star": 0.0105})


def test_the_continuation_beyond_the_data_can_be_changed():
    def fit(*more):
        return sk.IofZRegressor(probes=[SN, DESI, CMB, *more]).fit(None, None)

    usual, same, other = fit(), *(fit(GaussianPrior("w_beyond", w, 1e-4)) for w in (-1, -0.2))
    assert same.chi2_ == pytest.approx(usual.chi2_, abs=0.02)
    # Dark energy that grows into the past brings recombination nearer, unless it starts lower.
    assert other.reconstruct([2.3], "f_DE").mean < 0.8 * usual.reconstruct([2.3], "f_DE").mean


def test_the_shipped_desi_table_is_the_release(downloads):
    mean, cov = (next(downloads.glob(f"desi_dr2/*_{kind}.txt")) for kind in ("mean", "cov"))
    table = pd.read_csv(mean, sep=r"\s+", comment="#", names=["z", "y", "label"])
    assert_allclose(np.transpose([DESI.z, DESI.y]), table[["z", "y"]], atol=1e-5)
    assert_allclose(DESI.cov, np.loadtxt(cov), rtol=1e-3)
    assert [f"{q[0]}{q[2]}_over_rs" for q in DESI.quantity] == list(table["label"])


def test_bao_and_bbn_have_one_solution_for_h0():
    probes = [
        datasets.load_pantheon_plus_compressed(),
        datasets.fetch_desi_dr2(),
        datasets.load_bbn(),
    ]
    model = sk.ParametricRegressor("wcdm", probes=probes, omega_k="fit")
    rates = sk.BootstrapRegressor(model, random_state=0).fit(None, None).parameters_["H0"]
    assert rates.between(50, 85).all()
    h = np.geomspace(0.05, 1000, 200)
    assert (np.diff([one * early_scales(0.0222, 0.3 * one**2)["r_d"] for one in h]) > 0).all()
