"""Many small networks at once: every weight has a leading axis of members."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import torch
from scipy import linalg
from scipy.special import ndtri
from scipy.stats import qmc
from torch import Tensor
from torch.nn import functional

from .._arrays import of_members
from .._checks import Array
from .runtime import torch_settings

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "elu": functional.elu,
    "silu": functional.silu,
    "softplus": functional.softplus,
    "tanh": lambda h: 2 * torch.sigmoid(2 * h) - 1,  # several times faster than torch.tanh
}


class Pass(NamedTuple):
    """A forward pass: the output (B, K), and each layer's scaled input and its result."""

    output: Tensor
    inputs: list[Tensor]
    sums: list[Tensor]


@dataclass(frozen=True)
class Architecture:
    """A fully connected network with one output, whose weights are all of order one.

    Each layer divides its input by √fan-in. A hidden layer's bias is the weight of one more
    input, of constant value ``bias``; zero means no biases. ``n_direct`` further inputs go
    straight to the output layer, undivided. A member's weights are one flat row.
    """

    n_inputs: int
    hidden: tuple[int, ...] = ()
    activation: str = "tanh"
    bias: float = 0.0
    dropout: float = 0.0
    batch_norm: bool = False
    n_direct: int = 0

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        """The shape of each layer's matrix."""
        sizes = (self.n_inputs, *self.hidden)
        hidden = [(n + bool(self.bias), m) for n, m in pairwise(sizes)]
        return [*hidden, (sizes[-1] + self.n_direct, 1)]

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
        self,
        weights: Tensor,
        inputs: Tensor,
        direct: Tensor,
        masks: Sequence[Array] = (),
        n_nodes: int | None = None,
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
            if depth == len(self.hidden) and self.n_direct:
                signal = torch.cat([signal.expand(len(direct), -1, -1), direct], dim=2)
            elif matrix.shape[1] > signal.shape[2]:
                signal = functional.pad(signal, (0, 1), value=self.bias)
            layer_inputs.append(signal)
            sums.append(signal @ matrix)
            if depth < len(self.hidden):
                signal = ACTIVATIONS[self.activation](sums[-1])
                if masks:
                    signal = signal * torch.as_tensor(masks[depth], device=signal.device)
        return Pass(sums[-1][:, :, 0], layer_inputs, sums)


@dataclass(frozen=True)
class Networks:
    """Networks of one architecture, as numpy arrays with a leading axis of members."""

    architecture: Architecture
    #: (B or 1, nodes, inputs), on the extended grid. Training uses the first ``n_nodes``.
    inputs: Array
    n_nodes: int
    #: (B, number of weights)
    weights: Array
    #: (B, 1): multiplies the output, and so sets the prior's width.
    amplitude: Array
    #: (B, nodes, the architecture's ``n_direct``)
    direct: Array

    def __getitem__(self, members: slice | Array) -> Self:
        each = {name: getattr(self, name)[members] for name in ("weights", "amplitude", "direct")}
        return replace(self, inputs=of_members(self.inputs, members), **each)

    def outputs(self, masks: Sequence[Array] = ()) -> Array:
        """Evaluate the networks on the extended grid."""
        return self.amplitude * self._forward(masks).output.numpy()

    def output_layer(self, masks: Sequence[Array]) -> Self:
        """Freeze the hidden layers, one member per mask: what remains is a linear network."""
        width = self.architecture.shapes[-1][0]
        features = self._forward(masks).inputs[-1].numpy() * width**0.5
        copies = self[np.zeros(len(features), dtype=int)]
        weights = copies.weights[:, self.architecture.output_layer]
        return replace(copies, architecture=Architecture(width), inputs=features, weights=weights)

    @torch_settings()
    def _forward(self, masks: Sequence[Array]) -> Pass:
        weights, inputs, direct = map(torch.tensor, (self.weights, self.inputs, self.direct))
        return self.architecture.forward(weights, inputs, direct, masks, self.n_nodes)


@dataclass(frozen=True)
class Members:
    """What a solver trains: free parameters (B, P) and, for each free curve, one network each.

    Members that differ only in their data may share one untrained network.
    """

    parameters: Array
    networks: tuple[Networks, ...] = ()
    #: A point (1 or B, K + P) that they will end up near, from which a solver may start.
    near: Array | None = None

    def __len__(self) -> int:
        return len(self.parameters)

    def __getitem__(self, members: slice | Array) -> Self:
        near = None if self.near is None else of_members(self.near, members)
        networks = tuple(one[members] for one in self.networks)
        return type(self)(self.parameters[members], networks, near)

    def curves(self) -> Array:
        """Evaluate the free curves, as (B, number of curves, nodes of the extended grid)."""
        if not self.networks:
            return np.empty((len(self), 0, 0))
        return np.stack([one.outputs() for one in self.networks], axis=1)
