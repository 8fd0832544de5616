"""Model-independent reconstruction of the cosmic expansion, as scikit-learn estimators."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"
_SUBPACKAGES = "datasets", "export", "metrics", "plots", "validation"

if TYPE_CHECKING:
    from ._api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # Names load on first use, so that `skcosmo --help` and the data layer never import torch.
    if name in _SUBPACKAGES:
        return import_module(f".{name}", __name__)
    if name[0] != "_" or name == "__all__":
        api = import_module("._api", __name__)
        if hasattr(api, name):
            return getattr(api, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__getattr__("__all__"), *_SUBPACKAGES]
