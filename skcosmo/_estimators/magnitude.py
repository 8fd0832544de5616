"""Paper 2's network for the apparent magnitude m(z)."""

from dataclasses import dataclass, replace

from .._checks import Array, require_option
from .._cosmology.expansion import rate_link
from .._engine import Architecture
from .network import COMMON_DOC, Model, NetworkRegressor
from .problem import Prior


def _features(x: Array) -> Array:
    # The units bend near the input's zero, so the prior is most flexible at low redshift.
    return 4.6 * (x[:, None] - 0.13)


def rate_prior(architecture: Architecture) -> Prior:
    """Return the prior on ln H(z), whose constants were settled on mocks."""
    return Prior(replace(architecture, bias=1.6), _features, amplitude=0.4)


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
    {COMMON_DOC}

    Examples
    --------
    >>> from skcosmo import MagnitudeANN
    >>> from skcosmo.datasets import load_pantheon_plus_compressed
    >>> sn = load_pantheon_plus_compressed()
    >>> model = MagnitudeANN(random_state=0).fit(sn.X, sn.y, cov=sn.cov)
    >>> model.predict([[0.5], [1.0]]).round(1)
    array([22.9, 24.7])
    """

    parametrization: str = "rate"

    _target = "m"

    def _model(self, architecture: Architecture) -> Model:
        require_option(self.parametrization, "parametrization", ("rate", "direct"))
        prior = rate_prior(architecture)
        if self.parametrization == "rate":
            return Model(rate_link, prior, {})
        # ln D is a running mean of −ln E, and so varies about half as much.
        return Model(None, replace(prior, amplitude=prior.amplitude / 2), {})
