"""Writing a file so that it appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

type PathLike = str | os.PathLike[str]


@contextmanager
def staged(folder: PathLike, overwrite: bool = True) -> Iterator[Path]:
    """Yield a scratch folder whose files move into ``folder`` once all are written."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
        yield Path(scratch)
        moves = {file: Path(folder, file.name) for file in sorted(Path(scratch).iterdir())}
        for target in moves.values():
            if target.exists() and not overwrite:
                raise FileExistsError(
                    f"{target} exists. To replace it, pass overwrite=True (--overwrite on the "
                    "command line)."
                )
        for file, target in moves.items():
            file.replace(target)
