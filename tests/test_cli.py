import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import skcosmo
from skcosmo.cli import _output, main

QUICK = ["--draws", "40", "--mocks", "39"]


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def save(data, folder, stem):
    np.savetxt(folder / f"{stem}.txt", np.transpose([data.z, data.y, data.cov.errors]))
    np.save(folder / f"{stem}.npy", data.cov)
    return str(folder / f"{stem}.txt"), str(folder / f"{stem}.npy")


@pytest.mark.parametrize(
    ("call", "unneeded"),
    [
        ("build_parser().format_help()", {"numpy", "torch"}),
        ("main(['expansion', '--data', 'missing.txt'])", {"astropy", "matplotlib", "torch"}),
        ("main(['magnitude', '--mocks', '19']) and sys.exit(1)", {"matplotlib"}),
    ],
)
def test_a_command_imports_only_what_it_needs(call, unneeded):
    code = f"import sys, skcosmo.cli as c; c.{call}; print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not unneeded & set(modules.stdout.split())


def test_results_are_written_when_nobody_reads_what_is_printed(tmp_path):
    command = [sys.executable, "-m", "skcosmo", "magnitude", "--mocks", "19", "--out", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 141
    assert summary(tmp_path)["M_B"] == pytest.approx(-19.4, abs=0.1)


def test_magnitude_on_the_shipped_data(tmp_path, capsys):
    assert main(["magnitude", "--out", str(tmp_path), "--seed", "3"]) == 0
    found, printed = summary(tmp_path), capsys.readouterr().out
    assert f"M_B = {found['M_B']:.3f} ± {found['M_B_std']:.3f} mag" in printed
    assert "Pantheon+ (compressed)" in printed
    assert "A constant M_B is not rejected" in printed
    assert (found["format_version"], found["seed"], found["package_version"]) == (
        1,
        3,
        skcosmo.__version__,
    )
    assert (found["data"][0]["rows"], found["parameters"]["draws"]) == (24, 500)
    assert set(pd.read_csv(tmp_path / "curves.csv")["quantity"]) == {
        "m",
        "dm/dz",
        "d_L",
        "H",
        "M_B",
        "delta_M_B",
        "eta",
    }
    assert len(list(tmp_path.glob("*.png"))) == 4
    assert found["drift"]["M_B"][1]["median"] == pytest.approx(found["M_B"], abs=found["M_B_std"])
    probes = [row["probe"] for row in found["fit_report"]]
    assert (probes, found["conflict"]) == ([data["name"] for data in found["data"]], None)

    assert main(["magnitude", "--out", str(tmp_path)]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert summary(tmp_path) == found
    assert main(["magnitude", "--out", str(tmp_path), "--overwrite", *QUICK]) == 0
    assert summary(tmp_path)["seed"] == 0


def test_dark_energy_warns_about_the_quasars(tmp_path, capsys):
    assert main(["dark-energy", "--out", str(tmp_path), *QUICK]) == 0
    printed = capsys.readouterr().out
    assert "none of 39 mocks reached the data" in printed
    assert "luminosity relation" in printed
    assert summary(tmp_path)["lcdm_test"]["is_bound"]
    assert "the deviation is in the catalogue" in printed
    check = summary(tmp_path)["check_against_desi"]
    assert check["statistic_with_desi"] < 10 < 90 < check["statistic"]
    assert "* set by the prior" in printed
    assert (
        pd.read_csv(tmp_path / "curves.csv")
        .query("z > 3 and quantity == 'I'")["set_by_prior"]
        .all()
    )


@pytest.mark.filterwarnings("always")
def test_a_warning_appears_once(tmp_path, survey, capsys):
    table, _ = save(survey.with_errors_scaled(3), tmp_path, "sn")
    assert main(["expansion", "--data", table, *QUICK]) == 0
    assert capsys.readouterr().err.count("error bars will be too large") == 1


def test_own_files_give_the_same_result_as_python(tmp_path, survey, chronometers, capsys):
    (table, cov), (rates, rates_cov) = (
        save(survey, tmp_path, "sn"),
        save(chronometers, tmp_path, "cc"),
    )
    files = [
        "--data",
        table,
        "--cov",
        cov,
        "--chronometers",
        rates,
        "--chronometers-cov",
        rates_cov,
    ]
    assert main(["magnitude", *files, *QUICK]) == 0
    model = skcosmo.AbsoluteMagnitudeInference(
        skcosmo.BootstrapRegressor(None, 40, random_state=0), chronometers
    )
    printed = capsys.readouterr().out
    assert (
        f"M_B = {model.fit(survey.X, survey.y, cov=survey.cov).absolute_magnitude_:.3f}" in printed
    )
    assert "redshift from column 1" in printed
    name = printed.split("Data: ")[1].split(",")[0]
    assert f"\n{name} " in printed  # the report's row has the file's name


def test_expansion_takes_any_combination(tmp_path, bao, capsys):
    frame = pd.DataFrame(
        {"z": bao.z, "quantity": bao.quantity, "value": bao.y, "error": bao.cov.errors}
    )
    frame.to_csv(path := tmp_path / "bao.csv")
    assert main(["expansion", "--bao", str(path), *QUICK]) == 0
    assert "H0 is not determined" in capsys.readouterr().out
    options = [
        "--data",
        "Pantheon+_compressed",
        "--bao",
        str(path),
        "--prior",
        "r_d=147,0.3",
        "--omega-k",
        "fit",
    ]
    assert main(["expansion", *options, "--out", str(tmp_path / "out"), *QUICK]) == 0
    found = summary(tmp_path / "out")
    assert found["H0"] == pytest.approx(70, abs=3 * found["H0_std"])
    assert {"M_B", "r_d", "omega_k"} <= set(found)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["magnitude", "--data", "pantheon-quasars-compressed"], "distance moduli"),
        (["magnitude", "--data", "nonsense"], "no file, and none of"),
        (["magnitude", "--cov", "c.txt"], "goes with one file"),
        (["magnitude", "--edges", "0", "2", "3"], "is empty"),
        (["magnitude", "--draws", "999999999"], "limit"),
        (["magnitude", "--seed", "-1"], "seed"),
        (["magnitude", "--chronometers", "{}"], "--chronometers-value-column"),
        (["dark-energy", "--data", "{}"], "Mpc"),
        (["magnitude", "--data", "chronometers"], "no Hubble diagram"),
        (["expansion", "--data", "cmb"], "needs late-time data"),
        (["expansion", "--data", "desi-dr2", "cmb", "--omega-m", "0.3"], "Leave out --omega-m"),
        (["expansion", "--prior", "Om=0.3,0.1"], "'M_B', 'H0', 'r_d'"),
    ],
)
def test_bad_input_gets_one_line(arguments, message, tmp_path, capsys):
    (path := tmp_path / "d.csv").write_text("z,mu,err\n0.1,460,20\n0.5,2830,90\n1,6600,300\n")
    assert main([word.format(path) for word in arguments]) == 1
    error = capsys.readouterr().err
    assert message in error
    assert error.count("\n") == 1


