"""A network for the Hubble rate H(z)."""

from collections.abc import Sequence
from dataclasses import dataclass

from .._cosmology.models import FreeRate
from .._engine import Architecture
from .._fitting import rate_prior
from ..datasets import Chronometers, Probe
from .network import NETWORK_DOC, NetworkRegressor
from .single import Family


@dataclass(kw_only=True, eq=False, repr=False)
class HubbleRateANN(NetworkRegressor):
    __doc__ = f"""Reconstruct H(z), in km/s/Mpc, from chronometers with their full covariance.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int, default=(32, 32)
        Units in each hidden layer.
    activation : {{"silu", "elu", "softplus", "tanh"}}, default="silu"
        The hidden units' function.
    {NETWORK_DOC}

    Examples
    --------
    >>> from skcosmo import HubbleRateANN
    >>> from skcosmo.datasets import load_chronometers
    >>> cc = load_chronometers()
    >>> model = HubbleRateANN().fit(cc.X, cc.y, cov=cc.cov)
    >>> model.predict([[0.5]]).round(-1)
    array([90.])
    """

    _measures = Chronometers

    def _network_family(self, layers: Architecture, probes: Sequence[Probe]) -> Family:  # noqa: ARG002
        return Family(FreeRate(), rate_prior(layers), {})
