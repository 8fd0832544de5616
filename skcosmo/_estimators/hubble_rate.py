"""A network for the Hubble rate H(z)."""

from dataclasses import dataclass

from .._cosmology.expansion import rate_link
from .._engine import Architecture
from .magnitude import rate_prior
from .network import COMMON_DOC, Model, NetworkRegressor


@dataclass(kw_only=True, eq=False, repr=False)
class HubbleRateANN(NetworkRegressor):
    __doc__ = f"""Reconstruct H(z), in km/s/Mpc, from chronometers with their full covariance.

    Parameters
    ----------
    hidden_layer_sizes : sequence of int, default=(32, 32)
        Units in each hidden layer.
    activation : {{"silu", "elu", "softplus", "tanh"}}, default="silu"
        The hidden units' function.
    {COMMON_DOC}

    Examples
    --------
    >>> from skcosmo import HubbleRateANN
    >>> from skcosmo.datasets import load_chronometers
    >>> cc = load_chronometers()
    >>> model = HubbleRateANN(random_state=0).fit(cc.X, cc.y, cov=cc.cov)
    >>> model.predict([[0.5]]).round(-1)
    array([90.])
    """

    _target = "H"

    def _model(self, architecture: Architecture) -> Model:
        return Model(rate_link, rate_prior(architecture), {})
