"""Damped Gauss-Newton, solved in the space of the network's K outputs.

Each member minimises χ²(f(u), p) + |u|², where u is its weights' shift from their anchor and p
are P free parameters. With F = df/du, the step is δu = (Fᵀα − u)/s, where s − 1 is the
layer's Levenberg-Marquardt damping. α and δp come from one linear system of size
K + P. That needs only the kernel F Fᵀ, which is the sum over layers of (a aᵀ) ∘ (δ δᵀ): a is a
layer's input and δ the derivative of the output by the layer's result. F is never formed.
A second curve's network adds a diagonal block to it. Without a network, K = 0 and
this is plain Levenberg-Marquardt.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from .._checks import Array
from .._likelihood import Likelihood
from .callbacks import require_meaningful
from .modules import AnchoredNetworks, Layer, MembersInTraining
from .network import Architecture, Members, Networks
from .on_device import as_array, as_tensor
from .runtime import to_numpy, torch_settings
from .search import SETTLE, Search
from .training import Converged, Net, Solver, Trained

#: The hidden weights' prior width about their anchor; the output layer's is 1. A narrow one keeps
#: the network near its linearisation, where anchored members are draws from a true posterior,
#: and takes a tenth of the steps.
_HIDDEN_WIDTH = 0.1
#: Without a network the parameters are damped, by this share of their curvature at first.
_FIRST_DAMPING = 3e-2
#: The share of that damping for a start near the solution.
_NEAR = 1e-4
#: A step that promises less than so many tolerances, and keeps its promise, leaves less than one.
#: Checking that takes no derivatives, and pays if enough members need it.
_LAST_STEP, _FEWEST_TO_CHECK = 30, 16
#: A member is stuck, and has not converged, if no part helps of a step that promises this much.
_STUCK = 5.0


@dataclass(frozen=True, kw_only=True)
class GaussNewton(Solver):
    """Trains each member to its optimum, anchored to its present weights."""

    is_exact = True

    max_iter: int = 300
    tol: float = 0.01
    #: Training ends once no more than this share of the members is left, as suits a mere search.
    may_abandon: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_meaningful(self.callbacks, has_optimizer=False, validates=False)

    @torch_settings()
    def train(
        self,
        members: Members,
        likelihood: Likelihood,
        rng: np.random.Generator | None = None,  # noqa: ARG002
    ) -> Trained:
        net = _GaussNewtonNet(members, likelihood, self)
        net.run(n_rows=1)
        return net.result(net.has_converged_)._replace(misfits=net.misfits())

    @torch_settings()
    def least_losses(self, members: Members, likelihood: Likelihood, with_prior: bool) -> Array:
        """Train, and return only |r|², or |r|² + |u|². It is NaN for a member that fails."""
        net = _GaussNewtonNet(members, likelihood, self)
        net.run(n_rows=1)
        return np.where(net.has_converged_, net.losses_ if with_prior else net.misfits(), np.nan)


def _prior_widths(architecture: Architecture) -> Array:
    widths = np.full(architecture.n_weights, _HIDDEN_WIDTH)
    widths[architecture.output_layer] = 1
    return widths


@torch_settings()
def prior_kernels(networks: Networks) -> Array:
    """Return F Fᵀ at the networks' weights: each one's prior covariance (B, K, K) of its output."""
    module = AnchoredNetworks(networks, _prior_widths(networks.architecture), slice(None))
    layers = module.linearize(torch.zeros_like(module.anchor), slice(None))[1]
    return np.sum([to_numpy((a @ a.mT) * (delta @ delta.mT)) for a, delta, *_ in layers], axis=0)


class _NoOptimizer:
    """Gives a checkpoint an empty state to save. The first torch optimiser takes 1 s to import."""

    def state_dict(self) -> dict[str, Tensor]:
        return {}

    def load_state_dict(self, _: dict[str, Tensor]) -> None:
        pass


class _GaussNewtonNet(Net):
    def __init__(self, members: Members, likelihood: Likelihood, solver: GaussNewton) -> None:
        module = MembersInTraining(members, _prior_widths, solver.device)
        super().__init__(module, solver, batch_size=1)
        self.likelihood, self.tol, self.near = likelihood, solver.tol, members.near
        self.n_to_abandon = solver.may_abandon * len(members)

    def initialize_optimizer(self, *_: Any) -> Self:
        self.optimizer_ = _NoOptimizer()
        return self

    def on_train_begin(self, *_: Any, **__: Any) -> None:
        module = self.module_.requires_grad_(False)
        self.bounds_ = torch.as_tensor(self.likelihood.space.bounds, device=module.free.device)
        stiffness = np.ones(len(module.free))
        if self.near is not None:  # then the first step needs hardly any damping
            stiffness *= 1 / SETTLE if module.curves else _NEAR
            self._start_near(self.near, (stiffness, np.ones(len(stiffness))))
        self.search_ = Search.starting_at(torch.cat([module.shift, module.free], dim=1), stiffness)
        self.has_converged_ = np.zeros(len(stiffness), dtype=bool)
        self.losses_, self.chi2_floor_ = self.search_.loss.copy(), self.likelihood.chi2_floor.mean()

    def misfits(self) -> Array:
        """Return each member's |r|²."""
        return self.losses_ - _squares(self.module_.shift)

    def _room(self, free: Tensor) -> Tensor | None:
        has_bounds = np.isfinite(self.likelihood.space.bounds).any()
        return self.bounds_[:, None] - free if has_bounds else None

    def _start_near(self, point: Array, damping: tuple[Array, Array]) -> None:
        """Solve the output layers alone, for χ² as a parabola around a point: a cheap start."""
        module = self.module_
        outputs, layers = module.output_layers_at_anchors()
        _, gradient, hessian = self.likelihood.normal_equations(point)
        outputs = [output.expand(len(module.free), -1) for output in outputs]
        offsets = as_array(torch.cat([*outputs, module.free], dim=1)) - point
        gradient = gradient + (hessian @ offsets[:, :, None])[:, :, 0]
        hessian = hessian + 0 * offsets[:, :1, None]  # one for each member
        room = self._room(module.free)
        (*steps, of_free), _ = _solve(layers, gradient, hessian, damping, room, module.free.device)
        for (curve, shift), step in zip(module.by_curve(module.shift), steps, strict=True):
            shift[:, curve.architecture.output_layer] = step
        module.free += of_free

    def on_epoch_begin(self, *_: Any, **__: Any) -> None:
        if len(self.search_.members) <= self.n_to_abandon:
            raise Converged
        super().on_epoch_begin()

    @np.errstate(all="ignore")  # a step that overflows is taken back
    def train_step(self, *_: Any) -> dict[str, Any]:
        search, module = self.search_, self.module_
        active = slice(None) if len(search.members) == len(self.losses_) else search.members
        shift, free = self._parts(search.trial)
        outputs, layers = module.linearize(shift, active)
        points = as_array(torch.cat([*outputs, free], dim=1))
        misfit, gradient, hessian = self.likelihood[active].normal_equations(points)
        loss = np.asarray(misfit) + _squares(shift)

        search.stiffen(loss, has_network=bool(layers))
        damping = search.stiffness, search.damping_of_all
        steps, forecast = _solve(layers, gradient, hessian, damping, self._room(free), free.device)
        search.move_on(loss, torch.cat(steps, dim=1), forecast)
        done = search.promise < self.tol
        is_last = ~done & search.is_on_course & (search.forecast < _LAST_STEP * self.tol)
        if is_last.sum() >= _FEWEST_TO_CHECK:
            done[self._try_last_steps(search, np.flatnonzero(is_last))] = True
        module.shift[active], module.free[active] = self._parts(search.best)
        self.losses_[active] = search.loss
        self.has_converged_[active] = done & (search.forecast < max(_STUCK, _LAST_STEP * self.tol))
        self.search_ = search.keep(~done) if done.any() else search
        return {"loss": self.losses_.mean() + self.chi2_floor_}

    def _parts(self, trial: Tensor) -> tuple[Tensor, Tensor]:
        """Return views of u and of p, which is moved within its bounds."""
        shift, free = trial.tensor_split([self.module_.shift.shape[1]], dim=1)
        return shift, free.clamp_(*self.bounds_)

    def _try_last_steps(self, search: Search, rows: Array) -> Array:
        """Take the steps of these rows that bring what they promise, and return their rows."""
        members, trial = search.members[rows], search.trial[rows]
        shift, free = self._parts(trial)
        points = as_array(torch.cat([*self.module_.outputs(shift, members), free], dim=1))
        loss = np.asarray(self.likelihood[members].misfit(points)) + _squares(shift)
        is_kept = abs(search.loss[rows] - loss - search.forecast[rows]) < self.tol
        search.best[rows[is_kept]], search.loss[rows[is_kept]] = trial[is_kept], loss[is_kept]
        return rows[is_kept]


