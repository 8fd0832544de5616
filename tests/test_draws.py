from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skcosmo import Draws


@pytest.fixture
def draws():
    samples = np.random.default_rng(0).multivariate_normal([1, 2], [[1, 0.5], [0.5, 4]], 20_000)
    return Draws(np.array([0.1, 1.0]), samples, "H", "km/s/Mpc", np.zeros(2, bool))


def test_summaries(draws):
    assert_allclose(draws.cov, np.cov(draws.samples.T))
    assert_allclose(draws.std, [1, 2], rtol=0.02)
    assert_allclose(draws.interval(0.6827), [[0, 0], [2, 4]], atol=0.05)
    assert "20000 draws of H [km/s/Mpc]" in repr(draws)
    with pytest.raises(ValueError, match=r"such as 0\.68"):
        draws.interval(68)


def test_saving_loses_nothing_and_overwrites_nothing(draws, tmp_path):
    draws.save(path := tmp_path / "draws.npz")
    for name, value in vars(Draws.load(path)).items():
        assert_array_equal(value, getattr(draws, name))
    with pytest.raises(FileExistsError, match="overwrite=True"):
        draws.save(path)
    assert list(tmp_path.iterdir()) == [path]


def test_an_interrupted_save_keeps_the_old_file(draws, tmp_path, monkeypatch):
    def interrupted(file, **_):
        file.write(b"PK")
        raise KeyboardInterrupt

    draws.save(path := tmp_path / "draws.npz")
    monkeypatch.setattr(np, "savez", interrupted)
    with pytest.raises(KeyboardInterrupt):
        draws.save(path, overwrite=True)
    assert list(tmp_path.iterdir()) == [path]
    assert_array_equal(Draws.load(path).samples, draws.samples)


def test_format_version_1_as_documented_opens(tmp_path):
    arrays = {
        "z": [0.5],
        "samples": [[1.0], [3.0]],
        "quantity": "E",
        "unit": "",
        "singular": [False],
    }
    np.savez(tmp_path / "1.npz", format_version=1, **arrays)
    assert Draws.load(tmp_path / "1.npz").mean == [2]
    np.savez(tmp_path / "9.npz", format_version=9)
    with pytest.raises(ValueError, match="newer skcosmo"):
        Draws.load(tmp_path / "9.npz")
    (tmp_path / "cut.npz").write_bytes((tmp_path / "1.npz").read_bytes()[:300])
    with pytest.raises(ValueError, match="damaged"):
        Draws.load(tmp_path / "cut.npz")


@pytest.mark.parametrize(
    "fault",
    [
        {"z": [0.1, 0.5, 1.0]},
        {"singular": [False]},
        {"singular": [0.0, 1.0]},
        {"samples": [1.0, 2.0]},
        {"samples": np.empty((0, 2))},
        {"samples": [["a", "b"]]},
        {"quantity": ["E", "H"]},
    ],
    ids=str,
)
def test_arrays_that_do_not_belong_together_are_refused(draws, tmp_path, fault):
    np.savez(tmp_path / "bad.npz", format_version=1, **{**vars(draws), **fault})
    with pytest.raises(ValueError, match="damaged"):
        Draws.load(tmp_path / "bad.npz")


def some_draws(quantity="H", unit="km/s/Mpc", n=50, seed=0, z=(0.5, 1.0, 2.0)):
    samples = np.random.default_rng(seed).uniform(1, 2, (n, len(z)))
    return Draws(np.array(z), samples, quantity, unit, np.zeros(len(z), bool))


def test_arithmetic_is_draw_by_draw_and_carries_the_unit():
    rate, other, distance = some_draws(), some_draws(seed=1), some_draws("D_M", "Mpc", seed=2)
    per_draw, per_redshift = np.linspace(1, 2, 50), 1 + rate.z
    cases = [
        (rate - other, rate.samples - other.samples, "km/s/Mpc"),
        (rate / other - 1, rate.samples / other.samples - 1, ""),
        (2 * -rate, -2 * rate.samples, "km/s/Mpc"),
        (rate / per_redshift, rate.samples / per_redshift, "km/s/Mpc"),
        (per_draw * distance, per_draw[:, None] * distance.samples, "Mpc"),
        (1 / distance, 1 / distance.samples, "1/Mpc"),
        (np.log10(distance), np.log10(distance.samples), ""),
        (distance**2, distance.samples**2, "Mpc^2"),
        (rate - some_draws(n=1), rate.samples - some_draws(n=1).samples, "km/s/Mpc"),
    ]
    for found, samples, unit in cases:
        assert np.allclose(found.samples, samples)
        assert found.unit == unit


def test_arithmetic_refuses_what_does_not_match():
    rate = some_draws()
    for other, message in (
        (some_draws("D_M", "Mpc"), "cannot be combined"),
        (some_draws(z=(0.5, 1.0, 2.1)), "different redshifts"),
        (np.ones(7), "one value per redshift"),
    ):
        with pytest.raises(ValueError, match=message):
            rate + other


def test_an_assumption_is_kept_through_arithmetic_and_saving(tmp_path):
    curve = replace(some_draws(), assumption="Ω_m fixed at 0.3") - some_draws(seed=1)
    curve.save(tmp_path / "w.npz")
    assert Draws.load(tmp_path / "w.npz").assumption == "Ω_m fixed at 0.3"


def test_an_array_that_could_be_per_draw_or_per_redshift_is_refused():
    square, values = some_draws(n=3), np.array([1.0, 2.0, 3.0])
    for ambiguous in (values, pd.Series(values)):
        with pytest.raises(ValueError, match="ambiguous"):
            square / ambiguous
    assert np.allclose((square / values[None, :]).samples, square.samples / values)
    table = pd.DataFrame({"H0": values})
    table.attrs["units"] = {"H0": "km/s/Mpc"}
    ratio = square / table["H0"]
    assert np.allclose(ratio.samples, square.samples / values[:, None])
    assert ratio.unit == ""


def test_astropy_quantities_are_converted_and_other_numpy_functions_refused(lcdm):
    rate = some_draws()
    ratio = rate / lcdm.H(rate.z).to("1/Gyr")
    assert np.allclose(ratio.samples, rate.samples / lcdm.H(rate.z).value)
    assert ratio.unit == ""
    assert (5 * np.log10(some_draws("d_L", "Mpc")) - some_draws("mu", "mag")).unit == "mag"
    for misuse in (lambda: np.where(rate < 1, 1, 0), lambda: np.mean(rate), lambda: bool(rate < 1)):
        with pytest.raises(TypeError, match="samples"):
            misuse()
