"""One case that is too large for memory, from files to files, as Dask graphs."""

import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from topovote.chunked import layout  # isort: skip  (first, as it explains a missing extra)

import dask
import dask.array as da
import numpy as np

import topovote as tv
from topovote._kinds import files as kinds
from topovote.batch import methods, quality
from topovote.batch.settings import Job, Settings
from topovote.chunked.layout import Lazy
from topovote.io import FileError, Meaning, pyramids, slides
from topovote.io.atomic import Staging
from topovote.io.formats import format_of, open_lazily, store, suffix_of, tiff
from topovote.io.image import Image

_CHUNK_PIXELS = 1 << 20


class Stream:
    """The members of a case as Dask arrays, and what is made from them."""

    def __init__(self, job: Job, settings: Settings) -> None:
        self.job, self.settings = job, settings
        reading, vote = settings.reading, settings.vote
        self.images = [self._open(path, reading.key) for path in job.members]
        self.first, self.class_axis = self.images[0], reading.class_axis
        others = [self._open(job.regions, None)] if job.regions else []
        for image in self.images:
            slides.check_axes(image, self.class_axis)
        slides.check_places([*self.images, *others])
        shapes = [self._spatial(image, image.array.shape) for image in self.images]
        slides.check_grid([*self.images, *others], [*shapes, *(o.array.shape for o in others)])
        self.shape = shapes[0]
        if self.class_axis is not None:
            self.class_axis %= self.first.array.ndim

        self.kind = reading.kind or self._kind_of_the_run()
        self.options = vote.options | {"kind": self.kind, "class_axis": self.class_axis}
        if vote.radius:
            spacing = vote.spacing or self.first.spacing
            self.options["radius"] = vote.radius.pixels(len(self.shape), spacing)
        # A block is whole chunks of the output, so that no two tasks write to one chunk.
        source: Any = self.first.array
        unit = self._spatial(self.first, source.chunks)
        self.chunk = layout.grown(unit, self.shape, _CHUNK_PIXELS)
        all_bytes = sum(image.array.dtype.itemsize for image in self.images)
        pixel_bytes = all_bytes * np.prod(self.first.array.shape) / np.prod(self.shape)
        self.block = layout.grown(self.chunk, self.shape, layout.BLOCK_BYTES / pixel_bytes)
        cuts = layout.with_layers(self.block, self.class_axis, -1)
        self.members = [layout.cut(image.array, cuts) for image in self.images]
        if others:
            self.options["regions"] = layout.cut(others[0].array, self.block)

    @staticmethod
    def _open(path: Path, key: str | None) -> Image:
        image = open_lazily(path, key)
        if image is None:
            raise FileError(f"{path}: has changed since the run began")
        return image

    def _spatial(self, image: Image, per_axis: Sequence[int]) -> tuple[int, ...]:
        axis, ndim = self.class_axis, len(per_axis)
        if ndim - (axis is not None) not in (2, 3) or not -ndim <= (axis or 0) < ndim:
            wanted = "2D or 3D" + f" with a class axis {axis}" * (axis is not None)
            raise FileError(f"{image.path}: shape {image.array.shape} is not {wanted}")
        return tuple(n for k, n in enumerate(per_axis) if axis not in (k, k - ndim))

    def _kind_of_the_run(self) -> str | None:
        """Smaller cases may have shown that integer files hold probabilities."""
        meaning = self.settings.meaning
        is_soft = meaning and meaning.has_shades and not meaning.binary_members
        return "probabilities" if is_soft or self.class_axis is not None else None

    @property
    def meaning(self) -> Meaning:
        families = {member.dtype.kind for member in self.members}
        by_dtype = (
            "probabilities" if "f" in families else "binary" if families == {"b"} else "labels"
        )
        kind = self.kind or by_dtype
        return Meaning(kind, f"{'binary masks' if kind == 'binary' else kind}, in chunks")

    def call(self, function: Any, **changes: Any) -> Lazy:
        return methods.call(function, self.members, self.options | changes)

    def _on_value(self) -> int:
        """How the first member marks foreground, from its first chunk that has any."""
        source = self.first.array
        starts = [range(0, n, step) for n, step in zip(self.shape, self.chunk, strict=True)]
        for corner in itertools.product(*starts):
            values = source[
                tuple(slice(at, at + n) for at, n in zip(corner, self.chunk, strict=True))
            ]
            if high := int(values.max()):
                return high if kinds.is_binary(values, high) else 1
        return 1

    def stored(self, mask: Lazy, path: Path) -> Lazy:
        """The mask in the first member's coding, as `Ensemble.mask_image` gives it in memory."""
        own = self.first.array.dtype
        if self.meaning.kind == "probabilities":
            is_picture = mask.dtype == bool and format_of(path) == "tiff"
            return mask * np.uint8(255 if is_picture else 1)
        if mask.dtype == bool and own.kind in "iu":
            return mask * own.type(self._on_value())
        return mask.astype(own) if own.kind != "f" and np.can_cast(mask.dtype, own) else mask

    def result(self, role: str) -> Lazy:
        vote = methods.METHODS[self.settings.vote.method]
        if role == "winner":
            return (self.call(tv.winner) + 1).astype(np.min_scalar_type(len(self.members)))
        if role == "disagreement":
            return self.call(tv.disagreement)
        return self.call(vote, output=role)

    def counts(self, mask: Lazy) -> dict[str, Any]:
        """What `quality.figures` needs, lazily."""
        method, part = self.settings.vote.method, None
        is_soft = self.meaning.kind == "probabilities"
        how = self.options | {"weights": None}
        own = [methods.call(tv.arithmetic_vote, [m], how) if is_soft else m for m in self.members]
        if method == "hybrid":
            part = self.call(tv.kept)
        elif method == "topological":
            winner = self.call(tv.winner)
            part = da.stack([winner == k for k in range(len(self.members))])
        elif method == "simple":
            part = self.call(tv.simple_weights) > 0
        disputes = None
        if part is not None and part.ndim > 1:
            disputed, axes = self.call(tv.disagreement) > 0, tuple(range(1, part.ndim))
            disputes = ((part & disputed).sum(axes), disputed.sum())
            part = part.mean(axes)
        return {
            "jaccard": self.call(tv.pairwise_jaccard),
            "scores": self.call(tv.agreement, radius=None, regions=None),
            "part": part,
            "disputes": disputes,
            "sizes": [da.count_nonzero(each) for each in (*own, mask)],
        }

    def figures(self, counts: dict[str, Any]) -> dict[str, Any]:
        # Where all agree, it does not matter who votes.
        taken, disputed = counts["disputes"] or (counts["part"], 0)
        layer = quality.Layer(counts["scores"], taken / disputed if disputed else counts["part"])
        *sizes, size = map(int, counts["sizes"])
        method = self.settings.vote.method
        return quality.figures(counts["jaccard"], sizes, size, [layer], method, self.options)

    def image(self, result: Lazy, path: Path) -> Image:
        like = self.first
        spacing = like.spacing and like.spacing[-len(self.shape) :]
        header = like.header if like.format == format_of(path) else None
        return replace(like, array=result, spacing=spacing, header=header)

    def levels(self, image: Image, path: Path, staging: Staging) -> list[store.Stored]:
        """Where the workers write: the output, or for a TIFF what it is then made from."""
        result = image.array
        axis = self.class_axis if result.ndim > len(self.shape) else None
        chunks = layout.with_layers(self.chunk, axis, 1)
        if format_of(path) == "store":
            return store.create(staging.folder(path), path, image, chunks)
        if axis:
            raise FileError(f"{path}: cannot hold classes along axis {axis}; write .zarr instead")
        shapes = pyramids.level_shapes(result.shape, range(result.ndim)[-2:])
        folder = staging.folder(path, is_scratch=True).absolute()
        # The TIFF is written page by page, in rows of tiles.
        rows = pyramids.TILE if self.block[-2] % pyramids.TILE == 0 else self.chunk[-2]
        chunks = (*[1] * (result.ndim - 2), rows, self.block[-1])
        return store.create_levels(folder, shapes, result.dtype, chunks, store.Header())


