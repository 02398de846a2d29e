"""The cases that the survey has read, kept so that they need not be read again."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from topovote.io import Ensemble
from topovote.io.members import load

_ROOM = 64 << 20


def _stamps(paths: Sequence[Path]) -> list[tuple[int, ...]]:
    return [(s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(Path.stat, paths)]


class Preloads:
    """`keep` and `take` stand in for `load`. The only case of a run is kept whatever its size."""

    def __init__(self, cases: int = 0) -> None:
        self._room = float("inf") if cases == 1 else _ROOM
        self._kept: dict[tuple[Path, ...], tuple[list[tuple[int, ...]], Ensemble]] = {}

    def keep(self, paths: Sequence[Path], *arguments: Any) -> Ensemble:
        stamps = _stamps(paths)
        ensemble = load(paths, *arguments)
        size = ensemble.nbytes + ensemble.style.image.array.nbytes
        # The stamps would miss a change inside a store, or in the files beside a prediction.
        is_plain = all(path.is_file() and path.suffix.lower() != ".npz" for path in paths)
        if is_plain and size <= self._room:
            self._room -= size
            self._kept[tuple(paths)] = stamps, ensemble
        return ensemble

    def take(self, paths: Sequence[Path], *arguments: Any) -> Ensemble:
        stamps, ensemble = self._kept.pop(tuple(paths), (None, None))
        return ensemble if ensemble and stamps == _stamps(paths) else load(paths, *arguments)
