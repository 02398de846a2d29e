"""A fusion that was fitted to labelled cases."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from topovote._docstrings import VOTE_PARAMETERS, documented_with
from topovote._errors import InputError, Member, Option
from topovote._fusion.in_memory import InMemory
from topovote._fusion.method import Engine, Method, Origin, Results, Vote
from topovote._fusion.options import Output
from topovote._fusion.run import product_of, run
from topovote._fusion.table import METHODS
from topovote._fusion.voters import Product, Voters
from topovote._inputs.kinds import Kind, KindName, as_known
from topovote._inputs.members import Array, Masks, find_chunks, split
from topovote._tuning import recipe_file
from topovote._tuning.credits import Credits
from topovote._tuning.curves import Curves
from topovote._tuning.fields import Calibration, Validation
from topovote._tuning.odds import Odds
from topovote._tuning.reading import read

_PARAMETERS = VOTE_PARAMETERS | {
    "names": """sequence of str, optional
        What the members are called, if they do not come in the recipe's order.""",
    "kind": """{"binary", "labels", "probabilities"}, optional
        What the values mean. By default it is what `tune` was told.""",
}


@dataclass(frozen=True)
class Recipe:
    """What `tune` found. Call it on the members of a new case.

    Attributes
    ----------
    members : int
        How many members it fuses.
    names : tuple of str or None
        What they are called, if `tune` was told.
    content : str
        ``"binary"``, ``"labels"``, ``"probabilities"`` or ``"classes"``.
    kind : str or None
    class_axis : int or None
        How the members are read, as for the votes.
    method : str
        The name of the vote.
    options : dict
        Its keyword options: ``radius``, ``threshold``, ``cutoff``, ``weights`` and so on.
    calibration : object or None
        What is done to the members first.
    validation : tuple
        The ``cases`` and ``folds`` of the cross-validation, its ``plain`` and ``tuned`` scores, and
        the gain's 90% ``interval``.
    """

    members: int
    names: tuple[str, ...] | None
    content: str
    kind: KindName | None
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
        """Whether nothing beat the arithmetic vote."""
        return self.method == "arithmetic" and not self.options and self.calibration is None

    def order(self, names: Sequence[str]) -> list[int]:
        """Find the recipe's members among some others.

        Parameters
        ----------
        names : sequence of str
            The members at hand. They must be those of the recipe, in any order.

        Returns
        -------
        list of int
            Where each of the recipe's members is among them.
        """
        names = list(names)
        if self.names is not None and sorted(names) != sorted(self.names):
            raise InputError(
                f"the recipe is for the members {', '.join(self.names)}, "
                f"but these are {', '.join(map(str, names))}"
            )
        self._check_count(len(names))
        return [names.index(name) for name in self.names] if self.names else [*range(len(names))]

    @documented_with(_PARAMETERS)
    def __call__(
        self,
        masks: Masks,
        *,
        names: Sequence[str] | None = None,
        output: Output = "mask",
        out: Array | None = None,
        kind: KindName | None = None,
        class_axis: int | None = None,
        threads: int | None = None,
    ) -> Array:
        """Fuse a case whose members are in memory.

        Parameters
        ----------
        $parameters

        Returns
        -------
        $fused
        """
        declared, class_axis = as_known(masks, kind, class_axis)
        masks, in_chunks = find_chunks(masks)
        if in_chunks:
            raise InputError("a recipe cannot fuse Dask or zarr arrays: load them with np.asarray")
        given = split(masks)
        self._check_count(len(given))
        if names is not None:
            given = [given[place] for place in self.order(names)]
        # Masks that were found to be binary may be label maps or probabilities of few values.
        if kind is None and declared in (None, Kind.BINARY):
            declared = Kind(self.kind) if self.kind else declared
        class_axis = self.class_axis if class_axis is None else class_axis
        product = product_of(output)
        result: Array = self._fuse(given, [product], declared, class_axis, threads, out)[product]
        return result

    def _fuse(
        self,
        masks: Any,
        products: Collection[Product],
        kind: Kind | None,
        class_axis: int | None,
        threads: int | None,
        out: Array | None = None,
    ) -> Results:
        vote, calibration = self._vote, self.calibration
        voters = read(masks, kind, class_axis, threads, vote["weights"])
        self._check_content(voters)
        if isinstance(calibration, Odds | Credits):
            voters = Voters(voters.members, voters.decision, vote["cutoff"], voters.threads)
            images = [product for product in products if product != "kept"]
            results = InMemory(voters, out).paint(calibration.paint, images)
            return results | ({"kept": calibration.has_say} if "kept" in products else {})
        if isinstance(calibration, Curves):
            masks, kind = list(masks), Kind.PROBABILITIES
            for k, member in zip(voters.members.numbers, calibration.apply(voters), strict=True):
                if out is not None and np.shares_memory(out, masks[k]):
                    shared = " shares memory with ", Member(k), ", which it would change"
                    raise InputError(Option("out"), *shared)
                masks[k] = member
        return run(vote, masks, products, kind, class_axis, threads, out)

    @property
    def _vote(self) -> Vote:
        return Vote(METHODS[self.method], self.options)

    def __str__(self) -> str:
        options = {name: value for name, value in self.options.items() if name != "weights"}
        steps = [f"{self.method} vote", *(f"{name} {value}" for name, value in options.items())]
        if self.calibration is not None:
            steps.append("calibrated members")
        members = "1 member" if self.members == 1 else f"{self.members} members"
        lines = [f"{members}, {Kind(self.content).description}: {', '.join(steps)}"]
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
        """Write the recipe as JSON, which later releases will read.

        Parameters
        ----------
        path : str or path-like
            The file.
        overwrite : bool, default False
            Whether an existing file may be replaced.

        Returns
        -------
        None
        """
        recipe_file.save(vars(self), path, overwrite)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Recipe:
        """Read a saved recipe.

        Parameters
        ----------
        path : str or path-like
            The file.

        Returns
        -------
        Recipe

        Raises
        ------
        topovote.io.FileError
            If the file is no recipe, is damaged, or is from a later release.
        """
        return Recipe(**recipe_file.load(path))

    def _check_count(self, count: int) -> None:
        if count != self.members:
            raise InputError(f"the recipe is for {self.members} members, but there are {count}")

    def _check_content(self, voters: Voters) -> None:
        found, content = voters.kind, Kind(self.content)
        if found is not content and (found, content) != (Kind.BINARY, Kind.PROBABILITIES):
            raise InputError(
                f"the recipe is for {content.description}, but the members are "
                f"{found.description}; give ",
                Option("kind"),
                " if they are meant otherwise",
            )
        if found is Kind.CLASSES and isinstance(self.calibration, Credits):
            classes, expected = voters.members.classes, len(self.calibration.labels)
            if classes != expected:
                raise InputError(f"the recipe is for {expected} classes, but there are {classes}")


def as_vote(recipe: Recipe, names: Sequence[str]) -> Vote:
    """The recipe as a vote like any other, on members that are called `names`."""
    order, own = recipe.order(names), recipe._vote
    drops = "badly" if own.method.drops == "never" else own.method.drops
    fuse = partial(_fuse_in_order, recipe, order)
    method = Method("recipe", fuse, (), drops=drops, works_in_chunks=False)
    return Vote(method, origin=Origin(dataclasses.asdict(recipe), order, own.is_local))


def _fuse_in_order(
    recipe: Recipe, order: Sequence[int], engine: Engine, _: Vote, products: Collection[Product]
) -> Results:
    voters = engine.outline
    members, kind = voters.members, Kind(voters.kind.option)
    if kind is Kind.BINARY and recipe.content == Kind.LABELS:
        kind = Kind.LABELS
    masks = [members.arrays[place] for place in order]
    results = recipe._fuse(masks, products, kind, members.class_axis, voters.threads)
    if "kept" in results:
        results["kept"] = results["kept"][np.argsort(order)]
    return results
