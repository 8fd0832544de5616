"""Finding measurements that would count twice, within one data set or between two."""

import numpy as np
import pandas as pd
from scipy.special import pdtrc

from .._arrays import row_keys
from .._checks import Array
from .._covariance import are_disjoint_slices
from ._dataset import Dataset
from ._ladder import DistanceLadder
from ._standard_probes import BAO, GaussianPrior, HubbleDiagram, ParameterProbe

#: Its published results lie within 1σ of these, and have about this error.
_SH0ES = {"H0": (73.2, 1.04), "M_B": (-19.25, 0.03)}


class CountedTwice(ValueError):
    """Two data sets hold the same measurements."""

    def __init__(self, first: str, second: str, evidence: str) -> None:
        super().__init__(first, second, evidence)
        self.cause = f"{first} and {second} share objects, which would count twice: {evidence}."
        self.for_command_line = f"{self.cause} Pass one of them, or join them in Python."

    def __str__(self) -> str:
        return (
            f"{self.cause} Use one of them. If they are independent after all, join them with "
            "concatenate(..., allow_overlap=True)."
        )


def require_independent(a: Dataset, b: Dataset) -> None:
    """Refuse two data sets that share measurements."""
    if not are_disjoint_slices(a.cov, b.cov) and (evidence := _evidence_of_overlap(a, b)):
        raise CountedTwice(a.name, b.name, evidence)


def _evidence_of_overlap(a: Dataset, b: Dataset) -> str | None:
    if shared := a.sources & b.sources:
        return f"both draw on {min(shared)}"
    if _is_the_ladders_result(a, b) or _is_the_ladders_result(b, a):
        return "the prior is SH0ES's result from these same calibrators"
    if isinstance(a, ParameterProbe) and isinstance(b, ParameterProbe):
        rows = [set(zip(p.quantity, p.y, p.cov.errors, strict=True)) for p in (a, b)]
        return "they are the same measurement" if rows[0] & rows[1] else None
    if not (isinstance(a, type(b)) or isinstance(b, type(a))):
        return None
    if a.mock == b.mock == "exact":  # forecasts of one universe agree wherever they meet
        return None
    both = _rows_at_equal_redshift(a, b)
    if _is_beyond_chance(np.sum(both["y_a"] == both["y_b"]), both["error_a"], np.append(a.y, b.y)):
        return "they have rows in common"
    if a.mock and b.mock:
        return None
    if _name_the_same_objects(a, b):
        return "they name the same objects at the same redshifts"
    if isinstance(a, BAO) and _are_one_survey(a, b):
        return "their redshifts are those of one survey"
    if isinstance(a, HubbleDiagram) and isinstance(b, HubbleDiagram):
        if _summarises(a, b) or _summarises(b, a):
            return "one is a summary of the other"
        if _have_the_same_noise(a, both):
            return "at equal redshifts they agree far better than their errors allow"
    return None


def _is_the_ladders_result(ladder: Dataset, prior: Dataset) -> bool:
    if not (isinstance(ladder, DistanceLadder) and isinstance(prior, GaussianPrior)) or ladder.mock:
        return False
    mean, std = _SH0ES.get(prior.parameter, (np.nan, np.nan))
    is_alike = abs(prior.mean - mean) < 1.1 * std and prior.std < 1.5 * std
    return bool(is_alike and ladder.is_calibrator.any() and ladder.sources)


def _rows_at_equal_redshift(a: Dataset, b: Dataset) -> pd.DataFrame:
    """Pair the rows of equal redshift, each at most once, in the order of their values."""
    tables = []
    for data, other in ((a, b), (b, a)):
        table = pd.DataFrame({"z": data.z, "y": data.y, "error": data.cov.errors})
        table = table[table["z"].isin(other.z)].sort_values(["z", "y"])
        tables.append(table.assign(repeat=table.groupby("z").cumcount()))
    return tables[0].merge(tables[1], on=["z", "repeat"], suffixes=("_a", "_b"))


