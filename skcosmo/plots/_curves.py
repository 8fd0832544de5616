"""Reconstructed curves: their bands, their single draws, and their correlations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._checks import Array, as_floats
from .._cosmology.quantities import QUANTITIES
from .._draws import Draws
from .._hubble_law import hubble_law, is_distance_modulus
from ..datasets import Dataset
from ..datasets._mocks import FIDUCIAL_M_B, FIDUCIAL_R_D
from ..validation import LCDMFit
from ..validation._truth import Truth
from ._base import BLUE, GREY, ORANGE, REDSHIFT, Display, axis_label, plain

_VIEW = {"w": (-3, 1), "I": (-2, 2), "q": (-2, 3)}


def redshift_grid(estimator: Any, z: Any = None) -> Array:
    """Return z, or by default 200 redshifts across the fitted data."""
    if z is not None:
        return np.sort(as_floats(z).ravel())
    low, high = np.sqrt(np.log1p(estimator.redshift_range_))
    return np.expm1(np.linspace(low, high, 200) ** 2).clip(*estimator.redshift_range_)


def draw_band(
    ax: Any, curve: Draws, color: str, label: str, level: Any = 0, named: bool = True
) -> None:
    """Draw the median, and the 68% and 95% bands, minus ``level``."""
    ax.plot(curve.z, (curve.median - level).clip(-1e6, 1e6), color=color, label=label, zorder=3)
    for percent, alpha in ((68, 0.3), (95, 0.15)) if len(curve.samples) > 1 else ():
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
    return (
        outside | (estimator.prior_share(curve) > 0.5)
        if hasattr(estimator, "prior_share")
        else outside
    )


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
    color: str = BLUE

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        quantity: str,
        z: Any = None,
        *,
        data: Dataset | None = None,
        reference: Any = None,
        difference: bool = False,
        label: str = "reconstruction",
        color: str = BLUE,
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
        data : Dataset, optional
            Measurements of the same quantity.
        reference : LCDMFit or astropy cosmology, optional
            Drawn dashed. A cosmology's M_B is −19.4 mag, or zero beside distance moduli.
        difference : bool, default=False
            Subtract the reference.
        label, color : str
            Of the curve.
        ax : Axes, optional
            By default a new figure.
        **known
            ``omega_m`` or ``absolute_magnitude``, for ``reconstruct``.

        Returns
        -------
        CurveDisplay
        """
        curve = estimator.reconstruct(redshift_grid(estimator, z), quantity, **known)
        line: Any = None
        if isinstance(reference, LCDMFit):
            name = rf"ΛCDM, $\Omega_m$ = {reference.omega_m:.3f}"
            line = (
                name,
                lambda z: reference.curve(
                    z, quantity, absolute_magnitude=known.get("absolute_magnitude")
                ),
            )
        elif reference is not None:
            moduli = quantity == "m" and is_distance_modulus(
                np.median(curve.median - hubble_law(curve.z))
            )
            truth = Truth(
                reference,
                known.get("absolute_magnitude", 0 if moduli else FIDUCIAL_M_B),
                FIDUCIAL_R_D,
            )
            line = plain(reference.name or "reference"), lambda z: truth.curve(quantity, z) + 0 * z
        elif difference:
            raise ValueError("difference=True needs a reference.")
        return cls(
            curve, prior_dominated(estimator, curve), data, line, difference, label, color
        ).plot(ax)

    def _draw(self, ax: Any) -> None:
        curve, ylabel = self.curve, axis_label(self.curve.quantity)
        name, line = self.reference or ("", None)
        level = line if line and self.difference else np.zeros_like
        first = "68%" not in ax.get_legend_handles_labels()[1]
        if legend := ax.get_legend():
            legend.remove()  # it lacks this curve
        draw_band(ax, curve, self.color, plain(self.label), level(curve.z), named=first)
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
