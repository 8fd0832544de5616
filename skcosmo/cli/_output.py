"""Printing a command's results, and writing them to a folder."""

import json
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
lazy from matplotlib import pyplot as plt

from .. import __version__
from .._draws import PRIOR_NOTE, Draws
from .._files import staged
from ..datasets import Dataset
from ..datasets._standard_probes import ParameterProbe

# These import torch, which bad input should not wait for.
lazy from .._estimators.base import RedshiftEstimator
lazy from .._fitting.tension import describe_conflict
lazy from .._summary import CONFLICT_NOTE
lazy from ..validation import SignificanceResult

FORMAT_VERSION = 1
_SUMMARY = "summary.json"


def check_destination(options: Namespace) -> None:
    """Stop before any work if the results could not be written."""
    if options.out is None:
        return
    if Path(options.out).is_file():
        raise NotADirectoryError(f"--out needs a folder, but {options.out} is a file.")
    if Path(options.out, _SUMMARY).exists() and not options.overwrite:
        raise FileExistsError(
            f"{options.out} holds earlier results. Choose another folder, or pass --overwrite."
        )
    folder = Path(options.out).absolute()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    try:
        TemporaryDirectory(dir=existing).cleanup()
    except OSError as error:
        raise OSError(f"--out {options.out} cannot be written: {error.strerror}.") from None


def _earlier_results(folder: Path) -> set[Path]:
    """Return the files that an earlier run wrote to a folder. The user's own are not among them."""
    try:
        names = json.loads((folder / _SUMMARY).read_text("utf-8"))["files"]
    except FileNotFoundError, KeyError, TypeError, ValueError:
        return set()
    return {file for file in folder.iterdir() if file.name in names and file.is_file()}


def redshift_data(datasets: list[Dataset]) -> list[Dataset]:
    """Return the data that measure something at a redshift, unlike the CMB and BBN."""
    return [data for data in datasets if not isinstance(data, ParameterProbe)]


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Return a table's rows, with its index, and with None for what is not known."""
    cells = table.reset_index().astype(object)
    return cells.where(cells.notna(), None).to_dict("records")


def printed(table: pd.DataFrame, na_rep: str = "NaN", **formats: Callable[[float], str]) -> str:
    """Write a table with two digits of its p-values, and one decimal of its other numbers."""
    formats["pvalue"] = "{:.2g}".format
    table = table.rename_axis(None)
    return table.to_string(float_format="{:.1f}".format, formatters=formats, na_rep=na_rep)


def numbers_of(result: SignificanceResult) -> dict[str, Any]:
    """Return a test's result for summary.json."""
    keys = ("statistic", "pvalue", "pvalue_std", "sigma", "is_bound")
    return {key: getattr(result, key) for key in keys} | {"n_mocks": len(result.null_distribution)}


