"""The files in released/ were written by version 0.1.0, at 2ce8db0. Never write them again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skcosmo import Draws
from skcosmo.cli import main

RELEASED = Path(__file__).with_name("released")


@pytest.mark.parametrize(("quantity", "unit", "n_singular"), [("H", "km/s/Mpc", 0), ("w", "", 2)])
def test_draws_open_whole_and_save_again(quantity, unit, n_singular, tmp_path):
    path = RELEASED / f"{quantity}.npz"
    draws = Draws.load(path)
    assert (draws.quantity, draws.unit, draws.singular.sum()) == (quantity, unit, n_singular)
    assert_array_equal((2 * draws).to_frame()["median"], 2 * np.median(draws.samples, axis=0))
    draws.save(tmp_path / "again.npz")
    with np.load(path) as released, np.load(tmp_path / "again.npz") as again:
        assert released["samples"].shape == (8, 3)
        for name in released:
            assert_array_equal(again[name], released[name])


def leaves(item, path=""):
    """Return each key's place in a summary, with the type of its value."""
    if isinstance(item, dict):
        return {leaf for key, value in item.items() for leaf in leaves(value, f"{path}/{key}")}
    if isinstance(item, list):
        return {leaf for value in item for leaf in leaves(value, f"{path}[]")}
    return {(path, type(item))}


@pytest.mark.parametrize("command", ["magnitude", "dark-energy", "expansion"])
def test_a_summary_has_every_key_that_it_had(command, tmp_path):
    """So a program that reads one kind reads the other. The old one's list of files is read too."""
    path = shutil.copy(RELEASED / f"{command}.json", tmp_path / "summary.json")
    released = json.loads(path.read_text())
    for name in released["files"]:
        (tmp_path / name).touch()
    options = ["--draws", "30", "--mocks", "19", "--figure-format", "pdf", "--overwrite"]
    assert main([command, "--out", str(tmp_path), *options]) == 0
    today = json.loads(path.read_text())
    assert today["format_version"] == released["format_version"] == 1
    # As the changelog says, expansion no longer assumes ΛCDM's Ω_m for w(z).
    assert leaves(released) - leaves(today) <= {("/omega_m", float)}
    assert not list(tmp_path.glob("*.png"))