def _store(array: Lazy, target: store.Stored) -> Any:
    return da.store(array, target, lock=False, compute=False)


def _shrink(levels: Sequence[store.Stored]) -> None:
    for larger, smaller in itertools.pairwise(levels):
        steps = pyramids.halving(larger.shape, smaller.shape)
        block = layout.grown(smaller.chunks, smaller.shape, _CHUNK_PIXELS)
        cuts = [n * part.step for n, part in zip(block, steps, strict=True)]
        dask.compute(_store(layout.cut(larger, cuts)[steps], smaller))


@contextlib.contextmanager
def _in_the_commands_words(members: Sequence[Path]) -> Iterator[None]:
    try:
        yield
    except FileError:
        raise
    except ValueError as error:
        text = re.sub(r"kind=(?:'(\w+)')?", lambda m: f"--kind {m[1] or ''}".strip(), str(error))
        text = text.replace("output='probability'", "--probability").replace("pass --", "use --")
        raise FileError(re.sub(r"member (\d+)", lambda m: str(members[int(m[1])]), text)) from None


def fuse(job: Job, settings: Settings, staging: Staging) -> tuple[dict[str, Any] | None, Meaning]:
    """Stages the outputs of a case. Returns its figures for a summary, and what it was read as."""
    # Within a client's `as_current`, Dask computes on the cluster and ignores the worker count.
    with _in_the_commands_words(job.members), dask.config.set(num_workers=settings.threads):
        stream, targets = Stream(job, settings), []
        mask = stream.result("mask")
        for role in sorted(job.outputs, key="mask".__eq__):
            path = job.outputs[role]
            result = stream.stored(mask, path) if role == "mask" else stream.result(role)
            image = stream.image(result, path)
            targets.append((path, image, stream.levels(image, path, staging)))
        stores = [_store(image.array, levels[0]) for _, image, levels in targets]
        _, counts = dask.compute(stores, stream.counts(mask) if settings.measure else None)
        for path, image, levels in targets:
            _shrink(levels)
            if format_of(path) == "tiff":
                with staging.open(path) as file:
                    tiff.write(file, suffix_of(path), image, levels, settings.threads)
    return counts and stream.figures(counts), stream.meaning
