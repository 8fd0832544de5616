import numpy as np
import pandas as pd
import pytest
from astropy.table import MaskedColumn, Table
from numpy.testing import assert_allclose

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
    "no rows of numbers": "<!DOCTYPE html>\n<html>Not found</html>",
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
        read_bao(write(text.replace("D_M", "D_A")), write(as_text(np.diag(variances)), "cov"))


def test_a_matrix_that_does_not_belong_to_the_table_is_refused(write, survey):
    matrix, errors = np.asarray(survey.cov), survey.cov.errors
    table = write(as_text(np.transpose([survey.z, survey.y, errors])))
    with pytest.raises(ValueError, match="sorted without it"):
        read_hubble_diagram(table, write(as_text(matrix[::-1, ::-1]), "cov"))
    with pytest.raises(ValueError, match="holds correlations"):
        read_hubble_diagram(table, write(as_text(matrix / np.outer(errors, errors)), "cov"))
