"""A whole run of `topovote evaluate`."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

from topovote._errors import InputError, Option, OptionError
from topovote._inputs.kinds import declared_kind
from topovote._pipeline import plan
from topovote._pipeline.evaluation import printing
from topovote._pipeline.evaluation.contenders import Choice, Contender
from topovote._pipeline.evaluation.labelled import Labelled
from topovote._pipeline.evaluation.scoring import Evaluation, Scored, has_one_foreground
from topovote._pipeline.evaluation.table import ScoreTable
from topovote._pipeline.executors import as_finished, share_cores
from topovote._pipeline.images import MEMORY_FACTOR, ImageFiles
from topovote._pipeline.names import member_names
from topovote._pipeline.progress import Progress
from topovote._pipeline.report.request import report_request
from topovote._pipeline.request import recipe_vote
from topovote.io import atomic_write, check_output
from topovote.io._stores import is_folder
from topovote.metrics._objects import OBJECT_METRICS

DEFAULT_METRICS = ("jaccard", "dice")


def _that_apply(
    metrics: Sequence[str], optional: Collection[str], labelled: Labelled
) -> tuple[str, ...]:
    is_by_object = labelled.reading.kind == "instances"
    names = dict.fromkeys(metrics or (OBJECT_METRICS if is_by_object else DEFAULT_METRICS))
    for name in [name for name in names if (name in OBJECT_METRICS) != is_by_object]:
        if name not in optional:
            verb = " does not go with " if is_by_object else " needs "
            raise OptionError(Option("metric", name), verb, Option("kind", "instances"))
        del names[name]
    if "soft_jaccard" in names:
        first = labelled.first_readable()
        if first and not has_one_foreground(first):
            if "soft_jaccard" not in optional:
                needs = " takes binary masks or one probability per pixel"
                raise OptionError(Option("metric", "soft_jaccard"), needs)
            del names["soft_jaccard"]
    return tuple(names)


def _score_all(evaluation: Evaluation, at_once: int) -> list[Scored]:
    cases, results = evaluation.labelled.cases, []
    evaluation.labelled.announce()
    progress = Progress(len(cases))
    for case in as_finished(evaluation.score, cases, at_once):
        results.append(case)
        progress.step(case.name, "failed" if case.error else "scored", case.error)
    return sorted(results, key=lambda case: case.name)


def evaluate_files(
    labelled: Labelled,
    members: Sequence[Path],
    choice: Choice,
    metrics: Sequence[str],
    optional_metrics: Collection[str],
    cores: int,
    show: Callable[[str], None],
    *,
    recipe: Path | None,
    confidence: float,
    per_label: bool,
    output: Sequence[Path],
    report: Path | None,
    image: Path | None,
    member_images: Sequence[Path],
    worst: int | None,
    overwrite: bool,
    jobs: int | None,
) -> bool:
    """Shows the table and writes the files. True if every case was scored.

    `optional_metrics` are left out where they do not apply to the members.
    """
    reading, meaning = labelled.reading, labelled.meaning
    scans = ImageFiles(member_images, image, members) if member_images else None
    if scans:
        labelled = replace(labelled, images=scans, case_bytes=MEMORY_FACTOR * labelled.case_bytes)
    page = report_request(
        report, image, worst, reading.max_bytes, is_folder(members[0]), bool(scans)
    )
    inputs = [*labelled.files, *member_images, *filter(None, (recipe, image))]
    for path in plan.check_targets([], [*output, *filter(None, [report])], inputs):
        check_output(path, overwrite=overwrite)
    contenders = choice.contenders(declared_kind(meaning.kind if meaning else reading.kind))
    if recipe:
        contenders.append(Contender("recipe", recipe_vote(recipe, members, reading)[0]))
    chosen = _that_apply(metrics, optional_metrics, labelled)
    at_once, threads = share_cores(cores, len(labelled.cases), labelled.case_bytes, jobs)
    results = _score_all(Evaluation(labelled, contenders, chosen, choice.spacing, threads), at_once)

    failed = {case.name: str(case.error) for case in results if case.error}
    scored = [case for case in results if not case.error]
    if not scored:
        raise InputError("no case could be scored")
    table = ScoreTable(member_names(members), contenders, chosen, scored, confidence)
    show(printing.text(table, per_label, len(failed)))
    for path in output:
        is_csv = path.suffix.lower() == ".csv"
        with atomic_write(path, overwrite=overwrite) as file:
            file.write(printing.as_csv(table) if is_csv else printing.as_json(table, failed))
    if page:
        from topovote._pipeline.report import of_evaluation

        with atomic_write(page.path, overwrite=overwrite) as file:
            file.write(of_evaluation.page(table, labelled, failed, page))
    return not failed
