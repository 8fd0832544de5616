"""The command line. Nothing heavy is imported until the arguments have been read."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from functools import cache
from importlib import import_module

from ._parser import build_parser
lazy from .. import TensionWarning
lazy from ._output import check_destination
lazy from ._sources import load


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a legacy encoding could not write χ
            stream.reconfigure(encoding="utf-8")
    options = build_parser().parse_args(argv)
    show_once = cache(_show_warning)  # a command fits the same data several times
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: show_once(str(message))
            if options.seed < 0:
                raise ValueError("--seed must be at least 0.")
            check_destination(options)
            datasets = load(options)  # before torch is imported, so that bad input fails fast
            os.environ.setdefault("MPLBACKEND", "agg")
            warnings.simplefilter("ignore", TensionWarning)  # the results lead with it
            command = import_module(f"._{options.command.replace('-', '_')}", __name__)
            command.run(datasets, options).deliver()
    except BrokenPipeError:  # as after `| head`. Python would fail again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (FloatingPointError, OSError, ValueError) as error:
        # Where the advice for Python does not apply, the error has its own for the command line.
        print(f"skcosmo: error: {getattr(error, 'for_command_line', error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("skcosmo: interrupted", file=sys.stderr)
        return 130
    return 0


def _show_warning(message: str) -> None:
    print(f"skcosmo: warning: {message}", file=sys.stderr)
