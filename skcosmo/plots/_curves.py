"""Reconstructed curves with their bands, beside data and reference models."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .._checks import Array
from .._cosmology.astropy_universe import AstropyUniverse, Cosmology
from .._cosmology.parameters import M_B
from .._cosmology.universe import QUANTITIES
from .._draws import Draws
from .._estimators.wrappers import Estimator, fitted_step
from .._units import as_floats
from ..datasets import Probe
from ..datasets._needs import rows_that_measure
from ..validation import LCDMFit
from ._base import REDSHIFT, Display, Panels, axis_label, plain, symbol
from ._elements import (
    Points,
    binned,
    draw_band,
    draw_outline,
    draw_points,
    mark_prior,
    prior_dominated,
    redshift_grid,
)
from ._palette import BLUE, GREEN, ORANGE, PURPLE, Style

#: The colour and the line of each further curve on one Axes. They differ in print too.
_CURVE_STYLES = (
    (BLUE, "-"),
    (ORANGE, (0, (5, 1))),
    (GREEN, (0, (4, 1, 1, 1))),
    (PURPLE, (0, (1, 1))),
)
_REFERENCE_STYLES = ("black", "--"), ("0.35", ":"), ("0.35", "-."), ("0.6", "--")
_VIEW = {"w": (-3, 1), "I": (-2, 2), "q": (-2, 3), "f_DE": (-2, 4)}


type ReferenceModel = LCDMFit | Estimator | Cosmology


class Reference(NamedTuple):
    """A label, and a function of z in the curve's unit."""

    label: str
    values: Callable[[Array], Array]


def _as_reference(
    model: ReferenceModel, label: str | None, curve: Draws, known: dict[str, Any], is_early: bool
) -> Reference:
    quantity, named = curve.quantity, None if label is None else plain(label)
    scale = {k: np.mean(v) for k, v in known.items() if k != "omega_m" and v is not None}
    if isinstance(model, LCDMFit):
        default = rf"ΛCDM, $\Omega_m$ = {model.omega_m:.3f}"
        return Reference(named or default, partial(model.curve, quantity=quantity, **scale))
    if hasattr(model, "fit"):
        fit = fitted_step(model, "universes_")
        default = plain(getattr(fit.setup_.model, "name", "reference"))
        return Reference(named or default, lambda z: fit.reconstruct(z, quantity, **scale).median)
    default, magnitude = plain(model.name or "reference"), scale.get("absolute_magnitude")
    if quantity == "m" and magnitude is None:
        tightest = np.where(curve.z > 0, curve.std, np.inf).argmin()
        magnitude = curve.mean[tightest] - model.distmod(curve.z[tightest]).value
        default += f", zero point matched at $z$ = {curve.z[tightest]:.2g}"
    zero_point = M_B.start if magnitude is None else as_floats(magnitude, "mag").item()
    truth = AstropyUniverse(model, zero_point, {}, early=is_early)
    return Reference(named or default, partial(QUANTITIES[quantity].compute, truth))


def _measurements_of(quantity: str, data: Probe) -> Probe:
    """Return the rows of a data set that measure a quantity."""
    rows = rows_that_measure(data, quantity)
    if not rows.any():
        raise ValueError(
            f"{data.name} holds no measurements of {quantity}. ProbeDisplay shows any probe."
        )
    return data if rows.all() else data[rows]


