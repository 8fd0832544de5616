"""The download cache."""

import csv
import os
import sys
from pathlib import Path

import pooch

DATA = Path(__file__).with_name("data")
#: Each file's place in the cache, with its SHA-256 and its URL at a pinned commit.
REGISTRY = {
    row["file"]: row for row in csv.DictReader((DATA / "downloads.csv").read_text().splitlines())
}


def fetch(name: str) -> Path:
    """Return the checked file, from ``SKCOSMO_DATA`` or the user's cache; download it once."""
    path = Path(os.environ.get("SKCOSMO_DATA") or pooch.os_cache("skcosmo")).expanduser() / name
    url, checksum = REGISTRY[name]["url"], REGISTRY[name]["sha256"]
    try:
        # pooch checks a temporary file and then moves it, so the cache holds only whole files.
        pooch.retrieve(url, checksum, path.name, path.parent, progressbar=sys.stderr.isatty())
    except (OSError, ValueError) as error:
        cause = "its checksum was wrong" if isinstance(error, ValueError) else type(error).__name__
        damaged = " The copy there now is damaged." if path.exists() else ""
        raise OSError(
            f"Could not download {url} ({cause}). Save that file as {path}, or point "
            f"SKCOSMO_DATA at a folder that holds {name}.{damaged}"
        ) from error
    return path
