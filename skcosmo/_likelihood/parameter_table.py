"""The table that users know as ``parameters_``."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from .._cosmology.parameters import DERIVED, M_B, MU_OFFSET, Derived, Parameter
from .degeneracy import Undetermined
from .universes import Universes

#: The keys of the table's ``attrs``: why each absent parameter is absent, each column's label in
#: a figure, its unit, and the columns that follow from the others.
MISSING, LABELS, UNITS, REDUNDANT = "missing", "labels", "units", "redundant"


class ParameterTable(pd.DataFrame):
    """A DataFrame that, asked for a parameter that it lacks, names the missing probe."""

    def __getitem__(self, key: Any) -> Any:
        missing = self.attrs.get(MISSING, {})
        for name in key if isinstance(key, list) else [key]:
            if isinstance(name, str) and name in missing and name not in self.columns:
                raise KeyError(f"{name} {missing[name]}")
        return super().__getitem__(key)


def labelled(table: pd.DataFrame, parameters: Mapping[str, Parameter | Derived]) -> pd.DataFrame:
    """Note each column's label and unit in a table."""
    table.attrs[LABELS] = {name: parameters[name].label for name in table}
    table.attrs[UNITS] = {name: parameters[name].unit for name in table}
    return table


def tabulate(universes: Universes) -> pd.DataFrame:
    """Return the draws of every parameter that the data determine."""
    degeneracy, parameters = universes.degeneracy, universes.space.parameters
    columns, missing, redundant = {}, {}, []
    for name in sorted(parameters, key=lambda name: name != "H0"):
        if name not in degeneracy.space.free:
            missing[name] = "was given, not fitted."
        elif degeneracy.is_determined(name):
            columns[name] = universes.inputs[name]
        else:
            missing[name] = degeneracy.remedy([name])
    if universes.space.candles.zero_point == MU_OFFSET.name:
        missing[M_B.name] = "needs apparent magnitudes. Distance moduli give only mu_offset."
    for name, derived in DERIVED.items():
        if name in parameters or not derived.is_reported:
            continue
        if unused := degeneracy.unused.intersection(derived.follows_from) - {"H0"}:
            missing[name] = degeneracy.remedy(sorted(unused))
        elif name == "omega_m_h2" and "omega_m" in degeneracy.space.fixed:
            missing[name] = "needs Ω_m, which was given, not fitted."
        else:
            try:
                columns[name] = universes.parameter(name)
            except Undetermined as error:
                missing[name] = error.remedy
        if set(derived.follows_from) <= {*columns, *degeneracy.space.fixed} and name != "r_d":
            redundant.append(name)
    table = ParameterTable(columns, index=range(len(universes)))
    table.attrs = {MISSING: missing, REDUNDANT: redundant}
    return labelled(table, {**DERIVED, **parameters})


def independent_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Drop the parameters that are functions of other columns."""
    return table.drop(columns=table.attrs.get(REDUNDANT, []), errors="ignore")
