"""The skorch net that both solvers specialise."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from skorch import NeuralNet
from skorch.callbacks import EarlyStopping, PassthroughScoring

from .._checks import Array
from .._parallel import chunks, progress
from .network import Members, Network, one_thread


class Objective(Protocol):
    """χ² = |r|² + rest, as a function of each member's point."""

    @property
    def rest(self) -> Array:
        """The part that no point changes."""

    def __call__(self, point: Array) -> tuple[Array, Array, Array]:
        """Return |r|², Jᵀr and JᵀJ."""

    def __getitem__(self, members: Any) -> "Objective":
        """Return the objective of these members."""


@dataclass(frozen=True)
class Training:
    """The estimators' parameters of the same names."""

    solver: str
    max_iter: int
    tol: float
    learning_rate: float
    batch_size: int | None
    validation_fraction: float
    n_iter_no_change: int | None
    callbacks: Any
    device: str


def checked_device(name: str) -> str:
    """Refuse a device that this machine or this build of torch lacks."""
    try:
        torch.empty(0, dtype=torch.float64, device=name)
    except (AssertionError, RuntimeError, TypeError) as error:
        raise ValueError(f"device={name!r} cannot be used: {error}") from error
    return name


class Trained(NamedTuple):
    """The members after training, whether each converged, and the mean loss by epoch."""

    members: Members
    converged: Array
    loss_curve: list[float]
    validation_curve: list[float]


class Converged(Exception):
    """Ends the fit loop early."""


class Batches:
    """Shuffled batches of row numbers, anew each epoch. A DataLoader costs 4 ms an epoch."""

    def __init__(self, rows: Array, batch_size: int | None, rng: Any = None) -> None:
        self.rows, self.size, self.rng = rows, batch_size or len(rows), rng

    def __iter__(self) -> Iterator[Array]:
        whole = self.rng is None or self.size >= len(self.rows)
        rows = self.rows if whole else self.rng.permutation(self.rows)
        return (rows[chunk] for chunk in chunks(len(rows), self.size))


class Net(NeuralNet):
    """Trains a :class:`Network` on batches of row numbers; the objective holds the data."""

    def __init__(self, members: Members, training: Training, **settings: Any) -> None:
        super().__init__(
            **{"train_split": None, "callbacks": list(training.callbacks or ()), **settings},
            module=Network,
            module__members=members,
            criterion=torch.nn.Identity,
            dataset=lambda rows, _: rows,
            iterator_train=Batches,
            iterator_valid=Batches,
            max_epochs=training.max_iter,
            device=training.device,
            verbose=0,
        )

    def get_default_callbacks(self) -> list[tuple[str, Any]]:
        return [
            ("train_loss", PassthroughScoring("train_loss", on_train=True)),
            ("valid_loss", PassthroughScoring("valid_loss")),
        ]

    def on_epoch_begin(self, *_: Any, **__: Any) -> None:
        super().on_epoch_begin(self)
        self.bar_.update()

    @one_thread()
    def run(self, n_rows: int) -> bool:
        """Train, and tell whether a stopping rule ended it.

        skorch's own ``fit`` swallows KeyboardInterrupt, because that is how ``EarlyStopping``
        stops it, and would hand back a half-trained net after Ctrl-C.
        """
        self.initialize()
        self.notify("on_train_begin", X=None, y=None)
        stopped = True
        try:
            with progress(None, self.max_epochs, "epochs") as self.bar_:
                self.fit_loop(np.arange(n_rows))
            stopped = False
        except Converged:
            pass
        except KeyboardInterrupt:
            rules = [rule for _, rule in self.callbacks_ if isinstance(rule, EarlyStopping)]
            if not any(rule.misses_ >= rule.patience for rule in rules):
                raise
        self.notify("on_train_end", X=None, y=None)
        return stopped

    @one_thread()
    def result(self, converged: Array) -> Trained:
        """Collect the outcome of :meth:`run`."""
        train, valid = (
            [epoch[key] for epoch in self.history if key in epoch]
            for key in ("train_loss", "valid_loss")
        )
        return Trained(self.module_.trained(self.module__members), converged, train, valid)
