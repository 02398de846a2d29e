"""A file about a whole run, such as its summary or report."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from topovote._pipeline import records
from topovote._pipeline.settings import Settings
from topovote.io import atomic_write, check_output


class RunFile:
    """A later run may replace it while it is as a run into `folder` left it."""

    def __init__(self, path: Path, folder: Path | None, members: Sequence[str], settings: Settings):
        self.path, self.members, self.options = path, members, records.options_of(settings)
        self.made_from = records.digest_of([members, self.options])
        self.record = folder / records.FOLDER / f".summary.{path.name}.json" if folder else None
        earlier = records.load(self.record)
        self.overwrite = settings.overwrite
        if earlier and (settings.resume or earlier.made_from == self.made_from):
            self.overwrite |= any(earlier.made(age, path) for age in ("new", "old"))
        check_output(path, overwrite=self.overwrite)

    def save(self, content: bytes) -> None:
        digests = {"new": hashlib.sha256(content).hexdigest()}
        if self.record:
            # Until the new file is in place, the record must vouch for the old one too.
            old = (
                {"old": records.digest(self.path)} if self.overwrite and self.path.exists() else {}
            )
            records.Record(self.made_from, digests | old).save(self.record)
        with atomic_write(self.path, overwrite=self.overwrite) as file:
            file.write(content)
        if self.record:
            records.Record(self.made_from, digests).save(self.record)
