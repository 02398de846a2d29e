"""Users' names as the text of a figure."""

from collections.abc import Sequence

from topovote._text import printable


def label(name: object, width: int = 28) -> str:
    """Shortened in the middle, and with no dollar sign that matplotlib would take for TeX."""
    text = printable(str(name))
    if len(text) > width:
        text = f"{text[: width // 2]}…{text[len(text) - (width - 1) // 2 :]}"
    return text.replace("$", r"\$")


def labels(names: Sequence[object] | None, count: int, width: int = 28) -> list[str]:
    if names is not None and len(names) != count:
        raise ValueError(f"names must have {count} entries, got {len(names)}")
    return [label(name, width) for name in (range(count) if names is None else names)]
