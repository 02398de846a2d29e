"""A table for quality control: one row per case and member."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import topovote
from topovote.batch.run_file import RunFile
from topovote.batch.settings import Outcome, Settings
from topovote.io import FileError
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


class Summary(RunFile):
    def __init__(self, path: Path, folder: Path | None, members: Sequence[str], settings: Settings):
        if path.suffix.lower() not in (".csv", ".json"):
            raise FileError(f"{path}: a summary must end in .csv or .json")
        super().__init__(path, folder, members, settings)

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
        self.save(content)
