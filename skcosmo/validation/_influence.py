"""Which parts of the data a result rests on."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from .._arrays import variances_of
from .._checks import Array, Seed, as_generator, draw_seed, require_count
from .._covariance import CovarianceLike
from .._estimators import SingleFitRegressor
from .._estimators.measurements import FitArguments
from .._estimators.tables import TableLike
from .._estimators.wrappers import Estimator
from .._fitting import BestFit
from .._fitting.report import unjudged
from .._fitting.tension import tensions_of
from .._likelihood.parameter_table import independent_columns
from .._parallel import run_tasks
from .._units import as_floats, require_aligned
from ..datasets import BAO, HubbleDiagram, Probe
from ..datasets._naming import NamedProbe
from ._campaign import Campaign
from ._gains import significance
from ._lcdm_fit import lcdm_beside, require_an_alternative
from ._models import exact_fit, require_ours

_MAX_PARTS = 200


class _Part(NamedTuple):
    """Rows to leave out: a mask for each position in the list of probes that has any."""

    label: str
    rows: Mapping[int, Array]


def influence(
    estimator: Estimator,
    X: TableLike,
    y: ArrayLike | None,
    *,
    cov: CovarianceLike | None = None,
    groups: ArrayLike | None = None,
    z_edges: Sequence[float] = (0.1, 0.3, 0.6, 1.0),
    n_mocks: int = 999,
    n_jobs: int | None = None,
    random_state: Seed = None,
) -> pd.DataFrame:
    """Leave out each part of the data in turn, and repeat the fit and :func:`lcdm_test`.

    By default the parts are each probe, each BAO redshift, and ranges of each Hubble diagram's
    redshift. The rest keeps its own rows and columns of the covariance.

    Parameters
    ----------
    estimator : regressor
        One of our networks or parametric models, or an ensemble or Pipeline around one. It is
        cloned.
    X, y, cov
        As for ``fit``.
    groups : "surveys" or array-like of shape (n,), optional
        Leave out these instead: each survey of the probes that know their ``surveys``, or the rows
        of X that share a label.
    z_edges : sequence of float, default=(0.1, 0.3, 0.6, 1.0)
        Where the Hubble diagrams are cut into ranges.
    n_mocks : int, default=999
        For each part, as in :func:`lcdm_test`. All parts get the same seeds.
    n_jobs : int, optional
        joblib workers for the parts, which by default run on threads. Results do not depend on it.
    random_state : int, Generator or RandomState, optional
        Seed of the mocks.

    Returns
    -------
    DataFrame
        Indexed by what is left out, starting with ``"nothing"``. It has the number of ``rows`` left
        out; the test's ``statistic``, ``pvalue``, ``sigma`` and ``is_bound``; the largest
        ``tension`` among the rest, in σ; and for each parameter its best value and, as
        ``NAME_shift``, its change in units of the full fit's error. What the rest does not
        determine is NaN, and if it cannot be fitted at all, ``note`` says why.
    """
    # An integer is kept, so that the first row is lcdm_test's own result.
    seed = random_state if isinstance(random_state, int) else draw_seed(as_generator(random_state))
    campaign = Campaign(n_mocks, seed, n_jobs=1)
    require_ours(estimator, "influence")
    fitted = exact_fit(estimator, FitArguments(X, y, cov))
    best, probes = fitted.best_fit_, fitted.setup_.named.probes
    require_an_alternative(best)
    if groups is None:
        parts = list(_usual_parts(probes, as_floats(z_edges).ravel()))
    elif isinstance(groups, str):
        parts = list(_surveys(probes, groups))
    else:
        require_aligned(X=X, groups=groups)
        parts = list(_own_groups(probes[0].probe, np.asarray(groups), X is not None))
    require_count(len(parts), "The number of parts to leave out", 1, _MAX_PARTS)

    template = clone(fitted).set_params(probes=None)
    parts.insert(0, _Part("nothing", {}))
    tasks = [(part, template, probes, campaign) for part in parts]
    results = list(run_tasks(_without, tasks, n_jobs, "parts", best.problem.is_thread_safe))
    table = pd.DataFrame(results, index=pd.Index([part.label for part in parts], name="left_out"))

    names = list(independent_columns(fitted.parameters_))
    columns = ["rows", "statistic", "pvalue", "sigma", "is_bound", "tension"]
    for name, error in zip(names, _errors(best, names), strict=True):
        table[f"{name}_shift"] = (table[name] - table[name].iloc[0]) / error
        columns += [name, f"{name}_shift"]
    return table.reindex(columns=[*columns, "note"])


def _usual_parts(probes: Sequence[NamedProbe], z_edges: Array) -> Iterator[_Part]:
    by_name: dict[str, dict[int, Probe]] = {}
    for position, named in enumerate(probes):
        by_name.setdefault(named.name, {})[position] = named.probe
    if len(by_name) > 1:
        for name, cuts in by_name.items():
            yield _Part(name, {i: np.ones(len(probe), bool) for i, probe in cuts.items()})
    for name, cuts in by_name.items():
        z = np.concatenate([probe.z for probe in cuts.values()])
        for label, low, high in _ranges(cuts[min(cuts)], z, z_edges):
            rows = {i: (probe.z >= low) & (probe.z < high) for i, probe in cuts.items()}
            if 0 < sum(mask.sum() for mask in rows.values()) < len(z):
                yield _Part(f"{name}: {label}", rows)


def _ranges(probe: Probe, z: Array, z_edges: Array) -> Iterator[tuple[str, float, float]]:
    if isinstance(probe, BAO):
        yield from ((f"z = {at:g}", at, np.nextafter(at, np.inf)) for at in np.unique(z))
    elif isinstance(probe, HubbleDiagram):
        for low, high in pairwise([0, *np.unique(z_edges), np.inf]):
            bounds = f"{low:g} ≤ z < {high:g}" if low else f"z < {high:g}"
            yield f"z ≥ {low:g}" if high == np.inf else bounds, low, high


def _surveys(probes: Sequence[NamedProbe], word: str) -> Iterator[_Part]:
    known = {i: named for i, named in enumerate(probes) if named.probe.surveys is not None}
    if word != "surveys" or not known:
        raise ValueError(
            "groups must be one label per row of X, or 'surveys' for data sets that know theirs, "
            "as the full catalogues do."
        )
    for position, (probe, name, _) in known.items():
        for survey in pd.unique(probe.surveys):
            yield _Part(f"{name}: {survey}", {position: probe.surveys == survey})


def _own_groups(main: Probe, labels: Array, has_x: bool) -> Iterator[_Part]:
    if not has_x or labels.shape != (len(main),):
        raise ValueError("groups must have one label for each row of X, none of them at z = 0.")
    codes, names = pd.factorize(labels, sort=True)
    require_count(len(names), "The number of groups", 1, _MAX_PARTS)
    for code, name in enumerate(names):
        yield _Part(str(name), {0: codes == code})


def _without(
    part: _Part, template: SingleFitRegressor, probes: Sequence[NamedProbe], campaign: Campaign
) -> dict[str, object]:
    """Fit and test the data without one part."""
    kept = []
    for position, named in enumerate(probes):
        left_out = part.rows.get(position, np.zeros(1, bool))
        if not left_out.any():
            kept.append(named)
        elif not left_out.all():
            kept.append(named._replace(probe=named.probe[~left_out]))
    row: dict[str, object] = {"rows": sum(int(rows.sum()) for rows in part.rows.values())}
    try:
        with unjudged():
            model = clone(template).set_params(probes=[named.probe for named in kept])
            best = model.fit(None, None).best_fit_
        row |= {**_best_values(model, kept), "tension": tensions_of(best).max()}
        null = lcdm_beside(best)
        result = significance("", best, null, campaign, only_pvalue=bool(part.rows))
    except ValueError as error:
        return {**row, "is_bound": False, "note": str(error)}
    numbers = ("statistic", "pvalue", "sigma", "is_bound")
    return {**row, **{name: getattr(result, name) for name in numbers}, "note": ""}


def _best_values(model: SingleFitRegressor, kept: Sequence[NamedProbe]) -> dict[str, float]:
    """Return the parameters under the full fit's names, though a prefix may no longer be needed."""
    renamed = {
        now.columns[name]: column
        for before, now in zip(kept, model.setup_.named.probes, strict=True)
        for name, column in before.columns.items()
    }
    return model.parameters_.iloc[0].rename(renamed).to_dict()


def _errors(best: BestFit, names: list[str]) -> Array:
    """Return the parameters' 1σ errors, with the fit linearised."""
    if not names:
        return np.empty(0)
    _, slopes = best.linearize(lambda universe: np.stack([*map(universe.parameter, names)]))
    return np.sqrt(variances_of(slopes, best.covariance))
