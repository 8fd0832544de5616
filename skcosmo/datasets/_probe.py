"""The base of every measurement that a fit can use."""

from collections.abc import Mapping, Sequence

from .._batch import Operand
from .._checks import Array
from .._cosmology.parameters import Parameter
from .._cosmology.universe import Universe
from ._dataset import Dataset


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

    def predict(self, universe: Universe, p: Mapping[str, Operand]) -> Operand:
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
