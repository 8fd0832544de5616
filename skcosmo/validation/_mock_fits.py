"""Fitting an estimator to mocks of all its data: X and y, its probes and its chronometers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from .._checks import draw_seed
from .._ensembles.base import fit_through_wrappers
from .._ensembles.refits import fit_with_errors, seeded
from .._estimators.base import RedshiftEstimator
from .._estimators.measurements import FitArguments
from .._estimators.tables import TableLike
from .._estimators.wrappers import Estimator, all_inside, final_step, is_search
from .._fitting.report import unjudged
from .._inference import AbsoluteMagnitudeInference
from ..datasets import Probe, load_chronometers
from ..datasets._mocks import add_noise
from ..datasets._naming import as_probes
from ._models import single_fit_in


@dataclass(frozen=True)
class MockFits:
    """An estimator, and all its data in one list. The first are X's and y's, unless X is None."""

    estimator: Estimator
    X: TableLike
    probes: Sequence[Probe]
    #: For each of the estimator's parameters that holds data: their place in ``probes``.
    places: Mapping[str, int | slice]

    @classmethod
    def of(cls, estimator: Estimator, X: TableLike, main: Probe | None) -> Self:
        """Collect the real data, and refuse an estimator whose data cannot all be replaced."""
        parts = list(all_inside(estimator))
        if any(isinstance(part, FrozenEstimator) for part in parts):
            raise ValueError("Mocks need fits, but a FrozenEstimator never refits. Unwrap it.")
        for search in filter(is_search, parts):
            grid = getattr(search, "param_grid", getattr(search, "param_distributions", {}))
            for name in chain(*grid) if isinstance(grid, list) else grid:
                if name.endswith(("probes", "chronometers")):
                    raise ValueError(f"Mocks cannot replace the data that a search sets as {name}.")
        estimator = clone(estimator)
        inner = final_step(estimator)
        # This refuses the wrappers that would drop the covariance.
        single_fit_in(inner.estimator if isinstance(inner, AbsoluteMagnitudeInference) else inner)

        probes: list[Probe] = as_probes(main)
        places: dict[str, int | slice] = {}
        for name, value in estimator.get_params().items():
            if name.split("__")[-1] == "chronometers":
                places[name] = len(probes)
                probes.append(load_chronometers() if value is None else value)
            elif name.split("__")[-1] == "probes" and value is not None:
                places[name] = slice(len(probes), len(probes) + len(as_probes(value)))
                probes += as_probes(value)
        return cls(estimator, X, probes, places)

    def fit_mock(self, seed: int) -> tuple[Estimator, Sequence[Probe]]:
        """Add noise to the data, fit a clone, and return it with the mocks."""
        rng = np.random.default_rng(seed)
        mocks = add_noise(self.probes, rng)
        with unjudged():
            return replace(self, probes=mocks).fit(draw_seed(rng)), mocks

    def fit(self, seed: int) -> Estimator:
        """Fit a clone to the data as they are."""
        model = seeded(self.estimator, seed)
        model.set_params(**{name: self.probes[place] for name, place in self.places.items()})
        if self.X is None:
            return model.fit(None, None)
        y, cov = self.probes[0].y, self.probes[0].cov
        if isinstance(final_step(model), RedshiftEstimator):
            return fit_through_wrappers(model, FitArguments(self.X, y, cov))
        return fit_with_errors(model, self.X, y, cov)
