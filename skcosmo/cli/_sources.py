"""Loading the data that a command's arguments name."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import datasets
from ..datasets import Chronometers, Dataset, DistanceLadder, HubbleDiagram, QuasarFluxes
from ..datasets._bad_file import BadFile
from ..datasets._releases import PANTHEON_M_B, QUASARS
from ..datasets._standard_probes import APPARENT, MODULUS
from ._parser import DEFAULT_DATA, NAMED_DATA

_ARGUMENTS: dict[str, dict[str, Any]] = {
    "quasar-fluxes-drift": {"drift": True},
    "chronometers-all-systematics": {"systematics": "all"},
}
_JOINED = HubbleDiagram, Chronometers, datasets.BAO
#: For each option that names files: their reader, and the prefix of its further options.
_READERS: dict[str, tuple[Callable[..., Dataset], str]] = {
    "data": (datasets.read_hubble_diagram, ""),
    "chronometers": (datasets.read_chronometers, "chronometers_"),
    "bao": (datasets.read_bao, "bao_"),
}
#: The option for each argument of a reader, where its name is another.
_OPTIONS = {
    **{role: f"{role}_column" for role in ("redshift", "value", "error")},
    "fiducial_sound_horizon": "fiducial",
}
_READER_ARGUMENTS = "cov", "cov_kind", *_OPTIONS, "scatter", "z_min", "error_scale", "labels"


def load(options: Namespace) -> list[Dataset]:
    """Return the data, joined where they are of one type and kind, with Hubble diagrams first."""
    given = [options.data] if isinstance(options.data, str) else options.data or []
    paths = {name: getattr(options, name, None) for name in ("chronometers", "bao")}
    if not given and not (options.command != "magnitude" and any(paths.values())):
        given = DEFAULT_DATA[options.command]
    names = [name for name in map(_known_name, given) if name]
    files = [text for text in given if not _known_name(text)]
    for path in files:
        if not Path(path).exists():
            raise FileNotFoundError(f"{path} is no file, and none of {', '.join(NAMED_DATA)}.")

    # Only apparent magnitudes hold M_B, but quasars join only distance moduli.
    arguments = {"pantheon": {"apparent": "quasars" not in names}, **_ARGUMENTS}
    found = [getattr(datasets, NAMED_DATA[name])(**arguments.get(name, {})) for name in names]
    found += _read("data", files, options)
    if options.z_min is not None:
        if any("compressed" in name for name in names):
            raise ValueError("--z-min needs single objects. Choose a full catalogue with --data.")
        found = [_from_redshift(data, options.z_min) for data in found]
    for name, path in paths.items():
        found += _read(name, [path] if path else [], options)
    if options.command == "magnitude":
        _check_supernovae(found[0])
        if not paths["chronometers"]:
            found.append(datasets.load_chronometers())

    by_type = [[data for data in found if type(data) is kind] for kind in _JOINED]
    ladders = [data for data in found if isinstance(data, DistanceLadder)]
    others = [data for data in found if not isinstance(data, _JOINED)]
    return [*ladders, *(data for parts in by_type if parts for data in _join(parts)), *others]


def _from_redshift(data: Dataset, z_min: float) -> Dataset:
    if not isinstance(data, HubbleDiagram | QuasarFluxes):
        return data
    return data[(data.z >= z_min) | getattr(data, "is_calibrator", False)]


def _known_name(text: str) -> str | None:
    name = text.lower().replace("_", "-").replace("+", "-plus")
    return name if name in NAMED_DATA and not Path(text).is_file() else None


def _read(kind: str, paths: list[str], options: Namespace) -> list[Dataset]:
    read, prefix = _READERS[kind]
    flags, settings = {}, {}
    for argument in _READER_ARGUMENTS:
        option = prefix + _OPTIONS.get(argument, argument)
        flags[argument] = flag = "--" + option.replace("_", "-")
        if (value := vars(options).get(option)) is not None:
            if argument != "z_min" and len(paths) != 1:
                raise ValueError(f"{flag} goes with one file of your own, passed as --{kind}.")
            settings[argument] = value
    factor = settings.pop("error_scale", None)
    if "labels" in settings:
        pairs = (text.partition("=") for text in settings["labels"])
        settings["labels"] = {code: label for code, _, label in pairs}
    try:
        found = [read(path, **settings) for path in paths]
    except BadFile as error:
        option = f"{flags.get(error.argument, '')} {error.value}".strip()
        raise ValueError(error.advising(option)) from None
    return found if factor is None else [data.with_errors_scaled(factor) for data in found]


def _check_supernovae(data: Dataset) -> None:
    if not isinstance(data, HubbleDiagram):
        raise ValueError(f"{data.name} is no Hubble diagram. Fit it with `skcosmo expansion`.")
    if isinstance(data, DistanceLadder):
        raise ValueError(f"{data.name} measures M_B itself. Fit it with `skcosmo expansion`.")
    if data.kind == MODULUS:
        raise ValueError(
            f"{data.name} holds distance moduli, from which an M_B has already been taken out. "
            "Pass apparent magnitudes, or get H0 and the moduli's offset from "
            "`skcosmo expansion --data ... chronometers`."
        )


def _join(parts: list[Any]) -> list[Dataset]:
    if len(parts) > 1 and any(data.sources & QUASARS for data in parts):
        # The quasars' zero point is free, so any M_B near the truth will do.
        parts = [d.to_distance_modulus(PANTHEON_M_B) if d.kind == APPARENT else d for d in parts]
    by_kind: dict[str, list[Dataset]] = {}
    for data in parts:
        by_kind.setdefault(getattr(data, "kind", ""), []).append(data)
    return [datasets.concatenate(same) if len(same) > 1 else same[0] for same in by_kind.values()]
