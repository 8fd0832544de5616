"""A table of parameters that rounds itself to its errors, for a terminal, a notebook and LaTeX."""

import re
from typing import Any, Self

import numpy as np
import pandas as pd

from ._checks import Array
from ._draws import PRIOR_NOTE, SET_BY_PRIOR, quantile_columns, with_stars
from ._likelihood.parameter_table import LABELS, UNITS

CONFLICT_NOTE = "The data disagree, so these errors do not hold."
_LATEX_ESCAPES = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}


def decimals_for(error: float) -> int:
    """Return the number of decimals that shows two digits of an error."""
    return max(1 - int(np.floor(np.log10(error))), 0) if 0 < error < np.inf else 4


def with_errors(
    median: float, lower: float, upper: float, n_draws: int, latex: bool = False
) -> str:
    """Write a value and its interval, as ± where the sides are alike or differ by chance."""
    above, below = upper - median, median - lower
    if not np.isfinite([above, below]).all():
        return f"${median:.5g}$" if latex else f"{median:.5g}"
    value, plus, minus, both = (
        f"{number:.{decimals_for(min(above, below))}f}"
        for number in (median, above, below, (above + below) / 2)
    )
    by_chance = 2.8 / np.sqrt(n_draws)  # for a Gaussian, once in a hundred
    if abs(above - below) < np.clip(by_chance, 0.1, 0.2) * (above + below):
        return rf"${value} \pm {both}$" if latex else f"{value} ± {both}"
    return rf"${value}^{{+{plus}}}_{{-{minus}}}$" if latex else f"{value} +{plus} -{minus}"


def latex_text(text: str) -> str:
    """Keep a user's text from being read as LaTeX."""
    return re.sub(r"[\\~^&%$#_{}]", lambda c: _LATEX_ESCAPES.get(c[0], "\\" + c[0]), str(text))


class Summary(pd.DataFrame):
    """A DataFrame of medians and intervals. Anything that is cut from it is a plain one."""

    @classmethod
    def of(
        cls,
        draws: pd.DataFrame,
        has_conflict: bool,
        assumption: str = "",
        share: Array | None = None,
    ) -> Self:
        """Summarise a table like ``parameters_``."""
        table = pd.DataFrame(quantile_columns(draws.to_numpy(float), share))
        table.iloc[(draws.nunique() == 1).to_numpy(), 1:] = np.nan  # no spread is no interval
        table["unit"] = [draws.attrs[UNITS].get(name, "") for name in draws]
        summary = cls(table.set_axis(pd.Index(draws.columns, name="parameter")))
        notes = [CONFLICT_NOTE] if has_conflict else []
        if assumption:
            notes.append(f"With {assumption}.")
        if summary._is_marked.any():
            notes.append(PRIOR_NOTE)
        summary.attrs = {LABELS: draws.attrs[LABELS], "notes": notes, "n_draws": len(draws)}
        return summary

    def _rounded(self, latex: bool = False) -> pd.DataFrame:
        n_draws, columns = self.attrs["n_draws"], {}
        for level in (68, 95):
            rows = self[["median", f"lower_{level}", f"upper_{level}"]].to_numpy()
            columns[f"{level}%"] = [with_errors(m, low, up, n_draws, latex) for m, low, up in rows]
        if self["lower_68"].isna().all():
            columns = {"best fit": columns["68%"]}
        table = pd.DataFrame({**columns, "unit": self["unit"]}, index=self.index.rename(None))
        return with_stars(table, self._is_marked)

    @property
    def _is_marked(self) -> Array:
        return np.asarray(self.get("prior_share", 0)) > SET_BY_PRIOR

    def __repr__(self) -> str:
        if not len(self):
            return "These data determine no parameter."
        return self._rounded().to_string() + self._footnote("\n{}")

    def _footnote(self, form: str) -> str:
        return "".join(map(form.format, self.attrs["notes"]))

    def _repr_html_(self) -> str:
        return self._rounded().to_html() + self._footnote("<p>{}</p>")

    def to_latex(self, *arguments: Any, **options: Any) -> str | None:
        """Write a ``tabular`` with the parameters' symbols and any notes. Takes pandas' options."""
        table = self._rounded(latex=True).rename(columns=latex_text)
        table["unit"] = table["unit"].map(latex_text)
        table.index = [self.attrs[LABELS].get(name) or latex_text(name) for name in table.index]
        for note in self.attrs["notes"]:
            in_math = note.replace("H₀", "$H_0$").replace("Ω_m", r"$\Omega_m$")
            table.loc[rf"\rlap{{\footnotesize {in_math}}}"] = ""  # which widens no column
        return table.to_latex(*arguments, **{**options, "escape": False})
