"""Running many mocks in chunks, on any joblib backend, so that an interrupted run resumes."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn.base import clone

from .. import __version__
from .._checks import Array, Seed, as_generator, draw_seed, require_count
from .._ensembles.general import fit_clone
from .._files import PathLike, staged
from .._parallel import chunks, run_tasks
from ..datasets import Dataset, load_chronometers
from ..datasets._mocks import add_noise

MAX_MOCKS = 1_000_000
#: Mocks in a task, where each is a whole fit.
FITS_PER_TASK = 10
CAMPAIGN_DOC = """n_jobs : int, optional
        joblib workers. Results depend neither on this nor on joblib's backend.
    checkpoint : path-like, optional
        A folder for finished chunks. The same call, with an integer ``random_state``, resumes
        from it; any other call ignores what is there.
    random_state : int, Generator or RandomState, optional
        Seed."""


def documented(function: Any) -> Any:
    """Put the parameters that all campaigns share into a docstring."""
    function.__doc__ = function.__doc__ and function.__doc__.replace("{campaign}", CAMPAIGN_DOC)
    return function


def run_campaign(
    task: Callable[..., Array],
    arguments: tuple[Any, ...],
    n_mocks: int,
    size: int,
    random_state: Seed,
    n_jobs: int | None,
    checkpoint: PathLike | None,
) -> Array:
    """Stack ``task(*arguments, seeds)`` over chunks of mocks. Each mock has its own seed."""
    require_count(n_mocks, "n_mocks", 1, MAX_MOCKS)
    if checkpoint is not None and random_state is None:
        raise ValueError("A campaign can resume only with a random_state.")
    seeds = as_generator(random_state).integers(2**63, size=n_mocks)
    tasks = [(*arguments, seeds[chunk]) for chunk in chunks(n_mocks, size)]
    if checkpoint is None:
        return np.concatenate(list(run_tasks(task, tasks, n_jobs, "mocks")))

    key = joblib.hash((__version__, task.__name__, arguments))
    files = [Path(checkpoint, f"{joblib.hash((key, own[-1]))}.npy") for own in tasks]
    missing = {file: own for file, own in zip(files, tasks, strict=True) if not file.exists()}
    for file, result in zip(
        missing, run_tasks(task, list(missing.values()), n_jobs, "mocks"), strict=True
    ):
        with staged(checkpoint) as scratch:
            np.save(scratch / file.name, result)
    return np.concatenate([np.load(file) for file in files])


def side_data(estimator: Any) -> dict[str, Any]:
    """Return the constructor parameters that hold data, by their ``set_params`` names."""
    found = {}
    for name, value in estimator.get_params().items():
        if name.split("__")[-1] == "chronometers":
            found[name] = load_chronometers() if value is None else value
        elif name.split("__")[-1] == "probes" and value is not None:
            found[name] = value
    return found


def map_side_data(function: Callable[[Any], Any], data: dict[str, Any]) -> dict[str, Any]:
    """Apply a function to each data set of :func:`side_data`."""
    return {
        name: [*map(function, value)] if isinstance(value, Sequence) else function(value)
        for name, value in data.items()
    }


def fit_mock(
    estimator: Any, X: Any, exact: Dataset, others: dict[str, Any], seed: int
) -> tuple[Any, Dataset]:
    """Add noise to the main data and to the estimator's own, and fit a clone to them."""
    rng = np.random.default_rng(seed)
    model = clone(estimator).set_params(**map_side_data(lambda data: add_noise(data, rng), others))
    mock = add_noise(exact, rng)
    return fit_clone(model, X, mock.y, mock.cov, draw_seed(rng)), mock


def flattened(data: dict[str, Any]) -> list[Any]:
    """List the data sets of :func:`side_data`."""
    found: list[Any] = []
    map_side_data(found.append, data)
    return found
