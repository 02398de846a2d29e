"""Fits the fusion to labelled cases.

Only `search` needs SciPy, so a pipeline that just applies a recipe does not load it.
"""

from typing import TYPE_CHECKING, Any

from topovote.tuning.recipe import Recipe, Validation

if TYPE_CHECKING:
    from topovote.tuning.search import tune

__all__ = ["Recipe", "Validation", "tune"]


def __getattr__(name: str) -> Any:
    if name == "tune":
        from topovote.tuning.search import tune

        return tune
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
