"""Joining data sets of one type into one."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from .._covariance import join
from ._dataset import Dataset, Origin, altered, columns_of
from ._overlap import require_independent
from ._standard_probes import HubbleDiagram


def _fitted_in(data: Dataset) -> list[str]:
    return [parameter.name for parameter in getattr(data, "all_parameters", ())]


def concatenate[Data: Dataset](datasets: Sequence[Data], *, allow_overlap: bool = False) -> Data:
    """Join data sets of one type.

    Cuts of one data set get their correlations back. Different data sets count as independent,
    and Hubble diagrams as sharing one zero point unless their covariance frees it. To give each
    its own, pass them separately in ``probes``.

    Parameters
    ----------
    datasets : sequence of Dataset
        The parts, in order.
    allow_overlap : bool, default=False
        Join compilations even if they share objects, which then count twice.

    Returns
    -------
    Dataset
    """
    if len({type(data) for data in datasets}) != 1:
        raise ValueError("Pass data sets of one type. To fit several types together, use probes=.")
    for a, b in combinations(datasets, 2):
        if isinstance(a, HubbleDiagram) and isinstance(b, HubbleDiagram) and a.kind != b.kind:
            raise ValueError(
                f"{a.name} holds {a.kind} values and {b.name} {b.kind} values. "
                "Convert the magnitudes first, with to_distance_modulus(M_B)."
            )
        if _fitted_in(a) != _fitted_in(b):
            raise ValueError(
                f"{a.name} and {b.name} differ in a fitted scatter or drift. Pass them separately "
                "in probes=."
            )
        if not allow_overlap:
            require_independent(a, b)

    tables = [columns_of(data) for data in datasets]
    # A column that some part lacks, such as groups, is lost.
    joined: dict[str, object] = {
        name: np.concatenate([t[name] for t in tables]) if all(name in t for t in tables) else None
        for name in tables[0]
    }
    if isinstance(datasets[0], HubbleDiagram):
        joined["compressed"] = any(getattr(data, "compressed", False) for data in datasets)
    mocks = {data.mock for data in datasets}
    return altered(
        datasets[0],
        cov=join([data.cov for data in datasets]),
        name=" + ".join(dict.fromkeys(data.name for data in datasets)),
        citation="; ".join(dict.fromkeys(data.citation for data in datasets if data.citation)),
        notes=tuple(dict.fromkeys(note for data in datasets for note in data.notes)),
        sources=frozenset().union(*(data.sources for data in datasets)),
        mock=mocks.pop() if len(mocks) == 1 else "",
        origin=Origin(),
        allows_repeats=allow_overlap or any(data.allows_repeats for data in datasets),
        **joined,
    )
