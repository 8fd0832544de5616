"""Named parameters. A new one of the universe itself is one entry here."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from .._batch import Operand
from .._checks import require_between
from .densities import MASSIVE_NEUTRINO
from .recombination import RECOMBINATION
lazy from .universe import Universe


@dataclass(frozen=True)
class Parameter:
    """A number that is fitted, with a flat prior between its bounds.

    Parameters
    ----------
    name : str
        Its key in a formula's ``p``, and its column of ``parameters_``.
    start : float
        Where the fit starts, and the true value in mocks unless another is given.
    unit : str, default=""
        For tables and figures.
    label : str, optional
        For figures, in matplotlib's mathematics. By default the name.
    bounds : (float, float), default=(-inf, inf)
        The lowest and the highest value allowed.
    logarithmic : bool, default=False
        Step in its logarithm, which suits a scale that must stay positive.
    squared : bool, default=False
        Step in its square, and take the prior as flat in that. This suits a scatter, which acts
        only through its square and may be zero.

    Examples
    --------
    >>> from skcosmo import Parameter
    >>> Parameter("scatter", 0.1, "mag", bounds=(0, 1)).start
    0.1
    """

    name: str
    start: float
    unit: str = ""
    label: str = ""
    bounds: tuple[float, float] = (-np.inf, np.inf)
    _: KW_ONLY
    logarithmic: bool = False
    squared: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise TypeError(f"A parameter's name must be text, not {self.name!r}.")
        low, high = self.bounds
        low, high = (-np.inf if low is None else low), (np.inf if high is None else high)
        lowest = 0 if self.logarithmic or self.squared else -np.inf
        start = require_between(self.start, f"The start of {self.name}", lowest, np.inf)
        if not (low <= start <= high and low < high):
            raise ValueError(f"{self.name} starts at {start:g}, outside its bounds {self.bounds}.")
        object.__setattr__(self, "start", start)
        object.__setattr__(self, "bounds", (float(low), float(high)))

    def starting_like(self, other: Parameter) -> Parameter:
        """Take over another parameter's start, and its bounds if it states any.

        Parameters
        ----------
        other : Parameter
            In the same unit.

        Returns
        -------
        Parameter
        """
        bounds = other.bounds if np.isfinite(other.bounds).any() else self.bounds
        return replace(self, start=other.start, bounds=bounds)


def as_parameters(given: Parameter | Iterable[Parameter] | None) -> list[Parameter]:
    """Accept none, one or several parameters, with distinct names."""
    parameters = [given] if isinstance(given, Parameter) else list(given or ())
    if not all(isinstance(parameter, Parameter) for parameter in parameters):
        raise TypeError(f"parameters must each be a Parameter(name, start), not {given!r}.")
    names = [parameter.name for parameter in parameters]
    if len(set(names)) < len(names):
        raise ValueError(f"Two parameters have the same name, among {', '.join(names)}.")
    return parameters


H0 = Parameter("H0", 70.0, "km/s/Mpc", "$H_0$", logarithmic=True)
#: An H₀ outside this range, in km/s/Mpc, comes from a wrong unit.
PLAUSIBLE_H0 = 5, 1000
R_D = Parameter("r_d", 147.0, "Mpc", "$r_d$", logarithmic=True)
OMEGA_M = Parameter("omega_m", 0.3, "", r"$\Omega_m$", (0, 1))
OMEGA_K = Parameter("omega_k", 0.0, "", r"$\Omega_k$", (-1, 1))
SIGMA_8 = Parameter("sigma8", 0.8, "", r"$\sigma_8$", logarithmic=True)
#: Every universe has these, and all probes share them. The data need not determine them.
COSMOLOGICAL = {parameter.name: parameter for parameter in (H0, R_D, OMEGA_M, OMEGA_K, SIGMA_8)}
#: A universe that has it grows at the rate Ω_m(z)^γ, and not by general relativity.
GROWTH_INDEX = Parameter("growth_index", 0.55, "", r"$\gamma$", (-1, 3))

OMEGA_B = Parameter("omega_b_h2", 0.0222, "", r"$\Omega_b h^2$", logarithmic=True)
#: The equation of state of a free curve's dark energy, from the last late-time data to the CMB.
W_BEYOND = Parameter("w_beyond", -1.0, "", "$w$ beyond the data", (-3, 0))
#: A switch, which is always fixed.
RADIATION = Parameter("radiation", 1.0)
#: A fit that reaches the early universe has these too, and derives r_d from them.
EARLY = {parameter.name: parameter for parameter in (OMEGA_B, W_BEYOND, RADIATION)}

#: The zero points of apparent magnitudes and of distance moduli.
M_B = Parameter("M_B", -19.4, "mag", "$M_B$")
MU_OFFSET = Parameter("mu_offset", 0.0, "mag", r"$\mu$ offset")
#: The change in M_B per unit of ln(1 + z).
LOG_DRIFT = Parameter("M_B_drift", 0.0, "mag", r"$dM_B/d\ln(1+z)$")

#: What to do if a result depends on a parameter that no probe determines.
REMEDIES = {
    "H0": (
        "needs a distance scale, which these data do not give. Add chronometers or a "
        "GaussianPrior to probes=, or pass absolute_magnitude= or H0= to reconstruct."
    ),
    "M_B": "needs supernovae. Add a HubbleDiagram to probes=, or pass absolute_magnitude=.",
    "r_d": "needs BAO data among the probes.",
    "sigma8": "needs rows of fσ₈ among the probes, such as those of fetch_sdss_dr16().",
    "omega_b_h2": "needs the early universe. Add load_cmb() or load_bbn() to probes=.",
    "omega_m": (
        "needs the matter density. Add load_cmb() or a GaussianPrior on it to probes=, or pass "
        "omega_m=, as a number or as one value per draw."
    ),
}


class Derived(NamedTuple):
    """A parameter that follows from the others."""

    compute: Callable[[Universe], Operand]
    unit: str
    label: str
    follows_from: tuple[str, ...]
    #: Whether it is a column of ``parameters_``. Priors and probes can use it in any case.
    is_reported: bool = True


def _hubble_times_sound_horizon(universe: Universe) -> Operand:
    return universe.parameter("H0") * universe.parameter("r_d")


def _matter(universe: Universe) -> Operand:
    return universe.parameter("omega_m") * (universe.parameter("H0") / 100) ** 2


def _cold_matter(universe: Universe) -> Operand:
    return universe.parameter("omega_m_h2") - MASSIVE_NEUTRINO


def _early_scale(name: str, universe: Universe) -> Operand:
    return universe.early_scales[name]


def _acoustic_angle(universe: Universe) -> Operand:
    """Return r_*/D_M(z_*). z_* is so near to a fixed redshift that a first-order step is exact."""
    z = np.array(RECOMBINATION)
    slope = 1 / np.log1p(z) + universe.log_distance(z, 1)  # d ln D_M/d ln(1 + z)
    step = np.log((1 + universe.parameter("z_star")) / (1 + z))
    return universe.parameter("r_star") / (universe.D_M(z) * (1 + slope * step))


_MATTER, _BARYONS = ("H0", "omega_m"), ("H0", "omega_m", "omega_b_h2")
DERIVED = {
    "r_d": Derived(partial(_early_scale, "r_d"), "Mpc", "$r_d$", _BARYONS),
    "H0_r_d": Derived(_hubble_times_sound_horizon, "km/s", "$H_0 r_d$", ("H0", "r_d")),
    "omega_m_h2": Derived(_matter, "", r"$\Omega_m h^2$", _MATTER),
    "omega_bc_h2": Derived(_cold_matter, "", r"$\Omega_{bc} h^2$", _MATTER, False),
    "z_star": Derived(partial(_early_scale, "z_star"), "", "$z_*$", _BARYONS, False),
    "r_star": Derived(partial(_early_scale, "r_star"), "Mpc", "$r_*$", _BARYONS, False),
    "theta_star": Derived(_acoustic_angle, "", r"$\theta_*$", _BARYONS, False),
}


def step_parameter(z: float) -> Parameter:
    """Return the change in M_B at one redshift."""
    return Parameter(f"delta_M_B({z:g})", 0.0, "mag", rf"$\Delta M_B$ at $z$ = {z:g}")


class UnknownParameter(LookupError):
    """A formula asked for a parameter that the fit does not have."""

    def __init__(self, name: str, known: list[str]) -> None:
        super().__init__(name, known)
        self.name, self.known = name, known

    def __str__(self) -> str:
        return f"There is no parameter {self.name!r}, only {', '.join(map(repr, self.known))}."
