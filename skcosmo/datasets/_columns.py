"""Choosing a table's columns by the field's usual names."""

import re
from collections.abc import Sequence

import numpy as np

from ._bad_file import BadFile
from ._tables import BRACKETS, MARKUP, Table, parse_unit

#: A column's name in any letter case, or its position counted from 0.
type Column = str | int | None
#: Patterns of normalised names, the preferred first. Two matches of one pattern are ambiguous.
type Names = Sequence[str]

HELIOCENTRIC = "(z|redshift)(hel|helio|heliocentric|sun)|heliocentric(z|redshift)"
_FRAME = "(cmb|cosmo|pv|flow|hubble|final)?(corr|corrected)?"
REDSHIFT = ("zhd", f"(z|redshift){_FRAME}|redshiftz|cmbredshift|zspec|zeff|zobs")
_STANDARDISED = "mb?(corr|corrected|std|standardi[sz]ed|eff|effective)"
_MODULUS = "mu|mush0es|muobs|mucorr|mucorrected|distmod|distancemodulus|modulus|mudif"
_APPARENT = "mb?|mag|magnitude|apparentmag(nitude)?"
LIGHT_CURVE = "x1|stretch|c|colou?r|sbv|(d|delta)?m15b?"
RATE = ("(hz?|hobs|hubble(rate|parameter)?(hz?)?)(1z)?",)
RATIO = ("value|val|measurement|mean|ratio",)
IDENTIFIER = ("cid", "snid", "name", "sn")
SURVEY = "idsurvey|survey"
_DEVIATION = "(1sigma(?=[eu]))?(errors|error|err|sigma|sig|std|uncertainty|unc)"
ERROR = f"({_DEVIATION}(2|sq|squared)?|variance|var)"
VARIANCE = "^var|variance|var$|(err|sig)[a-z]*(2|sq|squared)[a-z]*$"
#: What marks an upper and a lower error, in a quoted name as it is written. CDS has E_ and e_.
SIDES = (
    r"(?i)plus|upper|(up|hi|high|pos|max)(?![a-z])|(_|err)[pu]'|\+(?!-)|(?-i:'E_)",
    r"(?i)minus|lower|(down|dn|lo|low|neg|min)(?![a-z])|(_|err)[dlm]'|['^_]-|(?<!\+)-'|(?-i:'e_)",
)
SYSTEMATIC, STATISTICAL, FINAL = "syst?|systematics?", "stat|statistical", "renorm|final|tot|total"
#: What brackets may hold that changes nothing, as in D_M(z_eff).
_REMARK = re.compile(r" *(z[\W_]*(eff|d|drag)?\W*|1σ|68%|AB|BAO) *")
_SPELLED = str.maketrans({"μ": "mu", "σ": "sigma", "ρ": "rho", "²": "2", "₈": "8"})


def normalise(name: str) -> str:
    """Drop case, punctuation and units: ``σ_H(z) [km/s/Mpc]`` becomes ``sigmah``.

    Brackets that hold anything else stay part of the name, as in ``z (CMB)`` and ``H(z)/(1+z)``.
    """

    def unless_unit(brackets: re.Match[str]) -> str:
        text = brackets[0][1:-1]
        return "" if _REMARK.fullmatch(text) or parse_unit(text) else text

    name = re.sub(rf"{MARKUP}|±.*?(?=[\[(]|$)", "", name)
    return re.sub(r"[^a-z0-9]", "", BRACKETS.sub(unless_unit, name).casefold().translate(_SPELLED))


def name_of(table: Table, index: int) -> str:
    """Return a column's normalised name, which is empty without a header."""
    return normalise(table.names[index]) if table.names else ""


def magnitude_names(has_light_curves: bool, dm_is_error: bool) -> Names:
    """Return the magnitudes' names. Beside light-curve fits, mB is the raw peak magnitude."""
    moduli = _MODULUS if dm_is_error else f"dm|{_MODULUS}"
    return _STANDARDISED, moduli if has_light_curves else f"{moduli}|{_APPARENT}"


def error_of(stem: str) -> str:
    """Return the pattern of the errors of columns that match ``stem``."""
    return f"(({ERROR}|d|e|delta)({stem})2?|({stem}){ERROR})"


def error_names(*stems: str) -> Names:
    """Return the names of an error: that of each stem in turn and then a bare one, totals first."""
    totals, others = f"({FINAL})", f"(diag|{STATISTICAL})?"
    named = [error_of(stem) + ending for stem in stems for ending in (totals, others)]
    return *named, f"{totals}{ERROR}|{ERROR}{totals}", f"{others}{ERROR}{others}|{STATISTICAL}"


def matches(table: Table, pattern: str) -> list[int]:
    """Return the columns whose normalised name is ``pattern``."""
    return [i for i, name in enumerate(table.names or ()) if re.fullmatch(pattern, normalise(name))]


class UnclearColumn(BadFile):
    """No column plays a role, or else several ``candidates`` could."""

    def __init__(self, role: str, table: Table, candidates: Sequence[int] = ()) -> None:
        cause = f"found no {role} column. {listing(table)}"
        if candidates:
            cause = f"the {role} could be {' or '.join(map(table.label, candidates))}."
        if role in ("redshift", "value", "error"):
            super().__init__(f"{cause} Name it with", role)
        else:
            super().__init__(f"{cause} The file must have exactly one.")


def find(table: Table, role: str, names: Names, chosen: Column = None) -> int | None:
    """Return the column that the user chose, or else the best named one, or None."""
    if isinstance(chosen, int | np.integer):
        if not 0 <= chosen < len(table.columns):
            raise ValueError(f"there is no column {chosen} (from 0) among {len(table.columns)}.")
        return int(chosen)
    if chosen is not None and chosen in (table.names or ()):
        return (table.names or []).index(chosen)
    for pattern in names if chosen is None else [normalise(chosen)]:
        found = matches(table, pattern)
        found = [index for index in found if table.is_numeric(index)] or found
        if len(found) > 1:
            raise UnclearColumn(role, table, found)
        if found:
            return found[0]
    if chosen is not None:
        raise ValueError(f"there is no column {chosen!r}. {listing(table)}")
    return None


def listing(table: Table) -> str:
    """Say which columns the file has."""
    if not table.names:
        return f"The file has no header and {len(table.columns)} columns."
    return f"The columns are {', '.join(repr(name) for name in table.names if name)}."
