"""`fuse_files`: all that `topovote fuse` does."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from topovote._errors import Option, OptionError
from topovote._fusion.table import JOINT
from topovote._fusion.uncertainty import MeasureName, checked_measure
from topovote._fusion.voters import Product
from topovote._inputs.kinds import declared_kind
from topovote._inputs.numbers import integer, number
from topovote._pipeline import numbering, plan, request
from topovote._pipeline.executors import Executor
from topovote._pipeline.images import ImageFiles
from topovote._pipeline.report.request import report_request
from topovote._pipeline.running import RunFiles, run_study
from topovote._pipeline.settings import Settings
from topovote._runtime import thread_count
from topovote.io import check_output
from topovote.io._atomic import claimed
from topovote.io._formats.table import suffix_of
from topovote.io._image import PathLike

if TYPE_CHECKING:
    from topovote._tuning.recipe import Recipe


def fuse_files(
    members: Sequence[PathLike],
    output: PathLike,
    *,
    manifest: PathLike | None = None,
    method: str | None = None,
    recipe: Recipe | PathLike | None = None,
    probability: PathLike | None = None,
    disagreement: PathLike | None = None,
    uncertainty: PathLike | None = None,
    uncertainty_measure: MeasureName | None = None,
    shares: PathLike | None = None,
    winner: PathLike | None = None,
    summary: PathLike | None = None,
    low_agreement: float = 0.5,
    measure: bool = True,
    report: PathLike | None = None,
    image: PathLike | None = None,
    member_images: Sequence[PathLike] | None = None,
    worst: int | None = None,
    format: str | None = None,
    one_file: bool = False,
    resume: bool = False,
    overwrite: bool = False,
    threads: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    **options: Any,
) -> list[dict[str, Any]]:
    """Fuse mask files, or folders of them, and write the results.

    This is ``topovote fuse``. Progress goes to the logger "topovote" as information, flagged cases
    as warnings, and failed cases as errors. In folders, a case that fails does not stop the others,
    and the same call carries on with a run that was interrupted.

    Parameters
    ----------
    members : sequence of str or path-like
        One file for each member, or one folder with a file or a subfolder per case. It is empty
        with a `manifest`.
    output : str or path-like
        The fused mask. It is a folder if the members are, as is every other map.
    manifest : str or path-like, optional
        A CSV file with the columns ``case``, ``member``, ``path`` and perhaps ``structure``. With
        one case, `output` may be a file.
    method : str, optional
        The name of a vote, such as ``"arithmetic"`` or ``"staple"``. By default it is
        ``"consensus"``, or ``"hybrid"`` with an option that the consensus vote does not take.
    recipe : Recipe, str or path-like, optional
        What `tune` found, in place of `method` and its options.
    probability, disagreement : str or path-like, optional
        Where to write the fused probabilities, and the share of members that disagree.
    uncertainty : str or path-like, optional
        Where to write the map of `topovote.uncertainty`.
    uncertainty_measure : {"entropy", "mutual_information", "variance"}, optional
        What that map shows; by default the entropy.
    shares : str or path-like, optional
        A folder that gets a map for each label, of the share of the members that give it.
    winner : str or path-like, optional
        Where to write which member, from 1, won each pixel of a local topological vote.
    summary : str or path-like, optional
        Where to write the summaries of all cases, as ``.csv`` or ``.json``.
    low_agreement : float, default 0.5
        A case is flagged if the mean Jaccard index between its members is lower.
    measure : bool, default True
        Whether to score the members for the summaries that are returned. False is quicker, and
        leaves only names, statuses, errors and the flags that need no scores.
    report : str or path-like, optional
        Where to write an ``.html`` page with pictures of the most contested cases.
    image : str or path-like, optional
        The image that is segmented, or a folder with one per case. It is the target of the joint
        vote, and the report draws its masks on it. For DICOM files it holds their series.
    member_images : sequence of str or path-like, optional
        For the joint vote, which they select, the image or folder of images of each member.
    worst : int, optional
        How many cases the report draws; 5 by default.
    format : str, optional
        The suffix of the files in output folders, such as ``"nii.gz"``. By default it is the first
        member's.
    one_file : bool, default False
        Whether structures that came as a file each leave as one label map or segmentation.
    resume : bool, default False
        Whether to redo the results in an output folder whose inputs or options have changed.
    overwrite : bool, default False
        Whether to redo everything, and replace any existing output. An input is never replaced.
    threads : int, optional
        The most cores to use; by default, as many as the process may.
    jobs : int, optional
        How many cases to fuse at a time; by default one per core, as far as memory allows.
    scheduler : str, optional
        The address of a Dask cluster to run on.
    **options
        The options of the vote, such as ``radius``, ``threshold`` and ``weights``, and the fields
        of `topovote.io.Reading`, such as ``kind`` and ``pad``. A radius may also be text such as
        ``"5mm"``, ``regions`` names a file or a folder, and ``invert=True`` inverts every member.

    Returns
    -------
    list of dict
        The summary of each case, as in the ``cases`` of a JSON summary. Its ``status`` is "fused",
        or "failed" with an ``error``.

    Raises
    ------
    InputError
        If an option is wrong, if no case could be started, or if the members are files and
        cannot be fused.

    Examples
    --------
    >>> import topovote as tv
    >>> for member, row in zip("abc", ([255, 255, 0], [255, 255, 0], [0, 255, 255])):
    ...     tv.io.write(f"{member}/first.png", [row, row])
    >>> (case,) = tv.fuse_files(["a", "b", "c"], "fused", method="arithmetic")
    >>> case["case"], case["status"], case["size"]
    ('first', 'fused', 4)
    """
    given: dict[Product, PathLike | None] = {
        "mask": output,
        "probability": probability,
        "disagreement": disagreement,
        "uncertainty": uncertainty,
        "shares": shares,
        "winner": winner,
    }
    outputs = {product: Path(path) for product, path in given.items() if path is not None}
    number("low_agreement", low_agreement, lambda share: 0 <= share <= 1, "from 0 to 1")
    if jobs is not None and integer("jobs", jobs, 1) and scheduler:
        raise OptionError(Option("jobs"), " does not go with ", Option("scheduler"))
    if uncertainty_measure is not None and uncertainty is None:
        raise OptionError(Option("uncertainty_measure"), " needs ", Option("uncertainty"))
    options.setdefault("series", image)
    study = request.study_of(members, manifest, options)
    if study.manifest and len(study.cases) == 1 and suffix_of(output):
        study = replace(study, has_folders=False)
    cores, reading = thread_count(threads), request.take_reading(options, study)
    scans = ImageFiles(member_images, image, study) if member_images else None
    if scans and method is None and recipe is None:
        method = JOINT.name
    vote, regions = request.vote_of(method, options)
    declared = None
    if recipe is not None:
        if beside := [*vote.options, *(["method"] if method else []), *outputs.keys() & {"winner"}]:
            raise OptionError(Option(beside[0]), " does not go with ", Option("recipe"))
        vote, reading, declared = request.recipe_vote(recipe, study.names, reading)
    if "winner" in outputs:
        request.check_winner(vote)
    vote.check_count(len(study.members))
    vote.check_kind(declared_kind(reading.kind))
    request.check_images(vote.method, scans is not None)
    folder = outputs["mask"] if study.has_folders else None
    page = report_request(report, image, worst, reading.max_bytes, folder is not None, bool(scans))
    measure = measure or summary is not None or page is not None
    settings = Settings(vote, reading, declared, False, measure, overwrite, resume)
    if uncertainty_measure is not None:
        chosen = checked_measure(uncertainty_measure, "uncertainty_measure")
        settings = replace(settings, uncertainty_measure=chosen)

    request.check_several(study, reading)
    planned = plan.jobs(study, outputs, regions, plan.Form(format, one_file))
    planned = planned if reading.labels else numbering.alike_in_all(planned)
    tables = (manifest, reading.grid_file, reading.labels and reading.labels.path)
    other_inputs = [
        each for each in (recipe, image, *tables) if isinstance(each, str | os.PathLike)
    ]
    if reading.series and len(planned) > 1:
        planned = [plan.with_series(job, reading.series) for job in planned]
    if scans:
        planned = [plan.with_images(job, scans) for job in planned]
        plan.check_folders(outputs.values(), scans.paths)
        other_inputs += scans.paths
    other_outputs = [Path(each) for each in (summary, report) if each is not None]
    targets = plan.check_targets(planned, other_outputs, other_inputs)
    if not folder:
        check_output(outputs["mask"], overwrite=overwrite)
    run_files = RunFiles(None if summary is None else Path(summary), page, low_agreement)
    with claimed(outputs.values() if folder else ()):
        executor = Executor(cores, 0, jobs if folder else 1, scheduler)
        return run_study(study, planned, settings, executor, folder, targets, run_files)
