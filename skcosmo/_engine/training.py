"""What a solver is, and the skorch net that both solvers specialise."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from skorch import NeuralNet
from skorch.callbacks import EarlyStopping, PassthroughScoring

from .._arrays import chunks
from .._checks import Array
from .._likelihood import Likelihood
from .._parallel import progress
from .network import Members
from .runtime import require_device


class Trained(NamedTuple):
    """The members after training, whether each converged, and the mean loss by epoch."""

    members: Members
    converged: Array
    loss_curve: list[float]
    validation_curve: list[float]
    #: For an exact solver: each member's |r|².
    misfits: Array = np.empty(0)


@dataclass(frozen=True, kw_only=True)
class Solver(ABC):
    """Trains members through skorch. Its fields are the estimators' parameters of those names."""

    #: Whether it finds the one optimum of χ² plus the prior, whatever the seed. Only such a solver
    #: works from the compressed data alone, and only its members can be judged and restarted.
    is_exact: ClassVar[bool]

    max_iter: int
    tol: float
    callbacks: Sequence[Any] = ()
    device: str = "cpu"

    def __post_init__(self) -> None:
        require_device(self.device)

    @abstractmethod
    def train(
        self, members: Members, likelihood: Likelihood, rng: np.random.Generator | None = None
    ) -> Trained:
        """Train all members at once."""


class Converged(Exception):
    """Ends the fit loop early."""


class Batches:
    """Shuffled batches of row numbers, anew each epoch. A DataLoader costs 4 ms an epoch."""

    def __init__(
        self, rows: Array, batch_size: int, rng: np.random.Generator | None = None
    ) -> None:
        self.rows, self.size, self.rng = rows, batch_size, rng

    def __iter__(self) -> Iterator[Array]:
        rows = self.rows
        if self.rng is not None and self.size < len(rows):
            rows = self.rng.permutation(rows)
        return (rows[chunk] for chunk in chunks(len(rows), self.size))


def _rows_as_they_are(rows: Array, _: None) -> Array:
    return rows


class Net(NeuralNet):
    """Trains a module on batches of row numbers; the likelihood holds the data."""

    def __init__(self, module: torch.nn.Module, solver: Solver, **settings: Any) -> None:
        super().__init__(
            **{"train_split": None, "callbacks": list(solver.callbacks), **settings},
            module=module,
            criterion=torch.nn.Identity,
            dataset=_rows_as_they_are,
            iterator_train=Batches,
            iterator_valid=Batches,
            max_epochs=solver.max_iter,
            device=solver.device,
        )

    def get_params(self, deep: bool = True, **_: Any) -> dict[str, Any]:  # noqa: ARG002
        """Return the settings that callbacks ask for."""
        return {name: getattr(self, name) for name in ("batch_size", "lr", "max_epochs", "device")}

    def get_default_callbacks(self) -> list[tuple[str, PassthroughScoring]]:
        return [
            ("train_loss", PassthroughScoring("train_loss", on_train=True)),
            ("valid_loss", PassthroughScoring("valid_loss")),
        ]

    def on_epoch_begin(self, *_: Any, **__: Any) -> None:
        super().on_epoch_begin(self)
        self.bar_.update()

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

    def result(self, converged: Array) -> Trained:
        """Collect the outcome of :meth:`run`."""
        train, valid = (
            [epoch[key] for epoch in self.history if key in epoch]
            for key in ("train_loss", "valid_loss")
        )
        return Trained(self.module_.trained(), converged, train, valid)
