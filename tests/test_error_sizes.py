"""Each data set's errors are judged by its own scatter."""

import re
import warnings
from dataclasses import replace

import numpy as np
import pytest
from astropy.cosmology import Flatw0waCDM
from sklearn.linear_model import LinearRegression

import skcosmo as sk
from skcosmo.datasets import (
    GaussianPrior,
    fetch_desi_dr2,
    load_chronometers,
    load_pantheon_plus_compressed,
    make_hubble_diagram,
    make_mock,
)

CHRONOMETERS, SUPERNOVAE = load_chronometers(), load_pantheon_plus_compressed()


def fit(model, data):
    return model.fit(data.X, data.y, cov=data.cov)


@pytest.mark.parametrize(
    "wrong", [lambda cov: cov.errors, np.linalg.inv], ids=["σ for σ²", "inverse"]
)
def test_chronometers_with_impossible_errors_are_refused_wherever_they_enter(wrong, lcdm):
    cc = replace(CHRONOMETERS, cov=wrong(CHRONOMETERS.cov))
    # So many supernovae that the pooled χ² shows nothing.
    sn = make_hubble_diagram(lcdm, np.geomspace(0.01, 2, 20_000), 0.15, random_state=0)
    for call in (
        lambda: fit(sk.HubbleRateANN(), cc),
        lambda: fit(sk.BootstrapRegressor(LinearRegression(), 5), cc),
        lambda: fit(sk.BootstrapRegressor(sk.MagnitudeANN(probes=[cc])), sn),
        lambda: fit(sk.ParametricRegressor(probes=[cc]), sn),
        lambda: fit(sk.AbsoluteMagnitudeInference(None, cc), sn),
    ):
        with pytest.raises(
            ValueError, match=r"cosmic chronometers .* variances.*with_errors_scaled"
        ):
            call()


def test_the_way_to_proceed_works(survey, bao):
    for data in (survey, bao):
        small = data.with_errors_scaled(0.05)
        with pytest.raises(ValueError, match="No smooth curve") as error:
            sk.MagnitudeANN(probes=[small]).fit(None, None)
        factor = float(str(error.value).split("with_errors_scaled(")[1].split(")")[0])
        model = sk.MagnitudeANN(probes=[small.with_errors_scaled(factor)]).fit(None, None)
        assert model.chi2_ < 5 * len(data)


def test_the_refusal_names_a_wrong_row_and_possible_degrees_of_freedom():
    desi = fetch_desi_dr2()

    def refusal(row, factor):
        y = desi.y * np.where(np.arange(len(desi)) == row, factor, 1)
        with pytest.raises(ValueError, match="No smooth curve") as error:
            sk.MagnitudeANN(probes=[replace(desi, y=y)]).fit(None, None)
        return str(error.value)

    for row, factor in [(3, 0.5), (0, 10), (2, 10)]:  # the last two fits run away
        message = refusal(row, factor)
        assert f"row of {desi.y[row] * factor:g} at z = {desi.z[row]:g}" in message
        assert "with_errors_scaled" not in message
        assert 0 <= int(re.search(r"for (\S+) degrees", message)[1]) <= len(desi)


def test_a_mild_excess_gets_a_warning(lcdm):
    data = make_hubble_diagram(lcdm, np.geomspace(0.01, 2, 2000), 0.15, random_state=0)
    with pytest.warns(UserWarning, match="error bars will be too small"):
        fit(sk.MagnitudeANN(), data.with_errors_scaled(0.8))


def test_a_warning_points_at_the_users_own_line():
    with pytest.warns(UserWarning, match="error bars will be too large") as caught:
        fit(sk.AbsoluteMagnitudeInference(None, CHRONOMETERS.with_errors_scaled(3)), SUPERNOVAE)
    assert [warning.filename for warning in caught] == [__file__]


def test_errors_far_too_large_get_a_warning_at_any_size(survey, bao):
    for data in (survey, survey[:12], bao):
        inverse = replace(data, cov=np.linalg.inv(data.cov))
        with pytest.warns(UserWarning, match="too large. Is cov an inverse"):
            sk.MagnitudeANN(probes=[inverse, CHRONOMETERS]).fit(None, None)
    squared = replace(CHRONOMETERS, cov=CHRONOMETERS.cov.errors**4)
    with pytest.warns(UserWarning, match="too large"):
        fit(sk.AbsoluteMagnitudeInference(None, squared, prior=None), survey)


@pytest.mark.filterwarnings("error")
def test_sound_data_are_not_blamed_for_the_model_or_for_each_other(survey, bao, lcdm):
    far = make_hubble_diagram(
        Flatw0waCDM(70, 0.3, w0=-2.5, wa=4), np.geomspace(0.01, 2, 200), 0.005, random_state=0
    )
    assert fit(sk.ParametricRegressor("lcdm"), far).chi2_ > 1000
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*disagree")
        discordant = [CHRONOMETERS, GaussianPrior("H0", 140, 0.1), bao]
        assert fit(sk.MagnitudeANN(probes=discordant), survey).chi2_ > 300
    assert fit(sk.MagnitudeANN(), make_mock(lcdm, survey, noise=False)).chi2_ < 1