def _is_beyond_chance(n_equal: int, errors: Array, values: Array, n_pairs: Array | int = 1) -> bool:
    """Tell whether so many pairs of equal redshift have equal values only by rounding."""
    if not n_equal:
        return False
    resolution = np.diff(np.unique(values)).min(initial=np.inf)
    chances = np.minimum(resolution / (np.sqrt(4 * np.pi) * errors), 1)
    # A few rows do not show their rounding, and those are seldom equal by chance.
    expected = np.sum(n_pairs * chances) if len(values) > 200 else 0
    return bool(pdtrc(n_equal - 1, 1.5 * expected) < 1e-4)


def count_repeated_rows(data: Dataset) -> int:
    """Count the rows that repeat another exactly, unless rounding explains them."""
    if np.diff(np.sort(row_keys(data.z, data.y, data.cov.errors))).all():  # as in most data
        return 0
    labels = getattr(data, "quantity", "")
    rows = pd.DataFrame({"z": data.z, "y": data.y, "error": data.cov.errors, "label": labels})
    alike = rows.value_counts(["z", "error", "label"]).reset_index()
    n_pairs = alike["count"] * (alike["count"] - 1) / 2
    copies = rows.value_counts()
    n_equal = int(np.sum(copies * (copies - 1) // 2))
    return (
        int(np.sum(copies - 1))
        if _is_beyond_chance(n_equal, alike["error"], data.y, n_pairs)
        else 0
    )


def _name_the_same_objects(a: Dataset, b: Dataset) -> bool:
    """Surveys that number their objects from 1 share names too, but then not redshifts."""
    if a.groups is None or b.groups is None:
        return False
    first, second = (pd.Series(d.z).groupby(np.asarray(d.groups, str)).first() for d in (a, b))
    first, second = first.align(second, join="inner")
    # Releases differ in their peculiar velocities and frames by this much.
    agree = abs(first - second) < 0.004 * (1 + first)
    is_number = first.index.str.fullmatch(r"\D{0,4}\d{1,3}|[\d.]+")
    return bool(agree[~is_number].any() or agree[is_number].mean() > 0.5)


def _are_one_survey(a: Dataset, b: Dataset) -> bool:
    """Tell a survey's releases, which keep their redshift bins to the third decimal."""
    fewer, more = sorted((np.unique(a.z), np.unique(b.z)), key=len)
    n_shared = np.sum(abs(fewer[:, None] - more).min(axis=1) < 0.0025)
    return bool(n_shared >= max(len(fewer) / 2, 2))


def _summarises(summary: HubbleDiagram, full: HubbleDiagram) -> bool:
    """Tell the nodes of :func:`compress`, which lie at redshifts of the catalogue."""
    nodes = summary.z[(summary.z >= full.z.min()) & (summary.z <= full.z.max())]
    if not is_summary(summary) or len(nodes) < 3:
        return False
    return bool(np.isin(nodes.round(8), full.z.round(8)).mean() > 0.8)


def is_summary(data: HubbleDiagram) -> bool:
    """Tell bins and spline nodes, also where they came as bare arrays, from single objects."""
    # No single supernova has an error as small as 0.06 mag.
    few_and_precise = len(data) <= 64 and np.quantile(data.cov.errors, 0.25) < 0.06
    return data.compressed or bool(few_and_precise and not data.cov.is_diagonal and not data.mock)


def _have_the_same_noise(a: HubbleDiagram, both: pd.DataFrame) -> bool:
    """Tell a recalibrated copy, whose values differ by little more than a constant."""
    if len(both) < 20:
        return False
    errors = np.hypot(both["error_a"], both["error_b"])
    difference = both["y_a"] - both["y_b"]
    disagreement = np.median(abs(difference - difference.median()) / errors)
    # Noise-free forecasts agree as well, but do not scatter from one redshift to the next.
    scatter = np.median(abs((both["y_a"] - a.trend(both["z"])).diff(1).diff(1) / errors).dropna())
    return bool(disagreement < 0.2 < scatter)
