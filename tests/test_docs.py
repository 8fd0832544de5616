"""Run every example of the README and the manual, page by page."""

import re
import shlex
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
import sklearn

from skcosmo.cli import main

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    p
    for p in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if BLOCK.search(p.read_text("utf-8"))
]
NEEDS_DOWNLOADS = re.compile(
    r"fetch_(?!desi_dr2)|pantheon-plus |pantheon-quasars |union3|dovekie|make_magnitude_mocks"
)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, request):
    text, namespace = page.read_text("utf-8"), {}
    if "from distributed" in text:
        pytest.importorskip("distributed")
    if any(NEEDS_DOWNLOADS.search(code) for _, code in BLOCK.findall(text)):
        monkeypatch.setenv("SKCOSMO_DATA", str(request.getfixturevalue("downloads")))
    monkeypatch.chdir(tmp_path)
    with sklearn.config_context():
        for language, code in BLOCK.findall(text):
            if language == "python":
                exec(compile(code, str(page), "exec"), namespace)
            else:
                commands = re.findall(r"^\$ skcosmo (.*)", code.replace("\\\n", ""), re.MULTILINE)
                assert [main(shlex.split(command)) for command in commands] == [0] * len(commands)
    plt.close("all")


def test_the_manuals_sirens_give_back_their_bias(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (_, code), *_ = BLOCK.findall((ROOT / "docs" / "own_probes.md").read_text("utf-8"))
    exec(code, namespace := {})
    bias = namespace["model"].parameters_["bias"]
    assert bias.mean() == pytest.approx(0.05, abs=2 * bias.std())
    assert 0.007 < bias.std() < 0.03
