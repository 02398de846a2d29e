"""What a command prints while it works. All of it goes to standard error."""

import contextlib
import logging
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import click

from topovote._cli.quick_start import loaded
from topovote._errors import Option, OptionError, options_spelled_by
from topovote._text import printable

_FLAG_NAMES = {
    "max_bytes": "max_size",
    "member_images": "member_image",
    "series": "image",
    "n_classes": "classes",
}


def as_flag(option: Option) -> str:
    name, value = option
    if name == "invert" and isinstance(value, tuple):
        return " ".join(f"--invert-member {index + 1}" for index in value)
    flag = "--" + _FLAG_NAMES.get(name, name).replace("_", "-")
    return flag if value is None or value is True else f"{flag} {value}"


class _Printer(logging.Handler):
    """Shows the log: progress as a bar on a terminal, and elsewhere as one plain line per case."""

    def __init__(self, quiet: bool) -> None:
        super().__init__(logging.WARNING if quiet else logging.INFO)
        self.draws = sys.stderr.isatty() and not quiet
        self.bar: Any = None

    def emit(self, record: logging.LogRecord) -> None:
        done, total = getattr(record, "progress", (0, 0))
        if done and self.draws and self.bar is None:
            from tqdm import tqdm

            self.bar = tqdm(total=total, unit="case", file=sys.stderr, leave=False)
        line = printable(record.getMessage())
        if self.bar is None:
            click.echo(line, err=True)
        elif not done or record.levelno > logging.INFO:
            self.bar.write(line, file=sys.stderr)
        if done and self.bar is not None:
            self.bar.update()
            if done == total:
                self.end_bar()

    def end_bar(self) -> None:
        if self.bar is not None:
            self.bar.close()
            self.bar = None


@contextlib.contextmanager
def command_messages(quiet: bool) -> Iterator[None]:
    """Prints the log, and ends on bad input with one line: exit code 2 for an option, else 1."""
    from topovote.io._errors import as_error

    loaded()
    log, printer = logging.getLogger("topovote"), _Printer(quiet)
    level = log.level
    log.addHandler(printer)
    log.setLevel(logging.INFO)
    with options_spelled_by(as_flag), warnings.catch_warnings():
        # The decoders warn about damage that is then reported as an error.
        warnings.simplefilter("ignore")
        try:
            yield
        except OptionError as error:
            raise click.UsageError(printable(str(error))) from error
        except (ValueError, OSError, MemoryError) as error:
            name = getattr(error, "filename", None)
            line = f"{name}: {as_error(error)}" if name else str(as_error(error))
            raise click.ClickException(printable(line)) from error
        finally:
            printer.end_bar()
            log.removeHandler(printer)
            log.setLevel(level)
