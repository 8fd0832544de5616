"""Which parameters a set of probes determines, where they start, and how they are reported."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._hubble_law import C_LIGHT, hubble_law, is_distance_modulus
from ..datasets import BAO, Chronometers, GaussianPrior, HubbleDiagram
from . import formulas
from .history import MISSING, History, Undetermined

_REPORTED = {
    "H0": lambda history: np.exp(history.parameter("log_H0")),
    "M_B": formulas.absolute_magnitude,
    "r_d": lambda history: np.exp(formulas.log_sound_horizon(history)),
}


def starting_values(
    probes: Sequence[Any], fixed: Mapping[str, float], steps: tuple[float, ...]
) -> dict[str, float]:
    """Return a first guess at each parameter that the probes determine and that is not fixed."""
    kinds: Any = HubbleDiagram, Chronometers, BAO, GaussianPrior
    hubble, rates, bao, priors = ([p for p in probes if isinstance(p, kind)] for kind in kinds)
    start: dict[str, float] = {}
    if len(hubble) > 1:
        raise ValueError("A fit takes one Hubble diagram. Join several with concatenate.")
    if hubble:
        data = hubble[0]
        start["offset"] = np.average(data.y - hubble_law(data.z), weights=data.cov.errors**-2)
        if "offset" in fixed and 20 < start["offset"] < 28:
            raise ValueError("fit_intercept=False needs distance moduli, but y holds magnitudes.")
    if rates:
        data = rates[0]
        today = np.average(abs(data.y) / (1 + data.z), weights=data.cov.errors**-2)
        start["log_H0"] = np.log(max(today, 1e-6))
    if bao:
        start["log_rd"] = np.log(1e4 / C_LIGHT)
    for prior in priors:
        start.setdefault("log_H0", np.log(70))
        if prior.parameter == "r_d" and not bao:
            raise ValueError(f"A prior on r_d {MISSING['log_rd']}")
        if prior.parameter == "M_B" and (not hubble or hubble[0].kind == "distance modulus"):
            raise ValueError("A prior on M_B needs apparent magnitudes, not distance moduli.")
    if "omega_k" not in fixed:
        if not bao and not (hubble and rates):
            raise ValueError(
                "Curvature shows only in distances against expansion rates. To fit it, add BAO, "
                "or use supernovae together with chronometers."
            )
        start["omega_k"] = 0.0
    if steps:
        if not hubble:
            raise ValueError("Steps in M_B need a Hubble diagram.")
        counts = np.bincount(np.searchsorted(steps, hubble[0].z, "right"), minlength=len(steps) + 1)
        if not counts.all():
            edges, empty = (0, *steps, np.inf), counts.argmin()
            raise ValueError(f"The bin from z = {edges[empty]:g} to {edges[empty + 1]:g} is empty.")
        start |= {formulas.step_name(z): 0.0 for z in steps}
    return {name: value for name, value in start.items() if name not in fixed}


class ParameterDraws(pd.DataFrame):
    """A DataFrame that, asked for a parameter that it lacks, names the missing probe."""

    def __getitem__(self, key: Any) -> Any:
        for name in key if isinstance(key, list) else [key]:
            if isinstance(name, str) and name in self.attrs and name not in self.columns:
                raise KeyError(f"{name} {self.attrs[name]}")
        return super().__getitem__(key)


def report(history: History, free: Sequence[str]) -> pd.DataFrame:
    """Tabulate the draws of what the data determine."""
    columns, missing = {}, {}
    for name, compute in _REPORTED.items():
        try:
            columns[name] = compute(history)[:, 0]
        except Undetermined as error:
            missing[name] = str(error)
    if "offset" in history.parameters and is_distance_modulus(history.parameter("offset").mean()):
        missing["M_B"] = "needs apparent magnitudes. Distance moduli give only mu_offset."
        offset = columns.pop("M_B", None)
        if offset is not None and "offset" in free:
            columns["mu_offset"] = offset
    if "log_H0" not in free and columns.pop("H0", None) is not None:
        missing["H0"] = "was given, not fitted."
    for name in ("omega_k", *map(formulas.step_name, history.steps)):
        if name in free:
            columns[name] = history.parameter(name)[:, 0]
    table = ParameterDraws(columns, index=range(len(history)))
    table.attrs = missing
    return table
