"""Slides from zarr to zarr, beside Dask only reading them and writing one output.

    python -m bench.chunked [slide] [growth] [methods] [command]

The members take about 300 MB under $TOPOVOTE_SCRATCH, where they are kept for the next run, or in
a temporary folder. Each measurement is a fresh process, whose whole peak memory is reported.
"""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import zarr

from bench.cases import blobs
from bench.measure import Line, Measurement, report

MEMBERS, SIDE, CHUNK = 5, 40_000, int(os.environ.get("TOPOVOTE_CHUNK", "2048"))
TENTH = round(SIDE / 10**0.5)
_SCRIPT = """
import sys, time, dask.array as da, zarr, topovote as tv
from bench.measure import _resident_bytes
from topovote._cli import main
# What is imported on first use would flatter the ratios.
tv.hybrid_vote(da.zeros((2, 8, 8), dtype=bool, chunks=4), 1).to_zarr(zarr.storage.MemoryStore())
start = time.perf_counter()
{}
print(time.perf_counter() - start, _resident_bytes("VmHWM") / 1e6)
"""
_STREAM = """
stored = [zarr.open_array(path, mode="r") for path in sys.argv[2:]]
lazy = [da.from_zarr(array) for array in stored]
({}).to_zarr(sys.argv[1])
"""
# Every chunk of every member is read, and nothing at all is computed.
COPY = "da.map_blocks(lambda first, *rest: first, *lazy, dtype='u1')"
HYBRID = "tv.hybrid_vote(stored, 10)"


@contextlib.contextmanager
def slides(side: int) -> Iterator[list[Path]]:
    """uint8 masks with objects all over: no chunk is empty, so none comes for free."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(os.environ.get("TOPOVOTE_SCRATCH", temporary)) / f"{side}-{CHUNK}"
        paths = [folder / f"member{k}.zarr" for k in range(MEMBERS)]
        if not (folder / "complete").exists():
            for path, tile in zip(paths, blobs(MEMBERS, (2048, 2048)).view(np.uint8), strict=True):
                array = zarr.create_array(
                    path, shape=(side, side), chunks=(CHUNK, CHUNK), dtype="u1", overwrite=True
                )
                step = max(CHUNK, 2048)
                band = np.tile(tile, (step // 2048, side // 2048 + 1))[:, :side]
                for top in range(0, side, step):
                    array[top : top + step] = band[: side - top]
            (folder / "complete").touch()
        yield paths


def _measure(code: str, *arguments: str | Path) -> Measurement:
    printed = subprocess.check_output([sys.executable, "-c", _SCRIPT.format(code), *arguments])
    return Measurement(*map(float, printed.split()), None)


def stream(expression: str, paths: list[Path]) -> Measurement:
    target = paths[0].with_name("fused.zarr")
    shutil.rmtree(target, ignore_errors=True)
    return _measure(_STREAM.format(expression), target, *paths)


def _fuse(*arguments: str | Path) -> Measurement:
    return _measure("main(standalone_mode=False)", "fuse", "--quiet", *arguments)


def slide() -> Iterator[Line]:
    with slides(SIDE) as paths:
        copy = stream(COPY, paths)
        for name, vote in (("zarr", HYBRID), ("Dask", "tv.hybrid_vote(lazy, 10)")):
            ours = stream(vote, paths)
            ratio = ours.seconds / copy.seconds
            yield Line(
                f"hybrid, radius 10, 5 {name} arrays of {SIDE}²",
                ours,
                f"read and write: {copy}",
                f"{ratio:.2f}x",
                "<= 1.5x, <= 1000 MB",
                ratio <= 1.5 and ours.megabytes <= 1000,
            )


def growth() -> Iterator[Line]:
    with slides(TENTH) as few, slides(SIDE) as many:
        small, large = stream(HYBRID, few), stream(HYBRID, many)
    ratio, memory = large.seconds / small.seconds, large.megabytes / small.megabytes
    yield Line(
        f"hybrid, radius 10, {SIDE}²",
        large,
        f"{TENTH}²: {small}",
        f"{ratio:.1f}x time, {memory:.2f}x memory",
        "<= 11x time",
        ratio <= 11,
    )


def _cost(work: str, ours: Measurement, side: int) -> Line:
    return Line(work, ours, "", f"{ours.seconds / side**2 * 1e9:.1f} s per gigapixel")


def methods() -> Iterator[Line]:
    with slides(TENTH) as paths:
        for vote in ("arithmetic_vote(stored)", "hybrid_vote(stored)", "staple(stored)"):
            yield _cost(f"{vote}, {TENTH}²", stream(f"tv.{vote}", paths), TENTH)


def command() -> Iterator[Line]:
    """With the pyramid. The TIFF members are the command's own copies of the zarr ones."""
    with slides(TENTH) as paths:
        tiffs = [path.with_suffix(".ome.tif") for path in paths]
        for path, tiff in zip(paths, tiffs, strict=True):
            if not tiff.exists():
                _fuse(path, "-m", "arithmetic", "-o", tiff)
        for members, name in ((paths, "fused.ome.zarr"), (tiffs, "fused.ome.tif")):
            ours = _fuse(*members, "-r", "10", "--overwrite", "-o", paths[0].with_name(name))
            yield _cost(f"topovote fuse -r 10 -o {name}, {TENTH}²", ours, TENTH)


if __name__ == "__main__":
    report({"slide": slide, "growth": growth, "methods": methods, "command": command}, __doc__)
