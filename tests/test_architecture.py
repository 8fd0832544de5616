import ast
import re
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "skcosmo"
#: From the bottom up, as in docs/architecture.md.
LAYERS = [
    {
        "_arrays",
        "_checks",
        "_hubble_law",
        "_files",
        "_parallel",
        "_units",
        "_batch",
        "_quadratic_form",
        "_smooth_table",
    },
    {"_cosmology"},
    {"datasets", "_covariance", "_noise", "_draws", "_arithmetic"},
    {"_likelihood", "_summary"},
    {"_engine"},
    {"_fitting"},
    {"_estimators"},
    {"_ensembles"},
    {"_inference"},
    {"metrics", "export", "_presets"},
    {"validation"},
    {"plots"},
    {"cli", "__init__", "__main__"},
]
OWN_OBJECT = "self", "cls", "super()"
HEIGHT = {name: height for height, layer in enumerate(LAYERS) for name in sorted(layer)}


@pytest.mark.parametrize("layer", HEIGHT)
def test_imports_point_down_and_only_the_engine_imports_torch(layer):
    files = [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/*.py")]
    assert files
    for file in files:
        package = ".".join(file.relative_to(PACKAGE.parent).parts[:-1])
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom):
                names = [resolve_name("." * node.level + (node.module or ""), package)]
            for top, *rest in (name.split(".") for name in names):
                assert top not in ("torch", "skorch") or layer == "_engine", file
                assert top != "skcosmo" or not rest or HEIGHT[rest[0]] <= HEIGHT[layer], file


def test_no_module_reaches_into_the_private_names_of_another():
    trees = {file: ast.parse(file.read_text("utf-8")) for file in PACKAGE.rglob("*.py")}
    for file, tree in trees.items():
        nodes = list(ast.walk(tree))
        defined = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
        defined |= {node.id for node in nodes if isinstance(node, ast.Name)} | {"_replace"}
        for node in nodes:
            if isinstance(node, ast.ImportFrom):
                names = [alias.name for alias in node.names if node.module and node.level]
            elif isinstance(node, ast.Attribute) and ast.unparse(node.value) not in OWN_OBJECT:
                names = [node.attr] if node.attr not in defined else []
            else:
                continue
            assert not [name for name in names if re.match("_[^_]", name)], file
