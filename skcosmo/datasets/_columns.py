"""Choosing a table's columns by the field's usual names."""

import re
from collections.abc import Sequence
from typing import TypeAlias

from ._tables import Table

#: A column's name in any letter case, or its position counted from 0.
Column: TypeAlias = str | int | None
#: Patterns of normalised names, the preferred first. Two matches of one pattern are ambiguous.
Names: TypeAlias = Sequence[str]

HELIOCENTRIC = ("z(hel|helio|heliocentric)",)
REDSHIFT = ("zhd", "z|redshift|zcmb|zspec|zeff|zobs", *HELIOCENTRIC)
_STANDARDISED = "mb?(corr|corrected|std|standardi[sz]ed)"
_MODULUS = "mu|mush0es|muobs|dm|distmod|distancemodulus|modulus"
_APPARENT = "mb?|mag|magnitude|apparentmag(nitude)?"
MAGNITUDE = (_STANDARDISED, f"{_MODULUS}|{_APPARENT}")
#: In a table of light-curve fits, mB is the raw peak magnitude.
MAGNITUDE_BESIDE_LIGHT_CURVES = (_STANDARDISED, _MODULUS)
LIGHT_CURVE = ("x1|stretch|c|colou?r",)
RATE = ("hz?|hobs|hubble(rate|parameter)?",)
RATIO = ("value|val|measurement|mean|ratio",)
IDENTIFIER = ("cid", "snid", "name", "sn")
SURVEY = "idsurvey|survey"
_ERROR = "(err|error|errors|sigma|sig|std|unc|uncertainty)"


def normalise(name: str) -> str:
    """Drop case, punctuation and units: ``σ_H(z) [km/s/Mpc]`` becomes ``sigmah``."""
    name = re.sub(r"\[.*?\]|\(.*?\)", "", name).casefold()
    return re.sub(r"[^a-z0-9]", "", name.replace("μ", "mu").replace("σ", "sigma"))


def error_names(value: str, family: Names) -> Names:
    """Return the names that the error of column ``value`` may have, its own name's first."""
    stems = [normalise(value), f"({'|'.join(family)})"]
    own, related = (f"({_ERROR}|d|e|delta){s}|{s}{_ERROR}(diag|tot|total)?" for s in stems)
    return own, related, f"(tot|total)?{_ERROR}"


def matches(table: Table, pattern: str) -> list[int]:
    """Return the columns whose normalised name is ``pattern``."""
    return [i for i, name in enumerate(table.names or ()) if re.fullmatch(pattern, normalise(name))]


class AmbiguousColumn(ValueError):
    """Several columns could play one role."""

    def __init__(self, role: str, candidates: str) -> None:
        super().__init__(role, candidates)
        self.role, self.candidates = role, candidates

    def __str__(self) -> str:
        return f"the {self.role} could be {self.candidates}. {how_to_choose(self.role)}"


def find(table: Table, role: str, names: Names, chosen: Column = None) -> int | None:
    """Return the column that the user chose, or else the best named one, or None."""
    if isinstance(chosen, int):
        if not 0 <= chosen < len(table.columns):
            raise ValueError(f"there is no column {chosen} (from 0) among {len(table.columns)}.")
        return chosen
    if chosen is not None and chosen in (table.names or ()):
        return (table.names or []).index(chosen)
    for pattern in names if chosen is None else [normalise(chosen)]:
        found = matches(table, pattern)
        if len(found) > 1:
            raise AmbiguousColumn(role, " or ".join(table.label(index) for index in found))
        if found:
            return found[0]
    if chosen is not None:
        raise ValueError(f"there is no column {chosen!r}. {listing(table)}")
    return None


def listing(table: Table) -> str:
    """Say which columns the file has."""
    if not table.names:
        return f"The file has no header and {len(table.columns)} columns."
    return f"The columns are {', '.join(map(repr, table.names))}."


def how_to_choose(role: str) -> str:
    """Say how to name a column, in Python and on the command line."""
    return f"Name it with {role}= (--{role}-column on the command line)."
