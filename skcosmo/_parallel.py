"""Long work in chunks, on threads or through joblib, with a progress bar on a terminal."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

from joblib.parallel import cpu_count, get_active_backend
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

_pools = cache(ThreadpoolController)
#: More threads would only wait for Python's lock.
_MOST_THREADS = 4


class SharedLimit:
    """A limit on the whole process that several threads may ask for at once.

    The first to enter applies it and the last to leave lifts it. If each restored what it had
    found, a thread that entered second would leave the limit in place for good.
    """

    def __init__(self, apply: Callable[[], Callable[[], None]]) -> None:
        self._apply, self._lock, self._n_holders = apply, threading.Lock(), 0

    @contextmanager
    def __call__(self) -> Iterator[Callable[[], None]]:
        """Hold the limit, and yield the function that lifts it."""
        with self._lock:
            if not self._n_holders:
                self._lift = self._apply()
            self._n_holders += 1
        try:
            yield self._lift
        finally:
            with self._lock:
                self._n_holders -= 1
                if not self._n_holders:
                    self._lift()


#: Keeps BLAS to one thread. numpy and scipy each bring their own threads. Woken for a small
#: product, they gain nothing and then spin, which halves the speed of the next large factorisation.
small_matrices = SharedLimit(
    lambda: _pools().limit(limits=1, user_api="blas").restore_original_limits
)


@contextmanager
def threads() -> Iterator[ThreadPoolExecutor]:
    """Yield a pool of as many threads as OpenMP may use, which take the place of BLAS's own."""
    allowed = [pool.num_threads for pool in _pools().select(user_api="openmp").lib_controllers]
    with small_matrices(), ThreadPoolExecutor(min(*allowed, cpu_count(), _MOST_THREADS)) as pool:
        yield pool


def progress[Result](items: Iterable[Result] | None, total: int, label: str) -> tqdm:
    """Wrap ``items`` in a bar that shows only on a terminal, and only after a second."""
    return tqdm(items, total=total, desc=label, disable=None, delay=1, leave=False)


def run_tasks[Result](
    function: Callable[..., Result],
    tasks: Sequence[tuple[Any, ...]],
    n_jobs: int | None,
    label: str,
    is_thread_safe: bool = False,
) -> Iterator[Result]:
    """Yield ``function(*task)`` for each task, in order.

    Tasks that are thread-safe share the cores that OpenMP may use, unless joblib was asked for.
    """
    backend, configured_jobs = get_active_backend()
    if len(tasks) == 1:
        yield function(*tasks[0])
    elif is_thread_safe and n_jobs is None and configured_jobs is None:
        with threads() as pool:  # joblib's own look for results only every 10 ms
            yield from progress(pool.map(lambda task: function(*task), tasks), len(tasks), label)
    elif tasks:
        streams = backend.supports_return_generator
        workers = Parallel(n_jobs, return_as="generator" if streams else "list")
        yield from progress(workers(delayed(function)(*task) for task in tasks), len(tasks), label)
