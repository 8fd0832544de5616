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
_RETRIES = 2


def fetch(name: str) -> Path:
    """Return the checked file, from ``SKCOSMO_DATA`` or the user's cache; download it once."""
    path = Path(os.environ.get("SKCOSMO_DATA") or pooch.os_cache("skcosmo")).expanduser() / name
    url, checksum = REGISTRY[name]["url"], REGISTRY[name]["sha256"]
    if path.exists() and not os.access(path, os.R_OK):
        raise PermissionError(f"{path} is there, but you may not read it. Ask its owner.")
    # pooch checks a temporary file and then moves it, so the cache holds only whole files.
    cache = pooch.Pooch(path.parent, "", {path.name: checksum}, {path.name: url}, _RETRIES)
    try:
        cache.fetch(path.name, downloader=_download)
    except (OSError, ValueError) as error:
        cause = "its checksum was wrong" if isinstance(error, ValueError) else type(error).__name__
        damaged = " The copy there now is damaged." if path.exists() else ""
        raise OSError(
            f"Could not download {url} ({cause}). Save that file as {path}, or point "
            f"SKCOSMO_DATA at a folder that holds {name}.{damaged}"
        ) from error
    return path


def _download(url: str, temporary: str, cache: pooch.Pooch) -> None:
    pooch.HTTPDownloader(progressbar=sys.stderr.isatty())(url, temporary, cache)
    # A temporary file is private. Whoever may read the folder may read what is cached there.
    os.chmod(temporary, Path(cache.abspath).stat().st_mode & 0o666)
