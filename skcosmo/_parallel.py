"""Long work in chunks through joblib, with a progress bar on a terminal."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController
from tqdm import tqdm

T = TypeVar("T")

_pools = cache(ThreadpoolController)


@contextmanager
def small_matrices() -> Iterator[None]:
    """Keep BLAS to one thread.

    numpy and scipy each bring their own threads. Woken for a small product, they gain nothing and
    then spin, which halves the speed of the next large factorisation.
    """
    with _pools().limit(limits=1, user_api="blas"):
        yield


def progress(items: Iterable[T] | None, total: int, label: str) -> Any:
    """Wrap ``items`` in a bar that shows only on a terminal, and only after a second."""
    return tqdm(items, total=total, desc=label, disable=None, delay=1, leave=False)


def chunks(total: int, size: int) -> list[slice]:
    """Cut ``range(total)`` into slices. They depend on nothing else, so results never do."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def run_tasks(
    function: Callable[..., T], tasks: Sequence[tuple[Any, ...]], n_jobs: int | None, label: str
) -> Iterator[T]:
    """Yield ``function(*task)`` for each task, in order."""
    if len(tasks) == 1:
        yield function(*tasks[0])
    elif tasks:
        results = Parallel(n_jobs, return_as="generator")(delayed(function)(*t) for t in tasks)
        yield from progress(results, len(tasks), label)
