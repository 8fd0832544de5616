"""The base of every measurement that a fit can use."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from .._batch import Operand, Values
from .._checks import Array
from .._cosmology.parameters import Parameter, as_parameters
from .._cosmology.universe import Universe
from ._dataset import Dataset, altered


class Probe(Dataset):
    """Measurements, and the formula that predicts them. Subclass it, and write ``predict``.

    The subclass then works in every estimator's ``probes``, in mocks and in plots. It takes the
    arguments of :class:`~skcosmo.datasets.Dataset`: ``z``, ``y``, ``cov`` and ``name``.

    Attributes
    ----------
    parameters : tuple of Parameter
        The probe's own. Each is a column of ``parameters_``, prefixed by the probe's name only
        where two would clash.
    smooth : bool, default=False
        Declare that each row's prediction, less ``trend``, is one smooth function of that row's
        own z. The rows are then compressed once, and their number costs no time in the fit.
    linear_in : tuple of str
        Names of further columns on which a ``smooth`` prediction depends too, but only linearly.
    scatter : Parameter, optional
        An intrinsic scatter in y's unit, which is fitted and added to every row's error.

    Examples
    --------
    >>> from skcosmo import Parameter, Probe
    >>> class Sirens(Probe):
    ...     parameters = (Parameter("bias", 0.0),)
    ...
    ...     def predict(self, universe, p):
    ...         return (1 + p["bias"]) * universe.d_L(self.z)
    >>> Sirens([0.1, 0.4], [455, 2200], [20**2, 150**2])
    <Sirens 'Sirens': 2 rows, z = 0.1 to 0.4>
    """

    parameters: Sequence[Parameter] = ()
    smooth: bool = False
    linear_in: Sequence[str] = ()
    scatter: Parameter | None = None
    #: Of a mock: what its true parameters add to each row's variance.
    true_extra_variance: Array | float = 0.0

    @property
    def all_parameters(self) -> list[Parameter]:
        """``parameters``, and any ``scatter``."""
        scatter = [] if self.scatter is None else [replace(self.scatter, squared=True)]
        return as_parameters([*as_parameters(self.parameters), *scatter])

    def with_fitted_scatter(self) -> Self:
        """Add an intrinsic scatter to the errors, which is fitted as the parameter ``scatter``.

        Returns
        -------
        same type
        """
        start, unit = float(np.median(self.cov.errors)), self.unit or ""
        return altered(self, scatter=Parameter("scatter", start, unit))

    def extra_variance(self, p: Values) -> Operand:
        """Compute what a probe with a ``scatter`` adds to each row's variance.

        Parameters
        ----------
        p : mapping of str to float
            The probe's own parameters.

        Returns
        -------
        ndarray of shape (n,), or float
            In the square of y's unit. By default the scatter's square. Add to that the errors of
            any column that a fitted slope multiplies.
        """
        return 0.0 if self.scatter is None else p[self.scatter.name] ** 2

    def predict(self, universe: Universe, p: Values) -> Operand:
        """Compute what the rows would be without noise, in plain numpy and with no derivative.

        Parameters
        ----------
        universe : Universe
            Has a method for each quantity, such as ``universe.D_M(z)``, at any redshifts.
        p : mapping of str to float
            The probe's own parameters, and any other by its name in ``parameters_``.

        Returns
        -------
        ndarray of shape (n,)
            In y's unit.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method predict(universe, p).")

    def trend(self, z: Array) -> Array | float:  # noqa: ARG002
        """Give the known part of a ``smooth`` probe's prediction, such as a logarithm of z.

        Parameters
        ----------
        z : ndarray of shape (n,)
            Redshifts.

        Returns
        -------
        ndarray of shape (n,), or float
            In y's unit. By default zero.
        """
        return 0.0

    def trend_of_rows(self) -> Array | float:
        """Give ``trend`` for the rows themselves. Override it where that differs between them."""
        return self.trend(self.z)

    def jumps(self, universe: Universe) -> Mapping[float, Operand]:  # noqa: ARG002
        """Give the steps of a ``smooth`` probe's prediction.

        Parameters
        ----------
        universe : Universe
            As for :meth:`predict`.

        Returns
        -------
        mapping of float to float
            The rise at each redshift, in y's unit. By default none.
        """
        return {}
