"""A planned survey, which has redshifts and errors but no measurements yet."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Operand, Values
from .._checks import Array, require, require_option, require_positive
from .._cosmology.universe import Universe
from .._covariance import Covariance
from .._hubble_law import MAG
from .._units import as_floats
from ._dataset import altered
from ._probe import Probe
from ._standard_probes import BAO, BAO_QUANTITIES, Chronometers, HubbleDiagram


class LuminosityDistances(Probe):
    """Measurements of d_L, as from standard sirens."""

    unit, smooth = "Mpc", True

    def predict(self, universe: Universe, _: Values) -> Operand:
        return universe.d_L(self.z)


class AngularDistances(Probe):
    """Measurements of d_A, as from clusters."""

    unit, smooth = "Mpc", True

    def predict(self, universe: Universe, _: Values) -> Operand:
        return universe.d_A(self.z)


_KINDS = {
    "m": HubbleDiagram,
    "H": Chronometers,
    "d_L": LuminosityDistances,
    "d_A": AngularDistances,
}
#: No BAO peak is detected with a larger relative error.
_MOST_OF_A_RULER = 0.2
_BAO_LABELS = {quantity: label for label, quantity in BAO_QUANTITIES.items()}


@dataclass(frozen=True, eq=False)
class Survey:
    """What a future survey will measure. :func:`make_mock` turns it into a probe.

    Parameters
    ----------
    quantity : str, list of str, or subclass of Probe
        ``"m"`` for candles; ``"H"``; ``"d_L"`` or ``"d_A"`` in Mpc; one or more of ``"D_M/r_d"``,
        ``"D_H/r_d"``, ``"D_V/r_d"``, ``"F_AP"`` and ``"fsigma8"``; or your own probe's class.
    z : array-like of shape (n,)
        Redshifts.
    errors : float, array-like of shape (n,), or Covariance
        1σ errors in the quantity's unit. Several quantities take a list with an entry for each, or
        a Covariance of all rows of the first, then of the second, and so on.
    relative : bool
        Whether the errors are shares of the true values, or for ``"m"`` of the distances. It may be
        left out for errors in mag and for a Covariance, which are then absolute.
    correlation : float or array-like of shape (n,), default=0
        Between the first two quantities at each redshift.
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
    relative: bool | None = None
    correlation: ArrayLike = 0.0
    name: str = ""


def placeholder_for(survey: Survey) -> Probe:
    """Return a probe with the survey's rows, whose values are yet to be replaced."""
    z, quantity = as_floats(survey.z).ravel(), survey.quantity
    if isinstance(quantity, type) or (isinstance(quantity, str) and quantity in _KINDS):
        kind: Any = quantity if isinstance(quantity, type) else _KINDS[quantity]
        cov = _covariance(survey, [quantity], len(z), kind.unit)
        if issubclass(kind, HubbleDiagram):
            require_positive(z, "The redshifts of magnitudes")
            cov = cov.scaled(MAG) if survey.relative else cov
        return kind(z, np.ones(len(z)), cov, name=survey.name)
    quantities = [quantity] if isinstance(quantity, str) else list(quantity)
    allowed = _BAO_LABELS | _KINDS if isinstance(quantity, str) else _BAO_LABELS
    for one in quantities:
        if one in _KINDS:
            raise ValueError(f"{one!r} cannot be in a list. Give it a Survey of its own.")
        require_option(one, "Unless it is a Probe's class, quantity", allowed)
    labels = np.repeat([_BAO_LABELS[one] for one in quantities], len(z))
    cov = _covariance(survey, quantities, len(z), "")
    return BAO(np.resize(z, len(labels)), np.ones(len(labels)), cov, labels, name=survey.name)


def _covariance(
    survey: Survey, quantities: Sequence[object], n: int, unit: str | None
) -> Covariance:
    correlation, errors = _per_redshift(survey.correlation, n, ""), survey.errors
    if correlation.any() and (len(quantities) == 1 or isinstance(errors, Covariance)):
        raise ValueError("correlation needs two quantities, and errors that are no Covariance.")
    require(abs(correlation) < 1, correlation, "correlation", "between −1 and 1")
    if isinstance(errors, Covariance):
        return errors
    if survey.relative is None and unit != "mag":
        raise ValueError("Say whether the errors are shares of the values: relative=True or False.")
    is_shared = len(quantities) == 1 or np.isscalar(errors)
    each: Any = [errors] * len(quantities) if is_shared else errors
    if not isinstance(each, list | tuple) or len(each) != len(quantities):
        raise ValueError("errors must be a list with one entry for each quantity, as (0.01, 0.02).")
    sigma = np.array([_per_redshift(one, n, "" if survey.relative else unit) for one in each])
    for name, shares in zip(quantities, sigma, strict=True):
        most = _MOST_OF_A_RULER if "r_d" in str(name) else 1
        if survey.relative and shares.max() >= most:
            raise ValueError(f"Relative errors are shares, below {most:g}: pass 0.02 for 2%.")
    independent = Covariance.from_errors(sigma.ravel())
    if not correlation.any():
        return independent
    matrix, first = np.asarray(independent), np.arange(n)
    matrix[first, first + n] = matrix[first + n, first] = correlation * sigma[0] * sigma[1]
    return Covariance(matrix)


def _per_redshift(values: ArrayLike, n: int, unit: str | None) -> Array:
    if np.shape(values) not in ((), (n,)):
        raise ValueError(f"errors and correlation must be one number, or one per redshift ({n}).")
    return as_floats(values, unit) + np.zeros(n)


def with_absolute_errors(mock: Probe) -> Probe:
    """Multiply a noise-free mock's relative errors by its values. Magnitudes need none."""
    if isinstance(mock, HubbleDiagram):
        return mock
    if mock.cov.is_diagonal:
        return altered(mock, cov=Covariance.from_errors(mock.cov.errors * abs(mock.y)))
    return altered(mock, cov=Covariance(np.asarray(mock.cov) * np.outer(mock.y, mock.y)))
