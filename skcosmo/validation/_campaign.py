"""Running many mocks in chunks, on any joblib backend, so that an interrupted run resumes."""

import hashlib
import io
import pickle
from collections.abc import Callable
from pathlib import Path
from types import FunctionType

import numpy as np

from .. import __version__
from .._arrays import chunks
from .._checks import Array, Seed, as_generator, require_count
from .._files import PathLike, staged
from .._parallel import run_tasks

MAX_MOCKS = 1_000_000
#: Mocks in a task, where each is a whole fit.
FITS_PER_TASK = 10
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


def run_campaign(
    task: Callable[[Array], Array],
    n_mocks: int,
    size: int,
    random_state: Seed,
    n_jobs: int | None,
    checkpoint: PathLike | None,
    is_thread_safe: bool = False,
) -> Array:
    """Stack ``task(seeds)`` over chunks of mocks."""
    require_count(n_mocks, "n_mocks", 1, MAX_MOCKS)
    if checkpoint is not None and random_state is None:
        raise ValueError("A campaign can resume only with a random_state.")
    seeds = as_generator(random_state).integers(2**63, size=n_mocks)
    tasks = [(seeds[chunk],) for chunk in chunks(n_mocks, size)]
    if checkpoint is None:
        return np.concatenate(list(run_tasks(task, tasks, n_jobs, "mocks", is_thread_safe)))

    # A user's function can change without its name or even its code, through what it calls. So the
    # first mock is always run, and its result is part of every chunk's name.
    key = _digest((__version__, _digest(task), task(seeds[:1])))
    files = [Path(checkpoint, f"{_digest((key, chunk))}.npy") for (chunk,) in tasks]
    saved = {file: _load(file, len(chunk)) for file, (chunk,) in zip(files, tasks, strict=True)}
    results = {file: result for file, result in saved.items() if result is not None}
    missing = {file: job for file, job in zip(files, tasks, strict=True) if file not in results}
    finished = run_tasks(task, list(missing.values()), n_jobs, "mocks", is_thread_safe)
    for file, result in zip(missing, finished, strict=True):
        with staged(checkpoint) as scratch:
            np.save(scratch / file.name, result)
        results[file] = result
    return np.concatenate([results[file] for file in files])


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