def _solve(
    layers: Sequence[Layer],
    gradient: Array,
    hessian: Array,
    damping: tuple[Array, Array],
    room: Tensor | None,
    device: torch.device,
) -> tuple[list[Tensor], Array]:
    """Return the steps in each layer's u and in p, and the fall in the loss that they promise.

    ``room`` (2, B, P) is the lowest and the highest step that each parameter's bounds allow, if
    there are any.
    """
    g, h = (as_tensor(array, device) for array in (gradient, hessian))
    stiffness, of_all_layers = (as_tensor(array, device)[:, None, None] for array in damping)
    k = layers[-1].nodes.stop if layers else 0

    # The point moves by fall + kernel @ solution. The first is the weights' fall to their anchor.
    kernel, fall = torch.zeros_like(h), torch.zeros_like(g[:, :, None])  # (B, K + P, K + P or 1)
    for is_hidden, factor in ((True, stiffness), (False, of_all_layers)):
        for a, delta, u, nodes, _ in (layer for layer in layers if layer.is_hidden == is_hidden):
            kernel[:, nodes, nodes].addcmul_(a @ a.mT, delta @ delta.mT)
            fall[:, nodes, 0] -= torch.linalg.vecdot(a @ u, delta)
        kernel /= factor  # so the hidden layers get both
        fall /= factor
    kernel.diagonal(dim1=1, dim2=2)[:, k:] = 1

    system = h @ kernel
    diagonal = system.diagonal(dim1=1, dim2=2)
    diagonal[:, :k] += 1
    # The free parameters have no prior.
    diagonal[:, k:].mul_(1 + (1e-14 if layers else _FIRST_DAMPING * stiffness[:, 0])).add_(1e-100)
    wanted = -(g[:, :, None] + h @ fall)
    if room is None:
        solution = torch.linalg.solve_ex(system, wanted).result
    else:
        solution = _solve_within(system, wanted, g[:, k:], room)
    move = fall + kernel @ solution

    steps, forecast = [], to_numpy(move.mT @ h @ move)[:, 0, 0]
    for a, delta, u, nodes, is_hidden in layers:
        factor = stiffness * of_all_layers if is_hidden else of_all_layers
        steps.append((a.mT @ (solution[:, nodes] * delta)).sub_(u).div_(factor).flatten(1))
        forecast = forecast + to_numpy(factor)[:, 0, 0] * _squares(steps[-1])
    return [*steps, solution[:, k:, 0]], forecast


def _solve_within(system: Tensor, wanted: Tensor, slope: Tensor, room: Tensor) -> Tensor:
    """Solve for the last P unknowns within their room, by pinning each that would leave it."""
    k, (lowest, highest) = system.shape[1] - slope.shape[1], room
    # First those that are at a bound, with χ² falling beyond it.
    to_pin = ((lowest >= 0) & (slope > 0)) | ((highest <= 0) & (slope < 0))
    allowed, is_pinned = torch.zeros_like(slope), torch.zeros_like(to_pin)
    while True:
        member, column = torch.nonzero(to_pin, as_tuple=True)
        if len(member):
            system[member, k + column] = 0
            system[member, k + column, k + column] = 1
            wanted[member, k + column, 0] = allowed[member, column]
            is_pinned |= to_pin
        solution = torch.linalg.solve_ex(system, wanted).result
        steps = solution[:, k:, 0]
        to_pin = ((steps < lowest) | (steps > highest)) & ~is_pinned
        if not to_pin.any():
            return solution
        allowed = steps.clamp(lowest, highest)


def _squares(rows: Tensor) -> Array:
    return to_numpy(torch.linalg.vector_norm(rows, dim=1)) ** 2
