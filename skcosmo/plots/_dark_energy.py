"""Paper 1's figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .._checks import Array
from .._cosmology.astropy_universe import Cosmology
from .._draws import Draws
from .._ensembles import OmegaMScan, omega_m_scan
from .._estimators.tables import TableLike
from .._estimators.wrappers import Estimator, fitted_step
from ..datasets import HubbleDiagram
from ..metrics import delta_lcdm, distance_response
from ._base import REDSHIFT, Display, Panels, axis_label, plain
from ._elements import BANDS, draw_band, draw_data, mark_prior, prior_dominated, redshift_grid
from ._palette import AMBER, BLUE, GREEN, ORANGE, PURPLE, Style, color, shading

_REGIMES = {
    "phantom": (PURPLE, "$w < -1$"),
    "decaying": (GREEN, "$-1 < w < 0$"),
    "matter-like": (AMBER, "$w > 0$"),
}


def _omega_label(value: float) -> str:
    return rf"$\Omega_m$ = {value:g}"


@dataclass(eq=False, repr=False)
class IntegralDisplay(Display):
    """I(z) beside matter's ln(1 + z), with the ranges where it is steeper or falls (Fig. 3).

    Parameters
    ----------
    integral, w : Draws
        I(z) and w(z) at the same redshifts.
    set_by_prior : ndarray of shape (n,)
        Redshifts to hatch.
    """

    integral: Draws
    w: Draws
    set_by_prior: Array

    @property
    def regimes(self) -> pd.DataFrame:
        """The ranges ``z_low`` to ``z_high`` in which the median w has each ``regime``."""
        z, kinds = self.w.z, np.digitize(self.w.median, [-1, 0])
        starts = np.flatnonzero(np.diff(kinds, prepend=-1))
        stops = np.append(starts[1:], len(z) - 1)
        regimes = np.array(list(_REGIMES))[kinds[starts]]
        return pd.DataFrame({"z_low": z[starts], "z_high": z[stops], "regime": regimes})

    @classmethod
    def from_estimator(
        cls, estimator: Estimator, z: ArrayLike | None = None, *, ax: Panels | None = None
    ) -> Self:
        """Plot a fit of ``IofZRegressor``, by default across its data, into ``ax`` if given."""
        model = fitted_step(estimator)
        integral, w = (model.reconstruct(redshift_grid(model, z), name) for name in ("I", "w"))
        return cls(integral, w, prior_dominated(model, integral)).plot(ax)

    def _draw(self, ax: Axes) -> None:
        z = self.integral.z
        draw_band(ax, self.integral, BLUE, "reconstruction")
        ax.plot(z, np.log1p(z), ":", color="black", label=r"matter, $\ln(1+z)$")
        ax.axhline(0, linestyle="--", color=ORANGE, label="ΛCDM")
        for regime, ranges in self.regimes.groupby("regime", sort=False):
            shade, rule = _REGIMES[str(regime)]
            spans = list(zip(ranges["z_low"], ranges["z_high"] - ranges["z_low"], strict=True))
            along_top: Style = {"transform": ax.get_xaxis_transform(), "zorder": 5}
            ax.broken_barh(spans, (0.96, 0.04), color=shade, label=f"{regime}, {rule}", **along_top)
        mark_prior(ax, z, self.set_by_prior)
        ax.set_xscale("function", functions=(np.log1p, np.expm1))
        _frame_integral(ax, [self.integral])


def _frame_integral(ax: Axes, curves: Sequence[Draws]) -> None:
    """Frame the part that the data constrain: past it, I is free by many units."""
    bounds = np.hstack([curve.interval(0.68) for curve in curves])
    width = bounds[1] - bounds[0]
    known = bounds[:, width <= max(1.5, np.quantile(width, 0.3))]
    low, high = min(known.min(), 0), max(known.max(), 0)
    margin = 0.25 * max(high - low, 0.2)
    ax.set(xlabel=REDSHIFT, ylabel=axis_label("I"), ylim=(low - margin, high + margin))
    ax.set_xlim(0, curves[0].z.max())


@dataclass(eq=False, repr=False)
class OmegaMScanDisplay(Display):
    """I(z), the Hubble diagram and the loss for each Ω_m, in three panels (Figs. 1, 2, 4, 5).

    Parameters
    ----------
    scan : OmegaMScan
        The fits.
    data : HubbleDiagram
        What they were fitted to.
    truth : astropy cosmology, optional
        Its I(z) is drawn dashed. By default ΛCDM's.
    """

    scan: OmegaMScan
    data: HubbleDiagram
    truth: Cosmology | None = None
    _n_panels, _size = 3, (6, 3)

    @classmethod
    def from_estimator(
        cls,
        estimator: Estimator,
        data: HubbleDiagram,
        *,
        omega_m: Sequence[float] = (0.2, 0.3, 0.4),
        truth: Cosmology | None = None,
        ax: Panels | None = None,
    ) -> Self:
        """Run :func:`~skcosmo.omega_m_scan` on ``data`` and plot it, into three Axes if given."""
        scan = omega_m_scan(estimator, data.X, data.y, cov=data.cov, omega_m=omega_m)
        return cls(scan, data, truth).plot(ax)

    def _draw(self, top: Axes, middle: Axes, bottom: Axes) -> None:
        scan, z = self.scan, redshift_grid(self.scan.estimators[0])
        curves, losses = [model.reconstruct(z, "I") for model in scan.estimators], scan.to_frame()
        n_bands = 2 if len(curves) <= 3 else 1  # more would hide each other
        bottom.plot(scan.omega_m, scan.loss, color="0.7", linewidth=0.8)
        for i, (value, loss, spread) in enumerate(losses.to_numpy()):
            label, is_last = _omega_label(value), i == len(curves) - 1
            draw_band(top, curves[i], color(i), label, named=is_last, n_bands=n_bands)
            magnitudes = scan.estimators[i].reconstruct(z, "m").median
            middle.plot(z, magnitudes, color=color(i), label=label)
            bottom.errorbar(value, loss, spread, fmt="o", color=color(i))
        label, expected = "ΛCDM", np.zeros(len(z))
        if self.truth is not None:
            label, expected = "truth", np.log(self.truth.de_density_scale(z)) / 3
        top.plot(z, expected, "--", color="black", label=label, zorder=4)
        mark_prior(top, z, prior_dominated(scan.best_estimator, curves[scan.loss.argmin()]))
        _frame_integral(top, curves)
        draw_data(middle, self.data)
        ylabel = f"{self.data.kind.capitalize()} [mag]"
        middle.set(xlabel=REDSHIFT, ylabel=ylabel, xlim=top.get_xlim())
        bottom.set(xlabel=r"$\Omega_m$", ylabel=r"Loss $\chi^2$, mean ± 1σ")
        bottom.ticklabel_format(useOffset=False)


@dataclass(eq=False, repr=False)
class DeltaLCDMDisplay(Display):
    """Δ_ΛCDM of some data, against its band from mocks, one panel per range (Figs. 6–9).

    Parameters
    ----------
    band : DataFrame
        From :func:`~skcosmo.validation.delta_lcdm_reference`.
    observed : sequence of float
        The data's Δ in each of the band's redshift ranges.
    error : float, default=0.14
        Where to place them, in mag.
    label : str
        The data's name.
    """

    band: pd.DataFrame
    observed: Sequence[float]
    error: float = 0.14
    label: str = "data"
    _size = 5, 3.2

    @classmethod
    def from_estimator(
        cls,
        estimator: Estimator,
        X: TableLike,
        band: pd.DataFrame,
        *,
        error: float = 0.14,
        label: str = "data",
        ax: Panels | None = None,
    ) -> Self:
        """Plot an ensemble's Δ over the redshifts X against ``band``, into ``ax`` if given."""
        ranges = band[["z_low", "z_high"]].drop_duplicates().itertuples(index=False)
        observed = [delta_lcdm(estimator, X, z_range=pair) for pair in ranges]
        return cls(band, observed, error, label).plot(ax)

    @property
    def _n_panels(self) -> int:  # type: ignore[override]
        return len(self.observed)

    def _draw(self, *axes: Axes) -> None:
        ranges = self.band.groupby(["z_low", "z_high"], sort=False)
        for ax, observed, ((low, high), rows) in zip(axes, self.observed, ranges, strict=True):
            ax.plot(rows["error"], rows["mean"], color=BLUE, label="ΛCDM mocks")
            for n, (percent, alpha) in enumerate(BANDS, 1):
                bounds = rows["mean"] - n * rows["std"], rows["mean"] + n * rows["std"]
                ax.fill_between(rows["error"], *bounds, **shading(BLUE, alpha, f"{percent}%"))
            ax.plot(self.error, observed, "*", color=ORANGE, markersize=12, label=plain(self.label))
            ax.set_title(f"{low:g} < $z$ ≤ {high:g}" if np.isfinite(high) else f"$z$ > {low:g}")
            ax.set(xlabel="Error of the mocks [mag]", ylabel=r"$\Delta_{\Lambda\mathrm{CDM}}$")


@dataclass(eq=False, repr=False)
class DistanceResponseDisplay(Display):
    """How much distances respond to I, against redshift and Ω_m (Fig. 10).

    Parameters
    ----------
    z_max : float, default=7
        The highest redshift.
    omega_m : sequence of float
        The matter densities.
    """

    z_max: float = 7
    omega_m: Sequence[float] = (0.1, 0.2, 0.3, 0.4, 0.5)

    @classmethod
    def from_estimator(cls, estimator: Estimator, *, ax: Panels | None = None) -> Self:
        """Plot the response across a fitted estimator's data, into ``ax`` if given."""
        return cls(fitted_step(estimator).redshift_range_[1]).plot(ax)

    def _draw(self, ax: Axes) -> None:
        z = np.linspace(0, self.z_max, 200)
        for i, value in enumerate(self.omega_m):
            ax.plot(z, distance_response(z, value), color=color(i), label=_omega_label(value))
        ylabel = r"$\delta y/\delta I$, with $y = H_0 D_M/c$"
        ax.set(xlabel=REDSHIFT, ylabel=ylabel, xlim=(0, self.z_max))
