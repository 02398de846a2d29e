"""A whole run of `topovote evaluate`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from topovote._errors import InputError
from topovote._inputs.kinds import declared_kind
from topovote._pipeline import plan
from topovote._pipeline.evaluation import printing, saving
from topovote._pipeline.evaluation.asked import Asked, form_of
from topovote._pipeline.evaluation.contenders import Choice, Contender
from topovote._pipeline.evaluation.labelled import Labelled
from topovote._pipeline.evaluation.labels import checked_regions
from topovote._pipeline.evaluation.renaming import under_one_name
from topovote._pipeline.evaluation.scoring import Evaluation, Scored
from topovote._pipeline.evaluation.table import ScoreTable
from topovote._pipeline.executors import as_finished, share_cores
from topovote._pipeline.images import MEMORY_FACTOR, ImageFiles
from topovote._pipeline.progress import Progress
from topovote._pipeline.report.request import report_request
from topovote._pipeline.request import recipe_vote
from topovote.io import atomic_write, check_output
from topovote.metrics._table import Form


def _metrics(asked: Asked, labelled: Labelled) -> tuple[str, ...]:
    if labelled.reading.kind == "instances":
        return asked.metrics_for(Form.INSTANCES)
    first = labelled.first_readable() if asked.metrics else None
    return asked.metrics_for(form_of(first) if first else Form.FOREGROUND)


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
    choice: Choice,
    asked: Asked,
    cores: int,
    show: Callable[[str], None],
    *,
    recipe: Path | None,
    confidence: float,
    per_label: bool,
    full: bool,
    per_case: Path | None,
    output: Sequence[Path],
    report: Path | None,
    image: Path | None,
    member_images: Sequence[Path],
    worst: int | None,
    overwrite: bool,
    jobs: int | None,
) -> bool:
    """Shows the table and writes the files. True if every case was scored."""
    study, reading, meaning = labelled.study, labelled.reading, labelled.meaning
    scans = ImageFiles(member_images, image, study) if member_images else None
    if scans:
        labelled = replace(labelled, images=scans, case_bytes=MEMORY_FACTOR * labelled.case_bytes)
    page = report_request(report, image, worst, reading.max_bytes, study.has_folders, bool(scans))
    inputs = [*labelled.files, *member_images, *filter(None, (recipe, image))]
    for path in plan.check_targets([], [*output, *filter(None, [per_case, report])], inputs):
        check_output(path, overwrite=overwrite)
    contenders = choice.contenders(declared_kind(meaning.kind if meaning else reading.kind))
    if len(study.names) == 1 and not (choice.methods or choice.has_images):
        # Every vote would repeat the one member.
        contenders = contenders[:1]
    if recipe:
        contenders.append(Contender("recipe", recipe_vote(recipe, study.names, reading)[0]))
    metrics = _metrics(asked, labelled)
    if asked.regions:
        asked = replace(asked, regions=checked_regions(asked.regions, labelled))
    at_once, threads = share_cores(cores, len(labelled.cases), labelled.case_bytes, jobs)
    evaluation = Evaluation(labelled, contenders, asked, metrics, choice.spacing, threads)
    results = _score_all(evaluation, at_once)

    failed = {case.name: str(case.error) for case in results if case.error}
    scored = [case for case in results if not case.error]
    if not scored:
        raise InputError("no case could be scored")
    scored = scored if asked.regions else under_one_name(scored)
    table = ScoreTable(study.names, contenders, asked, metrics, scored, confidence)
    show(printing.text(table, per_label or bool(asked.regions), full, len(failed)))
    for path in output:
        is_csv = path.suffix.lower() == ".csv"
        with atomic_write(path, overwrite=overwrite) as file:
            file.write(saving.as_csv(table) if is_csv else saving.as_json(table, failed))
    if per_case:
        with atomic_write(per_case, overwrite=overwrite) as file:
            file.write(saving.cases_as_csv(table, failed))
    if page:
        from topovote._pipeline.report import of_evaluation

        with atomic_write(page.path, overwrite=overwrite) as file:
            file.write(of_evaluation.page(table, labelled, failed, choice.spacing, page))
    return not failed
