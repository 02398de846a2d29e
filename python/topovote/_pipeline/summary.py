"""A table for quality control: one row per case and member, and one per fused instance."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import topovote
from topovote._pipeline.run_file import RunFile
from topovote._pipeline.settings import Outcome, Settings
from topovote.io import FileError
from topovote.io._tables import csv_bytes, json_bytes

VERSION = 1
_COLUMNS = ("case", "status", "flags", "case_agreement", "fused_size", "member", "agreement")
_MEMBER_COLUMNS = ("score", "size", "kept", "dropped")


def flags(outcome: Outcome, low_agreement: float) -> list[str]:
    is_low = outcome.figures and outcome.figures["agreement"] < low_agreement
    return [*(["low_agreement"] if is_low else []), *(outcome.losses or ())]


def case_summary(outcome: Outcome, members: Sequence[str], low_agreement: float) -> dict[str, Any]:
    if outcome.error:
        return {"case": outcome.name, "status": "failed", "error": str(outcome.error)}
    # A kept case counts as fused, so that a resumed run leaves the summary of an unbroken one.
    head = {"case": outcome.name, "status": "fused", "flags": flags(outcome, low_agreement)}
    if outcome.figures is None:
        return head
    named = zip(members, outcome.figures["members"], strict=True)
    return head | outcome.figures | {"members": [{"member": name} | row for name, row in named]}


def _rows(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    run = {"kind": document["kind"], "made_by": f"topovote {document['topovote']}"}
    run["options"] = json.dumps(document["options"])
    for case in document["cases"]:
        row = run | case | {"flags": " ".join(case.get("flags", ()))}
        row |= {"case_agreement": row.pop("agreement", None), "fused_size": row.pop("size", None)}
        supports = row.pop("support", ())
        yield from (row | member for member in case.get("members", [{}]))
        for number, support in enumerate(supports, 1):
            yield {"case": case["case"], "object": number, "support": support}


class Summary(RunFile):
    def __init__(self, path: Path, folder: Path | None, members: Sequence[str], settings: Settings):
        if path.suffix.lower() not in (".csv", ".json"):
            raise FileError(f"{path}: a summary must end in .csv or .json")
        super().__init__(path, folder, members, settings)

    def write(
        self, cases: Sequence[dict[str, Any]], kind: str | None, low_agreement: float
    ) -> None:
        document = {
            "version": VERSION,
            "topovote": topovote.__version__,
            "kind": kind,
            "options": self.options | {"low_agreement": low_agreement},
            "cases": cases,
        }
        if self.path.suffix.lower() == ".json":
            content = json_bytes(document)
        else:
            columns = (*_COLUMNS, *_MEMBER_COLUMNS, "error", "kind", "made_by", "options")
            of_objects = ("object", "support") if kind == "instances" else ()
            content = csv_bytes(_rows(document), columns + of_objects)
        self.save(content)
