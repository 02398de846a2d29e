"""A table for quality control: one row per case and member, and one per fused instance."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import topovote
from topovote._pipeline import cohort, quality
from topovote._pipeline.run_file import RunFile
from topovote._pipeline.settings import Outcome, Settings
from topovote.io import FileError
from topovote.io._tables import csv_bytes, json_bytes

VERSION = 1
_COLUMNS = (
    *("case", "status", "flags", "case_agreement", "fused_size", "member", "agreement"),
    *("score", "size", "kept", "dropped", "error", "kind", "made_by", "options"),
)
# Programs may read a CSV by position, so these follow all columns of earlier releases.
_LATER_COLUMNS = (
    *("review_rank", "review_score", "reasons", "kappa", "fused_volume_ml", "fused_components"),
    *("volume_ml", "components", "sensitivity", "specificity", "resampled", "absent"),
)
# What a case and its members both have goes by another name for the case.
_OF_THE_CASE = {
    "agreement": "case_agreement",
    "dice": "case_dice",
    **{name: f"fused_{name}" for name in ("size", "volume_ml", "components")},
}


def summaries_of(
    outcomes: Sequence[Outcome], members: Sequence[str], names: Sequence[str], low_agreement: float
) -> list[dict[str, Any]]:
    """Of all cases, each seen among the others. `names` are the members' short ones."""
    measured = {
        each.name: each.figures
        for each in outcomes
        if each.figures and quality.is_current(each.figures)
    }
    odd = dict(zip(measured, cohort.review(list(measured.values()), names), strict=True))
    cases: list[dict[str, Any]] = []
    for outcome in outcomes:
        if outcome.error:
            cases.append({"case": outcome.name, "status": "failed", "error": str(outcome.error)})
            continue
        figures, reasons = measured.get(outcome.name), {}
        if figures and figures["agreement"] is not None and figures["agreement"] < low_agreement:
            reasons["low_agreement"] = f"the members' agreement is {figures['agreement']:.2f}"
        reasons |= (outcome.losses or {}) | odd.get(outcome.name, {})
        # A kept case counts as fused, so that a resumed run leaves the summary of an unbroken one.
        case: dict[str, Any] = {"case": outcome.name, "status": "fused", "flags": list(reasons)}
        case["reasons"] = reasons
        if figures:
            named = zip(members, figures["members"], strict=True)
            case |= {"review_rank": None} | figures
            case["members"] = [{"member": name} | row for name, row in named]
        cases.append(case)
    scored = [case for case in cases if case.get("review_score") is not None]
    scored.sort(key=lambda case: (not odd[case["case"]], -case["review_score"]))
    for rank, case in enumerate(scored, 1):
        case["review_rank"] = rank
    return cases


def _of_the_case(figures: dict[str, Any]) -> dict[str, Any]:
    return {_OF_THE_CASE.get(name, name): value for name, value in figures.items()}


def _by_label(label: dict[str, Any], member: int) -> dict[str, Any]:
    """The cells of one label in the row of one member."""
    cells = {
        name: each for name, each in label.items() if name not in ("label", "value", "members")
    }
    own = {name: values[member] for name, values in label["members"].items()}
    return {f"{name}:{label['label']}": cell for name, cell in (_of_the_case(cells) | own).items()}


def _columns(document: dict[str, Any]) -> list[str]:
    labels = {row["label"]: row for case in document["cases"] for row in case.get("labels", ())}
    of_objects = ("object", "support") if document["kind"] == "instances" else ()
    of_labels = [name for row in labels.values() for name in _by_label(row, 0) if len(labels) > 1]
    return [*_COLUMNS, *of_objects, *_LATER_COLUMNS, *of_labels]


def _rows(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    run = {"kind": document["kind"], "made_by": f"topovote {document['topovote']}"}
    run["options"] = json.dumps(document["options"])
    for case in document["cases"]:
        row = run | _of_the_case(case) | {"flags": " ".join(case.get("flags", ()))}
        row["reasons"] = "; ".join(case.get("reasons", {}).values())
        supports = row.pop("support", ())
        for index, member in enumerate(case.get("members", [{}])):
            cells = row | member
            for label in case.get("labels", ()):
                cells |= _by_label(label, index)
            yield cells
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
            content = csv_bytes(_rows(document), _columns(document))
        self.save(content)
