"""Where each member goes next, given the Gauss-Newton step from the point that it has just tried.

A precise row, such as the CMB's angle, makes a narrow and curved valley. A good step along it ends
up the valley's side, and the next one leads down again. So a member whose loss has risen goes on
for a few steps before it turns back (the watchdog of Chamberlain et al. 1982).
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np
import torch
from torch import Tensor

from .._checks import Array

_MOST_DETOURS = 3
#: The share of a step that is tried again on turning back, and that is taken after a poor one.
_BACKTRACK, _CAUTIOUS = 0.3, 0.5
#: Both dampings grow by this after a poor step.
_STIFFEN = 5.0
#: After a good one the hidden layers' grows slowly, so that creeping comes to an end. That of all
#: layers falls, as does that of a model's parameters.
SETTLE, _RELAX_LAYERS, _RELAX_PARAMETERS = 1.2, 0.5, 0.15


@dataclass
class Search:
    """The B members that have not converged. A point is a row (u, p)."""

    members: Array
    #: The point to be tried next, and the best one so far with its loss.
    trial: Tensor
    best: Tensor
    loss: Array
    #: The whole step from the best point, the fall in the loss that it promises, and the share of
    #: it that is taken.
    step: Tensor
    forecast: Array
    length: Array
    #: The steps taken since then, from points that were worse.
    n_detours: Array
    #: Levenberg-Marquardt factors: on the hidden layers, or on the parameters if there is no
    #: network; and on all layers. At 1, a network's step is not damped.
    stiffness: Array
    damping_of_all: Array

    @classmethod
    def starting_at(cls, start: Tensor, stiffness: Array) -> Self:
        """Begin with nothing known."""
        n, unknown = len(start), np.full(len(start), np.inf)
        return cls(
            members=np.arange(n),
            trial=start,
            best=start,
            loss=unknown,
            step=torch.zeros_like(start),
            forecast=unknown,
            length=np.ones(n),
            n_detours=np.zeros(n),
            stiffness=stiffness,
            damping_of_all=np.ones(n),
        )

    def keep(self, rows: Array) -> Self:
        """Return the search of some members."""
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @property
    def promise(self) -> Array:
        """The fall that the step promises at its length, along a parabola."""
        return self.forecast * self.length * (2 - self.length)

    @property
    def is_on_course(self) -> Array:
        """Whether the next trial is the whole step from the best point."""
        return (self.length == 1) & (self.n_detours == 0)

    def _is_poor(self, loss: Array) -> Array:
        return self.loss - loss < 0.5 * self.promise

    def stiffen(self, loss: Array, has_network: bool) -> None:
        """Set the damping for a step from the trial, given its loss."""
        calming = SETTLE if has_network else _RELAX_PARAMETERS
        self.stiffness = self.stiffness * np.where(self._is_poor(loss), _STIFFEN, calming)

    def move_on(self, loss: Array, step: Tensor, forecast: Array) -> None:
        """Move on, given the trial's loss, and the step from there with its forecast.

        The weights are too many to copy, so the arguments are overwritten.
        """
        is_better = (loss <= self.loss) & np.isfinite(forecast)
        is_detour = ~is_better & (loss - forecast < self.loss) & (self.n_detours < _MOST_DETOURS)
        turns_back, is_good = ~is_better & ~is_detour, is_better & ~self._is_poor(loss)
        length = np.where(turns_back, _BACKTRACK, 1) * self.length
        length[is_better], length[is_good] = _CAUTIOUS, 1
        shares = torch.as_tensor(np.where(is_detour, 1, length)[:, None], device=step.device)
        best, trial = self.trial, torch.addcmul(self.trial, shares, step)
        if not is_better.all():
            worse, back = np.flatnonzero(~is_better).tolist(), np.flatnonzero(turns_back).tolist()
            best[worse], step[worse] = self.best[worse], self.step[worse]
            loss[worse], forecast[worse] = self.loss[worse], self.forecast[worse]
            trial[back] = best[back] + shares[back] * step[back]
        change = np.where(turns_back, _STIFFEN, np.where(is_good, _RELAX_LAYERS, 1))
        self.damping_of_all = np.maximum(change * self.damping_of_all, 1)
        self.trial, self.best, self.loss = trial, best, loss
        self.step, self.forecast, self.length = step, forecast, length
        self.n_detours = (self.n_detours + 1) * is_detour