def test_ctrl_c_while_writing_leaves_no_files(tmp_path, monkeypatch):
    def interrupted(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(_output.json, "dumps", interrupted)
    assert main(["magnitude", "--out", str(tmp_path), *QUICK]) == 130
    assert list(tmp_path.iterdir()) == []


def test_a_users_own_file_in_the_folder_is_not_replaced(tmp_path):
    (tmp_path / "curves.csv").write_text("mine")
    assert main(["magnitude", "--out", str(tmp_path), *QUICK]) == 1
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_shallow_survey_gets_no_layers_beyond_it(tmp_path, survey, capsys):
    table, cov = save(survey[survey.z < 0.15], tmp_path, "sn")
    assert main(["magnitude", "--data", table, "--cov", cov, "--out", str(tmp_path), *QUICK]) == 0
    assert len(summary(tmp_path)["layers"]) == 1
    assert "29 chronometers lie beyond" in capsys.readouterr().out
    assert main(["expansion", "--data", table, "--cov", cov, *QUICK]) == 0


def test_output_that_is_redirected_on_windows_is_written(tmp_path):
    command = [sys.executable, "-m", "skcosmo", "magnitude", "--out", str(tmp_path), *QUICK]
    done = subprocess.run(
        command, env={**os.environ, "PYTHONIOENCODING": "cp1252"}, capture_output=True, check=True
    )
    assert "χ² = " in done.stdout.decode()
    assert summary(tmp_path)["M_B"] == pytest.approx(-19.38, abs=0.05)


def test_overwrite_removes_the_earlier_runs_files_and_no_others(tmp_path):
    assert main(["magnitude", "--out", str(tmp_path), *QUICK]) == 0
    (tmp_path / "mine.png").write_text("mine")
    options = ["--out", str(tmp_path), "--overwrite", "--figure-format", "svg"]
    assert main(["expansion", *options, *QUICK]) == 0
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {*summary(tmp_path)["files"], "summary.json", "mine.png"}


def test_an_unwritable_folder_is_found_before_the_fit(tmp_path, capsys):
    (tmp_path / "file").write_text("")
    assert main(["magnitude", "--out", str(tmp_path / "file" / "results")]) == 1
    printed = capsys.readouterr()
    assert (printed.out, "cannot be written" in printed.err) == ("", True)


def test_errors_that_are_too_small_are_refused_with_an_option_that_helps(
    tmp_path, chronometers, capsys
):
    table, _ = save(chronometers.with_errors_scaled(0.2), tmp_path, "cc")
    assert main(["magnitude", "--chronometers", table, *QUICK]) == 1
    advice = capsys.readouterr().err.rstrip(".\n").split()[-2:]
    assert advice[0] == "--chronometers-error-scale"
    assert main(["magnitude", "--chronometers", table, *advice, *QUICK]) == 0


@pytest.mark.parametrize("command", ["expansion", "dark-energy"])
def test_the_cmb_brings_the_whole_analysis_offline(command, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SKCOSMO_DATA", str(tmp_path / "cache"))
    data = ["--data", "pantheon-plus-compressed", "desi-dr2", "cmb"]
    assert main([command, *data, "--out", str(tmp_path), "--draws", "100", "--mocks", "39"]) == 0
    found, printed = summary(tmp_path), capsys.readouterr().out
    assert (found["omega_m"], found["omega_m_std"]) == pytest.approx((0.311, 0.006), abs=0.002)
    assert found["w0wa"]["lcdm_test"]["statistic"] == pytest.approx(6.88, abs=0.1)
    assert found["w0wa"]["lcdm_test"]["sigma_wilks"] == pytest.approx(2.14, abs=0.03)
    assert found["w0wa"]["crossing_redshift"]["median"] == pytest.approx(0.4, abs=0.1)
    assert {"lcdm_test", "phantom_test", "crossing_redshift"} <= set(found)
    assert [row["probe"] for row in found["fit_report"]][1:] == ["DESI DR2", "CMB"]
    assert found["conflict"] is None
    assert "is rejected" not in printed
    assert {"dark_energy.png", "w0_wa.png", "bao.png", "residuals.png"} <= set(found["files"])
    assert {"w", "f_DE"} <= set(pd.read_csv(tmp_path / "curves.csv")["quantity"])
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize("command", ["expansion", "dark-energy"])
def test_w_is_given_only_for_a_matter_density_that_is_fitted_or_stated(command, tmp_path):
    def has_w(*options):
        arguments = ["--data", "desi-dr2", "--out", str(tmp_path), "--overwrite", *options]
        assert main([command, *arguments, *QUICK]) == 0
        return "w" in set(pd.read_csv(tmp_path / "curves.csv")["quantity"])

    assert not has_w()
    assert has_w("--omega-m", "0.31")


def test_a_conflict_comes_first_and_no_verdict_rests_on_it(tmp_path, capsys):
    data = ["--data", "pantheon-plus-compressed", "desi-dr2", "--influence"]
    priors = ["--prior", "r_d=147.09,0.26", "--prior", "M_B=-19.253,0.027"]
    out = ["--out", str(tmp_path), "--figure-format", "svg"]
    assert main(["expansion", *data, *priors, *out, *QUICK]) == 0
    found, printed = summary(tmp_path), capsys.readouterr()
    for file in [tmp_path / "parameters.tex", *tmp_path.glob("*.svg")]:
        assert "The data disagree" in file.read_text("utf-8")
    assert printed.out.startswith(found["conflict"])
    assert "M_B prior (5." in found["conflict"]
    assert "rejected" not in printed.out
    assert ("lcdm_test" in found, printed.err) == (False, "")
    tested = [row["left_out"] for row in found["influence"] if row["pvalue"] is not None]
    assert {"r_d prior", "M_B prior"} <= set(tested)
    assert "nothing" not in tested
    assert {"influence.svg", "influence.csv", "pulls.csv"} <= set(found["files"])


@pytest.mark.parametrize(
    ("option", "table", "advice"),
    [
        ("--data", "z mu a b\n0.1 38.3 0.1 1\n0.3 41 0.1 1\n", "with --error-column."),
        ("--chronometers", "z H a b\n0.1 72 5 1\n0.3 81 5 1\n", "--chronometers-error-column."),
        ("--bao", "0.5 1900 30 DM\n0.7 2600 30 DM\n", "as --bao-fiducial."),
    ],
)
def test_a_complaint_names_the_files_own_option(option, table, advice, tmp_path, capsys):
    path = tmp_path / "table (--old).txt"
    path.write_text(table)
    assert main(["expansion", option, str(path)]) == 1
    printed = capsys.readouterr().err
    assert printed.startswith(f"skcosmo: error: {path}: ")
    assert printed.endswith(f"{advice}\n")


def test_a_files_name_does_not_become_a_spreadsheet_formula(tmp_path, survey):
    table, cov = save(survey, tmp_path, "=1+1")
    assert main(["magnitude", "--data", table, "--cov", cov, "--out", str(tmp_path), *QUICK]) == 0
    assert pd.read_csv(tmp_path / "pulls.csv")["probe"][0].startswith("'=1+1")


@pytest.mark.usefixtures("downloads")
def test_nor_does_a_column_that_is_named_after_a_file(tmp_path, survey):
    table, _ = save(survey, tmp_path, "=1+1")
    words = ["--data", table, "quasar-fluxes", "--scatter", "fit", "--influence"]
    assert main(["expansion", *words, "--out", str(tmp_path), *QUICK]) == 0
    names = pd.read_csv(tmp_path / "influence.csv").columns
    assert {name[:2] for name in names if "=1+1" in name} == {"'="}
