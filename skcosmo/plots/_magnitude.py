"""Paper 2's figures of M_B."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .._checks import Array
from .._estimators.wrappers import Estimator, fitted_step
from .._inference.magnitude import PAPER_EDGES
from ..datasets import load_published_magnitudes
from ._base import REDSHIFT, Display, Panels, axis_label, plain
from ._elements import BANDS
from ._palette import BLUE, GREY, ORANGE, PURPLE, Style, color, shading

_M_B = axis_label("M_B")
_WHISKER: Style = {"fmt": "o", "markersize": 4, "capsize": 2}


def _intervals(inference: Estimator) -> dict[int, tuple[float, float]]:
    return {percent: inference.interval(percent / 100) for percent, _ in BANDS}


def shade_sh0es(span: Callable[..., object]) -> None:
    """Mark SH0ES's M_B with an Axes' ``axhspan`` or ``axvspan``."""
    local = load_published_magnitudes().set_index("reference").loc["SH0ES"]
    bounds = local["M_B"] - local["minus"], local["M_B"] + local["plus"]
    span(*bounds, **shading(PURPLE, 0.35, "SH0ES + Pantheon, 68%"))


@dataclass(eq=False, repr=False)
class PosteriorDisplay(Display):
    """The posterior of M_B, for several numbers of draws (Fig. 5).

    Parameters
    ----------
    densities : mapping of str to Series
        Each label's density in 1/mag, against M_B in mag. The last is shaded.
    intervals : mapping of int to (float, float)
        Each percentage's interval, in mag.
    """

    densities: Mapping[str, pd.Series]
    intervals: Mapping[int, tuple[float, float]]

    @classmethod
    def from_estimator(
        cls, inference: Estimator, n_draws: Sequence[int] = (), *, ax: Panels | None = None
    ) -> Self:
        """Plot the posterior, and those from only ``n_draws`` draws, into ``ax`` if given."""
        inference = fitted_step(inference, "layer_bins")
        densities = {f"{n} draws": inference.posterior(n) for n in n_draws}
        mean, std = inference.absolute_magnitude_, inference.absolute_magnitude_std_
        densities[f"all draws: {mean:.3f} ± {std:.3f}".replace("-", "−")] = inference.posterior()
        return cls(densities, _intervals(inference)).plot(ax)

    def _draw(self, ax: Axes) -> None:
        for i, (label, density) in enumerate(self.densities.items(), 1):
            shade, linestyle = (BLUE, "-") if i == len(self.densities) else (color(i), "--")
            ax.plot(density, color=shade, linestyle=linestyle, label=plain(label))
        for (percent, (low, high)), (_, alpha) in zip(self.intervals.items(), BANDS, strict=False):
            inside = density.loc[low:high]
            ax.fill_between(inside.index, inside, **shading(BLUE, alpha, f"{percent}%"))
        ax.set_xlim(density.index[density > 1e-4 * density.max()][[0, -1]])
        shade_sh0es(ax.axvspan)
        ax.set(xlabel=_M_B, ylabel="Posterior density [1/mag]", ylim=(0, None))


@dataclass(eq=False, repr=False)
class WhiskerDisplay(Display):
    """M_B beside the published values and SH0ES (Fig. 6).

    Parameters
    ----------
    mean : float
        M_B in mag.
    interval : (float, float)
        Its 68% interval.
    label : str
        Its row's name.
    """

    mean: float
    interval: tuple[float, float]
    label: str = "This fit"
    _size = 8, 6

    @classmethod
    def from_estimator(
        cls, inference: Estimator, *, label: str = "This fit", ax: Panels | None = None
    ) -> Self:
        """Plot M_B of an inference or a joint ensemble under a ``label``, into ``ax`` if given."""
        model = fitted_step(inference)
        if hasattr(model, "absolute_magnitude_"):
            return cls(model.absolute_magnitude_, model.interval(), label).plot(ax)
        draws = fitted_step(model, "universes_").parameters_["M_B"]
        if len(draws) == 1:
            raise ValueError("A whisker needs draws. Wrap the model in BootstrapRegressor.")
        median, lower, upper = draws.quantile([0.5, 0.16, 0.84])
        return cls(median, (lower, upper), label).plot(ax)

    def _draw(self, ax: Axes) -> None:
        table = load_published_magnitudes().query("reference != 'SH0ES'")
        n, errors = len(table), table[["minus", "plus"]].T
        ax.errorbar(
            table["M_B"], range(n), xerr=errors, color=GREY, label="published, 68%", **_WHISKER
        )
        sides = abs(np.reshape(self.interval, (2, 1)) - self.mean)
        ax.errorbar(self.mean, n, xerr=sides, color=BLUE, **_WHISKER)
        ax.axvspan(*self.interval, **shading(BLUE, 0.15, f"{plain(self.label)}, 68%"))
        shade_sh0es(ax.axvspan)
        names = (table["reference"] + ": " + table["data"]).str.replace("r_d", "$r_d$")
        ax.set_yticks(np.arange(n + 1), [*names, plain(self.label)], fontsize="small")
        ax.set(xlabel=_M_B, ylim=(n + 1, -1))


@dataclass(eq=False, repr=False)
class MagnitudeBinsDisplay(Display):
    """M_B against redshift, in layers or cumulative bins (Figs. 7 and 9).

    Parameters
    ----------
    bins : DataFrame
        From ``layer_bins`` or ``cumulative_bins``.
    intervals : mapping of int to (float, float)
        Each percentage's interval of the overall M_B, in mag.
    cumulative : bool, default=False
        Which of the two ``bins`` is.
    truth : callable, optional
        The true M_B in mag, as a function of z.
    """

    bins: pd.DataFrame
    intervals: Mapping[int, tuple[float, float]]
    cumulative: bool = False
    truth: Callable[[Array], Array] | None = None

    @classmethod
    def from_estimator(
        cls,
        inference: Estimator,
        edges: ArrayLike = PAPER_EDGES,
        *,
        cumulative: bool = False,
        truth: Callable[[Array], Array] | None = None,
        ax: Panels | None = None,
    ) -> Self:
        """Plot the layers between ``edges``, or the cumulative bins, into ``ax`` if given."""
        inference = fitted_step(inference, "layer_bins")
        bins = inference.cumulative_bins() if cumulative else inference.layer_bins(edges)
        return cls(bins, _intervals(inference), cumulative, truth).plot(ax)

    def _draw(self, ax: Axes) -> None:
        bins, kind = self.bins, "cumulative bins" if self.cumulative else "layers"
        errors = bins[["lower", "upper"]].sub(bins["M_B"], axis=0).abs().T
        ax.errorbar(bins["z"], bins["M_B"], errors, color="black", label=f"{kind}, 68%", **_WHISKER)
        for (percent, bounds), alpha in zip(self.intervals.items(), (0.25, 0.12), strict=False):
            ax.axhspan(*bounds, **shading(BLUE, alpha, f"all redshifts, {percent}%"))
        shade_sh0es(ax.axhspan)
        z = np.linspace(0, 1.1 * bins["z"].max(), 400)
        if self.truth is not None:
            ax.plot(z, self.truth(z) + 0 * z, "--", color=ORANGE, label="truth")
        xlabel = r"Highest redshift $z_\mathrm{max}$" if self.cumulative else REDSHIFT
        ax.set(xlabel=xlabel, ylabel=_M_B, xlim=z[[0, -1]])
