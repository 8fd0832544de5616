"""A planned survey, which has redshifts and errors but no measurements yet."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._checks import MAX_DENSE_ROWS, require_count, require_option
from .._covariance import Covariance
from .._hubble_law import MAG
from .._units import as_floats
from ._dataset import altered
from ._probe import Probe
from ._standard_probes import BAO, BAO_QUANTITIES, Chronometers, HubbleDiagram

_KINDS = {"m": HubbleDiagram, "H": Chronometers}
_BAO_LABELS = {quantity: label for label, quantity in BAO_QUANTITIES.items()}


@dataclass(frozen=True, eq=False)
class Survey:
    """What a future survey will measure. :func:`make_mock` turns it into a probe.

    Parameters
    ----------
    quantity : str, pair of str, or subclass of Probe
        ``"m"`` for candles; ``"H"``; one or two of ``"D_M/r_d"``, ``"D_H/r_d"``, ``"D_V/r_d"``,
        ``"F_AP"`` and ``"fsigma8"``; or your own probe's class.
    z : array-like of shape (n,)
        Redshifts.
    errors : float, array-like of shape (n,), or Covariance
        1σ errors in the quantity's unit. A pair of quantities takes a pair of numbers or arrays.
    relative : bool, default=False
        The errors are shares of the true values, or for ``"m"`` of the distances.
    correlation : float or array-like of shape (n,), default=0
        Between a pair of quantities at each redshift.
    name : str, optional
        What results call it, after "mock".

    Examples
    --------
    >>> from astropy.cosmology import Planck18
    >>> from skcosmo.datasets import Survey, make_mock
    >>> plan = Survey("H", [0.5, 1.0], 0.02, relative=True)
    >>> make_mock(Planck18, plan, noise=False).cov.errors.round(1)
    array([1.8, 2.4])
    """

    quantity: str | Sequence[str] | type[Probe]
    z: ArrayLike
    errors: ArrayLike | Covariance
    _: KW_ONLY
    relative: bool = False
    correlation: ArrayLike = 0.0
    name: str = ""


def placeholder_for(survey: Survey) -> Probe:
    """Return a probe with the survey's rows, whose values are yet to be replaced."""
    z, quantity = as_floats(survey.z).ravel(), survey.quantity
    if isinstance(quantity, type) or (isinstance(quantity, str) and quantity in _KINDS):
        kind: Any = quantity if isinstance(quantity, type) else _KINDS[quantity]
        cov = _covariance(survey, [survey.errors], len(z), kind.unit)
        cov = cov.scaled(MAG) if survey.relative and issubclass(kind, HubbleDiagram) else cov
        return kind(z, np.ones(len(z)), cov, name=survey.name)
    quantities = [quantity] if isinstance(quantity, str) else list(quantity)
    require_count(len(quantities), "The number of a survey's quantities", 1, 2)
    for one in quantities:
        require_option(one, "Unless it is 'm', 'H' or a Probe's class, quantity", _BAO_LABELS)
    errors = survey.errors if len(quantities) == 2 else [survey.errors]
    if not isinstance(errors, list | tuple) or len(errors) != len(quantities):
        raise ValueError("A pair of quantities needs a pair of errors, such as (0.01, 0.02).")
    labels = np.repeat([_BAO_LABELS[one] for one in quantities], len(z))
    cov = _covariance(survey, errors, len(z), "")
    return BAO(np.resize(z, len(cov)), np.ones(len(cov)), cov, labels, name=survey.name)


def _covariance(
    survey: Survey, errors: Sequence[ArrayLike | Covariance], n: int, unit: str | None
) -> Covariance:
    correlation = as_floats(survey.correlation)
    if correlation.any() and len(errors) == 1:
        raise ValueError("correlation needs a pair of quantities. For rows, pass a Covariance.")
    if len(errors) == 1 and isinstance(errors[0], Covariance):
        return errors[0]
    columns = [as_floats(one, "" if survey.relative else unit) for one in errors]
    if any(column.shape not in ((), (n,)) for column in (*columns, correlation)):
        raise ValueError(f"errors and correlation must be one number, or one per redshift ({n}).")
    sigma = np.concatenate([column + np.zeros(n) for column in columns])
    if survey.relative and (sigma >= 1).any():
        raise ValueError("Relative errors are shares, below 1: pass 0.02 for 2%.")
    independent = Covariance.from_errors(sigma)
    if not correlation.any():
        return independent
    require_count(2 * n, "The number of correlated rows", 2, MAX_DENSE_ROWS)
    between = np.diag(correlation * sigma[:n] * sigma[n:], k=n)
    return Covariance(np.asarray(independent) + between + between.T)


def with_absolute_errors(mock: Probe) -> Probe:
    """Multiply a noise-free mock's relative errors by its values. Magnitudes need none."""
    if isinstance(mock, HubbleDiagram):
        return mock
    if mock.cov.is_diagonal:
        return altered(mock, cov=Covariance.from_errors(mock.cov.errors * abs(mock.y)))
    return altered(mock, cov=Covariance(np.asarray(mock.cov) * np.outer(mock.y, mock.y)))
