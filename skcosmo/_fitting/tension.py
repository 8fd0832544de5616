"""How far each probe lies from what the others predict, with no cosmological model.

The statistic is what the joint fit costs, in χ² plus the prior's penalty, beyond separate fits to
the probe and to the rest. The curve is free, with so wide a prior that only what both sides measure
counts. Near the joint fit all three fits are linear, so the statistic is a quadratic form in the
data's white noise: a sum of χ² variables, with the form's eigenvalues as weights.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag

from .._checks import Array
from .._cosmology.models import FreeRate
from .._engine import prior_kernels
from .._likelihood import Likelihood
from .._parallel import small_matrices
from .._quadratic_form import NEGLIGIBLE, sigma_of
from .best_fit import BestFit
from .fits import fit_beside
from .priors import DRIFT, LENIENT

#: Above this many σ, probes disagree.
CONFLICT = 3.0
#: With less than this share of a degree of freedom in common, there is nothing to compare.
_LEAST_OVERLAP = 0.1


class TensionWarning(UserWarning):
    """Probes of one fit disagree by more than 3σ. ``fit_report_`` has the details."""


def describe_conflict(names: Sequence[str], tensions: Sequence[float] | Array) -> str:
    """Name the probes that disagree, the worst first, or return nothing if none do."""
    worst_first = sorted(zip(tensions, names, strict=True), reverse=True)
    listed = ", ".join(f"{name} ({size:.1f}σ)" for size, name in worst_first if size > CONFLICT)
    if not listed:
        return ""
    return (
        f"The data disagree. With no cosmological model, these lie far from what the other probes "
        f"predict: {listed}. The joint fit averages the contradiction, so its errors do not hold."
    )


@small_matrices()
def tensions_of(best: BestFit) -> Array:
    """Return each term's tension with all others, in two-sided σ."""
    if len(best.likelihood.terms) == 1:
        return np.zeros(1)
    found = _linearized_at(best)
    is_free = isinstance(best.setup.model, FreeRate) and best.problem.solver.is_exact
    if found.max() < 2 or is_free:
        return found
    # A model's best fit can lie far from the free curve's, where the linearisation is poor.
    return _linearized_at(fit_beside(best, best.setup.model_free(), LENIENT))


def _linearized_at(best: BestFit) -> Array:
    grid, universe = best.space.grid, best.universe
    space = best.setup.model_free().space(grid)
    curve, k = universe.log_rate(grid.z) - grid.x, space.n_curve_values
    priors = [DRIFT.scaled(10) if name == "drift" else LENIENT for name in space.curve_names]
    if space.has_free_drift:
        curve = np.append(curve, universe.magnitude_drift(grid.z))
    parameters = space.coordinates(np.array([universe.parameter(name) for name in space.free]))
    likelihood = Likelihood(space, best.likelihood.terms)
    (residuals,), (jacobian,) = likelihood.linearize(np.append(curve, parameters)[None])

    # The linear model: data = design @ (the curve's modes, with a unit prior; the parameters).
    kernels = [prior_kernels(prior.typical(grid))[0] for prior in priors]
    variances, modes = np.linalg.eigh(block_diag(*kernels))
    by_parameter = jacobian[:, k:] / (np.linalg.norm(jacobian[:, k:], axis=0) + 1e-300)
    design = np.hstack([jacobian[:, :k] @ modes * np.sqrt(variances.clip(0)), by_parameter])
    data = jacobian[:, :k] @ curve - residuals
    # Of each term, only the part of the data that some universe could fit enters the comparison.
    reduced = [
        np.asarray(np.linalg.qr(np.column_stack([design[at], data[at]]), "r"))[: design.shape[1]]
        for at in likelihood.slices
    ]
    owner = np.repeat(np.arange(len(reduced)), [len(part) for part in reduced])
    design, data = np.vstack(reduced)[:, :-1], np.vstack(reduced)[:, -1]

    together, tensions = _fitted_share(design, k), []
    for index in range(len(reduced)):
        form = -together
        for rows in (owner == index, owner != index):
            form[np.ix_(rows, rows)] += _fitted_share(design[rows], k)
        tensions.append(_significance(data @ form @ data, np.linalg.eigvalsh(form)))
    return np.array(tensions)


def _fitted_share(design: Array, n_with_prior: int) -> Array:
    """Return the matrix that takes data to their best fit. The first columns have a unit prior."""
    prior = np.eye(n_with_prior, design.shape[1])
    sizes = np.linalg.norm(np.vstack([design, prior]), axis=0)
    is_used = sizes > 1e-9
    axes, lengths, _ = np.linalg.svd(np.vstack([design, prior])[:, is_used] / sizes[is_used], False)
    axes = axes[: len(design), lengths > 1e-8]
    return axes @ axes.T


def _significance(statistic: float, eigenvalues: Array) -> float:
    eigenvalues = eigenvalues[eigenvalues > NEGLIGIBLE]
    return sigma_of(statistic, eigenvalues) if eigenvalues.sum() >= _LEAST_OVERLAP else 0.0
