"""Error bars from refitting resampled data."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass

import numpy as np

from .._checks import MAX_MEMBERS, Array, Seed, require_count, require_option
from .._draws import Draws
from .._estimators.measurements import FitArguments
from .._estimators.tables import TableLike
from .._estimators.wrappers import Estimator
from .._fitting import BestFit, Problem
from .._fitting.evidence import MemberPriors, share_out
from .._likelihood.universes import Known
from .base import ENSEMBLE_DOC, EnsembleRegressor, require_plain_wrappers
from .members import MemberJob, can_resample_rows, fresh_networks, white_noise
from .posterior import sample_posterior
from .refits import NEEDS_INDEPENDENT_ROWS, RefitJob, Refits
from .sample import Sample


@dataclass(eq=False, repr=False)
class BootstrapRegressor(EnsembleRegressor):
    __doc__ = f"""Give a regressor error bars, by refitting it to resampled data.

    Our networks train all members at once, and each member is anchored to its own draw from the
    prior, so the band widens where data are thin. The members' priors differ in amplitude and
    roughness, in the proportions that the data's evidence gives them. A
    :class:`ParametricRegressor` gives draws from its posterior, which are checked to have
    converged. Both may lie inside Pipelines and searches, which are fitted once.

    Any other regressor is fitted once per member. It reconstructs only ``"m"``, meaning its
    prediction, and ``"dm/dz"``, by central differences.

    Parameters
    ----------
    estimator : regressor, optional
        By default ``MagnitudeANN()``.
    n_estimators : int, default=200
        Number of members, and so of draws.
    resampling : {{"auto", "perturb", "rows"}}, default="auto"
        ``"perturb"`` adds noise with the data's covariance. ``"rows"`` draws rows with
        replacement, as paper 1 does, from each catalogue of at least 20 independent rows, and
        perturbs the other probes. ``"auto"`` perturbs, except for another library's regressor
        without ``cov``.
    {ENSEMBLE_DOC}
    estimators_ : list of estimators
        Only for another library's regressor, which has no ``parameters_`` or ``chi2_``.

    Examples
    --------
    >>> from skcosmo import BootstrapRegressor, MagnitudeANN
    >>> from skcosmo.datasets import load_pantheon_plus_compressed
    >>> sn = load_pantheon_plus_compressed()
    >>> model = BootstrapRegressor(MagnitudeANN(), random_state=0).fit(sn.X, sn.y, cov=sn.cov)
    >>> m, m_std = model.predict([[0.5]], return_std=True)
    >>> m.round(1), m_std.round(2)
    (array([22.9]), array([0.01]))
    """

    estimator: Estimator = None
    n_estimators: int = 200
    _: KW_ONLY
    resampling: str = "auto"
    n_jobs: int | None = None
    random_state: Seed = None

    def _prepare(self, inner: Estimator) -> None:  # noqa: ARG002
        require_count(self.n_estimators, "n_estimators", 2, MAX_MEMBERS)
        require_option(self.resampling, "resampling", ("auto", "perturb", "rows"))

    def _draw(self, best: BestFit, rng: np.random.Generator) -> Sample:
        if best.problem.priors:
            return train_networks(self, best.problem, best.point, member_priors([self]), rng)
        if self.resampling == "rows":
            raise ValueError("A parametric model's posterior is sampled. Leave resampling out.")
        return sample_posterior(best, self.n_estimators, rng)

    def _fit(self, given: FitArguments, rng: np.random.Generator) -> None:
        self.refits_: Refits | None = None
        if self._measures is not None:
            super()._fit(given, rng)
            return
        require_plain_wrappers(self.estimator, type(self).__name__)
        self._prepare(self.estimator)
        _, rows, _ = self._measurements(given, None)
        job = RefitJob.of(self.estimator, given, rows, self.resampling)
        self.refits_ = job.run(self.redshift_column_, self.n_estimators, rng, self.n_jobs)
        self.estimator_, self.estimators_ = self.refits_.best, self.refits_.members
        self.redshift_range_ = float(rows.z.min()), float(rows.z.max())
        self.converged_, self.shares_, self.report_ = True, None, self.refits_

    def _curves(
        self, X: TableLike, z: Array, quantity: str, known: Known, size: int | None = None
    ) -> Iterator[Draws]:
        if self.refits_ is None:
            return super()._curves(X, z, quantity, known, size)
        return self.refits_.curves(X, z, quantity, size or 4096)


def member_priors(ensembles: Sequence[BootstrapRegressor]) -> MemberPriors | None:
    """Return the priors of these ensembles' members, unless their solver has none."""
    choices = [one.shares_.choice for one in ensembles if one.shares_ is not None]
    return share_out(choices, ensembles[0].n_estimators) if choices else None


def train_networks(
    ensemble: BootstrapRegressor,
    problem: Problem,
    point: Array,
    priors: MemberPriors | None,
    rng: np.random.Generator,
    n_copies: int = 1,
) -> Sample:
    """Train an ensemble's networks near a point, or several copies that see the same noise."""
    likelihood, by_rows = problem.likelihood, ensemble.resampling == "rows"
    if by_rows and not can_resample_rows(max(likelihood.terms, key=lambda term: term.n_rows)):
        raise ValueError(NEEDS_INDEPENDENT_ROWS)
    noise = np.tile(white_noise(ensemble.n_estimators, problem, rng), (n_copies, 1))
    job = MemberJob(problem, point, fresh_networks(problem), priors, by_rows)
    return job.train(noise, rng, ensemble.n_jobs)
