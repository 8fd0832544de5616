"""The papers' own training: Adam on mini-batches, with a validation set and early stopping."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from skorch.callbacks import EarlyStopping
from torch import Tensor

from .._checks import Array
from .network import Members, to_numpy
from .training import Net, Objective, Trained, Training

_OPTIMIZERS = {"adam": torch.optim.Adam, "adamax": torch.optim.Adamax}


class _AdamNet(Net):
    def __init__(
        self,
        members: Members,
        objective: Callable[[Array], Objective],
        training: Training,
        rng: np.random.Generator,
    ) -> None:
        self.objective, self.rng = objective, rng
        self.validation_fraction = training.validation_fraction
        callbacks = list(training.callbacks or ())
        if training.n_iter_no_change is not None:
            monitor = "valid_loss" if training.validation_fraction else "train_loss"
            patience = training.n_iter_no_change
            callbacks.append(EarlyStopping(monitor, patience, training.tol, load_best=True))
        super().__init__(
            members,
            training,
            optimizer=_OPTIMIZERS[training.solver],
            lr=training.learning_rate,
            batch_size=training.batch_size,
            iterator_train__rng=rng,
            train_split=self._split if training.validation_fraction else None,
            callbacks=callbacks,
            # Adam steps the weights at their usual size, so that learning rates carry over.
            module__slack=np.concatenate(
                [[n**0.5] * (n * m) for n, m in members.architecture.shapes]
            ),
        )

    def _split(self, rows: Array) -> tuple[Array, Array]:
        n_valid = int(np.clip(round(self.validation_fraction * len(rows)), 1, len(rows) - 1))
        valid, train = np.split(self.rng.permutation(rows), [n_valid])
        return train, valid

    def train_step_single(self, rows: Array) -> dict[str, Tensor]:
        masks = self.module_.architecture.draw_masks(len(self.module_.shift), self.rng)
        point = self.module_(masks)
        loss, gradient = self._loss(point, rows)
        point.backward(gradient)
        return {"loss": loss}

    def validation_step(self, rows: Array) -> dict[str, Any]:
        with torch.no_grad():
            return {"loss": self._loss(self.module_(), rows)[0]}

    def _loss(self, point: Tensor, rows: Array) -> tuple[Tensor, Tensor]:
        """Return χ² per row, averaged over members, and each member's gradient of its own."""
        objective = self.objective(rows)
        misfit, half_gradient, _ = objective(to_numpy(point))
        gradient = torch.as_tensor(2 * half_gradient / len(rows), device=point.device)
        return torch.tensor(np.mean(misfit + objective.rest) / len(rows)), gradient


def train_adam(
    members: Members,
    objective: Callable[[Array], Objective],
    n_rows: int,
    training: Training,
    rng: np.random.Generator,
) -> Trained:
    """Train all members on the same batches; ``objective(rows)`` gives each batch's χ²."""
    net = _AdamNet(members, objective, training, rng)
    stopped = net.run(n_rows)
    return net.result(np.full(len(members), stopped or training.n_iter_no_change is None))
