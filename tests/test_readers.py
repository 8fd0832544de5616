import gzip
import re

import numpy as np
import pandas as pd
import pytest
from astropy.cosmology import FlatLambdaCDM
from astropy.io import fits
from astropy.table import MaskedColumn, Table
from numpy.testing import assert_allclose

from skcosmo import datasets
from skcosmo.datasets import read_bao, read_chronometers, read_hubble_diagram

ROWS = [(0.05, 36.7, 0.15), (0.3, 40.95, 0.12), (0.1, 38.3, 0.2), (0.8, 43.5, 0.25)]
Z, MU, ERR = np.transpose(ROWS)


def lines(form, rows=ROWS):
    return "".join(form.format(*row, i=i) + "\n" for i, row in enumerate(rows))


CSV = "z,mu,mu_err\n" + lines("{},{},{}")
SAME_TABLE = {
    "csv": CSV,
    "no header": lines("{} {} {}"),
    "no header, names first": lines("SN{i}a {} {} {}"),
    "windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "semicolons, decimal commas": CSV.replace(",", ";").replace(".", ","),
    "tabs, decimal commas": CSV.replace(",", "\t").replace(".", ","),
    "spaces, decimal commas": CSV.replace(",", " ").replace(".", ","),
    "quoted": '"z","mu","mu_err"\n' + lines('"{}","{}","{}"'),
    "padded": "z , mu , mu_err\n" + lines("{} , {} , {}"),
    "title and empty rows": "Table 2, 2024 sample,,\n,,\n\n" + CSV.replace("0.2\n", "0.2\n,,\n\n"),
    "footer": CSV + "\nExported in 2024\n",
    "a row of totals": "name,z,mu,err\n" + lines("SN{i},{},{},{}") + "Average,0.31,39.9,0.18\n",
    "a line break in a cell": "z,mu,err,note\n" + lines('{},{},{},"seen\ntwice"'),
    "units row": "z,mu,mu_err\n,mag,mag\n" + lines("{},{},{}"),
    "units in names": "Redshift  Distance_Modulus [mag]  Error (mag)\n" + lines("{} {} {}"),
    "other order and case": "MUERR,Name,MU,ZHD,zCMB\n" + lines("{2},SN {i},{1},{0},0.5"),
    "greek": "z,μ,σ_μ\n" + lines("{},{},{}"),
    "pandas index": ",z,mu,mu_err\n" + lines("{i},{},{},{}"),
    "empty first column": lines(",{},{},{}"),
    "header in a comment, doubled tabs": "#  err  z  mu\n#\n" + lines("\t{2}\t\t{0}\t{1}"),
    "a tag before the names": "#2023\n#SN z mu dmu stat\n" + lines("{} {} {} 0.1"),
    "a name too many": "#name zcmb mb dmb x1 biascor\n" + lines("SN{i} {} {} {} 0"),
    "prose in a comment": "# the redshift and mu of some supernovae that we like\n"
    + lines("{} {} {}"),
    "free text": "z mu err reference\n" + lines("{} {} {} Author et al. 2005")[:-12] + "\n",
    "trailing comments": "z mu err\n" + lines("{} {} {} # row {i}"),
    "repeated header": "z,mu,err\n"
    + lines("{},{},{}", ROWS[:2])
    + "z,mu,err\n"
    + lines("{},{},{}", ROWS[2:]),
    "snana with lines that lack their key": "VARNAMES: CID zHD MU MUERR\n"
    + lines("SN: a{i} {} {} {}").replace("SN: a2", "a2")
    + "END:\n",
    "DES's final error": "CID,zHD,MU,MUERR,MUERR_FINAL\n" + lines("{i},{},{},9,{}"),
    "a renormalised error": "zHD MU MUERR MUERR_RENORM\n" + lines("{} {} 0.01 {}"),
    "offsets from a reference": "zHD MUREF MUDIF MUDIFERR\n" + lines("{0} {1} 0 {2}"),
    "m_effective": "# redshift, m_effective, error\n" + lines("{} {} {}"),
    "row numbers": lines("{i} {} {} {}"),
    "numbered objects and a name too many": "#name zcmb zhel mb dmb x\n"
    + lines("{i} {0} {0} {1} {2}"),
    "plus or minus": "z  μ ± σ\n" + lines("{}  {} ± {}"),
    "plus or minus, no header": lines("{},{} +/- {}"),
    "errors in the last digits": "".join(f"{z} {mu:.2f}({100 * e:.0f})\n" for z, mu, e in ROWS),
    "errors in mmag": "z,m,m_err [mmag]\n" + lines("{},{},{}e3"),
    "mmag in a row of units": "z,m,m_err\n,mag,mmag\n" + lines("{},{},{}e3"),
    "variances": "z μ σ²\n" + "".join(f"{z} {mu} {e * e}\n" for z, mu, e in ROWS),
    "two parts of the error": "z mu stat sys\n"
    + "".join(f"{z} {mu} {0.8 * e} {0.6 * e}\n" for z, mu, e in ROWS),
    "a total beside its parts": "z mu err_tot err_stat err_sys\n" + lines("{} {} {} 0.1 0.1"),
    "an unknown redshift beside zhel": "z_cosmo,z_hel,mu,err\n" + lines("{0},{0},{1},{2}"),
    "ditto marks": "z,mu,err,ref\n" + lines('{},{},{},"'),
    "latex": "\\begin{tabular}{ccc}\n\\hline\n$z$ & $\\mu$ [mag] & Ref. \\\\\n\\hline\n"
    + lines("{} & ${} \\pm {}$ & x \\\\")
    + "\\hline\n\\end{tabular}\n",
    "rows of latex": lines("SN{i} & {0} & 2{i}.1(0.05) & {1}({2}) & 0.13 \\\\"),
    "latex with rules after its rows": "\\begin{tabular}{cc}\nz & mu \\\\ \\hline\n"
    + "\\multicolumn{2}{c}{Our sample} \\\\\n"
    + lines("{} & {}\\,\\pm\\,{} \\\\[2pt]")
    + "\\end{tabular}\n",
    "names in words": "Redshift z,Distance modulus,1σ error\n" + lines("{},{},{}"),
    "dm as the error": "z,m,dm\n" + lines("{},{},{}"),
    "a part of the error in the cell": "z,mu,stat\n" + lines("{},{}±{},0.1"),
    "errors of other columns": "z z_err mu mu_err x1 x1ERR\n" + lines("{0} 0.1 {1} {2} 0 0.2"),
    "markdown": "| z | mu | err |\n|---|---|---|\n" + lines("| {} | {} | {} |"),
    "snana": "NVAR: 7\nVARNAMES: CID FIELD zHD x1 mB MU MUERR\n# fit\n"
    + lines("SN: {i} NULL {} 0.3 22.1 {} {}"),
}


