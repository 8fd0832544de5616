"""Paper 2's network for the apparent magnitude m(z)."""

from collections.abc import Sequence
from dataclasses import dataclass

from .._checks import require_option
from .._cosmology.models import FreeDistance, FreeRate
from .._engine import Architecture
from .._fitting import rate_prior
from ..datasets import Probe
from .network import NETWORK_DOC, NetworkRegressor
from .single import Family


@dataclass(kw_only=True, eq=False, repr=False)
class MagnitudeANN(NetworkRegressor):
    __doc__ = f"""Reconstruct the supernovae's magnitude m(z), in mag, with their full covariance.

    Parameters
    ----------
    parametrization : {{"rate", "direct"}}, default="rate"
        With ``"rate"`` the network gives ln H(z) up to a constant, and m follows by
        integration, so H stays positive. With ``"direct"`` it gives m minus the Hubble law, as
        in paper 2, and H follows from the derivative.
    hidden_layer_sizes : sequence of int, default=(32, 32)
        Units in each hidden layer.
    activation : {{"silu", "elu", "softplus", "tanh"}}, default="silu"
        Paper 2 has ELU, whose jump in curvature needs a finer grid.
    {NETWORK_DOC}

    Examples
    --------
    >>> from skcosmo import MagnitudeANN
    >>> from skcosmo.datasets import load_pantheon_plus_compressed
    >>> sn = load_pantheon_plus_compressed()
    >>> model = MagnitudeANN().fit(sn.X, sn.y, cov=sn.cov)
    >>> model.predict([[0.5], [1.0]]).round(1)
    array([22.9, 24.7])
    """

    parametrization: str = "rate"

    def _network_family(self, layers: Architecture, probes: Sequence[Probe]) -> Family:
        require_option(self.parametrization, "parametrization", ("rate", "direct"))
        if self.parametrization == "rate":
            return Family(FreeRate(), rate_prior(layers), {})
        if len(probes) > 1 or self.omega_k != 0:  # its H can pass through infinity
            raise ValueError("Probes and curvature need parametrization='rate'.")
        # ln D is a running mean of −ln E, and so varies about half as much.
        return Family(FreeDistance(), rate_prior(layers).scaled(0.5), {})
