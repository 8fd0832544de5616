"""Many small networks in one module: every weight has a leading axis of members."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import torch
from scipy import linalg
from scipy.special import ndtri
from scipy.stats import qmc
from torch import Tensor
from torch.nn import functional

from .._checks import Array

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "elu": functional.elu,
    "silu": functional.silu,
    "softplus": functional.softplus,
    "tanh": lambda h: 2 * torch.sigmoid(2 * h) - 1,  # several times faster than torch.tanh
}

#: For each layer: its input a, and the derivative δ of the output by its result.
Layers: TypeAlias = list[tuple[Tensor, Tensor]]


class Pass(NamedTuple):
    """A forward pass: the output (B, K), and each layer's scaled input and its result."""

    output: Tensor
    inputs: list[Tensor]
    sums: list[Tensor]


@dataclass(frozen=True)
class Architecture:
    """A fully connected network with one output, whose weights are all of order one.

    Each layer divides its input by √fan-in. A hidden layer's bias is the weight of one more
    input, of constant value ``bias``; zero means no biases. A member's weights are one flat row.
    """

    n_inputs: int
    hidden: tuple[int, ...] = ()
    activation: str = "tanh"
    bias: float = 0.0
    dropout: float = 0.0
    batch_norm: bool = False

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        """The shape of each layer's matrix."""
        sizes = (self.n_inputs, *self.hidden)
        return [(n + bool(self.bias), m) for n, m in pairwise(sizes)] + [(sizes[-1], 1)]

    @property
    def n_weights(self) -> int:
        """The length of one member's row."""
        return sum(n * m for n, m in self.shapes)

    @property
    def output_layer(self) -> slice:
        """The output layer's place in that row."""
        return slice(self.n_weights - self.shapes[-1][0], None)

    def matrices(self, weights: Tensor) -> list[Tensor]:
        """View flat rows as each layer's matrices."""
        pieces = weights.split([n * m for n, m in self.shapes], dim=1)
        return [piece.unflatten(1, shape) for piece, shape in zip(pieces, self.shapes, strict=True)]

    def even_weights(self, rng: np.random.Generator) -> Array:
        """Draw one network, with a zero output layer, whose prior hardly depends on the seed.

        The first layer's units are spread evenly over the normal distribution, and every
        hidden matrix is made orthogonal.
        """
        (n_inputs, width), *later, last = self.shapes
        spread = qmc.Sobol(n_inputs, seed=rng).random_base2(int(np.ceil(np.log2(width))))[:width]
        matrices = [ndtri(spread).T, *map(rng.standard_normal, later)]
        hidden = [
            linalg.polar(matrix)[0].ravel() * np.sqrt(max(matrix.shape)) for matrix in matrices
        ]
        return np.concatenate([*hidden, np.zeros(last[0])])

    def draw_masks(self, n: int, rng: np.random.Generator) -> list[Array]:
        """Draw dropout masks for n passes. A pass keeps its mask at every redshift."""
        keep = 1 - self.dropout
        return [(rng.random((n, 1, width)) < keep) / keep for width in self.hidden if self.dropout]

    def forward(
        self, weights: Tensor, inputs: Tensor, masks: Sequence[Array] = (), n_nodes: Any = None
    ) -> Pass:
        """Evaluate all members at the nodes.

        Batch normalisation takes its statistics from the first ``n_nodes``, the training grid,
        so they are constants for any further redshift.
        """
        signal, layer_inputs, sums = inputs, [], []
        for depth, matrix in enumerate(self.matrices(weights)):
            if self.batch_norm:
                variance, mean = torch.var_mean(signal[:, :n_nodes], dim=1, keepdim=True)
                signal = (signal - mean) * torch.rsqrt(variance + 1e-5)
            signal = signal * signal.shape[2] ** -0.5
            if matrix.shape[1] > signal.shape[2]:
                signal = functional.pad(signal, (0, 1), value=self.bias)
            layer_inputs.append(signal)
            sums.append(signal @ matrix)
            if depth < len(self.hidden):
                signal = ACTIVATIONS[self.activation](sums[-1])
                if masks:
                    signal = signal * torch.as_tensor(masks[depth], device=signal.device)
        return Pass(sums[-1][:, :, 0], layer_inputs, sums)


