"""Running the likelihood, which is written in numpy, where the networks are.

numpy hands any call on an :class:`OnDevice` back to it. Torch's function of the same name then does
the work, with the constants sent to the device. A function that torch lacks runs on the host.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.lib.mixins import NDArrayOperatorsMixin
from torch import Tensor

from .runtime import to_numpy

_RENAMED = {"power": "pow", "equal": "eq"}
#: For each: torch's function, and how many of its first arguments are arrays.
_FUNCTIONS: dict[Callable[..., Any], tuple[Callable[..., Tensor], int]] = {
    np.atleast_2d: (torch.atleast_2d, 1),
    np.broadcast_to: (torch.broadcast_to, 1),
    np.clip: (torch.clip, 1),
    np.concatenate: (torch.concatenate, 1),
    np.linalg.solve: (torch.linalg.solve, 2),
    np.moveaxis: (torch.moveaxis, 1),
    np.sum: (torch.sum, 1),
    np.where: (torch.where, 3),
}


def as_array(tensor: Tensor) -> Any:
    """Return a tensor's numbers as something that numpy takes, without moving them."""
    return to_numpy(tensor) if tensor.is_cpu else OnDevice(tensor.detach())


def as_tensor(array: Any, device: torch.device) -> Tensor:
    """Undo :func:`as_array`."""
    return array.tensor if isinstance(array, OnDevice) else torch.as_tensor(array, device=device)


class OnDevice(NDArrayOperatorsMixin):
    """A tensor that behaves as an array."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor, self.shape, self.ndim = tensor, tuple(tensor.shape), tensor.ndim
        self.size, self.dtype = tensor.numel(), bool if tensor.dtype == torch.bool else float

    def _sent(self, operand: Any) -> Any:
        if isinstance(operand, list):
            return [self._sent(part) for part in operand]
        array = operand if isinstance(operand, OnDevice) else np.array(operand)
        return as_tensor(array, self.tensor.device)

    def __array__(self, *_: object, **__: object) -> np.ndarray:
        return to_numpy(self.tensor)

    def __array_ufunc__(self, ufunc: np.ufunc, _: str, *operands: Any, **__: object) -> Any:
        name = _RENAMED.get(ufunc.__name__, ufunc.__name__)
        if not hasattr(torch, name):
            return OnDevice(self._sent(ufunc(*map(np.asarray, operands))))
        return OnDevice(getattr(torch, name)(*map(self._sent, operands)))

    def __array_function__(self, function: Any, _: object, arguments: Any, options: Any) -> Any:
        of_torch, n_arrays = _FUNCTIONS[function]
        arrays = map(self._sent, arguments[:n_arrays])
        return OnDevice(of_torch(*arrays, *arguments[n_arrays:], **options))

    def __getattr__(self, name: str) -> Any:
        """Give torch's ``reshape``, ``sum``, ``mT`` and so on, with its results wrapped."""
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(self.tensor, "clone" if name == "copy" else name)
        if isinstance(found, Tensor):
            return OnDevice(found)
        return lambda *arguments, **options: OnDevice(found(*arguments, **options))

    def __getitem__(self, key: Any) -> OnDevice:
        return OnDevice(self.tensor[key])

    def __setitem__(self, key: Any, values: Any) -> None:
        self.tensor[key] = self._sent(values)

    def __iter__(self) -> Iterator[OnDevice]:
        return map(OnDevice, self.tensor)

    def __len__(self) -> int:
        return self.shape[0]

    def __bool__(self) -> bool:
        return bool(self.tensor)
