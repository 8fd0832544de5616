"""The state of torch during our work, whatever the caller's is."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import torch

from .._checks import Array
from .._parallel import SharedLimit


def _remember_threads() -> Callable[[], None]:
    return partial(torch.set_num_threads, torch.get_num_threads())


_original_threads = SharedLimit(_remember_threads)


@contextmanager
def torch_settings() -> Iterator[None]:
    """Keep torch to one thread, and let it differentiate even under ``inference_mode``.

    These matrices are too small to share, and torch's threads would fight those of numpy's BLAS
    and of joblib. It also makes results independent of the number of cores.
    """
    with _original_threads() as restore, torch.inference_mode(False), torch.enable_grad():
        torch.get_num_threads()  # each thread has its own setting, which its first use resets
        torch.set_num_threads(1)
        try:
            yield
        finally:
            restore()


def require_device(name: str) -> None:
    """Refuse a device that this machine or this build of torch lacks."""
    try:
        torch.empty(0, dtype=torch.float64, device=name)
    except (AssertionError, RuntimeError, TypeError) as error:
        raise ValueError(f"device={name!r} cannot be used: {error}") from error


def gpu_memory(name: str) -> int:
    """Return a device's memory in bytes, or 0 for the CPU."""
    if (device := torch.device(name)).type == "cpu":
        return 0
    return torch.get_device_module(device).get_device_properties(device).total_memory


def to_numpy(tensor: torch.Tensor) -> Array:
    """Bring a tensor back from its device."""
    return tensor.numpy(force=True)
