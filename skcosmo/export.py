"""Handing a fit on: to astropy, to getdist, and as a table to any other code."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ._checks import require, require_count
from ._cosmology.astropy_universe import Cosmology
from ._cosmology.grid import even_redshifts
from ._cosmology.models import NAMED_MODELS
from ._cosmology.parameters import M_B
from ._cosmology.universe import QUANTITIES
from ._draws import Draws
from ._ensembles import EnsembleRegressor
from ._estimators.wrappers import Estimator, final_step, fitted_step
from ._inference import AbsoluteMagnitudeInference
from ._likelihood import Undetermined, Universes
from ._likelihood.parameter_table import LABELS, REDUNDANT, UNITS
from ._likelihood.universes import Known
from ._units import as_floats
lazy from ._cosmology.as_astropy import cosmology_of

__all__ = ["background", "to_astropy", "to_getdist"]

_BACKGROUND = "E", "H", "D_M", "d_A", "d_L", "lookback_time", "q", "f_DE", "w"
_N_ROWS, _N_KNOTS = 500, 4000


def background(
    estimator: Estimator,
    z: ArrayLike | None = None,
    *,
    draw: int | None = None,
    omega_m: ArrayLike | None = None,
    absolute_magnitude: ArrayLike | None = None,
    H0: ArrayLike | None = None,
) -> pd.DataFrame:
    """Tabulate one universe of a fit, so that the columns agree with each other.

    Parameters
    ----------
    estimator : fitted estimator
        Any of ours, also inside a Pipeline or search.
    z : array-like of shape (n,), optional
        By default 500 redshifts, even in ln(1 + z), from 0 to the last data, or with the CMB or BBN
        to 1200.
    draw : int, optional
        A row of ``parameters_`` and of ``reconstruct``. By default the best fit.
    omega_m, absolute_magnitude, H0 : float or array-like of shape (n_draws,), optional
        What the fit lacks, as for ``reconstruct``: Ω_m, and M_B in mag or H₀ in km/s/Mpc.

    Returns
    -------
    DataFrame
        ``z``, the scale factor ``a``, and whatever the fit determines of: ``E``; ``H`` in km/s/Mpc;
        ``D_M``, ``d_A`` and ``d_L`` in Mpc; ``lookback_time`` in Gyr; ``q``, ``f_DE`` and ``w``.
        Its ``attrs`` have the ``units`` and any ``assumption``.
    """
    universe = _one_universe(estimator, draw, Known(omega_m, absolute_magnitude, H0))
    space = universe.space
    if z is None:
        last = space.whole_grid.z[-1] if space.is_early else space.grid.last_data
        z = even_redshifts(last, _N_ROWS)
    else:
        z = as_floats(z).ravel()  # how far they may reach is for the fit's grid to say
        require(z >= 0, z, "Redshifts", "at least 0")
    curves = {}
    for name in _BACKGROUND:
        with suppress(Undetermined):
            curves[name] = universe.reconstruct(z, name)
    table = pd.DataFrame({"z": z, "a": 1 / (1 + z)} | {k: c.samples[0] for k, c in curves.items()})
    assumption = max((curve.assumption for curve in curves.values()), key=len, default="")
    table.attrs = {UNITS: {k: QUANTITIES[k].unit for k in curves}, "assumption": assumption}
    return table


def to_astropy(
    estimator: Estimator,
    *,
    draw: int | None = None,
    omega_m: ArrayLike | None = None,
    absolute_magnitude: ArrayLike | None = None,
    H0: ArrayLike | None = None,
) -> Cosmology:
    """Turn the best fit, or one draw, into an astropy cosmology with the same distances.

    ΛCDM, wCDM and w₀w_a become astropy's own classes. Any other has its dark-energy density as a
    table. A free curve's is constant beyond the last data, which ages then rest on.

    Parameters
    ----------
    estimator, draw, omega_m, absolute_magnitude, H0
        As for :func:`background`. astropy needs H₀ and Ω_m, so pass those that the fit lacks. A
        free curve's distances do not depend on that Ω_m.

    Returns
    -------
    astropy.cosmology.FLRW
        With the CMB or BBN it has their radiation, and its ``Om0`` leaves out the massive neutrino.
    """
    universe = _one_universe(estimator, draw, Known(omega_m, absolute_magnitude, H0))
    space, values = universe.space, {"radiation": 0.0, **universe.as_universe().values}
    ends_with_data = space.model.has_curve and not space.is_early
    last = space.grid.last_data if ends_with_data else space.whole_grid.z[-1]
    z = even_redshifts(last, _N_KNOTS)
    try:
        values["H0"] = universe.reconstruct(np.zeros(1), "H").samples.item()
        density = universe.reconstruct(z, "f_DE")
    except Undetermined:
        raise ValueError(
            "astropy needs H0 and omega_m. Pass what is not among the fit's parameters_, as H0= "
            "(or absolute_magnitude=) and omega_m=."
        ) from None
    values["omega_m"] = universe.matter_density().item()
    assumed = [density.assumption] if density.assumption else []
    if ends_with_data:
        assumed.append(f"a constant density beyond z = {last:.3g}")
    about = {"name": "skcosmo", "meta": {"assumption": " and ".join(assumed)}}
    formula = getattr(space.model, "density", None) if omega_m is None else None
    for name, model in NAMED_MODELS.items():
        if formula is model.density:
            of_model = {parameter.name: values[parameter.name] for parameter in model.parameters}
            return cosmology_of(name, values, **of_model, **about)
    return cosmology_of(None, values, redshifts=z, densities=density.samples[0], **about)


def to_getdist(estimator: Estimator, *curves: Draws) -> Any:
    """Give the draws of the parameters to getdist, with their symbols and bounds.

    Parameters
    ----------
    estimator : fitted ensemble or AbsoluteMagnitudeInference
        Also inside a Pipeline or search.
    *curves : Draws
        From an ensemble's ``reconstruct``. Each redshift becomes a parameter, such as ``w_0_3`` for
        w(0.3). Its label gets a star if the prior sets it.

    Returns
    -------
    getdist.MCSamples
        In the units of ``parameters_``. A name's spaces and signs become underscores.
    """
    from getdist import MCSamples  # optional: a lazy import would make help() need it

    model = _fitted(estimator)
    if isinstance(model, AbsoluteMagnitudeInference):
        table, symbols, bounds = pd.DataFrame({M_B.name: model.samples_}), {M_B.name: M_B.label}, {}
    else:
        table = model.parameters_.copy()
        symbols, bounds = dict(table.attrs[LABELS]), _bounds(model.universes_)
    for curve in curves:
        if len(curve.samples) != len(table):
            raise ValueError(
                f"The draws of {curve.quantity} are not those of this fit's parameters."
            )
        for z, draws, is_marked in zip(curve.z, curve.samples.T, curve.set_by_prior, strict=True):
            table[name := f"{curve.quantity}({z:g})"] = draws
            symbols[name] = f"{name}$^*$" if is_marked else name
    if table.empty or (table.nunique() == 1).all():
        raise ValueError(
            "There are no draws to give. Fit an ensemble, and pass curves if its data determine "
            "no parameter."
        )
    names = [re.sub(r"\W+", "_", str(column)).strip("_") for column in table]
    labels = [
        symbol[1:-1] if re.fullmatch(r"\$[^$]*\$", symbol) else _as_mathematics(symbol)
        for symbol in (symbols.get(column) or str(column) for column in table)
    ]
    derived = table.attrs.get(REDUNDANT, ())
    return MCSamples(
        samples=table.to_numpy(float),
        names=[f"{n}*" if c in derived else n for n, c in zip(names, table, strict=True)],
        labels=labels,
        ranges={n: bounds[c] for n, c in zip(names, table, strict=True) if c in bounds},
        sampler="uncorrelated",
    )


def _as_mathematics(text: str) -> str:
    """Write a label that has words in it as getdist wants it, with no dollars around."""
    pieces = re.split(r"\$([^$]*)\$", text)  # words, then mathematics, in turn
    for index in range(0, len(pieces), 2):
        words = re.sub(r"[ _%{}]", r"\\\g<0>", re.sub(r"[\\^~#&$!]", " ", pieces[index]))
        pieces[index] = rf"\mathrm{{{words}}}" if words else ""
    return "".join(pieces)


def _bounds(universes: Universes) -> dict[str, list[float | None]]:
    bounds = {}
    for name, parameter in universes.space.parameters.items():
        low, high = parameter.bounds
        low = max(low, 0) if parameter.squared else low
        bounds[name] = [bound if np.isfinite(bound) else None for bound in (low, high)]
    return bounds


def _fitted(estimator: Estimator) -> Estimator:
    model = fitted_step(estimator)
    is_inference = isinstance(model, AbsoluteMagnitudeInference)
    return model if is_inference else fitted_step(model, "universes_")


def _one_universe(estimator: Estimator, draw: int | None, known: Known) -> Universes:
    model = _fitted(estimator)
    if isinstance(model, AbsoluteMagnitudeInference):
        if known.absolute_magnitude is not None or known.H0 is not None:
            raise ValueError("This fit determines M_B, and so H0. Leave them out.")
        magnitude = model.absolute_magnitude_ if draw is None else model.paired_magnitudes_
        return _one_universe(model.estimator_, draw, known._replace(absolute_magnitude=magnitude))
    if draw is None:
        if known.n_draws > 1:
            raise ValueError("The best fit takes one number for each of what you know. Pass draw=.")
        best = final_step(model.estimator_) if isinstance(model, EnsembleRegressor) else model
        return best.universes_.given(known)
    require_count(draw, "draw", 0, len(model.universes_) - 1)
    return model.universes_.given(known).only(draw)
