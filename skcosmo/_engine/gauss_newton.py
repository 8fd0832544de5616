"""Damped Gauss-Newton, solved in the space of the network's K outputs.

Each member minimises χ²(f(u), p) + |u|², where u is its weights' shift from their anchor and p
are free parameters. With F = df/du, the step is δu = (Fᵀα − u)/s, where s − 1 is the
Levenberg-Marquardt damping of the hidden layers. α and δp come from one linear system of size
K + P. That needs only the kernel F Fᵀ, which is the sum over layers of (a aᵀ) ∘ (δ δᵀ): a is a
layer's input and δ the derivative of the output by the layer's result. F is never formed.
"""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .._checks import Array
from .network import Layers, Members, to_numpy
from .training import Converged, Net, Objective, Trained, Training

#: The hidden weights' prior width about their anchor; the output layer's is 1. A narrow one keeps
#: the network near its linearisation, where anchored members are draws from a true posterior,
#: and takes a tenth of the steps.
_HIDDEN_SLACK = 0.1
_BACKTRACK = 0.3
#: The damping grows fast after a poor step and slowly after any, so that creeping comes to an end.
_STIFFEN, _SETTLE = 5.0, 1.2


@dataclass
class _Search:
    """The members that have not converged. ``best + step`` is the (u, p) to be tried next."""

    index: Array
    best: Tensor
    step: Tensor
    loss: Array
    forecast: Array
    stiffness: Array

    def keep(self, rows: Array) -> "_Search":
        return _Search(*(getattr(self, field.name)[rows] for field in fields(self)))


class _GaussNewtonNet(Net):
    def __init__(
        self, members: Members, objective: Objective, training: Training, slack: Array
    ) -> None:
        super().__init__(members, training, batch_size=None, module__slack=slack)
        self.objective, self.tol = objective, training.tol

    def initialize_optimizer(self, *_: Any) -> Any:
        return self  # there is none, and the first torch optimiser takes a second to import

    def on_train_begin(self, *_: Any, **__: Any) -> None:
        module = self.module_.requires_grad_(False)
        start = torch.cat([module.shift, module.free], dim=1)
        n, unknown = len(start), np.full(len(start), np.inf)
        self.losses_, self.rest_ = unknown.copy(), self.objective.rest.mean()
        self.search_ = _Search(np.arange(n), start, 0 * start, unknown, unknown, np.ones(n))

    def on_epoch_begin(self, *_: Any, **__: Any) -> None:
        if not len(self.search_.index):
            raise Converged
        super().on_epoch_begin()

    @np.errstate(all="ignore")  # a step that overflows is taken back
    def train_step(self, *_: Any) -> dict[str, Any]:
        search, module = self.search_, self.module_
        own = slice(None) if len(search.index) == len(self.losses_) else search.index
        trial = search.best + search.step
        shift, free = trial.tensor_split([module.shift.shape[1]], dim=1)
        output, layers = module.linearize(shift, own)
        misfit, gradient, hessian = self.objective[own](to_numpy(torch.cat([output, free], dim=1)))
        loss = misfit + _squares(shift)

        # The output layer is linear. Only the hidden ones need damping, when a step disappoints.
        disappointed = search.loss - loss < 0.5 * search.forecast
        stiffness = search.stiffness * np.where(disappointed, _STIFFEN, _SETTLE)
        step, forecast = self._solve(layers, shift, gradient, hessian, stiffness)

        back = ~((loss <= search.loss) & np.isfinite(forecast))
        if back.any():
            rows = torch.as_tensor(back, device=trial.device)
            trial[rows], step[rows] = search.best[rows], _BACKTRACK * search.step[rows]
            loss[back] = search.loss[back]
            forecast[back] = search.forecast[back] * _BACKTRACK * (2 - _BACKTRACK)
        done = forecast < self.tol
        module.shift[own], module.free[own], self.losses_[own] = shift, free, loss
        search = _Search(search.index, trial, step, loss, forecast, stiffness)
        self.search_ = search.keep(~done) if done.any() else search
        return {"loss": self.losses_.mean() + self.rest_}

    def _solve(
        self, layers: Layers, shift: Tensor, gradient: Array, hessian: Array, stiffness: Array
    ) -> tuple[Tensor, Array]:
        """Return the step in (u, p), and the fall in the loss that it promises."""
        g, h, s = (torch.as_tensor(a, device=shift.device) for a in (gradient, hessian, stiffness))
        architecture = self.module_.architecture
        k, s = layers[0][0].shape[1], s[:, None, None]
        kernel, drift = torch.zeros_like(h), torch.zeros_like(g[:, :, None])
        of_nodes, pull = kernel[:, :k, :k], drift[:, :k, 0]
        for (a, delta), u in zip(layers, architecture.matrices(shift), strict=True):
            if a is layers[-1][0]:
                kernel /= s
                drift /= s
            of_nodes.addcmul_(a @ a.mT, delta @ delta.mT)
            pull -= torch.linalg.vecdot(a @ u, delta)
        kernel.diagonal(dim1=1, dim2=2)[:, k:] = 1

        system = h @ kernel
        diagonal = system.diagonal(dim1=1, dim2=2)
        diagonal[:, :k] += 1
        diagonal[:, k:] += 1e-9  # the free parameters have no prior
        solution = -torch.linalg.solve_ex(system, g[:, :, None] + h @ drift).result
        move = drift + kernel @ solution

        pushes = [(a.mT @ (solution[:, :k] * delta)).flatten(1) for a, delta in layers]
        step = torch.cat([*pushes, solution[:, k:, 0]], dim=1)
        of_weights = step[:, : shift.shape[1]].sub_(shift)
        hidden, last = of_weights.tensor_split([architecture.output_layer.start], dim=1)
        in_prior = stiffness * _squares(hidden.div_(s[:, 0])) + _squares(last)
        return step, to_numpy(move.mT @ h @ move)[:, 0, 0] + in_prior


def _squares(rows: Tensor) -> Array:
    return to_numpy(torch.linalg.vector_norm(rows, dim=1)) ** 2


def train_gauss_newton(members: Members, objective: Objective, training: Training) -> Trained:
    """Train all members, each anchored to its present weights."""
    slack = np.full(members.architecture.n_weights, _HIDDEN_SLACK)
    slack[members.architecture.output_layer] = 1
    net = _GaussNewtonNet(members, objective, training, slack)
    net.run(len(members))
    return net.result(~np.isin(np.arange(len(members)), net.search_.index))
