"""The outcome of a fit: one universe per draw, and whatever the data determine of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from .._batch import Inputs, Operand, Values, evaluate
from .._checks import Array, require_between, require_option
from .._cosmology.gridded import WithMatter
from .._cosmology.parameters import GROWTH_INDEX, M_B, MU_OFFSET, PLAUSIBLE_H0, REMEDIES
from .._cosmology.universe import QUANTITIES, OfUniverse, Universe
from .._draws import Draws
from .._parallel import small_matrices
from .._units import H_UNIT, as_floats
from ..datasets._naming import NamedProbe
from .degeneracy import Degeneracy, Undetermined
from .space import CURVES, Space

#: The input that holds an Ω_m which is given after the fit.
_GIVEN_MATTER = "the given omega_m"
_OF_CANDLES = "M_B", "delta_M_B", "eta"
_SYMBOLS = {"H0": "H₀", "omega_m": "Ω_m"}


class Known(NamedTuple):
    """What the user knows from elsewhere, as numbers or one value per draw."""

    omega_m: ArrayLike | None = None
    absolute_magnitude: ArrayLike | None = None
    H0: ArrayLike | None = None

    @property
    def n_draws(self) -> int:
        """The most values that any has."""
        return max(np.size(value) for value in self)  # type: ignore[arg-type]

    def first(self, n: int) -> Known:
        """Keep the values of the first n draws."""
        return Known(*(None if value is None else np.ravel(value)[:n] for value in self))


#: Returns some results (n_draws, n) of universes.
type Reader = Callable[[Universes], Array]


@dataclass(frozen=True)
class Universes:
    """Draws of the free curve, on the grid that reaches beyond the data, and of the parameters."""

    space: Space
    inputs: Inputs
    degeneracy: Degeneracy

    def __len__(self) -> int:
        return len(self.inputs[CURVES])  # type: ignore[arg-type]

    def only(self, draw: int) -> Self:
        """Keep one draw."""
        inputs = {k: v[[draw]] if isinstance(v, np.ndarray) else v for k, v in self.inputs.items()}
        return replace(self, inputs=inputs)

    def as_universe(self) -> Universe:
        """Return the first draw by itself."""
        inputs = self.inputs.items()
        return self.space.universe({k: v[0] if np.ndim(v) else v for k, v in inputs})  # type: ignore[index]

    def evaluate(self, compute: OfUniverse) -> Array:
        """Return a formula's result for every draw, whether or not the data determine it."""

        def formula(inputs: Values) -> Operand:
            universe = self.space.universe(inputs)
            if _GIVEN_MATTER in inputs:
                universe = WithMatter(universe, inputs[_GIVEN_MATTER])
            return compute(universe)

        values = evaluate(formula, self.inputs)
        return values if values.flags.writeable else values.copy(order="K")

    def _require_determined(self, result: str, compute: OfUniverse) -> None:
        if _GIVEN_MATTER in self.inputs:  # any value will do
            self.degeneracy.require_determined(result, lambda u: compute(WithMatter(u, 0.25)))
        else:
            self.degeneracy.require_determined(result, compute)

    def given(self, known: Known) -> Self:
        """Add what the user knows from elsewhere."""
        universes, zero_point = self, self.space.candles.zero_point
        if known.omega_m is not None:
            omega_m = self._per_draw(known.omega_m, "", "omega_m")
            if not ((omega_m >= 0) & (omega_m < 1)).all():
                raise ValueError("omega_m must be at least 0 and below 1.")
            universes = replace(self, inputs={**self.inputs, _GIVEN_MATTER: omega_m})
        if self.space.is_early and not (known.H0 is None and known.absolute_magnitude is None):
            raise ValueError("With the CMB or BBN, the scale enters the fit. Use a GaussianPrior.")
        if known.H0 is not None:
            if self.degeneracy.is_determined("H0"):
                raise ValueError("This fit has its own H0. Leave H0 out.")
            rate = self._per_draw(known.H0, H_UNIT, "H0")
            for extreme in (rate.min(), rate.max()):
                require_between(float(extreme), "H0, in km/s/Mpc,", *PLAUSIBLE_H0)
            universes = universes._moved("H0", np.log(rate / self.inputs["H0"]))
        if known.absolute_magnitude is not None:
            magnitude = self._per_draw(known.absolute_magnitude, "mag", "absolute_magnitude")
            if universes.degeneracy.is_determined(zero_point):
                raise ValueError("This fit determines M_B itself. Leave absolute_magnitude out.")
            has_moduli = zero_point.endswith(MU_OFFSET.name)
            if zero_point not in self.degeneracy.unused and has_moduli != (magnitude.mean() > -2):
                raise ValueError(
                    "absolute_magnitude must be near −19 for apparent magnitudes, and near 0 "
                    "for distance moduli. For those, H0= is plainer."
                )
            universes = universes._moved(zero_point, magnitude - universes.inputs[zero_point])
        return universes

    def _per_draw(self, value: ArrayLike, unit: str, name: str) -> Array:
        column = as_floats(value, unit).reshape(-1)
        if len(column) not in (1, len(self)) or not np.isfinite(column).all():
            raise ValueError(f"{name} must be one finite number, or one per draw ({len(self)}).")
        return column + np.zeros(len(self))

    def _moved(self, name: str, distance: Array) -> Self:
        """Move each draw along the flat direction of a parameter, which changes no prediction."""
        inputs = dict(self.inputs)
        for other, rate in self.degeneracy.direction(name).items():
            if self.space.parameters[other].logarithmic:
                inputs[other] = inputs[other] * np.exp(rate * distance)
            elif rate:
                inputs[other] = inputs[other] + rate * distance
        return replace(self, inputs=inputs, degeneracy=self.degeneracy.given(name))

    def require_quantity(self, z: Array, quantity: str) -> None:
        """Refuse a quantity that does not exist, or that the data do not determine."""
        require_option(quantity, "quantity", QUANTITIES)
        if quantity == "Ok" and "omega_k" not in self.space.free:
            raise Undetermined("Ok", "was assumed, not measured. Fit with omega_k='fit'.")
        if quantity in _OF_CANDLES and self.space.candles.zero_point in self.degeneracy.unused:
            raise Undetermined(quantity, REMEDIES[M_B.name])
        at = self.space.grid.last_data * np.array([0.3, 0.9])  # any redshifts will do
        if not self.space.model.has_curve and not self.degeneracy.is_determined("omega_m"):
            at = np.unique(z)  # but a model with too few data is known only at their redshifts
        self._require_determined(quantity, lambda u: QUANTITIES[quantity].compute(u, at))

    @small_matrices()
    def curve(self, z: Array, quantity: str) -> Draws:
        """Evaluate a quantity that :meth:`require_quantity` has passed, for every draw."""
        compute, unit, _ = QUANTITIES[quantity]
        self.space.whole_grid.basis(z[[z.argmax()]])  # refuses what lies beyond the grid
        samples = self.evaluate(lambda universe: compute(universe, z))
        singular = np.zeros(len(z), dtype=bool)
        if quantity not in ("m", "dm/dz", "mu"):  # infinite at z = 0, but in every draw alike
            singular |= ~np.isfinite(samples).all(axis=0)
        if quantity == "w":
            singular |= (self.evaluate(lambda universe: universe.f_DE(z)) <= 0).any(axis=0)
        return Draws(z, samples, quantity, unit, singular, self._assumption(z, quantity))

    def matter_density(self) -> Array:
        """Return each draw's Ω_m, by which its dark energy is defined."""
        assumed = self.inputs.get(_GIVEN_MATTER, self.space.model.assumed_omega_m)
        return self.parameter("omega_m") if assumed is None else assumed + np.zeros(len(self))

    @property
    def fixed_values(self) -> list[str]:
        """Name a fixed H₀ and Ω_m. Every result depends on them: matter is a floor under E."""
        assumed = self.space.model.assumed_omega_m
        fixed = ({"omega_m": assumed} if assumed else {}) | dict(self.degeneracy.space.fixed)
        return [_fixed_at(name, fixed[name]) for name in _SYMBOLS if name in fixed]

    def _assumption(self, z: Array, quantity: str) -> str:
        """Say what a curve takes for granted that its band does not show."""
        space, stated = self.space, self.fixed_values
        is_fitted = "omega_m" in space.free and self.degeneracy.is_determined("omega_m")
        if quantity in ("f_DE", "I", "w") and (not is_fitted or _GIVEN_MATTER in self.inputs):
            omega_m = self.matter_density()
            of_split = _fixed_at("omega_m", omega_m) if np.ptp(omega_m) == 0 else ""
            if of_split not in stated:
                stated = [of_split, *(f"an expansion fitted with {one}" for one in stated)]
        if quantity == "Ok":
            stated.append("one Ω_k for all redshifts")
        if quantity in _OF_CANDLES and space.candles.drift != "free":
            between = " between its steps" if space.candles.steps else ""
            shape = "linear in ln(1 + z)" if space.candles.drift else "constant"
            stated.append(f"M_B assumed {shape}{between}")
        if quantity == "fsigma8" and GROWTH_INDEX.name not in space.parameters:
            stated.append("general relativity")
        is_continued = space.model.has_curve and space.is_early
        if is_continued and z.max() > space.grid.last_data * (1 + 1e-9):
            stated.append(f"a constant w beyond z = {space.grid.last_data:.3g}")
        return " and ".join(filter(None, stated))

    def reconstruct(self, z: Array, quantity: str) -> Draws:
        """Evaluate a quantity for every draw."""
        self.require_quantity(z, quantity)
        return self.curve(z, quantity)

    @small_matrices()
    def predict(self, named: NamedProbe) -> Draws:
        """Evaluate a probe's prediction for every draw."""
        probe = named.probe
        self._require_determined(f"The prediction for {named.name}", named.predict)
        samples = self.evaluate(named.predict)
        singular = np.any(~np.isfinite(samples), axis=0)
        return Draws(probe.z, samples, named.name, probe.unit or "", singular)

    def parameter(self, name: str) -> Array:
        """Return the draws of a parameter, fitted or derived."""
        self._require_determined(name, lambda universe: universe.parameter(name))
        return self.evaluate(lambda universe: universe.parameter(name))


def _fixed_at(name: str, value: float | Array) -> str:
    return f"{_SYMBOLS[name]} fixed at {np.ravel(value)[0]:g}"
