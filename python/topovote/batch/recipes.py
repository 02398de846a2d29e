"""A tuned recipe as a method of the command line."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import topovote as tv
from topovote.batch.names import member_names
from topovote.batch.settings import Vote
from topovote.io import FileError


def load(path: Path, members: Sequence[Path]) -> Vote:
    """The recipe's vote, if these are its members, in any order."""
    recipe = tv.Recipe.load(path)
    try:
        order = recipe.order(member_names(members))
    except ValueError as error:
        raise FileError(f"{path}: {error}") from None
    return Vote("recipe", options={"recipe": recipe, "order": order})


def apply(masks: Any, *, recipe: Any, order: Sequence[int], **options: Any) -> Any:
    """`order` has the place in `masks` of each of the recipe's members."""
    if (recipe.content == "classes") != (options["class_axis"] is not None):
        wanted = "" if recipe.content == "classes" else "not "
        raise ValueError(f"the recipe is {wanted}for per-class probabilities, unlike these members")
    return recipe([masks[place] for place in order], **options)
