"""Summarising a Hubble diagram in a few dozen correlated points."""

from dataclasses import replace

import numpy as np
from scipy.interpolate import CubicSpline

from .._checks import require_count
from .._covariance import Covariance, least_squares
from .._hubble_law import hubble_law
from ._standard_probes import HubbleDiagram


def compress(data: HubbleDiagram, n_nodes: int = 24) -> HubbleDiagram:
    """Fit a cubic spline by generalised least squares, and return its nodes as data.

    The spline is in ln(1 + z), on the magnitudes minus the Hubble law. For any curve that it
    can follow, the χ² of the result differs from that of ``data`` by a constant, so smooth fits
    agree. Features narrower than the nodes' spacing, such as a step in M_B, are lost.

    Parameters
    ----------
    data : HubbleDiagram
        The full catalogue.
    n_nodes : int, default=24
        Number of nodes. They span the data, and are closer where the data are dense.

    Returns
    -------
    HubbleDiagram
        ``n_nodes`` rows in mag, with a dense covariance.
    """
    if data.linear_in or data.scatter:
        raise ValueError(f"{data.name} has calibrators or a fitted scatter, which need its rows.")
    x = np.log1p(data.z)
    distinct = np.unique(x)
    require_count(n_nodes, "n_nodes", 2, min(len(distinct), 1000))
    # Half by rank and half by distance, but with at least one measurement per interval.
    share = np.linspace(0, 1, len(distinct)) + (distinct - distinct[0]) / np.ptp(distinct)
    spare = np.searchsorted(share, np.linspace(0, 2, n_nodes)) - np.arange(n_nodes)
    spare = np.minimum(np.maximum.accumulate(spare), len(distinct) - n_nodes)
    nodes = distinct[spare + np.arange(n_nodes)]

    spline, z = CubicSpline(nodes, np.eye(n_nodes)), np.expm1(nodes)
    at_nodes, cov = least_squares(
        data.cov, lambda rows: spline(x[rows]), data.y - hubble_law(data.z)
    )
    y = at_nodes + hubble_law(z)
    name = f"{data.name} (compressed)"
    return replace(
        data, z=z, y=y, cov=Covariance(cov), name=name, groups=None, surveys=None, compressed=True
    )
