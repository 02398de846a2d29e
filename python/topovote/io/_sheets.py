"""Tables that people keep in a spreadsheet, and save as CSV."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from topovote.io._errors import FileError, reading

_MAX_BYTES = 64 << 20
_DELIMITERS = ",;\t|"
_LINES_BEFORE_HEADER = 50
# A spreadsheet's error, or text with a line break or another control character.
_NO_VALUE = re.compile(r"#[A-Z/0]+[!?]?|##+|.*[\x00-\x1f].*", re.DOTALL)
# To pass over such a column would apply one member's rows to all.
_FOR_MEMBER = {"members", "rater", "reader", "annotator", "model", "atlas"}
_INVISIBLE = " \t\r\n\xa0\u200b\ufeff"

Row = dict[str, str]


def _lines(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        # An apostrophe in front is how a spreadsheet is told that a cell is text.
        yield reader.line_num, [cell.strip(_INVISIBLE).removeprefix("'") for cell in cells]


def _titles(cells: Sequence[str]) -> list[str]:
    return [cell.lstrip("# ").lower() for cell in cells]


def _after_header(
    text: str, needed: Sequence[str]
) -> tuple[list[str], Iterator[tuple[int, list[str]]]]:
    """The delimiter is the one with which some line names the columns."""
    for delimiter in _DELIMITERS:
        lines = _lines(text, delimiter)
        for number, cells in lines:
            if set(needed) <= set(_titles(cells)):
                return _titles(cells), lines
            if number > _LINES_BEFORE_HEADER:
                break
    raise FileError(f"needs a header that names the columns {', '.join(needed)}")


def _rows(text: str, needed: Sequence[str], optional: Sequence[str]) -> Iterator[tuple[int, Row]]:
    header, lines = _after_header(text, needed)
    columns = (*needed, *optional)
    if "member" not in header and (alike := _FOR_MEMBER.intersection(header)):
        raise FileError(f"has a column {min(alike)}; name it member")
    if twice := [name for name in columns if header.count(name) > 1]:
        raise FileError(f"has two columns named {twice[0]}")
    for number, cells in lines:
        is_comment = cells and cells[0].startswith("#") and not any(cells[1:])
        if not any(cells) or is_comment or _titles(cells) == header:
            continue
        if any(cells[len(header) :]):
            raise FileError(f"line {number}: has more cells than the header; put text in quotes")
        if len(cells) <= max(map(header.index, needed)):
            raise FileError(f"line {number}: has fewer cells than the header")
        row = dict.fromkeys(columns, "") | dict(zip(header, cells, strict=False))
        for name in columns:
            if _NO_VALUE.fullmatch(row[name]):
                raise FileError(f"line {number}: its {name} is {row[name][:40]!r}")
        yield number, {name: row[name] for name in columns}


def text_of(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise FileError("is not UTF-8 text; save it as CSV UTF-8") from None


def read_sheet(
    path: Path, needed: Sequence[str], optional: Sequence[str] = ()
) -> list[tuple[int, Row]]:
    """Each row with its line number. Columns may stand in any order, among others."""
    with reading(path):
        if path.stat().st_size > _MAX_BYTES:
            raise FileError(f"is over {_MAX_BYTES >> 20} MB")
        rows = list(_rows(text_of(path), needed, optional))
        if not rows:
            raise FileError("has no rows below its header")
    return rows
