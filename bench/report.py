"""What `--report` adds to a run. Each run is a new process."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from bench.cases import data_folder
from bench.files import _processes, write_organs
from bench.measure import Line, report


def _added(work: str, *words: object) -> Line:
    """`fuse` also writes a summary, whose figures a report needs too."""
    with tempfile.TemporaryDirectory() as out:
        run = ["-m", "topovote", *words, "--overwrite", "-q"]
        if words[0] == "fuse":
            run += ["-o", Path(out, "masks"), "--summary", Path(out, "summary.json")]
        page = Path(out, "report.html")
        ours, without = _processes([*run, "--report", page], run)
        figure = f"{ours.seconds - without.seconds:+.1f} s, {page.stat().st_size / 1e6:.1f} MB"
    return Line(work, ours, f"without: {without}", figure)


def prostates() -> Iterator[Line]:
    members = sorted(data_folder("picai/gland").iterdir())
    yield _added("fuse, prostates", "fuse", *members, "--kind", "binary", "--resample", "first")


def nuclei() -> Iterator[Line]:
    truth = data_folder("nuclei/truth")
    members = sorted(set(truth.parent.iterdir()) - {truth})
    yield _added("evaluate, nuclei", "evaluate", *members, "--truth", truth, "--kind", "instances")


def organs() -> Iterator[Line]:
    with tempfile.TemporaryDirectory() as scratch:
        yield _added("fuse, 117 organ files x 3", "fuse", *write_organs(Path(scratch)))


if __name__ == "__main__":
    report({row.__name__: row for row in (prostates, nuclei, organs)}, __doc__)