@dataclass(frozen=True)
class Members:
    """Networks of one architecture, as numpy arrays with a leading axis of members."""

    architecture: Architecture
    #: (B or 1, nodes, inputs), on the extended grid. Training uses the first ``n_nodes``.
    inputs: Array
    n_nodes: int
    weights: Array
    #: (B, 1): multiplies the output, and so sets the prior's width.
    amplitude: Array
    #: (B, P): the free parameters that are fitted beside the weights.
    parameters: Array

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, rows: Any) -> Self:
        return replace(
            self,
            inputs=self.inputs if len(self.inputs) == 1 else self.inputs[rows],
            weights=self.weights[rows],
            amplitude=self.amplitude[rows],
            parameters=self.parameters[rows],
        )

    def outputs(self, masks: Sequence[Array] = ()) -> Array:
        """Evaluate the networks on the extended grid."""
        return self.amplitude * self._forward(masks).output.numpy()

    def output_layer(self, masks: Sequence[Array]) -> Self:
        """Freeze the hidden layers, one member per mask: what remains is a linear network."""
        width = self.architecture.shapes[-1][0]
        features = self._forward(masks).inputs[-1].numpy() * width**0.5
        weights = self.weights[:, self.architecture.output_layer]
        return replace(self, architecture=Architecture(width), inputs=features, weights=weights)

    def _forward(self, masks: Sequence[Array]) -> Pass:
        with one_thread():
            weights, inputs = torch.tensor(self.weights), torch.tensor(self.inputs)
            return self.architecture.forward(weights, inputs, masks, self.n_nodes)


class Network(torch.nn.Module):
    """The members in training. Their weights are θ = θ⁰ + slack · u, and u is ``shift``.

    They start with a zero output layer, and so from a zero output.
    """

    def __init__(self, members: Members, slack: Array) -> None:
        super().__init__()
        self.architecture = members.architecture
        last, shift = self.architecture.output_layer, np.zeros(members.weights.shape)
        shift[:, last] = -members.weights[:, last] / slack[last]
        self.shift = torch.nn.Parameter(torch.from_numpy(shift))
        self.free = torch.nn.Parameter(torch.tensor(members.parameters))
        self.slack = torch.nn.Buffer(torch.tensor(slack))
        self.anchor = torch.nn.Buffer(torch.tensor(members.weights))
        self.inputs = torch.nn.Buffer(torch.tensor(members.inputs[:, : members.n_nodes]))
        self.amplitude = torch.nn.Buffer(torch.tensor(members.amplitude))

    def forward(self, masks: Sequence[Array] = ()) -> Tensor:
        """Return each member's point: its output at the nodes, then its free parameters."""
        output = self.architecture.forward(self._weights(self.shift), self.inputs, masks).output
        return torch.cat([self.amplitude * output, self.free], dim=1)

    def linearize(self, shift: Tensor, own: Any) -> tuple[Tensor, Layers]:
        """Return some members' outputs at ``shift``, and the factors of their derivatives."""
        inputs = self.inputs if len(self.inputs) == 1 else self.inputs[own]
        with torch.enable_grad():
            forward = self.architecture.forward(
                self._weights(shift, own), inputs.detach().requires_grad_()
            )
            output = self.amplitude[own] * forward.output
            # Nodes do not mix, so one backward pass gives every node's δ.
            deltas = torch.autograd.grad(output.sum(), forward.sums)
        layers = zip(
            forward.inputs, deltas, self.architecture.matrices(self.slack[None]), strict=True
        )
        return output.detach(), [(a.detach(), slack[0, 0, 0] * delta) for a, delta, slack in layers]

    def trained(self, members: Members) -> Members:
        """Return ``members`` with the present weights and parameters."""
        weights, free = to_numpy(self._weights(self.shift)), to_numpy(self.free)
        return replace(members, weights=weights, parameters=free)

    def _weights(self, shift: Tensor, own: Any = slice(None)) -> Tensor:
        return torch.addcmul(self.anchor[own], self.slack, shift)


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep torch to one thread.

    These matrices are too small to share, and torch's threads would fight those of numpy's BLAS
    and of joblib. It also makes results independent of the number of cores.
    """
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def to_numpy(tensor: Tensor) -> Array:
    """Bring a tensor back from its device."""
    return tensor.numpy(force=True)
