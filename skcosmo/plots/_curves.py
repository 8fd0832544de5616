"""Reconstructed curves: their bands, their single draws, and their correlations."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from scipy.ndimage import median_filter

from .._checks import Array
from .._cosmology.astropy_universe import AstropyUniverse
from .._cosmology.parameters import M_B
from .._cosmology.universe import QUANTITIES
from .._draws import Draws
from .._units import as_floats
from ..datasets import Dataset, Probe
from ..datasets._mocks import rows_that_measure
from ..validation import LCDMFit
from ._base import BLUE, COLORS, GREY, ORANGE, REDSHIFT, Display, axis_label, plain

#: Orange is kept for the reference.
_CURVE_COLORS = [shade for shade in COLORS if shade != ORANGE]
_VIEW = {"w": (-3, 1), "I": (-2, 2), "q": (-2, 3)}


def redshift_grid(estimator: Any, z: Any = None) -> Array:
    """Return z, or by default 200 redshifts across the fitted data."""
    if z is not None:
        return np.sort(as_floats(z).ravel())
    low, high = np.sqrt(np.log1p(estimator.redshift_range_))
    return np.expm1(np.linspace(low, high, 200) ** 2).clip(*estimator.redshift_range_)


def draw_band(
    ax: Any,
    curve: Draws,
    color: str,
    label: str,
    level: Any = 0,
    named: bool = True,
    n_bands: int = 2,
) -> None:
    """Draw the median, and the 68% and then the 95% band, minus ``level``."""
    ax.plot(
        curve.z,
        (curve.median - level).clip(-1e6, 1e6),
        color=color,
        label=label,
        zorder=3,
        gid="median",
    )
    for percent, alpha in ((68, 0.3), (95, 0.15))[:n_bands] if len(curve.samples) > 1 else ():
        lower, upper = (np.array(curve.interval(percent / 100)) - level).clip(-1e6, 1e6)
        name = f"{percent}%" if named else None
        ax.fill_between(
            curve.z, lower, upper, color=color, alpha=alpha, linewidth=0, label=name, zorder=2
        )


def draw_data(ax: Any, data: Dataset, level: Any = 0) -> None:
    """Draw measurements minus ``level``: with error bars if few, as a cloud if many."""
    style = {"color": GREY, "label": plain(data.name), "zorder": 1}
    if len(data) > 100:
        ax.plot(data.z, data.y - level, ".", markersize=2, alpha=0.35, rasterized=True, **style)
    else:
        ax.errorbar(
            data.z, data.y - level, data.cov.errors, fmt="o", markersize=3, linewidth=0.8, **style
        )


def mark_prior(ax: Any, z: Array, set_by_prior: Array) -> None:
    """Hatch the redshifts where the prior sets the band."""
    if set_by_prior.any():
        ax.fill_between(
            z,
            0,
            1,
            where=set_by_prior,
            transform=ax.get_xaxis_transform(),
            facecolor="none",
            edgecolor="0.75",
            hatch="//",
            linewidth=0,
            label="set by the prior",
            zorder=0,
        )


def prior_dominated(estimator: Any, curve: Draws) -> Array:
    """Tell where the curve is outside the data, or most of its variance is the prior's."""
    outside = curve.z > estimator.redshift_range_[1]
    if not hasattr(estimator, "prior_share"):
        return outside
    # The share is itself a noisy estimate, so short runs above one half mean nothing.
    return outside | (median_filter(estimator.prior_share(curve), len(curve.z) // 4 + 1) > 0.5)


def _reference_line(reference: Any, curve: Draws, known: dict[str, Any]) -> tuple[str, Any]:
    """Return a reference's label, and its curve as a function of z."""
    if isinstance(reference, LCDMFit):
        scale = {name: np.mean(value) for name, value in known.items() if name != "omega_m"}
        label = rf"ΛCDM, $\Omega_m$ = {reference.omega_m:.3f}"
        return label, partial(reference.curve, quantity=curve.quantity, **scale)
    label, magnitude = plain(reference.name or "reference"), known.get("absolute_magnitude")
    if curve.quantity == "m" and magnitude is None:
        tightest = np.where(curve.z > 0, curve.std, np.inf).argmin()
        magnitude = curve.mean[tightest] - reference.distmod(curve.z[tightest]).value
        label += f", zero point matched at $z$ = {curve.z[tightest]:.2g}"
    zero_point = M_B.start if magnitude is None else as_floats(magnitude, "mag").mean().item()
    truth = AstropyUniverse(reference, zero_point, {})
    return label, partial(QUANTITIES[curve.quantity].compute, truth)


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
    """Any reconstructed curve, with its 68% and 95% bands. Build it with :meth:`from_estimator`.

    Parameters
    ----------
    curve : Draws
        The curve.
    set_by_prior : ndarray of shape (n,)
        Redshifts to hatch.
    data : Dataset, optional
        Measurements to draw beneath it.
    reference : (str, callable), optional
        A label, and a function of z in the curve's unit, drawn dashed.
    difference : bool, default=False
        Subtract the reference from everything.
    label, color : str
        Of the curve.
    """

    curve: Draws
    set_by_prior: Array
    data: Dataset | None = None
    reference: tuple[str, Any] | None = None
    difference: bool = False
    label: str = "reconstruction"
    color: str | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        quantity: str,
        z: Any = None,
        *,
        data: Probe | None = None,
        reference: Any = None,
        difference: bool = False,
        label: str = "reconstruction",
        color: str | None = None,
        ax: Any = None,
        **known: Any,
    ) -> Self:
        """Plot a quantity. Hatching marks where the prior, and not the data, sets the band.

        Parameters
        ----------
        estimator : fitted estimator
            Any of ours.
        quantity : str
            As for ``reconstruct``.
        z : array-like, optional
            Redshifts. By default across the data.
        data : Probe, optional
            Measurements, of which the rows that measure this quantity are drawn.
        reference : LCDMFit or astropy cosmology, optional
            Drawn dashed. A cosmology's m is matched to the curve, unless
            ``absolute_magnitude`` is given; its r_d is 147 Mpc.
        difference : bool, default=False
            Subtract the reference.
        label, color : str
            Of the curve. Further curves on one Axes get the palette's next colour.
        ax : Axes, optional
            By default a new figure.
        **known
            ``omega_m``, ``absolute_magnitude`` or ``H0``, for ``reconstruct``.

        Returns
        -------
        CurveDisplay
        """
        curve = estimator.reconstruct(redshift_grid(estimator, z), quantity, **known)
        if difference and reference is None:
            raise ValueError("difference=True needs a reference.")
        line = None if reference is None else _reference_line(reference, curve, known)
        data = None if data is None else _measurements_of(quantity, data)
        hatched = prior_dominated(estimator, curve)
        return cls(curve, hatched, data, line, difference, label, color).plot(ax)

    def _draw(self, ax: Any) -> None:
        curve, ylabel = self.curve, axis_label(self.curve.quantity)
        name, line = self.reference or ("", None)
        level = line if line and self.difference else np.zeros_like
        n_earlier = sum(line.get_gid() == "median" for line in ax.lines)
        first, shade = not n_earlier, self.color or _CURVE_COLORS[n_earlier % len(_CURVE_COLORS)]
        if legend := ax.get_legend():
            legend.remove()  # it lacks this curve
        draw_band(ax, curve, shade, plain(self.label), level(curve.z), named=first)
        if line:
            ax.plot(
                curve.z, line(curve.z) - level(curve.z), "--", color=ORANGE, label=name, zorder=4
            )
        if self.data is not None:
            draw_data(ax, self.data, level(self.data.z))
        if first:
            mark_prior(ax, curve.z, self.set_by_prior)
        if curve.quantity == "w" or curve.singular.any():  # poles would flatten all else
            ax.set_ylim(
                _VIEW.get(curve.quantity, np.nanquantile(curve.median, [0, 0.9]) * [0.5, 2])
            )
        ax.set(xlabel=REDSHIFT, ylabel=f"Difference in {ylabel}" if self.difference else ylabel)
        ax.margins(x=0.01)


@dataclass(eq=False, repr=False)
class DrawsDisplay(Display):
    """Single draws of a curve at chosen redshifts, with their mean and error (paper 2, Fig. 3).

    Parameters
    ----------
    curve : Draws
        The curve.
    n_draws : int, default=100
        How many to show.
    """

    curve: Draws
    n_draws: int = 100

    @classmethod
    def from_estimator(
        cls, estimator: Any, quantity: str, z: Any, *, n_draws: int = 100, ax: Any = None
    ) -> Self:
        """Plot draws of ``quantity`` at the redshifts ``z``, into ``ax`` if given."""
        return cls(estimator.reconstruct(redshift_grid(estimator, z), quantity), n_draws).plot(ax)

    def _draw(self, ax: Any) -> None:
        curve, shown = self.curve, self.curve.samples[: self.n_draws]
        lines = ax.plot(curve.z, shown.T, color=BLUE, alpha=0.15, linewidth=0.6)
        lines[0].set_label(f"{len(shown)} draws")
        ax.errorbar(
            curve.z, curve.mean, curve.std, fmt="o", color=ORANGE, markersize=3, label="mean ± 1σ"
        )
        ax.set(xlabel=REDSHIFT, ylabel=axis_label(curve.quantity))


@dataclass(eq=False, repr=False)
class CorrelationDisplay(Display):
    """The correlation matrix of several quantities at chosen redshifts (paper 2, Fig. 4).

    Parameters
    ----------
    curves : sequence of Draws
        From one fit.
    """

    curves: Sequence[Draws]
    _size = 6, 5

    @property
    def correlation(self) -> Array:
        """The matrix, with the curves in order."""
        return np.corrcoef(np.hstack([curve.samples for curve in self.curves]).T)

    @classmethod
    def from_estimator(
        cls, estimator: Any, z: Any, quantities: Sequence[str] = ("m", "dm/dz"), *, ax: Any = None
    ) -> Self:
        """Plot the correlations of ``quantities`` at the redshifts ``z``, into ``ax`` if given."""
        return cls(
            [estimator.reconstruct(redshift_grid(estimator, z), q) for q in quantities]
        ).plot(ax)

    def _draw(self, ax: Any) -> None:
        image = ax.imshow(self.correlation, cmap="PuOr_r", vmin=-1, vmax=1, origin="lower")
        ax.figure.colorbar(image, ax=ax, label="Correlation")
        ticks: dict[int, str] = {}
        start = 0
        for curve in self.curves:
            n = len(curve.z)
            shown = np.unique(np.linspace(0.1 * n, 0.9 * n, 4).astype(int))
            ticks |= {start + i: f"{curve.z[i]:.2g}" for i in shown}
            for divider in (ax.axhline, ax.axvline) if start else ():
                divider(start - 0.5, color="black", linewidth=0.8)
            start += n
        label = f"{REDSHIFT}, for " + " and then ".join(
            QUANTITIES[c.quantity].label for c in self.curves
        )
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_ticks(list(ticks), list(ticks.values()))
            axis.set_label_text(label)
