"""Running many mocks in chunks, on any joblib backend, so that an interrupted run resumes."""

import hashlib
import io
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import FunctionType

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
        run = partial(
            run_tasks, task, n_jobs=self.n_jobs, label="mocks", is_thread_safe=is_thread_safe
        )
        if self.checkpoint is None:
            return np.concatenate(list(run(tasks)))

        # A user's function can change without its name or even its code, through what it calls. So
        # the first mock is always run, and its result is part of every chunk's name.
        key = _digest((__version__, _digest(task), task(seeds[:1])))
        files = {Path(self.checkpoint, f"{_digest((key, job[0]))}.npy"): job for job in tasks}
        missing = [file for file, (chunk,) in files.items() if not _is_whole(file, len(chunk))]
        for file, result in zip(missing, run([files[file] for file in missing]), strict=True):
            with staged(self.checkpoint) as scratch:
                np.save(scratch / file.name, result)
        return np.concatenate([np.load(file) for file in files])


def _is_whole(file: Path, n_mocks: int) -> bool:
    """Tell a finished chunk from one that is missing or damaged."""
    try:
        return np.shape(np.load(file))[:1] == (n_mocks,)
    except EOFError, FileNotFoundError, ValueError:
        return False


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
