"""The members in training, as the torch modules that skorch holds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._checks import Array
from .network import Members, Networks
from .runtime import to_numpy


class Layer(NamedTuple):
    """The output's derivative by one layer's shift is the outer product of these two."""

    inputs: Tensor  # a: (B, K, fan-in)
    sensitivity: Tensor  # δ, of the output to the layer's result: (B, K, fan-out)
    shift: Tensor  # u: (B, fan-in, fan-out)


class FreeParameters(torch.nn.Module):
    """Members that have parameters alone."""

    def __init__(self, parameters: Array) -> None:
        super().__init__()
        self.free = torch.nn.Parameter(torch.tensor(parameters))
        self.shift = torch.nn.Parameter(torch.empty(len(parameters), 0, dtype=torch.float64))

    def linearize(self, shift: Tensor, members: slice | Array) -> tuple[Tensor, list[Layer]]:  # noqa: ARG002
        """Return some members' outputs (B, K) at ``shift``, and their derivatives' factors."""
        return shift, []

    def trained(self) -> Members:
        """Return the members as they are now."""
        return Members(to_numpy(self.free))


class AnchoredNetworks(FreeParameters):
    """Members with a network each, whose weights are θ = θ⁰ + κu. u is ``shift``.

    They start with a zero output layer, and so from a zero output.
    """

    def __init__(self, parameters: Array, networks: Networks, step_sizes: Array) -> None:
        super().__init__(parameters)
        self.networks, self.architecture = networks, networks.architecture
        last, shift = self.architecture.output_layer, np.zeros(networks.weights.shape)
        shift[:, last] = -networks.weights[:, last] / step_sizes[last]
        self.shift = torch.nn.Parameter(torch.from_numpy(shift))
        self.step_sizes = torch.nn.Buffer(torch.tensor(step_sizes))  # κ
        self.anchor = torch.nn.Buffer(torch.tensor(networks.weights))  # θ⁰
        self.inputs = torch.nn.Buffer(torch.tensor(networks.inputs[:, : networks.n_nodes]))
        self.direct = torch.nn.Buffer(torch.tensor(networks.direct[:, : networks.n_nodes]))
        self.amplitude = torch.nn.Buffer(torch.tensor(networks.amplitude))

    def forward(self, masks: Sequence[Array] = ()) -> Tensor:
        """Return each member's point: its output at the nodes, then its free parameters."""
        weights = self._weights(self.shift)
        output = self.architecture.forward(weights, self.inputs, self.direct, masks).output
        return torch.cat([self.amplitude * output, self.free], dim=1)

    def linearize(self, shift: Tensor, members: slice | Array) -> tuple[Tensor, list[Layer]]:
        architecture = self.architecture
        inputs = self.inputs if len(self.inputs) == 1 else self.inputs[members]
        forward = architecture.forward(
            self._weights(shift, members), inputs.detach().requires_grad_(), self.direct[members]
        )
        output = self.amplitude[members] * forward.output
        # Nodes do not mix, so one backward pass gives every node's δ.
        sensitivities = torch.autograd.grad(output.sum(), forward.sums)
        step_sizes = [matrix[0, 0, 0] for matrix in architecture.matrices(self.step_sizes[None])]
        parts = forward.inputs, sensitivities, step_sizes, architecture.matrices(shift)
        layers = [Layer(a.detach(), size * d, u) for a, d, size, u in zip(*parts, strict=True)]
        return output.detach(), layers

    def output_layer_at_anchor(self) -> tuple[Tensor, Layer]:
        """Return the anchors' outputs (B, K), and the layer in which they are linear."""
        forward = self.architecture.forward(self.anchor, self.inputs, self.direct)
        a, last = forward.inputs[-1], self.architecture.output_layer
        sensitivity = (self.step_sizes[-1] * self.amplitude)[:, :, None].expand_as(forward.sums[-1])
        unshifted = torch.zeros_like(self.anchor[:, last, None])
        return self.amplitude * forward.output, Layer(a, sensitivity, unshifted)

    def trained(self) -> Members:
        weights = to_numpy(self._weights(self.shift))
        return Members(to_numpy(self.free), replace(self.networks, weights=weights))

    def _weights(self, shift: Tensor, members: slice | Array = slice(None)) -> Tensor:
        return torch.addcmul(self.anchor[members], self.step_sizes, shift)
