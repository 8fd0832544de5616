"""Printing a command's results, and writing them to a folder."""

import json
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from .. import __version__
from .._files import staged
from ..datasets import Dataset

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
    except (FileNotFoundError, KeyError, TypeError, ValueError):
        return set()
    return {file for file in folder.iterdir() if file.name in names and file.is_file()}


@dataclass
class Report:
    """What a command found."""

    datasets: list[Dataset]
    options: Namespace
    lines: list[str] = field(default_factory=list)
    summary: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    #: Each takes ``skcosmo.plots`` and returns a Display. They run only if they are saved.
    figures: dict[str, Callable[[Any], Any]] = field(default_factory=dict)

    def add_test(self, name: str, result: Any) -> None:
        """Record a test's verdict."""
        self.lines.append(str(result))
        numbers = {key: getattr(result, key) for key in ("statistic", "pvalue", "is_bound")}
        self.summary[name] = {**numbers, "n_mocks": len(result.null_distribution)}

    def add_curves(self, curves: list[Any], **constants: float) -> None:
        """Append curves to the table of curves."""
        frames = [
            pd.DataFrame(
                {"quantity": curve.quantity, "unit": curve.unit, **constants, **curve.to_frame()}
            )
            for curve in curves
        ]
        self.tables["curves"] = pd.concat([self.tables.get("curves"), *frames])

    def deliver(self) -> None:
        """Print the results, and write them if asked to."""
        for data in self.datasets:
            print(
                f"Data: {data.name}, {len(data)} rows, z = {data.z.min():.3g} to {data.z.max():.3g}"
            )
            if data.notes and not data.citation:
                print(f"  {'; '.join(data.notes)}")
        print("", *self.lines, sep="\n", flush=True)
        if self.options.out is not None:
            out = Path(self.options.out)
            earlier = _earlier_results(out)
            with staged(out, self.options.overwrite) as folder:
                self._write(folder)
                written = {out / file.name for file in folder.iterdir()}
            for stale in earlier - written:
                stale.unlink()
            print(f"\nWrote figures, tables and {_SUMMARY} to {self.options.out}")

    def _write(self, folder: Path) -> None:
        from matplotlib import pyplot as plt

        from .. import plots

        for name, table in self.tables.items():
            table.to_csv(folder / f"{name}.csv", index=False, float_format="%.8g")
        for name, draw in self.figures.items():
            figure = draw(plots).figure_
            figure.savefig(folder / f"{name}.{self.options.figure_format}", dpi=150)
            plt.close(figure)
        about_output = ("command", "out", "overwrite", "figure_format", "seed")
        summary = {
            "format_version": FORMAT_VERSION,
            "package_version": __version__,
            "command": self.options.command,
            "seed": self.options.seed,
            "data": [
                {"name": d.name, "rows": len(d), "citation": d.citation, "notes": d.notes}
                for d in self.datasets
            ],
            "parameters": {
                k: v
                for k, v in vars(self.options).items()
                if k not in about_output and v is not None
            },
            "files": sorted(file.name for file in folder.iterdir()),
            **self.summary,
        }
        (folder / _SUMMARY).write_text(json.dumps(summary, indent=2, allow_nan=False) + "\n")
