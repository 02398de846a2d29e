"""Gathers what a report shows, and fills in the template."""

import base64
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import jinja2
import matplotlib.style
import numpy as np
from matplotlib.figure import Figure

import topovote
from topovote import plots
from topovote._fusion.method import Vote
from topovote._fusion.raters import mean_of_known
from topovote._pipeline import quality
from topovote._pipeline.report import pictures
from topovote._pipeline.report.request import Request
from topovote._text import printable
from topovote.io import Ensemble
from topovote.io._errors import as_error
from topovote.io._image import Array
from topovote.plots._panels import MOST_MEMBERS

# Text stays text, which the browser sets in fonts that cover every script. With a fixed salt and
# no date, the same run gives the same bytes.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "topovote"}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


@dataclass(frozen=True)
class Findings:
    """What a run found.

    Attributes:
        facts: Short lines for the head of the page, by title.
        pairwise: The members' Jaccard matrix in each case.
        columns: Further columns of the list of cases: by title, a text per case.
        redo: Reads and fuses a case again, for its pictures.
        vote: Its cutoff thresholds the members in the pictures.
    """

    title: str
    members: Sequence[str]
    facts: Mapping[str, str]
    pairwise: Mapping[str, Array]
    columns: Mapping[str, Mapping[str, str]]
    failed: Mapping[str, str]
    redo: Callable[[str], tuple[Ensemble, Array]]
    vote: Vote | None = None


def embedded(draw: Callable[..., Figure], *args: Any, **options: Any) -> str:
    """A figure as the source of an image, in one look whatever the user's matplotlib settings."""
    content = BytesIO()
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        draw(*args, **options).savefig(content, format="svg", metadata=_NO_METADATA)
    return "data:image/svg+xml;base64," + base64.b64encode(content.getvalue()).decode()


def _with_others(matrix: Array) -> Array:
    """Each member's mean Jaccard index with the others. One that meets none of them has NaN."""
    own = mean_of_known(np.where(np.eye(len(matrix)), np.nan, matrix))
    return np.ones(len(matrix)) if np.isnan(own).all() else own


def _case_picture(name: str, findings: Findings, request: Request) -> dict[str, str]:
    try:
        ensemble, fused = findings.redo(name)
    except (ValueError, OSError, MemoryError) as error:
        return {"note": f"No pictures: {as_error(error)}"}
    image, shown = None, {}
    try:
        if path := request.image_of(name, ensemble.inputs):
            image = pictures.read_image(ensemble, path, request.max_bytes)
    except ValueError as error:
        shown["note"] = f"No image: {as_error(error)}"
    masks = quality.own_masks(ensemble, findings.vote, None)
    source = embedded(pictures.draw, ensemble, masks, fused, image, findings.members)
    return shown | {"source": source}


def _agreement(findings: Findings, request: Request) -> dict[str, Any]:
    cases: list[dict[str, Any]] = []
    for name, matrix in findings.pairwise.items():
        own = _with_others(matrix)
        odd = findings.members[int(np.nanargmin(own))] if np.nanstd(own) > 1e-9 else ""
        cases.append({"name": name, "disagreement": 1 - np.nanmean(own), "odd": odd})
    cases.sort(key=lambda case: (-case["disagreement"], case["name"]))
    for case in cases[: request.worst]:
        case["picture"] = _case_picture(case["name"], findings, request)
    mean = mean_of_known(np.stack(list(findings.pairwise.values()), axis=-1))
    ranking = ([case[key] for case in cases] for key in ("disagreement", "name"))
    return {
        "cases": cases,
        "mean_agreement": np.nanmean(_with_others(mean)),
        "heatmap": embedded(plots.agreement_heatmap, mean, findings.members),
        "ranking": embedded(plots.case_ranking, *ranking) if len(cases) > 1 else None,
    }


def render(findings: Findings, request: Request, scores: Mapping[str, Any] | None = None) -> bytes:
    """`scores` is the section that needs a truth."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("topovote._pipeline.report", ""),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    page = environment.get_template("page.html").render(
        _agreement(findings, request) if findings.pairwise else {},
        findings=findings,
        scores=scores,
        most_members=MOST_MEMBERS,
        version=topovote.__version__,
    )
    return page.encode()
