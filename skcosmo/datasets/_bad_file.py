"""Complaints about a file, which Python and the command line each put in their own words."""

from collections.abc import Iterator
from contextlib import contextmanager

from .._files import PathLike


class BadFile(ValueError):
    """Its ``cause`` may lead up to a reader's ``argument`` that would help, with a ``value``."""

    def __init__(
        self, cause: str, argument: str = "", value: str = "", path: PathLike | None = None
    ) -> None:
        super().__init__(cause, argument, value, path)
        self.cause, self.argument, self.value, self.path = cause, argument, value, path

    def advising(self, option: str) -> str:
        """Return the message, with the argument spelled as this option."""
        advice = f" {option}." if self.argument else ""
        return f"{self.path}: {self.cause}{advice}"

    def __str__(self) -> str:
        return self.advising(
            f"{self.argument}={self.value!r}" if self.value else f"{self.argument}="
        )


@contextmanager
def blame(path: PathLike) -> Iterator[None]:
    """Give any complaint a file's name, unless it has one already."""
    try:
        yield
    except BadFile as error:
        raise BadFile(error.cause, error.argument, error.value, error.path or path) from None
    except ValueError as error:
        raise BadFile(str(error), path=path) from None