@dataclass(eq=False, repr=False)
class CurveDisplay(Display):
    """Any ``Draws``, with its 68% and 95% bands: ``CurveDisplay(draws).plot()``.

    A further curve on the same Axes gets its own colour and line, with its 68% band in outline.

    Parameters
    ----------
    curve : Draws
        The curve.
    set_by_prior : ndarray of shape (n,), optional
        Redshifts to hatch. By default the curve's own.
    data : Probe, optional
        Measurements to draw with it. Over 100 rows are shown in bins.
    reference : (str, callable), or a list of them, optional
        A label, and a function of z in the curve's unit, drawn dashed.
    difference, ratio : bool, default=False
        Subtract the first reference from everything, or divide by it.
    label, color : str
        Of the curve.
    """

    curve: Draws
    set_by_prior: Array | None = None
    data: Probe | None = None
    reference: tuple[str, Any] | Sequence[tuple[str, Any]] | None = None
    difference: bool = False
    label: str = "reconstruction"
    color: str | None = None
    ratio: bool = False

    @classmethod
    def from_estimator(
        cls,
        estimator: Estimator,
        quantity: str,
        z: ArrayLike | None = None,
        *,
        data: Probe | None = None,
        reference: ReferenceModel | Sequence[ReferenceModel] | Mapping[str, ReferenceModel] = None,
        difference: bool = False,
        ratio: bool = False,
        label: str = "reconstruction",
        color: str | None = None,
        ax: Panels | None = None,
        **known: Any,
    ) -> Self:
        """Plot a quantity. Hatching marks where the prior, and not the data, sets the band.

        Parameters
        ----------
        estimator : fitted estimator
            Any of ours, also inside a Pipeline or search.
        quantity : str
            As for ``reconstruct``.
        z : array-like, optional
            Redshifts. By default across the data.
        data : Probe, optional
            Measurements, of which the rows that measure this quantity are drawn.
        reference : LCDMFit, fitted estimator or astropy cosmology, optional
            Drawn dashed. Several go in a list, or in a dict by their labels. A cosmology's m is
            matched to the curve, unless ``absolute_magnitude`` is given. Its r_d and radiation
            are as in ``make_mock`` of the fit's probes.
        difference, ratio : bool, default=False
            Subtract the first reference from everything, or divide by it.
        label, color : str
            Of the curve.
        ax : Axes, optional
            By default a new figure.
        **known
            ``omega_m``, ``absolute_magnitude`` or ``H0``, for ``reconstruct``.

        Returns
        -------
        CurveDisplay
        """
        estimator = fitted_step(estimator)
        curve = estimator.reconstruct(redshift_grid(estimator, z), quantity, **known)
        if isinstance(reference, Mapping):
            models = list(reference.items())
        else:
            several = reference if isinstance(reference, list | tuple) else [reference]
            models = [(None, model) for model in several if model is not None]
        is_early = hasattr(estimator, "setup_") and estimator.setup_.is_early
        lines = [_as_reference(model, name, curve, known, is_early) for name, model in models]
        data = None if data is None else _measurements_of(quantity, data)
        hatched = prior_dominated(estimator, curve)
        return cls(curve, hatched, data, lines, difference, label, color, ratio).plot(ax)

    @property
    def _references(self) -> list[Reference]:
        given: Any = self.reference or []
        return [Reference(*pair) for pair in ([given] if isinstance(given, tuple) else given)]

    def _relative(self, z: Array, values: Array) -> Array:
        if not (self.difference or self.ratio):
            return values
        if not self._references or (self.difference and self.ratio):
            raise ValueError("Either difference=True or ratio=True needs a reference.")
        level = self._references[0].values(z)
        return values / level if self.ratio else values - level

    def _points(self, data: Probe) -> Points:
        def trend(z: Array) -> Array:  # any curve near the data will do to bin them about
            known = self.curve.median - data.trend(self.curve.z)
            is_finite = np.isfinite(known)
            return np.interp(z, self.curve.z[is_finite], known[is_finite]) + data.trend(z)

        with np.errstate(invalid="ignore"):
            z, residuals, errors, label = binned(data, trend(data.z))
            values = self._relative(z, residuals + trend(z))
        upper = self._relative(z, residuals + trend(z) + errors)
        return Points(z, values, abs(upper - values), label)

    def _draw(self, ax: Axes) -> None:
        curve = replace(self.curve, samples=self._relative(self.curve.z, self.curve.samples))
        n_earlier = sum(line.get_gid() == "median" for line in ax.lines)
        color, linestyle = _CURVE_STYLES[n_earlier % len(_CURVE_STYLES)]
        label = plain(f"{self.label}, {curve.assumption}" if curve.assumption else self.label)
        if n_earlier:
            draw_outline(ax, curve, self.color or color, label, linestyle)
        else:
            draw_band(ax, curve, self.color or color, label)
            hatched = curve.set_by_prior if self.set_by_prior is None else self.set_by_prior
            mark_prior(ax, curve.z, hatched)
        drawn = [line.get_label() for line in ax.lines if line.get_gid() == "reference"]
        new = [reference for reference in self._references if reference.label not in drawn]
        for index, (label, function) in enumerate(new, len(drawn)):
            color, linestyle = _REFERENCE_STYLES[index % len(_REFERENCE_STYLES)]
            style: Style = {"color": color, "linestyle": linestyle, "linewidth": 1, "zorder": 4}
            values = self._relative(curve.z, function(curve.z))
            ax.plot(curve.z, values, label=label, gid="reference", **style)
        if self.data is not None:
            draw_points(ax, self._points(self.data))
        self._frame(ax, curve)

    def _frame(self, ax: Axes, curve: Draws) -> None:
        may_run_away = curve.quantity in ("w", "f_DE") or curve.singular.any()
        if may_run_away and not (self.difference or self.ratio):
            # Poles, and the dark energy where matter hides it, would flatten all else.
            low, high = ax.get_ylim()
            finite = curve.median[np.isfinite(curve.median)]
            view = _VIEW.get(curve.quantity) or np.quantile(finite, [0, 0.9]) * [0.5, 2]
            ax.set_ylim(max(low, view[0]), min(high, view[1]))
        elif curve.quantity in ("E", "H") and curve.median.max() > 100 * curve.median.min() > 0:
            ax.set_yscale("log")  # far candles can ask for distances that stop growing
        ylabel = axis_label(curve.quantity)
        if curve.quantity not in QUANTITIES and curve.unit:
            ylabel += f" [{plain(curve.unit)}]"
        if self.ratio:
            ylabel = f"{symbol(curve.quantity)} over the reference"
        ax.set(xlabel=REDSHIFT, ylabel=f"Difference in {ylabel}" if self.difference else ylabel)
        ax.margins(x=0.01)
