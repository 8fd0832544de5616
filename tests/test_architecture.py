import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "skcosmo"
#: From the bottom up, as in docs/architecture.md.
LAYERS = [
    {"_checks", "_hubble_law", "_files", "_parallel"},
    {"datasets", "_covariance", "_noise", "_draws"},
    {"_cosmology"},
    {"_engine"},
    {"_estimators"},
    {"_ensembles"},
    {"_inference"},
    {"metrics", "_presets"},
    {"validation"},
    {"plots"},
    {"cli", "_api", "__init__", "__main__"},
]
HEIGHT = {name: height for height, layer in enumerate(LAYERS) for name in layer}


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
