"""Loading the data that a command's arguments name."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from .. import datasets
from ..datasets import Chronometers, Dataset, DistanceLadder, HubbleDiagram, QuasarFluxes
from ..datasets._releases import QUASARS
from ._parser import NAMED_DATA

_DEFAULTS = {
    "magnitude": ["pantheon-plus-compressed"],
    "dark-energy": ["pantheon-quasars-compressed"],
    "expansion": ["pantheon-plus-compressed", "chronometers"],
}
_ARGUMENTS: dict[str, dict[str, Any]] = {
    "quasar-fluxes-drift": {"drift": True},
    "chronometers-all-systematics": {"systematics": "all"},
}
_JOINED = HubbleDiagram, Chronometers, datasets.BAO
_READERS: dict[str, Any] = {
    "": datasets.read_hubble_diagram,
    "chronometers_": datasets.read_chronometers,
    "bao_": datasets.read_bao,
}
_SETTINGS = {
    "cov": "cov",
    "cov_kind": "cov_kind",
    "redshift_column": "redshift",
    "value_column": "value",
    "error_column": "error",
    "scatter": "scatter",
    "z_min": "z_min",
    "error_scale": "error_scale",
    "labels": "labels",
    "fiducial": "fiducial_sound_horizon",
}


def load(options: Namespace) -> list[Dataset]:
    """Return the data, joined where they are of one type and kind, with Hubble diagrams first."""
    given = [options.data] if isinstance(options.data, str) else options.data or []
    paths = {name: getattr(options, name, None) for name in ("chronometers", "bao")}
    if not given and not (options.command != "magnitude" and any(paths.values())):
        given = _DEFAULTS[options.command]
    names = [name for name in map(_known_name, given) if name]
    files = [text for text in given if not _known_name(text)]
    for path in files:
        if not Path(path).exists():
            raise FileNotFoundError(f"{path} is no file, and none of {', '.join(NAMED_DATA)}.")

    # Only apparent magnitudes hold M_B, but quasars join only distance moduli.
    arguments = {"pantheon": {"apparent": "quasars" not in names}, **_ARGUMENTS}
    found = [getattr(datasets, NAMED_DATA[name])(**arguments.get(name, {})) for name in names]
    found += _read("", files, options)
    if options.z_min is not None:
        if any("compressed" in name for name in names):
            raise ValueError("--z-min needs single objects. Choose a full catalogue with --data.")
        found = [_from_redshift(data, options.z_min) for data in found]
    for name, path in paths.items():
        found += _read(f"{name}_", [path] if path else [], options)
    if options.command == "magnitude":
        _check_supernovae(found[0])
        found += [] if paths["chronometers"] else [datasets.load_chronometers()]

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


def _read(prefix: str, paths: list[str], options: Namespace) -> list[Dataset]:
    flag = "--" + prefix.replace("_", "-")
    given = {
        key: value
        for key in _SETTINGS
        if (value := getattr(options, prefix + key, None)) is not None
    }
    if (for_one_file := [key for key in given if key != "z_min"]) and len(paths) != 1:
        option = flag + for_one_file[0].replace("_", "-")
        raise ValueError(
            f"{option} goes with one file of your own, passed as --{prefix[:-1] or 'data'}."
        )
    settings = {_SETTINGS[key]: value for key, value in given.items()}
    factor = settings.pop("error_scale", None)
    if "labels" in settings:
        settings["labels"] = dict(pair.partition("=")[::2] for pair in settings["labels"])
    try:
        found = [_READERS[prefix](path, **settings) for path in paths]
    except ValueError as error:
        raise ValueError(str(error).replace("(--", f"({flag}")) from None
    return found if factor is None else [data.with_errors_scaled(factor) for data in found]


def _check_supernovae(data: Dataset) -> None:
    if not isinstance(data, HubbleDiagram):
        raise ValueError(f"{data.name} is no Hubble diagram. Fit it with `skcosmo expansion`.")
    if isinstance(data, DistanceLadder):
        raise ValueError(f"{data.name} measures M_B itself. Fit it with `skcosmo expansion`.")
    if data.kind == "distance modulus":
        raise ValueError(
            f"{data.name} holds distance moduli, from which an M_B has already been taken out. "
            "Pass apparent magnitudes, or get H0 and the moduli's offset from "
            "`skcosmo expansion --data ... chronometers`."
        )


def _join(parts: list[Any]) -> list[Dataset]:
    if len(parts) > 1 and any(data.sources & QUASARS for data in parts):
        # The quasars' zero point is free, so any M_B near the truth will do.
        parts = [
            d.to_distance_modulus(-19.35) if d.kind == "apparent magnitude" else d for d in parts
        ]
    by_kind: dict[str, list[Dataset]] = {}
    for data in parts:
        by_kind.setdefault(getattr(data, "kind", ""), []).append(data)
    return [datasets.concatenate(same) if same[1:] else same[0] for same in by_kind.values()]
