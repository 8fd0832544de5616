"""The exact compression of many rows that lie on one smooth curve."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from .._batch import Operand
from .._checks import Array
from .._cosmology.grid import Grid
from .._cosmology.universe import Universe
from .._covariance import Covariance, weights_of
from ..datasets._dataset import altered, detached
from ..datasets._naming import NamedProbe
from ..datasets._probe import Probe

#: Stands for z = 0, where a magnitude is infinite but its difference from the trend is not.
_ALMOST_ZERO = 1e-12


class Compressed(NamedTuple):
    """χ² = |whitening @ coefficients − target|² + chi2_floor. B is 1 if members share them."""

    whitening: Array  # (B, m, m)
    target: Array  # (B, m)
    chi2_floor: Array  # (B,)


@dataclass(frozen=True)
class Coefficients:
    """A smooth probe's prediction less its trend, at the nodes, and then the size of its jumps.

    The nodes come once with its linear columns at zero, and then again with each of them at one.
    """

    at_nodes: NamedProbe
    #: Taken out of the data as well, so that χ² loses no digits.
    level: float

    def predict(self, universe: Universe) -> Operand:
        probe = self.at_nodes.probe
        smooth = self.at_nodes.predict(universe) - (probe.trend_of_rows() + self.level)
        if not (jumps := probe.jumps(universe)):
            return smooth
        smooth = smooth - sum(size * (probe.z >= z) for z, size in jumps.items())
        return np.concatenate([smooth, np.stack(list(jumps.values()))])


def at_redshifts(named: NamedProbe, nodes: Array, level: float = 0.0) -> Coefficients:
    """Return what predicts a smooth probe's coefficients, for these nodes."""
    probe = named.probe
    settings = np.eye(len(probe.linear_in) + 1)[1:].repeat(len(nodes), axis=1)
    z = np.resize(np.maximum(nodes, _ALMOST_ZERO), settings.shape[1])
    columns = dict(zip(probe.linear_in, settings, strict=True))
    at_nodes = altered(detached(probe, np.zeros(len(z), dtype=int)), z=z, **columns)
    return Coefficients(named._replace(probe=at_nodes), level)


def _shares(probe: Probe) -> Array | None:
    """Return how much (n, 1 + linear columns) of each set of nodes makes up each row."""
    if not probe.linear_in:
        return None
    columns = np.column_stack([getattr(probe, name) for name in probe.linear_in])
    return np.column_stack([1 - columns.sum(axis=1), columns])


@dataclass(frozen=True)
class Catalogue:
    """The rows of smooth probes: values = basis(rows) @ coefficients + noise."""

    grid: Grid
    z: Array
    values: Array
    cov: Covariance
    #: Which probe each row is from, where several share the covariance, and each one's extras.
    owner: Array
    jumps: tuple[Array, ...]
    shares: tuple[Array | None, ...]
    #: (n, B): added to the values, so that each member has its own data.
    noise: Array | None = None
    #: (B, n): how often each member drew each row.
    counts: Array | None = None

    @classmethod
    def of(
        cls, probes: Sequence[NamedProbe], cov: Covariance, grid: Grid, universe: Universe
    ) -> tuple[Self, list[Coefficients]]:
        """Return the rows, and what predicts each probe's coefficients. Any universe will do."""
        values, predictors = [], []
        for named in probes:
            probe = named.probe
            remainder = probe.y - probe.trend_of_rows()
            level = float(np.average(remainder, weights=weights_of(probe.cov)))
            values.append(remainder - level)
            predictors.append(at_redshifts(named, grid.z, level))
        z = np.concatenate([named.probe.z for named in probes])
        owner = np.repeat(np.arange(len(probes), dtype=np.int16), [len(part) for part in values])
        jumps = tuple(np.array(list(named.probe.jumps(universe))) for named in probes)
        shares = tuple(_shares(named.probe) for named in probes)
        return cls(grid, z, np.concatenate(values), cov, owner, jumps, shares), predictors

    def __len__(self) -> int:
        return len(self.z)

    def basis(self, rows: slice | Array) -> Array:
        """Return the (rows, m) matrix that takes the coefficients to these rows."""
        z, blocks = self.z[rows], []
        curve = self.grid.basis(z)
        for index, (jumps, shares) in enumerate(zip(self.jumps, self.shares, strict=True)):
            block = curve
            if shares is not None:
                numbers = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
                in_probe = numbers - np.searchsorted(self.owner, index)
                mixture = shares.take(in_probe, axis=0, mode="clip")
                block = (mixture[:, :, None] * curve[:, None, :]).reshape(len(z), -1)
            if len(jumps):
                block = np.hstack([block, z[:, None] >= jumps])
            if len(self.jumps) > 1:  # the rows of the other probes get zeros
                block = block * (self.owner[rows, None] == index)
            blocks.append(block)
        return blocks[0] if len(blocks) == 1 else np.hstack(blocks)

    def perturbed(self, n_members: int, rng: np.random.Generator) -> Self:
        """Give each member its own noise."""
        return replace(self, noise=self.cov.sample(n_members, rng).T)

    def resampled(self, n_members: int, rng: np.random.Generator) -> Self:
        """Let each member draw its rows with replacement. They must be independent."""
        n = len(self)
        counts = [np.bincount(rng.integers(n, size=n), minlength=n) for _ in range(n_members)]
        return replace(self, counts=np.array(counts))

    def compress(self, rows: Array | None = None) -> Compressed:
        """Reduce all rows, or some, with their full covariance."""
        if self.counts is not None:
            chosen = slice(None) if rows is None else rows
            white = np.column_stack([self.basis(chosen), self.values[chosen]])
            white /= self.cov.errors[chosen, None]
            grams = [white.T * counts @ white for counts in self.counts[:, chosen]]
            return _from_gram(np.array(grams), 1)

        def basis_and_values(within: slice | Array) -> Array:
            chosen = within if rows is None else rows[within]
            values = self.values[chosen, None] + (0 if self.noise is None else self.noise[chosen])
            return np.hstack([self.basis(chosen), values])

        gram = (self.cov if rows is None else self.cov[rows]).gram(basis_and_values)
        return _from_gram(gram[None], 1 if self.noise is None else self.noise.shape[1])


def _from_gram(gram: Array, n_value_columns: int) -> Compressed:
    """Factor [A y]ᵀ C⁻¹ [A y], for a basis A of m columns and one or more columns of values y."""
    m = gram.shape[1] - n_value_columns
    # The symmetric root exists for fewer rows than nodes, and ignores the rows' order.
    squares, axes = np.linalg.eigh(gram[:, :m, :m])
    is_measured = squares > 1e-14 * squares[:, -1:]
    roots = np.sqrt(np.where(is_measured, squares, 1))[:, None, :]
    axes = axes * is_measured[:, None, :]
    target = (gram[:, m:, :m] @ (axes / roots) @ axes.mT).reshape(-1, m)
    chi2_floor = gram[:, m:, m:].diagonal(axis1=1, axis2=2).ravel() - np.sum(target**2, axis=1)
    return Compressed(axes * roots @ axes.mT, target, chi2_floor.clip(0))
