"""Recompute the compressed Hubble diagrams that ship with the package."""

from pathlib import Path

import numpy as np

from skcosmo.datasets import compress, fetch_pantheon_plus, fetch_pantheon_quasars

FOLDER = Path(__file__).parents[1] / "skcosmo" / "datasets" / "data"

for stem, data, n_nodes in (
    ("pantheon_plus", fetch_pantheon_plus(), 24),
    ("pantheon_quasars", fetch_pantheon_quasars(), 32),
):
    nodes = compress(data, n_nodes)
    header = (
        f"{data.name} ({data.citation}), summarised by skcosmo.datasets.compress.\n"
        f"Columns: z, {data.kind} in mag, then that row of the covariance in mag^2."
    )
    table = np.column_stack([nodes.z, nodes.y, np.asarray(nodes.cov)])
    np.savetxt(FOLDER / f"{stem}_compressed.csv", table, "%.10g", ",", header=header)
