"""The members in training, as the torch modules that skorch holds."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from .._arrays import of_members
from .._checks import Array
from .network import Architecture, Members, Networks
from .runtime import to_numpy


class Layer(NamedTuple):
    """The output's derivative by one layer's shift is the outer product of the first two."""

    inputs: Tensor  # a: (B, K, fan-in)
    sensitivity: Tensor  # δ, of the output to the layer's result: (B, K, fan-out)
    shift: Tensor  # u: (B, fan-in, fan-out)
    #: Its network's place in the point.
    nodes: slice
    is_hidden: bool


class AnchoredNetworks(torch.nn.Module):
    """Each member's network for one curve, with weights θ = θ⁰ + κu. It is given the shift u."""

    def __init__(
        self, networks: Networks, step_sizes: Array, nodes: slice, device: str = "cpu"
    ) -> None:
        def buffer(array: Array) -> Tensor:
            return torch.nn.Buffer(torch.tensor(array, device=device))

        super().__init__()
        self.networks, self.architecture, self.nodes = networks, networks.architecture, nodes
        self.step_sizes = buffer(step_sizes)  # κ
        self.anchor = buffer(networks.weights)  # θ⁰
        self.inputs = buffer(networks.inputs[:, : networks.n_nodes])
        self.direct = buffer(networks.direct[:, : networks.n_nodes])
        self.amplitude = buffer(networks.amplitude)

    def start(self) -> Tensor:
        """Return the shift that makes the output layer zero, and so the output."""
        last, shift = self.architecture.output_layer, torch.zeros_like(self.anchor)
        shift[:, last] = -self.anchor[:, last] / self.step_sizes[last]
        return shift

    def forward(self, shift: Tensor, members: slice | Array, masks: Sequence[Array]) -> Tensor:
        """Return some members' outputs (B, K)."""
        inputs, direct = of_members(self.inputs, members), of_members(self.direct, members)
        forward = self.architecture.forward(self.weights(shift, members), inputs, direct, masks)
        return of_members(self.amplitude, members) * forward.output

    def linearize(self, shift: Tensor, members: slice | Array) -> tuple[Tensor, list[Layer]]:
        """Return some members' outputs (B, K), and their derivatives' factors."""
        architecture = self.architecture
        inputs = of_members(self.inputs, members).detach().requires_grad_()
        weights, direct = self.weights(shift, members), of_members(self.direct, members)
        forward = architecture.forward(weights, inputs, direct)
        output = of_members(self.amplitude, members) * forward.output
        # Nodes do not mix, so one backward pass gives every node's δ.
        sensitivities = torch.autograd.grad(output.sum(), forward.sums)
        step_sizes = [matrix[0, 0, 0] for matrix in architecture.matrices(self.step_sizes[None])]
        parts = forward.inputs, sensitivities, step_sizes, architecture.matrices(shift)
        layers = [
            Layer(a.detach(), size * d, u, self.nodes, depth < len(architecture.hidden))
            for depth, (a, d, size, u) in enumerate(zip(*parts, strict=True))
        ]
        return output.detach(), layers

    def output_layer_at_anchor(self) -> tuple[Tensor, Layer]:
        """Return the anchors' outputs (B, K), and the layer in which they are linear."""
        forward = self.architecture.forward(self.anchor, self.inputs, self.direct)
        sensitivity = (self.step_sizes[-1] * self.amplitude)[:, :, None].expand_as(forward.sums[-1])
        unshifted = torch.zeros_like(self.anchor[:, self.architecture.output_layer, None])
        layer = Layer(forward.inputs[-1], sensitivity, unshifted, self.nodes, is_hidden=False)
        return self.amplitude * forward.output, layer

    def weights(self, shift: Tensor, members: slice | Array = slice(None)) -> Tensor:
        """Return θ."""
        return torch.addcmul(of_members(self.anchor, members), self.step_sizes, shift)


class MembersInTraining(torch.nn.Module):
    """The members' ``free`` parameters, and the ``shift`` of all their networks' weights."""

    def __init__(
        self, members: Members, step_sizes: Callable[[Architecture], Array], device: str
    ) -> None:
        super().__init__()
        self.curves = []
        for index, one in enumerate(members.networks):
            nodes = slice(index * one.n_nodes, (index + 1) * one.n_nodes)
            self.curves.append(AnchoredNetworks(one, step_sizes(one.architecture), nodes, device))
        self.registered = torch.nn.ModuleList(self.curves)  # so that a checkpoint saves them
        self.free = torch.nn.Parameter(torch.tensor(members.parameters, device=device))
        starts = [curve.start().expand(len(members), -1) for curve in self.curves]
        self.shift = torch.nn.Parameter(torch.cat([self.free.data[:, :0], *starts], dim=1))

    def by_curve(self, shift: Tensor) -> list[tuple[AnchoredNetworks, Tensor]]:
        """Pair each curve's networks with a view of their shift."""
        sizes = [curve.architecture.n_weights for curve in self.curves]
        return list(zip(self.curves, shift.split(sizes, dim=1), strict=True)) if sizes else []

    def forward(self, masks: Sequence[Array] = ()) -> Tensor:
        """Return each member's point: its outputs at the nodes, then its free parameters."""
        return torch.cat([*self.outputs(self.shift, slice(None), masks), self.free], dim=1)

    def outputs(
        self, shift: Tensor, members: slice | Array, masks: Sequence[Array] = ()
    ) -> list[Tensor]:
        """Return some members' outputs for each curve."""
        return [curve(part, members, masks) for curve, part in self.by_curve(shift)]

    def output_layers_at_anchors(self) -> tuple[list[Tensor], list[Layer]]:
        """Return the anchors' outputs for each curve, and the layers in which they are linear."""
        found = [curve.output_layer_at_anchor() for curve in self.curves]
        return [output for output, _ in found], [layer for _, layer in found]

    def linearize(self, shift: Tensor, members: slice | Array) -> tuple[list[Tensor], list[Layer]]:
        """Return some members' outputs for each curve, and all their layers."""
        found = [curve.linearize(part, members) for curve, part in self.by_curve(shift)]
        return [output for output, _ in found], [layer for _, layers in found for layer in layers]

    def trained(self) -> Members:
        """Return the members as they are now."""
        networks = [
            replace(curve.networks, weights=to_numpy(curve.weights(shift)))
            for curve, shift in self.by_curve(self.shift)
        ]
        return Members(to_numpy(self.free), tuple(networks))
