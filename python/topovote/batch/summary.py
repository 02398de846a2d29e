"""A table for quality control: one row per case and member."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import topovote
from topovote.batch import records
from topovote.batch.settings import Outcome, Settings
from topovote.io import FileError, atomic_write, check_output
from topovote.io.tables import csv_bytes, json_bytes

VERSION = 1
_COLUMNS = ("case", "status", "flags", "case_agreement", "fused_size", "member", "agreement")
_MEMBER_COLUMNS = ("score", "size", "kept", "dropped")


def flags(quality: dict[str, Any], low_agreement: float) -> list[str]:
    found = {
        "low_agreement": quality["agreement"] < low_agreement,
        "empty_result": not quality["size"] and any(m["size"] for m in quality["members"]),
    }
    return [name for name, holds in found.items() if holds]


def _case(outcome: Outcome, members: Sequence[str], low_agreement: float) -> dict[str, Any]:
    # A kept case counts as fused, so that a resumed run leaves the summary of an unbroken one.
    if outcome.quality is None:
        return {"case": outcome.name, "status": "failed", "error": outcome.error}
    quality = outcome.quality
    rows = [{"member": name} | row for name, row in zip(members, quality["members"], strict=True)]
    head = {"case": outcome.name, "status": "fused", "flags": flags(quality, low_agreement)}
    return head | quality | {"members": rows}


def _rows(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    run = {"kind": document["kind"], "made_by": f"topovote {document['topovote']}"}
    run["options"] = json.dumps(document["options"])
    for case in document["cases"]:
        row = run | case | {"flags": " ".join(case.get("flags", ()))}
        row |= {"case_agreement": row.pop("agreement", None), "fused_size": row.pop("size", None)}
        yield from (row | member for member in case.get("members", [{}]))


class Summary:
    """A summary file. A later run may replace it while it is as a run into `folder` left it."""

    def __init__(self, path: Path, folder: Path | None, members: Sequence[str], settings: Settings):
        if path.suffix.lower() not in (".csv", ".json"):
            raise FileError(f"{path}: a summary must end in .csv or .json")
        self.path, self.members, self.options = path, members, records.options_of(settings)
        self.made_from = records.digest_of([members, self.options])
        self.record = folder / records.FOLDER / f".summary.{path.name}.json" if folder else None
        earlier = records.load(self.record)
        self.overwrite = settings.overwrite
        if earlier and (settings.resume or earlier.made_from == self.made_from):
            self.overwrite |= any(earlier.made(role, path) for role in ("new", "old"))
        check_output(path, overwrite=self.overwrite)

    def write(self, outcomes: Sequence[Outcome], kind: str | None, low_agreement: float) -> None:
        document = {
            "version": VERSION,
            "topovote": topovote.__version__,
            "kind": kind,
            "options": self.options | {"low_agreement": low_agreement},
            "cases": [
                _case(outcome, self.members, low_agreement)
                for outcome in sorted(outcomes, key=lambda outcome: outcome.name)
            ],
        }
        if self.path.suffix.lower() == ".json":
            content = json_bytes(document)
        else:
            columns = (*_COLUMNS, *_MEMBER_COLUMNS, "error", "kind", "made_by", "options")
            content = csv_bytes(_rows(document), columns)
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
