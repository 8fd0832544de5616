"""Running many mocks in chunks, on any joblib backend, so that an interrupted run resumes."""

import hashlib
import io
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

from .. import __version__
from .._arrays import chunks
from .._checks import Array, Seed, as_generator, require_count
from .._files import PathLike, staged
from .._parallel import run_tasks

_MAX_MOCKS = 1_000_000
#: Mocks in a task, where each is a whole fit.
_FITS_PER_TASK = 10
CAMPAIGN_DOC = """n_jobs : int, optional
    joblib workers. By default, mocks that train as one batch run on threads. Results depend
    neither on this nor on joblib's backend.
checkpoint : path-like, optional
    A folder for finished chunks. The same call, with an integer ``random_state``, resumes
    from it; any other call ignores what is there.
random_state : int, Generator or RandomState, optional
    Seed of the mocks."""


def documented[Function: Callable](function: Function) -> Function:
    """Put the parameters that all campaigns share into a docstring."""
    function.__doc__ = function.__doc__ and function.__doc__.replace("{campaign}", CAMPAIGN_DOC)
    return function


@dataclass(frozen=True)
class Campaign:
    """How many mocks to run, from which seed, on which workers, and where to save them."""

    n_mocks: int
    random_state: Seed
    n_jobs: int | None = None
    checkpoint: PathLike | None = None

    def __post_init__(self) -> None:
        require_count(self.n_mocks, "n_mocks", 1, _MAX_MOCKS)
        if self.checkpoint is not None and self.random_state is None:
            raise ValueError("A campaign can resume only with a random_state.")

    def run(
        self,
        task: Callable[[Array], Array],
        size: int = _FITS_PER_TASK,
        is_thread_safe: bool = False,
    ) -> Array:
        """Stack ``task(seeds)`` over chunks of mocks."""
        seeds = as_generator(self.random_state).integers(2**63, size=self.n_mocks)
        tasks = [(seeds[chunk],) for chunk in chunks(self.n_mocks, size)]
        if self.checkpoint is None:
            return np.concatenate(
                list(run_tasks(task, tasks, self.n_jobs, "mocks", is_thread_safe))
            )

        # A user's function can change without its name or even its code, through what it calls. So
        # the first mock is always run, and its result is part of every chunk's name.
        key = _digest((__version__, _digest(task), task(seeds[:1])))
        files = [Path(self.checkpoint, f"{_digest((key, chunk))}.npy") for (chunk,) in tasks]
        results: list[Any] = [
            _load(f, len(chunk)) for f, (chunk,) in zip(files, tasks, strict=True)
        ]
        missing = [index for index, result in enumerate(results) if result is None]
        finished = run_tasks(
            task, [tasks[i] for i in missing], self.n_jobs, "mocks", is_thread_safe
        )
        for index, result in zip(missing, finished, strict=True):
            with staged(self.checkpoint) as scratch:
                np.save(scratch / files[index].name, result)
            results[index] = result
        return np.concatenate(results)


def _load(file: Path, n_mocks: int) -> Array | None:
    """Return a finished chunk, or None if it is missing or damaged."""
    try:
        result = np.load(file)
    except EOFError, FileNotFoundError, ValueError:
        return None
    return result if np.shape(result)[:1] == (n_mocks,) else None


class _StablePickler(pickle.Pickler):
    """Writes equal objects as equal bytes in every process. Nothing reads them back."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.fast = True  # no memo, whose entries depend on which objects happen to be shared

    def persistent_id(self, item: object) -> str | None:
        if isinstance(item, np.ndarray) and item.dtype != object:
            return f"{item.shape} {hashlib.sha256(item.tobytes()).hexdigest()}"
        if isinstance(item, set | frozenset):
            return repr(sorted(map(repr, item)))
        if isinstance(item, FunctionType):
            return f"{item.__qualname__} {item.__code__.co_code.hex()}"
        return item.__qualname__ if isinstance(item, type) else None


def _digest(item: object) -> str:
    _StablePickler(stream := io.BytesIO()).dump(item)
    return hashlib.sha256(stream.getvalue()).hexdigest()[:32]
