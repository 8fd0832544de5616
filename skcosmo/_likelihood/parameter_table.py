"""The table that users know as ``parameters_``."""

from typing import Any

import pandas as pd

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


def independent_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Drop the parameters that are functions of other columns."""
    return table.drop(columns=table.attrs.get(REDUNDANT, []), errors="ignore")