def _as_text(cell: object) -> object:
    """Keep a spreadsheet from running a user's name for their data as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell


@dataclass
class Report:
    """What a command found."""

    datasets: list[Dataset]
    options: Namespace
    lines: list[str] = field(default_factory=list)
    summary: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    #: The fits' ``summary()``, which are written for LaTeX too.
    parameters: dict[str, pd.DataFrame] = field(default_factory=dict)
    #: Each returns a Display. They run only if they are saved.
    figures: dict[str, Callable[[], Any]] = field(default_factory=dict)
    #: Names the probes that disagree, if any do.
    conflict: str = ""
    fit_table: str = ""
    has_marks: bool = False

    def data_of[Data: Dataset](self, kind: type[Data]) -> Data | None:
        """Return the first data set of a type, if there is one."""
        return next((data for data in self.datasets if isinstance(data, kind)), None)

    def mark(self, is_set_by_prior: bool) -> str:
        """Return the star that goes after a result which the prior sets."""
        self.has_marks |= is_set_by_prior
        return "*" if is_set_by_prior else ""

    def add_fit(self, estimator: RedshiftEstimator) -> None:
        """Record how well each probe and each row is fitted."""
        table = estimator.fit_report_
        self.conflict = describe_conflict(list(table.index), table["tension"].to_numpy())
        self.summary |= {"conflict": self.conflict or None, "fit_report": records(table)}
        if self.options.out is not None:  # for a large catalogue they take longer than the fit
            self.tables["pulls"] = estimator.pulls_
        self.fit_table = printed(table, tension="{:.1f}σ".format)

    def add_test(self, name: str, result: SignificanceResult) -> None:
        """Record a test's verdict."""
        self.lines.append(str(result))
        self.summary[name] = numbers_of(result)

    def add_curves(self, curves: list[Draws], **constants: float) -> None:
        """Append curves to the table of curves."""
        for curve in curves:
            about = {"quantity": curve.quantity, "unit": curve.unit, **constants}
            rows = pd.DataFrame({**about, **curve.to_frame(), "set_by_prior": curve.set_by_prior})
            self.tables["curves"] = pd.concat([self.tables.get("curves"), rows])

    def deliver(self) -> None:
        """Print the results, and write them if asked to."""
        try:
            self._print()
        finally:  # a closed pipe, as after `| head`, must not cost the files
            if self.options.out is not None:
                self._save(Path(self.options.out))

    def _print(self) -> None:
        if self.conflict:
            print(f"{self.conflict}\n")
        for data in self.datasets:
            line = f"Data: {data.name}, {len(data)} {'rows' if len(data) > 1 else 'row'}"
            span = f", z = {data.z.min():.3g} to {data.z.max():.3g}"
            print(line + span if redshift_data([data]) else line)
            if data.notes and not data.citation:
                print(f"  {'; '.join(data.notes)}")
        footnote = ["", PRIOR_NOTE] if self.has_marks else []
        print("", self.fit_table, "", *self.lines, *footnote, sep="\n", flush=True)

    def _save(self, out: Path) -> None:
        earlier = _earlier_results(out)
        with staged(out, self.options.overwrite) as folder:
            self._write(folder)
            written = {out / file.name for file in folder.iterdir()}
        for stale in earlier - written:
            stale.unlink()
        print(f"\nWrote figures, tables and {_SUMMARY} to {self.options.out}")

    def _write(self, folder: Path) -> None:
        for name, parameters in self.parameters.items():
            self.tables[name] = parameters.reset_index()
            parameters.to_latex(folder / f"{name}.tex")
        for name, table in self.tables.items():
            words = {key: table[key].map(_as_text) for key in table.select_dtypes(exclude="number")}
            safe = table.assign(**words).rename(columns=_as_text)
            safe.to_csv(folder / f"{name}.csv", index=False, float_format="%.8g")
        for name, draw in self.figures.items():
            figure = draw().figure_
            if self.conflict:
                figure.text(0.5, 1, CONFLICT_NOTE, ha="center", va="bottom", weight="bold")
            extent = "tight" if self.conflict else None  # which takes in the note
            figure.savefig(
                folder / f"{name}.{self.options.figure_format}", dpi=150, bbox_inches=extent
            )
            plt.close(figure)
        about_output = ("command", "out", "overwrite", "figure_format", "seed")
        given = {key: value for key, value in vars(self.options).items() if value is not None}
        summary = {
            "format_version": FORMAT_VERSION,
            "package_version": __version__,
            "command": self.options.command,
            "seed": self.options.seed,
            "data": [
                {"name": d.name, "rows": len(d), "citation": d.citation, "notes": d.notes}
                for d in self.datasets
            ],
            "parameters": {key: value for key, value in given.items() if key not in about_output},
            "files": sorted(file.name for file in folder.iterdir()),
            **self.summary,
        }
        (folder / _SUMMARY).write_text(json.dumps(summary, indent=2, allow_nan=False) + "\n")
