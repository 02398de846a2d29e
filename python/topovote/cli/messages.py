"""What a command prints while it works. All of it goes to standard error."""

import contextlib
import sys
import warnings
from collections.abc import Iterator
from typing import Any, Self

import click

from topovote._text import printable


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


@contextlib.contextmanager
def one_line_errors() -> Iterator[None]:
    """Bad input ends the command with one line and exit code 1."""
    from topovote.io.errors import cause

    with warnings.catch_warnings():
        # The decoders warn about damage that is then reported as an error.
        warnings.simplefilter("ignore")
        try:
            yield
        except (ValueError, OSError, MemoryError) as error:
            name = getattr(error, "filename", None)
            raise click.ClickException(
                printable(f"{name}: " * bool(name) + cause(error))
            ) from error


class Progress:
    """A bar on a terminal, and elsewhere one plain line per case."""

    def __init__(self, total: int, *, quiet: bool = False) -> None:
        self.total, self.done, self.quiet = total, 0, quiet
        self.bar: Any = None

    def __enter__(self) -> Self:
        if sys.stderr.isatty() and not self.quiet:
            from tqdm import tqdm

            self.bar = tqdm(total=self.total, unit="case", file=sys.stderr, leave=False)
        return self

    def __exit__(self, *_: object) -> None:
        if self.bar is not None:
            self.bar.close()
            self.bar = None

    def say(self, line: str, *, always: bool = False) -> None:
        if self.bar is not None:
            self.bar.write(printable(line), file=sys.stderr)
        elif always or not self.quiet:
            click.echo(printable(line), err=True)

    def step(self, name: str, status: str, error: str | None = None) -> None:
        self.done += 1
        if error or self.bar is None:
            line = f"[{self.done}/{self.total}] {name}: {status}" + f": {error}" * bool(error)
            self.say(line, always=bool(error))
        if self.bar is not None:
            self.bar.update()