@pytest.fixture
def write(tmp_path):
    def write(text, name="table.txt"):
        (path := tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    return write


def assert_is_the_table(data):
    assert_allclose([data.z, data.y, data.cov.errors], [Z, MU, ERR])


@pytest.mark.parametrize("form", SAME_TABLE)
def test_every_form_of_a_table_reads_alike(write, form):
    assert_is_the_table(read_hubble_diagram(write(SAME_TABLE[form])))


@pytest.mark.parametrize("name", ["table.ecsv", "table.fits"])
def test_astropy_formats(tmp_path, name):
    table = Table(
        {"ref": ["a b"] * 4, "MU": MU, "z": Z, "e_MU": 1000 * ERR}, units={"e_MU": "mmag"}
    )
    table.write(path := tmp_path / name)
    assert_is_the_table(read_hubble_diagram(path))
    path.write_bytes(path.read_bytes()[: -10 if name.endswith("ecsv") else 4000])
    with pytest.raises(ValueError, match="truncated"):
        read_hubble_diagram(path)
    table["MU"] = MaskedColumn(MU, mask=[0, 0, 1, 0])
    table.write(path, overwrite=True)
    with pytest.raises(ValueError, match="row 3, column 'MU': a masked value"):
        read_hubble_diagram(path)


def test_columns_can_be_named_and_the_choice_is_reported(write):
    path = write("a,b,c\n" + lines("{2},{0},{1}"))
    data = read_hubble_diagram(path, redshift="B", value=2, error="a")
    assert_is_the_table(data)
    assert data.notes[:2] == ("redshift from column 'b'", "value from column 'c'")


def test_a_release_table_is_read_as_its_authors_intend(write):
    header = "CID zCMB zHD zHEL mB x1 c m_b_corr m_b_corr_err_DIAG MU_SH0ES\n"
    rows = [(0.004, 31.2, 0.6), *ROWS]
    table = write(
        header
        + "".join(
            f"s{z} 0.9 {z} {z + 0.002} 20 1 0.1 {mu - 19} {1.4 * e} {mu}\n" for z, mu, e in rows
        )
    )
    matrix = np.diag(np.transpose(rows)[2] ** 2) + 0.001 * np.outer(*[np.arange(5)] * 2)
    data = read_hubble_diagram(table, write("5\n" + "\n".join(map(str, matrix.ravel())), "cov"))
    assert_allclose(data.y, MU - 19 - 5 * np.log10((1.002 + Z) / (1 + Z)))
    assert_allclose(data.cov, matrix[1:, 1:])
    assert (data.kind, data.groups[0]) == ("apparent magnitude", "s0.05")
    with pytest.raises(ValueError, match="for plots only"):
        read_hubble_diagram(table)


BAD_TABLES = {
    "is empty": " \n",
    "binary": b"\x89PNG\0\0\x01",
    "UTF-16": CSV.encode("utf-16"),
    "no rows of numbers": "Not found\nPlease sign in",
    "a web page": "<!DOCTYPE html>\n<html><script>x = [1, 2, 3]</script>\n1 2 3\n</html>",
    "a Git LFS pointer": "version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 12\n",
    "grid of likelihoods": "".join(f"{a} {b} 0.5\n" for a in range(30, 45) for b in range(7, 22)),
    "second table starts at line 6": CSV + "z,H,err\n" + lines("{0},7{i},5"),
    "second table starts at line 7": CSV + "\n# z, m, err\n" + lines("{0},2{i},0.1"),
    "second table starts at line 5": lines("SN{i} {} {}") + "name z m err x\n" + 9 * "a 1 24 1 0\n",
    "second block.*column 4": lines("{0} {1} {2} 0.5{i} 42.3 0.2"),
    "second block.*column 'z_2'": "z,mu,err,z_2,mu_2,e\n" + lines("{0},{1},{2},0.5{i},42.3,0.2"),
    "'zHEL', is heliocentric": CSV.replace("z,", "zHEL,"),
    r"'z \(helio\)', is heliocentric": CSV.replace("z,", "z (helio),"),
    "'MUERR_SYS' looks like a second error": "z MU MUERR MUERR_SYS\n" + lines("{} {} {} 0.05"),
    "'mu_sys' looks like a second error": "z mu mu_err mu_sys\n" + lines("{} {} {} 0.05"),
    "'sigma_model' looks like a second error": "z mu sigma sigma_model\n" + lines("{} {} {} 0.3"),
    "several tables": 2
    * ("\\begin{tabular}{c}\n" + lines("{} & {} & {} \\\\") + "\\end{tabular}\n"),
    "line 6, column 'z'": "z,mu\n" + lines("{},{}±{}") + "0.9*,43.8±0.2*\n",
    "line 6 has 1 fields": "name,z,mu,err\n" + lines("a,{},{},{}") + "SN #30,0.9,43.8,0.2\n",
    "cells have two errors": lines("{} {}±{}±0.1"),
    "'err_up' looks like a second error": "z mu err err_up\n" + lines("{} {} {} 0.3"),
    "column 4 looks like a second error": lines("{} {} {} 0.1{i}"),
    "'rho' looks like a correlation": "z mu err rho\n" + lines("{} {} {} 0.3"),
    r"'err \[%\]' is in %, not mag": CSV.replace("mu_err", "err [%]"),
    r"'mu \[Mpc\]' is in Mpc": CSV.replace("mu,", "mu [Mpc],"),
    r"no error column.*'err \(2σ\)'": CSV.replace("mu_err", "err (2σ)"),
    "line 5 has 2 fields.*truncated": CSV[:-7],
    "line 3, column 'mu': 'nan'": CSV.replace("40.95", "nan"),
    "line 2, column 'mu': an empty cell": CSV.replace("36.7", ""),
    "line 2, column 'z': 'n/a'": CSV.replace("0.05", "n/a"),
    "line 2, column 'z': '#DIV/0!'": CSV.replace("0.05", "#DIV/0!"),
    "line 1, column 2: an empty cell": "0.02,,\n" + lines("{},{},{}"),
    "line 1 has 2 fields": lines("{} {} {}").replace(" 0.15", ""),
    "line 4, column 'z'.* negative redshift": CSV.replace("0.1,", "-0.1,"),
    "redshift limit": CSV.replace("0.1,", "30000,"),
    "line 3, column 'mu_err'.* positive error": CSV.replace("0.12", "0"),
    "look swapped": lines("{1} {0} {2}"),
    "columns swapped": lines("{0} {2} {1}"),
    "Mpc": CSV.replace("43.5", "5012"),
    "could be column 'mu' or column 'distmod'": "z,mu,distmod,err\n" + lines("{0},{1},{1},{2}"),
    "could be column 'z' or column 'zCMB'": "z,zCMB,mu,err\n" + lines("{0},{0},{1},{2}"),
    "raw peak magnitude": "zcmb mb dmb x1 color\n" + lines("{} {} {} 0.4 -0.03"),
    "no redshift column.*'a', 'b', 'e'": "a,b,e\n" + lines("{},{},{}"),
    "no error column": lines("{} {}"),
}


@pytest.mark.parametrize("message", BAD_TABLES)
def test_a_bad_table_gets_one_error_that_names_the_cause(write, message):
    with pytest.raises(ValueError, match=f"table.txt: .*{message}"):
        read_hubble_diagram(write(BAD_TABLES[message]))


MATRIX = np.diag(ERR**2) + 0.001


def as_text(matrix, separator=" "):
    return "".join(separator.join(f"{value:.8e}" for value in row) + "\n" for row in matrix)


SAME_MATRIX = {
    "square": as_text(MATRIX),
    "commas": as_text(MATRIX, ","),
    "decimal commas": as_text(MATRIX, ";").replace(".", ","),
    "count first": "4\n" + as_text(MATRIX.reshape(-1, 1)),
    "count first, decimal commas": "4\n" + as_text(MATRIX.reshape(-1, 1)).replace(".", ","),
    "shape first": "4 4\n" + as_text(MATRIX),
    "title": "Covariance, version 2\n# mag^2\n\n" + as_text(MATRIX, "\t"),
    "pandas": pd.DataFrame(MATRIX).to_csv(),
}


@pytest.mark.parametrize("form", SAME_MATRIX)
def test_every_form_of_a_matrix_reads_alike(write, form):
    assert_allclose(read_hubble_diagram(write(CSV), write(SAME_MATRIX[form], "cov")).cov, MATRIX)


def test_numpy_matrices(write, tmp_path):
    np.save(tmp_path / "c.npy", MATRIX)
    np.savez(tmp_path / "c.npz", nsn=[4], cov=np.linalg.inv(MATRIX)[np.triu_indices(4)])
    assert_allclose(read_hubble_diagram(write(CSV), tmp_path / "c.npy").cov, MATRIX)
    assert_allclose(
        read_hubble_diagram(write(CSV), tmp_path / "c.npz", cov_kind="inverse").cov, MATRIX
    )
    with pytest.raises(ValueError, match="truncated"):
        read_hubble_diagram(write(CSV), write((tmp_path / "c.npy").read_bytes()[:-9], "cut.npy"))


@pytest.mark.parametrize("with_errors", [True, False])
@pytest.mark.parametrize("kind", ["inverse", "systematics"])
@pytest.mark.parametrize("name", ["survey", "chronometers"])
def test_other_kinds_of_matrix_must_be_declared(request, write, name, kind, with_errors):
    data = request.getfixturevalue(name)
    read = read_hubble_diagram if name == "survey" else read_chronometers
    total = np.asarray(data.cov)
    errors = np.sqrt(
        0.97 * np.linalg.eigvalsh(total)[0] + 0.9 * (total.diagonal() - total.diagonal().min())
    )
    matrix = np.linalg.inv(total) if kind == "inverse" else np.diag(0.01 * errors**2)
    table = write(as_text(np.transpose([data.z, data.y, errors][: 2 + with_errors])))
    assert_allclose(read(table, write(as_text(total), "total")).cov, total, atol=1e-9, rtol=1e-6)
    with pytest.raises(ValueError, match=f"cov_kind='{kind}'"):
        read(table, path := write(as_text(matrix), "cov"))
    if kind == "inverse":
        assert_allclose(read(table, path, cov_kind=kind).cov, total, atol=1e-5, rtol=1e-5)
    elif with_errors:
        assert_allclose(
            read(table, path, cov_kind=kind).cov.errors ** 2, 1.01 * errors**2, rtol=1e-6
        )


BAD_MATRICES = {
    "wrong size": as_text(MATRIX[:3, :3]),
    "not symmetric": as_text(np.triu(MATRIX)),
    "not positive definite": as_text(MATRIX + 0.1 * (1 - np.eye(4))),
    "row 1, column 1.*NaN": as_text(MATRIX * np.where(np.diag([0, 1, 0, 0]), np.nan, 1)),
    "row 0, column 0.*NaN": as_text(MATRIX * np.where(np.diag([1, 0, 0, 0]), np.nan, 1)),
    "not numbers": as_text(MATRIX) + "oops",
}


@pytest.mark.parametrize("message", BAD_MATRICES)
def test_a_bad_matrix_gets_one_error_that_names_the_cause(write, message):
    with pytest.raises(ValueError, match=f"cov.txt: .*{message}"):
        read_hubble_diagram(write(CSV), write(BAD_MATRICES[message], "cov.txt"))


def test_errors_without_the_intrinsic_scatter_are_refused(write, survey):
    path = write(as_text(np.transpose([survey.z, survey.y, np.full(150, 0.02)])))
    with pytest.raises(ValueError, match="intrinsic scatter"):
        read_hubble_diagram(path)
    assert_allclose(read_hubble_diagram(path, scatter=0.15).cov.errors, np.hypot(0.02, 0.15))


def test_chronometers(write):
    data = read_chronometers(write("z  H(z) [km/s/Mpc]  sigma_H\n0.1 69 12\n0.4 95 17\n"))
    assert_allclose([data.z, data.y, data.cov.errors], [[0.1, 0.4], [69, 95], [12, 17]])
    with pytest.raises(ValueError, match="swapped"):
        read_chronometers(write("69 0.1 12\n95 0.4 17\n"))


def test_bao_labels_are_read_and_not_assumed(write):
    text = "# [z] [value at z] [quantity]\n0.3 7.9 DV_over_rs\n2.3 8.6 DH_over_rs\n2.3 39 D_M/r_d\n"
    variances = np.array([0.006, 0.01, 0.28])
    data = read_bao(write(text), write(as_text(np.diag(variances)), "cov"))
    assert data.quantity.tolist() == ["D_V", "D_H", "D_M"]
    with pytest.raises(ValueError, match="inverse"):
        read_bao(write(text), write(as_text(np.diag(1 / variances)), "cov"))
    with pytest.raises(ValueError, match=r"line 4.*is not D_M"):
        read_bao(write(text.replace("D_M", "D_X")), write(as_text(np.diag(variances)), "cov"))


def test_a_matrix_that_does_not_belong_to_the_table_is_refused(write, survey):
    matrix, errors = np.asarray(survey.cov), survey.cov.errors
    table = write(as_text(np.transpose([survey.z, survey.y, errors])))
    with pytest.raises(ValueError, match="sorted without it"):
        read_hubble_diagram(table, write(as_text(matrix[::-1, ::-1]), "cov"))
    with pytest.raises(ValueError, match="holds correlations"):
        read_hubble_diagram(table, write(as_text(matrix / np.outer(errors, errors)), "cov"))


@pytest.mark.parametrize("form", ["ascii.mrt", "ascii.ipac", "ascii.aastex", "ascii.latex", "xlsx"])
def test_published_formats(tmp_path, form):
    table = Table({"Name": list("abcd"), "z": Z, "DM": MU, "e_DM": 1000 * ERR})
    table["e_DM"].unit = "mmag"
    if form == "ascii.aastex":  # astropy cannot read the row of units that it writes there
        table["e_DM"] = ERR
    if form == "xlsx":
        frame = table.to_pandas().rename(columns={"e_DM": "e_DM [mmag]"})
        frame.to_excel(path := tmp_path / "table.xlsx", startrow=2)
    else:
        table.write(path := tmp_path / "table.txt", format=form)
    assert_is_the_table(read_hubble_diagram(path))


def test_gzip_and_fits_images(write, tmp_path):
    table = write(gzip.compress(CSV.encode()), "table.csv.gz")
    fits.writeto(image := tmp_path / "cov.fits", MATRIX)
    text = as_text(MATRIX).encode()
    for matrix in (image, write(gzip.compress(text), "cov.gz"), write(text, "text.fits")):
        assert_allclose(read_hubble_diagram(table, matrix).cov, MATRIX)
    with pytest.raises(ValueError, match="holds an image, not a table"):
        read_hubble_diagram(image)
    with pytest.raises(ValueError, match="cannot be unpacked"):
        read_hubble_diagram(write(table.read_bytes()[:-12], "cut.gz"))
    bordered = np.block([[np.zeros((1, 1)), Z], [MU[:, None], np.linalg.inv(MATRIX)]])
    fits.writeto(tmp_path / "union.fits", bordered)
    data = read_hubble_diagram(tmp_path / "union.fits")
    assert_allclose([data.z, data.y, *np.asarray(data.cov)], [Z, MU, *MATRIX])


def test_a_heliocentric_redshift_and_several_errors_can_be_asked_for(write):
    path = write("zHEL mu a b\n" + "".join(f"{z} {m} {0.8 * e} {0.6 * e}\n" for z, m, e in ROWS))
    assert_is_the_table(read_hubble_diagram(path, redshift="zHEL", error=["a", "b"]))


def test_matrices_that_are_nearly_right_are_refused(write, survey):
    errors = survey.cov.errors
    table = write(as_text(np.transpose([survey.z, survey.y, errors])))
    with pytest.raises(ValueError, match="cov_kind='systematics'"):
        read_hubble_diagram(table, write(as_text(0.6 * np.asarray(survey.cov)), "cov"))
    inverse = np.linalg.inv(np.asarray(survey.cov))[::-1, ::-1]
    with pytest.raises(ValueError, match="sorted without it"):
        read_hubble_diagram(table, write(as_text(inverse), "cov"), cov_kind="inverse")


@pytest.mark.parametrize(
    ("header", "factors"),
    [
        ("z,H(z)/(1+z),sigma", lambda z, _: (1 / (1 + z), 1 / (1 + z))),
        ("z,H,error [%]", lambda _, H: (1, 100 / H)),
        ("z,H [1/Gyr],err", lambda *_: (1 / 977.792222, 1 / 977.792222)),
        ("z,H (km s$^{-1}$ Mpc$^{-1}$),err", lambda *_: (1, 1)),
    ],
)
def test_brackets_that_carry_meaning_are_used(write, chronometers, header, factors):
    z, H, errors = chronometers.z, chronometers.y, chronometers.cov.errors
    of_value, of_error = factors(z, H)
    rows = as_text(np.transpose([z, H * of_value, errors * of_error]), ",")
    data = read_chronometers(write(f"{header}\n{rows}"))
    assert_allclose([data.y, data.cov.errors], [H, errors], rtol=1e-6)


@pytest.mark.parametrize(
    ("message", "values"),
    [
        ("distance moduli", lambda truth, z: truth.distmod(z).value),
        ("grow as distances", lambda truth, z: truth.luminosity_distance(z).value),
        ("H·r_d", lambda truth, z: 147 * truth.H(z).value),
    ],
)
def test_other_quantities_do_not_pass_as_rates(write, lcdm, message, values):
    z = np.geomspace(0.03, 1.5, 20)
    with pytest.raises(ValueError, match=message):
        read_chronometers(write(as_text(np.transpose([z, values(lcdm, z), 0 * z + 0.5]))))


C = 299_792.458
#: At z = 0.5 and 1, with errors of 2%.
SAME_BAO = {
    "wide": "z,DM/rd,DM/rd_err,DH/rd,DH/rd_err\n0.5,13,0.26,22,0.44\n1,22,0.44,17,0.34\n",
    "wide, with bare errors": "z DM err DH err\n0.5 13 0.26 22 0.44\n1 22 0.44 17 0.34\n",
    "wide, as DESI prints it": "tracer;z;D_V/r_d;D_M/r_d;D_H/r_d\n"
    "a;0.5;12.3 ± 0.1;13 ± 0.26;22 ± 0.44\nb;1;—;22 ± 0.44;17 ± 0.34\n",
    "angular-diameter distances and rates": "z value error type\n"
    f"0.5 {13 / 1.5} {0.26 / 1.5} DA_over_rs\n0.5 {C / 22} {C / 1100} Hz_rs\n"
    f"1 11 0.22 DA_over_rs\n1 {C / 17} {C / 850} Hz_rs\n",
    "a fiducial ruler": "# r_d,fid = 150 Mpc\n0.5 1950 39 DM\n"
    f"0.5 {C / 3300} {C / 165000} H\n1 3300 66 DM\n1 2550 51 DH\n",
    "wide, with variances": "z,DM,var_DM,DH,var_DH\n"
    "0.5,13,0.0676,22,0.1936\n1,22,0.1936,17,0.1156\n",
    "in Gpc, among other numbers": "# fiducial: Omh2 = 0.143, r_d (arXiv:1312.4877) = 150 Mpc\n"
    "z,DM [Gpc],err,DH [Mpc],err\n0.5,1.95,0.039,3300,66\n1,3.3,0.066,2550,51\n",
    "codes with a legend": "# 4 = DM/rd, 5 = DH/rd\n"
    "0.5 13 0.26 4\n0.5 22 0.44 5\n1 22 0.44 4\n1 17 0.34 5\n",
}


@pytest.mark.parametrize("form", SAME_BAO)
def test_every_form_of_bao_reads_alike(write, form):
    data = read_bao(write(SAME_BAO[form]))
    assert data.quantity.tolist() == ["D_M", "D_H"] * 2
    assert_allclose([data.z, data.y], [[0.5, 0.5, 1, 1], [13, 22, 22, 17]])
    assert_allclose(data.cov, np.diag(0.02 * data.y) ** 2)


@pytest.mark.parametrize(
    ("form", "option"),
    [
        ("codes with a legend", {"labels": {4: "D_M", 5: "D_H"}}),
        ("a fiducial ruler", {"fiducial_sound_horizon": 150}),
    ],
)
def test_what_a_bao_file_does_not_say_must_be_given(write, form, option):
    path = write(SAME_BAO[form].partition("\n")[2])
    with pytest.raises(ValueError, match=f"{min(option)}="):
        read_bao(path)
    assert_allclose(read_bao(path, **option).y, [13, 22, 22, 17])


def test_correlations_between_the_distances_are_used(write):
    pair = read_bao(write(f"z DM eDM H eH rho\n0.5 13 0.26 {C / 22} {C / 1100} 0.4\n"))
    assert np.asarray(pair.cov)[0, 1] == pytest.approx(-0.4 * 0.26 * 0.44)  # D_H falls as H rises
    other = read_bao(write("z DV/rd err F_AP err r\n0.5 12 0.1 0.6 0.02 0.3\n"))
    assert other.quantity.tolist() == ["D_V", "F_AP"]
    assert np.asarray(other.cov)[0, 1] == pytest.approx(0.3 * 0.1 * 0.02)
    growth = "z DM eDM DH eDH fsigma8 efsigma8 rho\n0.5 13 0.26 22 0.44 0.45 0.04 0.4\n"
    with pytest.raises(ValueError, match="'rho' looks like a correlation"):
        read_bao(write(growth))
    assert read_bao(write(growth.replace(" rho", " n"))).quantity[2] == "fsigma8"


@pytest.mark.parametrize(
    ("name", "row", "message"),
    [
        ("rho", "13,0.26,22,0.44,(0.4)", "is not a finite number"),
        ("c_MH", "13,0.26,22,0.44,-0.4", "looks like a correlation"),
        ("DM_sys", "13,0.26,22,0.44,0.2", "looks like a second error"),
        ("(DM/rd)_fid", "13,0.26,22,0.44,13.1", "could be column 'DM' or"),
        ("DV [Mpc/h]", "13,0.26,22,0.44,900", "one total error"),
        ("r or DV", ",,,,7.9", "has none of D_M, D_H"),
    ],
)
def test_nothing_in_a_wide_bao_table_gets_lost(write, name, row, message):
    with pytest.raises(ValueError, match=message):
        read_bao(write(f"z,DM,eDM,DH,eDH,{name}\n1,22,0.44,17,0.34,0.1\n0.5,{row}\n"))


@pytest.mark.parametrize("blank", ["", "-"])
def test_a_missing_distance_that_has_an_error_is_refused(write, blank):
    with pytest.raises(ValueError, match=r"line 3, column 'DM'.*though it has an error"):
        read_bao(write(f"z,DM,eDM,DH,eDH\n1,22,0.44,17,0.34\n0.5,{blank},0.26,22,0.44\n"))


@pytest.mark.parametrize("fiducial", [None, 147])
@pytest.mark.parametrize(
    "row", ["0.5 130 0.26 DM", "0.5 1.3 0.26 DM", "0.5 2.2 0.4 DH", "3 8 1 DV"]
)
def test_a_slipped_decimal_in_bao_is_named(write, row, fiducial):
    z, value, _, _ = row.split()
    with pytest.raises(ValueError, match=f"= {value} at z = {z} is .* mistyped"):
        read_bao(write(f"1 22 0.44 DM\n1 17 0.34 DH\n{row}\n"), fiducial_sound_horizon=fiducial)


@pytest.mark.parametrize(
    "names",
    [
        "err_plus err_minus",
        "e_up e_low",
        "+err -err",
        "err+ err-",
        "errUp errLow",
        "E_H e_H",
        "errhi errlo",
        "err_p err_m",
        "sigma_pos sigma_neg",
        "erru errd",
    ],
)
def test_upper_and_lower_errors_are_not_added(write, names):
    path = write(f"z H {names}\n0.2 75 6 4\n0.5 90 9 7\n1 120 14 10\n")
    with pytest.raises(ValueError, match="upper and lower errors do not add"):
        read_chronometers(path, error=[2, 3])


def write_measurements(write, data, z):
    """Write a data set under other redshifts, and return the file and its reader."""
    read, name = {
        datasets.HubbleDiagram: (read_hubble_diagram, "m"),
        datasets.Chronometers: (read_chronometers, "H"),
        datasets.BAO: (read_bao, "value"),
    }[type(data)]
    table = pd.DataFrame({"z": z, name: data.y, "error": data.cov.errors})
    table["label"] = getattr(data, "quantity", "none")
    return write(table.to_csv(index=False)), read


@pytest.mark.parametrize("name", ["survey", "chronometers", "bao"])
@pytest.mark.parametrize("variable", ["1 + z", "the scale factor"])
def test_another_variable_does_not_pass_for_the_redshift(write, request, name, variable):
    data = request.getfixturevalue(name)
    path, read = write_measurements(write, data, (1 + data.z) ** (1 if "z" in variable else -1))
    with pytest.raises(ValueError, match=re.escape(f"fits the values as {variable}, and not")):
        read(path)


def test_a_column_that_is_asked_for_holds_redshifts(write, chronometers):
    path, read = write_measurements(write, chronometers, 1 / (1 + chronometers.z))
    assert_allclose(read(path, redshift="z").z, 1 / (1 + chronometers.z))


@pytest.mark.parametrize("span", [(0.05, 1), (0.5, 0.7), (0.7, 1), (1.01, 1.3), (1.1, 2.5), (2, 5)])
@pytest.mark.parametrize(("h0", "omega_m"), [(60, 0.2), (70, 0.3), (80, 0.5)])
def test_redshifts_on_one_side_of_one_are_read(write, span, h0, omega_m):
    truth, z = FlatLambdaCDM(h0, omega_m), np.linspace(*span, 10)
    rates = datasets.Chronometers(z, 100 + z, (8 + 8 * z) ** 2)
    distances = [datasets.BAO(z, 10 + z, 0.1**2 + 0 * z, [kind] * 10) for kind in ("D_M", "D_H")]
    for data in (
        datasets.make_hubble_diagram(truth, z, 0.15, random_state=0),
        *(datasets.make_mock(truth, like, random_state=0) for like in (rates, *distances)),
    ):
        path, read = write_measurements(write, data, z)
        assert_allclose(read(path).z, z)


@pytest.mark.parametrize("read", [read_hubble_diagram, read_chronometers])
@pytest.mark.parametrize(
    "text",
    [
        "0.5 13.6 0.2 DM_over_rs\n0.5 21.9 0.4 DH_over_rs\n",
        "z DM/rd err DH/rd err\n0.5 13.6 0.2 21.9 0.4\n0.7 17.4 0.2 19.5 0.3\n",
    ],
)
def test_bao_are_sent_to_their_own_reader(write, read, text):
    with pytest.raises(ValueError, match="Use read_bao, or --bao"):
        read(write(text))


@pytest.mark.parametrize("names", ["+-stat +-sys", "stat_up sys_up", "e_H e_m", "E_stat E_sys"])
def test_errors_of_one_side_or_both_do_add(write, names):
    path = write(f"z H {names}\n0.2 75 3 4\n0.5 90 6 8\n1 120 5 12\n")
    assert_allclose(read_chronometers(path, error=[2, 3]).cov.errors, [5, 10, 13])


def test_errors_beside_years_are_no_second_block(write):
    rows = [(z, 70 * np.sqrt(0.3 * (1 + z) ** 3 + 0.7), 13 + z) for z in np.linspace(0.1, 2, 9)]
    assert len(read_chronometers(write(lines("{} {} {} 2012", rows)))) == 9


def test_a_sparse_quantity_and_an_odd_correlation_are_kept(write):
    rows = "0.15,4.5±0.1,-,-,-\n0.4,-,10±1,25±1,0.3\n0.7,-,18±1,20±1,0.2\n"
    data = read_bao(write(f"z,DV/rd,DM/rd,DH/rd,r_off\n{rows}"))
    assert data.quantity.tolist() == ["D_V", "D_M", "D_H", "D_M", "D_H"]
    assert np.asarray(data.cov)[1, 2] == pytest.approx(0.3)
    with pytest.raises(ValueError, match="is in Mpc / h"):
        read_bao(write("# fiducial 150 Mpc\nz,DV [Mpc/h],err\n0.3,900,9\n0.5,1300,9\n"))


def test_rows_of_another_quantity_among_rates_are_refused(write, chronometers):
    rows = as_text(np.transpose([chronometers.z, chronometers.y, chronometers.cov.errors]))
    with pytest.raises(ValueError, match=r"line 34.*too far from the other rows"):
        read_chronometers(write(f"{rows}# D_H/r_d\n0.38 25.0 0.76\n"))


def pairs(form, rows=((0.4, 10, 0.2, 25, 0.5), (0.7, 18, 0.3, 20, 0.4))):
    return lines(form, rows)


@pytest.mark.parametrize(
    "names",
    [
        r"D_M(z_{\rm eff})/r_{\rm drag} & D_H(z_{\rm eff})/r_{\rm drag}",
        r"\frac{D_M}{r_d} & \frac{D_H}{r_d}",
        r"\textbf{DM/rd} & DH/rs(zd)",
    ],
)
def test_bao_names_as_typeset(write, names):
    data = read_bao(write(f"z & {names}\n" + pairs("{} & {} ± {} & {} ± {}")))
    assert data.quantity.tolist() == ["D_M", "D_H"] * 2
    assert_allclose(data.y, [10, 25, 18, 20])


def test_bao_scaled_as_boss_prints_them(write):
    names = r"z & D_M\times(r_{d,\rm fid}/r_d) & H\times(r_d/r_{d,\rm fid})"
    rows = "0.4 & 1500 ± 30 & 80 ± 2\n0.6 & 2250 ± 30 & 100 ± 2\n"
    data = read_bao(write(f"{names}\n{rows}"), fiducial_sound_horizon=150)
    assert_allclose(data.y, [10, C / 12_000, 15, C / 15_000])


def test_a_column_of_either_correlations_or_distances(write):
    rows = "0.3 & -- & -- & 7.9 ± 0.15\n" + pairs("{} & {} ± {} & {} ± {} & -0.45")
    data = read_bao(write(f"z & DM/rd & DH/rd & r or DV/rd\n{rows}"))
    assert data.quantity.tolist() == ["D_V", "D_M", "D_H", "D_M", "D_H"]
    assert_allclose(data.cov.errors, [0.15, 0.2, 0.5, 0.3, 0.4])
    assert np.asarray(data.cov)[1, 2] == pytest.approx(-0.45 * 0.2 * 0.5)


@pytest.mark.parametrize(
    "text",
    [
        "z,DM/rd,c/(H rd)\n" + pairs("{},{} ± {},{} ± {}"),
        "z,DM/rd,DM/rd_err,radial,radial_err\n" + pairs("{},{},{},{},{}"),
        "z,DV/rd,DM/rd,DM/rd_err,radial,err\n" + pairs("{},9 ± 1,{},{},{},{}"),
    ],
)
def test_a_bao_measurement_of_unknown_name_is_not_dropped(write, text):
    with pytest.raises(ValueError, match="looks like a measurement"):
        read_bao(write(text))


def test_dilations_and_bins_beside_the_distances_do_no_harm(write):
    names = r"Redshift,z_eff,\alpha_{\rm iso},DM/rd,DH/rd"
    data = read_bao(write(f"{names}\n" + pairs("0.1--0.9,{},1.01 ± 0.01,{} ± {},{} ± {}")))
    assert_allclose([data.z, data.y], [[0.4, 0.4, 0.7, 0.7], [10, 25, 18, 20]])


def test_labelled_rows_do_not_count_twice(write):
    rows = pairs("{0} {1} {2} DM/rd\n{0} {3} {4} DH/rd\n{0} 12 0.1 DV/rd") + "0.1 3 0.1 DV/rd\n"
    assert read_bao(write(rows)).quantity.tolist() == ["D_M", "D_H", "D_M", "D_H", "D_V"]


def test_codes_that_numpy_saved_as_floats(write):
    rows = pairs("{0:e} {1:e} {2:e} 4.000000e+00\n{0:e} {3:e} {4:e} 5.000000e+00")
    assert read_bao(write(rows), labels={4: "D_M", 5: "D_H"}).quantity[1] == "D_H"
    with pytest.raises(ValueError, match=r"'5\.0' is not D_M"):
        read_bao(write(rows), labels={4: "D_M"})


def test_a_second_fiducial_ruler_is_noticed(write):
    stacked = "# fiducial 147.8 Mpc\n0.4 1500 30 DV\n# fiducial 152.4 Mpc\n0.7 2400 30 DV\n"
    with pytest.raises(ValueError, match="several fiducial"):
        read_bao(write(stacked))
    by_row = "z,DV,err,r_fid\n0.4,1500,30,147.8\n0.7,2400,30,152.4\n"
    with pytest.raises(ValueError, match="several fiducial"):
        read_bao(write(by_row), fiducial_sound_horizon=147.8)


RATES = [(0.1, 70, 10), (0.5, 90, 20), (1.0, 120, 5), (1.5, 160, 10)]


@pytest.mark.parametrize(
    "head",
    ["z H err%", "# z H error %", "z H H_err_%", "# z H err\n# [-] [km/sec/Mpc] [%]"],
)
def test_errors_in_percent_however_marked(write, head):
    data = read_chronometers(write(f"{head}\n" + lines("{} {} {}", RATES)))
    assert_allclose(data.cov.errors, [7, 18, 6, 16])


@pytest.mark.parametrize(
    ("head", "row", "message"),
    [
        ("# z H err\n# (km/s/Mpc) (%)", "", "unclear which column is in %"),
        ("# column 3: error [%]", "", r"mention '\[%\]'"),
        ("# zbin rate variance_H", "", "mention 'variance'"),
        ("# a H sigma", "", "mention 'a H'"),
        ("# heliocentric redshift, rate, uncertainty", "", "is heliocentric"),
        ("z H err corr_next", " 0.3", "looks like a correlation"),
        ("z H err sigma_int", " 4", "second error"),
        ("z H err intrinsic_scatter", " 4", "second error"),
        ("z H err z_cosmo", " {0}", "the redshift could be"),
    ],
)
def test_what_a_file_says_in_other_ways_is_not_ignored(write, head, row, message):
    with pytest.raises(ValueError, match=message):
        read_chronometers(write(f"{head}\n" + lines("{0} {1} {2}" + row, RATES)))


def test_a_matrix_beside_the_rows_is_not_ignored(write):
    with pytest.raises(ValueError, match="'c1' looks like a correlation"):
        read_chronometers(write("z H err c1 c2\n0.4 82 2 1 0.5\n0.6 97 2 0.5 1\n"))


@pytest.mark.parametrize(
    ("names", "message"),
    [("z mu err mu_corr", "the value could be"), ("z mB err sBV", "light-curve fits")],
)
def test_a_magnitude_that_may_be_raw_is_refused(write, names, message):
    with pytest.raises(ValueError, match=message):
        read_hubble_diagram(write(f"{names}\n" + lines("{0} {1} {2} {1}")))


@pytest.mark.parametrize(
    "text",
    [
        "z mu\n" + lines("{} {} ({})"),
        "z mB mB_err mB_corr mB_corr_err\n" + lines("{} 20 0.1 {} {}"),
        "# z mu err\n# - (mag) (mmag)\n" + lines("{} {} {}e3"),
        "\\begin{deluxetable}{ccc}\n\\tablehead{\n\\colhead{$z$} & \\colhead{$\\mu$} & "
        "\\colhead{error} \\\\\n\\colhead{} & \\colhead{(mag)} & \\colhead{(mmag)}\n}\n"
        "\\startdata\n" + lines("{} & {} & {}e3 \\\\") + "\\enddata\n\\end{deluxetable}\n",
    ],
)
def test_further_layouts_of_the_same_rows(write, text):
    data = read_hubble_diagram(write(text))
    assert_allclose([data.z, data.y, data.cov.errors], [Z, MU, ERR])


def test_a_gzipped_table_keeps_its_readme_and_a_description_counts(tmp_path):
    table = Table({"z": Z, "mu": MU, "e_mu": 1000 * ERR}, units={"mu": "mag", "e_mu": "mmag"})
    table.write(whole := tmp_path / "table.mrt", format="ascii.mrt")
    *head, _ = whole.read_text().rsplit("-" * 80 + "\n", 1)
    (tmp_path / "ReadMe").write_text(head[0])
    rows = "".join(whole.read_text().splitlines(keepends=True)[-len(Z) :])
    (packed := tmp_path / "table.dat.gz").write_bytes(gzip.compress(rows.encode()))
    assert_allclose(read_hubble_diagram(packed).cov.errors, ERR)
    whole.write_text(whole.read_text().replace("Description of z", "Heliocentric redshift"))
    with pytest.raises(ValueError, match="is heliocentric"):
        read_hubble_diagram(whole)
    assert_allclose(read_hubble_diagram(whole, redshift="z").z, Z)


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv.gz", "a.npz", "a.npy"])
def test_a_stand_in_is_named_whatever_the_suffix(write, tmp_path, name):
    (pointer := tmp_path / name).write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(ValueError, match="Git LFS pointer"):
        read_hubble_diagram(pointer)
    with pytest.raises(ValueError, match="Git LFS pointer"):
        read_hubble_diagram(write(CSV), pointer)


def test_computed_correlations_and_an_inverse_of_bao_are_no_totals(write, tmp_path):
    np.savetxt(matrix := tmp_path / "matrix.txt", np.eye(4) * (1 + 2e-16))
    with pytest.raises(ValueError, match="holds correlations"):
        read_hubble_diagram(write(CSV), matrix)
    np.savetxt(matrix, np.diag(np.array([0.2, 0.5, 0.3, 0.4]) ** -2))
    with pytest.raises(ValueError, match="looks like an inverse"):
        read_bao(write(pairs("{0} {1} DM/rd\n{0} {3} DH/rd")), matrix)
