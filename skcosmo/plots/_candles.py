"""Candles that may evolve: the supernovae's drift, the distance ladder, and the quasars."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .._checks import Array
from .._covariance import widened
from .._draws import Draws, draws_of
from .._estimators.wrappers import Estimator, fitted_step
from .._hubble_law import MAG
from .._likelihood import Undetermined
from ..datasets import Dataset, DistanceLadder, QuasarFluxes
from ..datasets._quasar_fluxes import PIVOT_LUMINOSITY, log_scale
from ._base import REDSHIFT, Display, Panels, axis_label, plain
from ._elements import Points, binned, draw_band, draw_points, mark_prior, redshift_grid
from ._magnitude import shade_sh0es
from ._palette import BLUE, CLOUD, ORANGE, Style


def _to_ratio(change: ArrayLike) -> Array:
    return np.exp(np.divide(change, MAG))


def _to_magnitude(ratio: ArrayLike) -> Array:
    return MAG * np.log(np.maximum(ratio, 1e-9))


def _draw_magnitude(ax: Axes, curve: Draws) -> None:
    draw_band(ax, curve, BLUE, plain(curve.assumption or "reconstruction"))
    mark_prior(ax, curve.z, curve.set_by_prior)
    ax.set(xlabel=REDSHIFT, ylabel=axis_label(curve.quantity))


@dataclass(eq=False, repr=False)
class DriftDisplay(Display):
    """M_B against redshift from a joint fit, or its change with η as a second scale.

    Parameters
    ----------
    curve : Draws
        Of ``"M_B"`` or ``"delta_M_B"``.
    today : float
        Its value at z = 0, in mag.
    layers : DataFrame, optional
        From ``layer_bins``, to draw beside M_B.
    """

    curve: Draws
    today: float
    layers: pd.DataFrame | None = None

    @classmethod
    def from_estimator(
        cls,
        estimator: Estimator,
        z: ArrayLike | None = None,
        *,
        layers: pd.DataFrame | None = None,
        change: bool = False,
        ax: Panels | None = None,
    ) -> Self:
        """Plot M_B(z), or its ``change`` if asked or the fit has no scale, into any ``ax``."""
        model = fitted_step(estimator, "universes_")
        name = "M_B" if "M_B" in model.parameters_ and not change else "delta_M_B"
        today = model.reconstruct([0.0], name).median.item()
        return cls(model.reconstruct(redshift_grid(model, z), name), today, layers).plot(ax)

    def _draw(self, ax: Axes) -> None:
        _draw_magnitude(ax, self.curve)
        ax.axhline(self.today, color="black", linestyle="--", linewidth=1, label="constant")
        ax.margins(x=0.01)
        if self.curve.quantity != "M_B":  # whose band has the error of M_B(0), which η has not
            scale = ax.secondary_yaxis("right", (_to_ratio, _to_magnitude))
            scale.set_ylabel(axis_label("eta"))
            return
        shade_sh0es(ax.axhspan)
        if self.layers is not None:
            z, magnitudes, errors = self.layers[["z", "M_B", "M_B_std"]].to_numpy().T
            draw_points(ax, Points(z, magnitudes, errors, "layers"))


@dataclass(eq=False, repr=False)
class LadderDisplay(Display):
    """M_B from the calibrators, and from the other supernovae at the fit's distances.

    Parameters
    ----------
    curve : Draws
        The fit's ``"M_B"``.
    calibrators, flow : tuple
        Redshifts, M_B and its errors in mag, and a label.
    """

    curve: Draws
    calibrators: Points
    flow: Points

    @classmethod
    def from_estimator(
        cls, estimator: Estimator, data: DistanceLadder, *, ax: Panels | None = None
    ) -> Self:
        """Plot a ladder and a fit to it, into ``ax`` if given."""
        model = fitted_step(estimator, "universes_")
        rungs, flow = data[data.is_calibrator], data[~data.is_calibrator]
        curve = model.reconstruct(np.geomspace(data.z.min(), data.z.max(), 400), "M_B")
        calibrators = Points(rungs.z, rungs.y, rungs.cov.errors, "calibrators")
        points = binned(flow, model.reconstruct(flow.z, "mu").mean)
        return cls(curve, calibrators, points._replace(label="Hubble flow, binned")).plot(ax)

    def _draw(self, ax: Axes) -> None:
        _draw_magnitude(ax, self.curve)
        z, magnitudes, errors, label = self.calibrators
        style: Style = {"fmt": "s", "markersize": 2.5, "linewidth": 0.5, "alpha": 0.6, "zorder": 1}
        ax.errorbar(z, magnitudes, errors, color=ORANGE, label=label, **style)
        draw_points(ax, self.flow)
        ax.set_xscale("log")


@dataclass(eq=False, repr=False)
class QuasarDisplay(Display):
    """The quasars' luminosity relation at the fit's distances, and its offset against redshift.

    Parameters
    ----------
    ultraviolet, x_ray : ndarray of shape (n,)
        log₁₀ of each quasar's luminosities, in erg/s/Hz.
    relation : (float, float)
        The slope and the intercept.
    offsets : tuple
        Redshifts, the binned offsets from that relation and their errors in dex, and a label.
    drift : Draws, optional
        The fitted offset.
    """

    ultraviolet: Array
    x_ray: Array
    relation: tuple[float, float]
    offsets: Points
    drift: Draws | None = None
    _n_panels, _size = 2, (6, 3.3)

    @classmethod
    def from_estimator(
        cls, estimator: Estimator, data: QuasarFluxes, *, ax: Panels | None = None
    ) -> Self:
        """Plot the quasars and a fit to them, into two Axes if given."""
        model = fitted_step(estimator, "universes_")
        columns = model.setup_.named.find(data).columns
        if missing := set(columns.values()) - set(model.parameters_):
            raise Undetermined(min(missing), "is not determined by this fit.")
        draws = {name: model.parameters_[column].to_numpy() for name, column in columns.items()}
        p = {name: np.median(values) for name, values in draws.items()}
        z = np.geomspace(data.z.min(), data.z.max(), 200)
        excess = 2 * np.log10(model.reconstruct(z, "D").median / np.log1p(z))
        area = np.interp(data.z, z, excess) - data.trend(data.z)
        ultraviolet, x_ray = data.log_uv + area, data.y + area
        rows = Dataset(data.z, x_ray, widened(data.cov, data.extra_variance(p)), name=data.name)
        offsets = binned(rows, p["intercept"] + p["slope"] * (ultraviolet - PIVOT_LUMINOSITY))
        drift = None
        if "drift" in draws:
            drift = draws_of(np.outer(draws["drift"], log_scale(z)), z, "drift", "dex")
        return cls(ultraviolet, x_ray, (p["slope"], p["intercept"]), offsets, drift).plot(ax)

    def _draw(self, top: Axes, bottom: Axes) -> None:
        (slope, intercept), ends = self.relation, np.quantile(self.ultraviolet, [0, 1])
        top.plot(self.ultraviolet, self.x_ray, ".", label="quasars", **CLOUD)
        line = intercept + slope * (ends - PIVOT_LUMINOSITY)
        top.plot(ends, line, color=BLUE, label=f"slope {slope:.3f}")
        top.set_xlabel(r"$\log_{10} L_\mathrm{UV}$ [erg/s/Hz]")
        top.set_ylabel(r"$\log_{10} L_\mathrm{X}$ [erg/s/Hz]")
        bottom.axhline(0, color="black", linestyle="--", linewidth=1, label="no drift")
        if self.drift is not None:
            draw_band(bottom, self.drift, BLUE, "fitted drift")
        draw_points(bottom, self.offsets)
        bottom.set(xlabel=REDSHIFT, ylabel="Offset from the relation [dex]")
