"""A fusion that was fitted to labelled cases."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from topovote import methods
from topovote._kinds import Kind
from topovote._members import Array, Masks, _split, find_chunks
from topovote.fusion.ensemble import Ensemble, with_ensemble
from topovote.fusion.options import DEFAULT_CUTOFF, Output, Reading, product_of
from topovote.tuning.credits import Credits
from topovote.tuning.curves import Curves
from topovote.tuning.odds import Odds
from topovote.tuning.reading import DESCRIPTIONS, Content, read

Calibration: TypeAlias = Curves | Odds | Credits | None
METHODS: dict[str, Callable[..., Array]] = {
    "arithmetic": methods.arithmetic_vote,
    "topological": methods.topological_vote,
    "hybrid": methods.hybrid_vote,
    "weighted": methods.weighted_vote,
    "staple": methods.staple,
    "simple": methods.simple,
}


def check_names(names: Sequence[str], members: int) -> tuple[str, ...]:
    are_text = not isinstance(names, str) and all(isinstance(name, str) for name in names)
    if not are_text or not len(names) == len(set(names)) == members:
        raise ValueError(f"names must be {members} different strings, got {names!r}")
    return tuple(names)


def _in_memory(masks: Masks) -> Any:
    masks, in_chunks = find_chunks(masks)
    if in_chunks:
        raise ValueError("a recipe cannot fuse Dask or zarr arrays: load them with np.asarray")
    return masks


class Validation(NamedTuple):
    """Mean Jaccard per case of the plain vote, and of tuning on the other folds' cases.

    `interval` is the 90% interval of the gain.
    """

    cases: int
    folds: int
    plain: float
    tuned: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class Recipe:
    """What `tune` found. Call it on the members of a new case.

    Attributes
    ----------
    members, names
        How many members it fuses, and what they are called if `tune` was told.
    content
        ``"binary"``, ``"labels"``, ``"probabilities"`` or ``"classes"``.
    kind, class_axis
        How the members are read, as for the votes.
    method, options
        The vote, and its keyword options: `radius`, `threshold`, `cutoff`, `weights` and so on.
    calibration
        What is done to the members first, or None.
    validation
        The cross-validated scores.
    """

    members: int
    names: tuple[str, ...] | None
    content: Content
    kind: Kind | None
    class_axis: int | None
    method: str
    options: dict[str, Any]
    calibration: Calibration = field(repr=False)
    validation: Validation

    @property
    def gain(self) -> float:
        """The cross-validated gain in mean Jaccard over the arithmetic vote; 0.01 is one point."""
        return self.validation.tuned - self.validation.plain

    @property
    def is_plain(self) -> bool:
        return self.method == "arithmetic" and not self.options and self.calibration is None

    def order(self, names: Sequence[str]) -> list[int]:
        """Where each of the recipe's members is among `names`. Other members are a ValueError."""
        names = list(names)
        if self.names is not None and sorted(names) != sorted(self.names):
            raise ValueError(
                f"the recipe is for the members {', '.join(self.names)}, "
                f"but these are {', '.join(map(str, names))}"
            )
        self._check_count(len(names))
        return [names.index(name) for name in self.names] if self.names else [*range(len(names))]

    def __call__(
        self,
        masks: Masks,
        *,
        names: Sequence[str] | None = None,
        output: Output = "mask",
        out: Array | None = None,
        kind: Kind | None = None,
        class_axis: int | None = None,
        threads: int | None = None,
    ) -> Array:
        """Fuses a case, whose members come in the recipe's order unless `names` gives theirs.

        `kind` and `class_axis` default to those of `tune`. The rest is as for `arithmetic_vote`.
        """
        product, given = product_of(output), _split(_in_memory(masks))
        self._check_count(len(given))
        if names is not None:
            given = [given[place] for place in self.order(names)]
        kind = self.kind if kind is None else kind
        class_axis = self.class_axis if class_axis is None else class_axis
        calibration, weights = self.calibration, self.options.get("weights")
        if isinstance(calibration, Odds | Credits):
            cutoff = self.options.get("cutoff", DEFAULT_CUTOFF)
            ensemble = self._checked(read(given, kind, class_axis, threads, cutoff=cutoff))
            return calibration.vote(ensemble, product, out)
        if isinstance(calibration, Curves):
            ensemble = self._checked(read(given, kind, class_axis, threads, weights))
            given = list(given)
            for k, member in zip(
                ensemble.members.numbers, calibration.apply(ensemble), strict=True
            ):
                if out is not None and np.shares_memory(out, given[k]):
                    raise ValueError(f"out shares memory with member {k}, which it would change")
                given[k] = member
            kind = "probabilities"
        elif kind is None:
            self._checked(read(given, kind, class_axis, threads, weights))
        else:
            with_ensemble(given, Reading(kind, class_axis, weights, threads=threads), self._checked)
        reading = {"kind": kind, "class_axis": class_axis, "threads": threads}
        return METHODS[self.method](given, output=output, out=out, **reading, **self.options)

    def __str__(self) -> str:
        options = {name: value for name, value in self.options.items() if name != "weights"}
        steps = [f"{self.method} vote", *(f"{name} {value}" for name, value in options.items())]
        steps += ["calibrated members"] * (self.calibration is not None)
        members = f"{self.members} member" + "s" * (self.members != 1)
        lines = [f"{members}, {DESCRIPTIONS[self.content]}: {', '.join(steps)}"]
        model = self.calibration
        if weights := model.weights if isinstance(model, Odds) else self.options.get("weights"):
            named = zip(self.names or range(self.members), weights, strict=True)
            lines.append("weights: " + ", ".join(f"{name} {w:.2f}" for name, w in named))
        cases, folds, plain, tuned, (low, high) = self.validation
        lines.append(f"{folds}-fold cross-validated Jaccard on {cases} cases: {tuned:.4f}")
        if self.is_plain:
            lines.append("nothing beat the plain arithmetic vote, so it is kept")
        else:
            lines.append(
                f"gain over the arithmetic vote ({plain:.4f}): {100 * self.gain:+.2f} points, "
                f"90% interval {100 * low:+.2f} to {100 * high:+.2f}"
            )
        return "\n".join(lines)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Writes the recipe as JSON."""
        from topovote.tuning import recipe_file

        recipe_file.save(self, path, overwrite)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Recipe":
        """Reads a saved recipe. A fault in the file is an `io.FileError` that names it."""
        from topovote.tuning import recipe_file

        return recipe_file.load(path)

    def _check_count(self, count: int) -> None:
        if count != self.members:
            raise ValueError(f"the recipe is for {self.members} members, but there are {count}")

    def _checked(self, ensemble: Ensemble) -> Ensemble:
        found = ensemble.meaning.kind
        if found != self.content and (found, self.content) != ("binary", "probabilities"):
            raise ValueError(
                f"the recipe is for {DESCRIPTIONS[self.content]}, but the members are "
                f"{DESCRIPTIONS[found]}; pass kind= if they are meant otherwise"
            )
        if found == "classes" and isinstance(self.calibration, Credits):
            classes, expected = ensemble.members.classes, len(self.calibration.labels)
            if classes != expected:
                raise ValueError(f"the recipe is for {expected} classes, but there are {classes}")
        return ensemble
