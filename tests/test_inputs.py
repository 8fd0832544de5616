import astropy.units as u
import numpy as np
import pandas as pd
import pytest
from astropy.table import MaskedColumn, QTable
from numpy.testing import assert_allclose

from skcosmo import (
    BootstrapRegressor,
    HubbleRateANN,
    IofZRegressor,
    MagnitudeANN,
    MCDropoutRegressor,
)
from skcosmo.datasets import make_hubble_diagram


def chi2(X, y, cov, network=MagnitudeANN, **params):
    return network(random_state=0, **params).fit(X, y, cov=cov).chi2_


def test_containers_of_the_same_numbers_give_the_same_fit(survey):
    z, y, matrix = survey.z, survey.y, np.asarray(survey.cov)
    expected = chi2(survey.X, y, survey.cov)
    for forms in [
        (survey.X.tolist(), y.tolist(), matrix.tolist()),
        (survey.X.astype("f4"), y.astype("f4"), matrix.astype("f4")),
        (pd.DataFrame({"name": "SN", "RA": -y, "zHD": z}), pd.Series(y), pd.DataFrame(matrix)),
        (QTable({"redshift": z}), y * u.mag, matrix * u.mag**2),
        (survey.X * u.one, MaskedColumn(1000 * y, unit="mmag"), 1e6 * matrix),
    ]:
        assert chi2(*forms) == pytest.approx(expected, rel=1e-5)
    wide = np.column_stack([y, z])
    assert chi2(wide, y, matrix, redshift_column=1) == pytest.approx(expected)


def test_units_are_converted(chronometers):
    rates = (chronometers.y * u.km / u.s / u.Mpc).to(1 / u.Gyr)
    variances = (chronometers.cov.errors * u.km / u.s / u.Mpc).to(1 / u.Gyr) ** 2
    expected = chi2(chronometers.X, chronometers.y, chronometers.cov.errors**2, HubbleRateANN)
    assert chi2(chronometers.X, rates, variances, HubbleRateANN) == pytest.approx(expected)


def test_an_unnamed_choice_of_column_does_not_pass_unnoticed(survey):
    with pytest.warns(UserWarning, match="column 0 is taken as the redshift"):
        MagnitudeANN().fit(np.column_stack([survey.z, survey.y]), survey.y)
    with pytest.raises(ValueError, match="column 1 looks like the redshift"):
        MagnitudeANN().fit(np.column_stack([np.arange(150) / 50, survey.z]), survey.y)


def test_rows_at_zero_redshift_are_dropped_and_not_floored(survey):
    variances = survey.cov.errors**2
    with pytest.warns(UserWarning, match="Dropped 1 rows at z = 0"):
        padded = chi2(np.vstack([[0], survey.X]), np.append(5, survey.y), np.append(1, variances))
    assert padded == pytest.approx(chi2(survey.X, survey.y, variances))


@pytest.mark.parametrize("network", [MagnitudeANN, IofZRegressor])
@pytest.mark.parametrize("seed", range(3))
def test_errors_from_a_ten_thousandth_to_500_mag_in_one_table(lcdm, network, seed):
    rng = np.random.default_rng(seed)
    z, errors = rng.uniform(0.01, 2, 300), rng.permutation(np.geomspace(1e-4, 500, 300))
    data = make_hubble_diagram(lcdm, z, errors, random_state=rng)
    model = network(random_state=0).fit(data.X, data.y, cov=data.cov)
    precise = errors < 1e-3
    assert_allclose(
        model.predict(data.X[precise]), lcdm.distmod(z[precise]).value - 19.4, atol=1e-3
    )
    assert model.chi2_ == pytest.approx(data.cov.chi2(data.y - model.predict(data.X)), abs=1e-3)
    assert model.chi2_ < 300 + 4 * np.sqrt(600)


def spoiled(values, value):
    values = np.array(values)
    values[7] = value
    return values


BAD = {
    "row 7.* NaN": lambda d: (d.X, spoiled(d.y, np.nan), d.cov),
    "X must be finite, but row 7": lambda d: (spoiled(d.X, np.inf), d.y, d.cov),
    "row 7.* masked": lambda d: (d.X, np.ma.masked_equal(spoiled(d.y, 0), 0), d.cov),
    "X .*row 7.* masked": lambda d: (np.ma.masked_equal(spoiled(d.X, 9), 9), d.y, d.cov),
    "Negative.*row 7": lambda d: (spoiled(d.X, -0.1), d.y, d.cov),
    "between 0 and 200.*row 7": lambda d: (spoiled(d.X, 3000), d.y, d.cov),
    "positive.*row 7": lambda d: (d.X, d.y, spoiled(d.cov.errors, 0)),
    "swapped": lambda d: (d.y[:, None], d.z, d.cov),
    "has 149 rows, but the data have 150": lambda d: (d.X, d.y, d.cov[1:]),
    "3 distinct redshifts": lambda d: (d.X.round() > 0.5, d.y, d.cov),
    "Mpc.* not convertible": lambda d: (d.X, d.y * u.Mpc, d.cov),
    "distances": lambda d: (d.X, 10 ** ((d.y + 19.4 - 25) / 5), None),
}


@pytest.mark.parametrize("message", BAD)
@pytest.mark.parametrize("model", [MagnitudeANN(), BootstrapRegressor()], ids=repr)
def test_bad_data_get_an_error_that_names_the_cause(survey, model, message):
    X, y, cov = BAD[message](survey)
    with pytest.raises(ValueError, match=message):
        model.fit(X, y, cov=cov)


def test_swapped_chronometers_are_refused(chronometers):
    data = chronometers[chronometers.y < 200]
    with pytest.raises(ValueError, match="swapped"):
        HubbleRateANN().fit(data.y[:, None], data.z)


def test_magnitudes_are_refused_where_distance_moduli_are_needed(survey):
    with pytest.raises(ValueError, match="fit_intercept=False needs distance moduli"):
        chi2(survey.X, survey.y, survey.cov, IofZRegressor, fit_intercept=False)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (BootstrapRegressor(n_estimators=10**9), "limit of 100,000"),
        (MCDropoutRegressor(n_draws=1), "n_draws"),
        (MagnitudeANN(hidden_layer_sizes=(10**6,)), "hidden_layer_sizes"),
        (MagnitudeANN(activation="relu"), "activation"),
        (MagnitudeANN(dropout=0.1), "solver='adam'"),
        (MagnitudeANN(prior_scale=0), "prior_scale"),
        (MagnitudeANN(device="tpu"), "device"),
        (IofZRegressor(1.2), "omega_m"),
    ],
)
def test_bad_parameters_are_named(survey, model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(survey.X, survey.y)


def test_errors_passed_for_variances_do_not_pass_unnoticed(survey):
    with pytest.warns(UserWarning, match="error bars will be too large"):
        chi2(survey.X, survey.y, survey.cov.errors)
    with pytest.raises(TypeError, match="positional"):
        MagnitudeANN().fit(survey.X, survey.y, survey.cov.errors**2)


def test_rows_reordered_without_their_covariance_are_refused(survey):
    with pytest.raises(ValueError, match="order of cov"):
        chi2(survey.X[::-1], survey.y[::-1], survey.cov)
