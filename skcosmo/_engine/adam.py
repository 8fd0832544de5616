"""The papers' own training: Adam on mini-batches, with a validation set and early stopping."""

from dataclasses import dataclass

import numpy as np
import torch
from skorch.callbacks import EarlyStopping
from torch import Tensor

from .._checks import Array
from .._likelihood import Likelihood
from .callbacks import require_meaningful
from .modules import MembersInTraining
from .network import Architecture, Members
from .on_device import as_array, as_tensor
from .runtime import torch_settings
from .training import Net, Solver, Trained

_OPTIMIZERS = {"adam": torch.optim.Adam, "adamax": torch.optim.Adamax}


@dataclass(frozen=True, kw_only=True)
class Adam(Solver):
    """Trains all members on the same batches, with no prior."""

    is_exact = False

    optimizer: str
    learning_rate: float
    batch_size: int | None
    validation_fraction: float
    n_iter_no_change: int | None

    def __post_init__(self) -> None:
        super().__post_init__()
        require_meaningful(self.callbacks, True, self.validation_fraction > 0)

    @torch_settings()
    def train(
        self, members: Members, likelihood: Likelihood, rng: np.random.Generator | None = None
    ) -> Trained:
        if self.validation_fraction and likelihood.n_batch_rows < 2:
            raise ValueError("validation_fraction needs a Hubble diagram or chronometers.")
        net = _AdamNet(members, likelihood, self, np.random.default_rng(rng))
        stopped = net.run(likelihood.n_batch_rows)
        return net.result(np.full(len(members), stopped or self.n_iter_no_change is None))


def _say_nothing(_: str) -> None:
    """Take the place of ``print``. Unlike a lambda, it can be pickled with a checkpoint."""


def _usual_sizes(architecture: Architecture) -> Array:
    """Adam steps the weights at their usual size, so that learning rates carry over."""
    return np.concatenate([[n**0.5] * (n * m) for n, m in architecture.shapes])


class _AdamNet(Net):
    def __init__(
        self, members: Members, likelihood: Likelihood, solver: Adam, rng: np.random.Generator
    ) -> None:
        self.likelihood, self.rng = likelihood, rng
        self.validation_fraction = solver.validation_fraction
        callbacks = list(solver.callbacks)
        if solver.n_iter_no_change is not None:
            monitor = "valid_loss" if solver.validation_fraction else "train_loss"
            patience = solver.n_iter_no_change
            rule = EarlyStopping(monitor, patience, solver.tol, sink=_say_nothing, load_best=True)
            callbacks.append(("n_iter_no_change", rule))
        super().__init__(
            MembersInTraining(members, _usual_sizes, solver.device),
            solver,
            optimizer=_OPTIMIZERS[solver.optimizer],
            lr=solver.learning_rate,
            batch_size=solver.batch_size or likelihood.n_batch_rows,
            iterator_train__rng=rng,
            train_split=self._split if solver.validation_fraction else None,
            callbacks=callbacks,
        )

    def _split(self, rows: Array) -> tuple[Array, Array]:
        n_valid = int(np.clip(round(self.validation_fraction * len(rows)), 1, len(rows) - 1))
        valid, train = np.split(self.rng.permutation(rows), [n_valid])
        return train, valid

    def train_step(self, rows: Array) -> dict[str, Tensor]:
        step = super().train_step(rows)
        free = self.module_.free.data
        free.clamp_(*torch.as_tensor(self.likelihood.space.bounds, device=free.device))
        return step

    def train_step_single(self, rows: Array) -> dict[str, Tensor]:
        masks = self.module_.curves[0].architecture.draw_masks(len(self.module_.shift), self.rng)
        points = self.module_(masks)
        loss, gradient = self._loss(points, rows)
        points.backward(gradient)
        return {"loss": loss}

    def validation_step(self, rows: Array) -> dict[str, Tensor]:
        with torch.no_grad():
            return {"loss": self._loss(self.module_(), rows)[0]}

    def _loss(self, points: Tensor, rows: Array) -> tuple[Tensor, Tensor]:
        """Return χ² per row, averaged over members, and each member's gradient of its own."""
        likelihood = self.likelihood.batch(rows)
        misfit, half_gradient, _ = likelihood.normal_equations(as_array(points))
        gradient = as_tensor(2 * half_gradient / len(rows), points.device)
        chi2 = np.asarray(misfit) + likelihood.chi2_floor
        return torch.tensor(chi2.mean() / len(rows)), gradient
