"""Seeds from a CSV file of row, column and label, and in a volume of slice."""

import csv
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from topovote.io import FileError
from topovote.io._sheets import text_of

_MAX_BYTES = 16 << 20
_LARGEST_LABEL = 65535
_LABEL = ("label", "class")

# What each coordinate is called, in the order of the array's axes, with its names in a header.
Columns = dict[str, tuple[str, ...]]


def _columns(dimensions: int, axes: str | None) -> Columns:
    """Slices lie along z, which is the last axis of an "xyz" volume and the first of any other."""
    columns: Columns = {"row": ("row", "y"), "column": ("column", "col", "x")}
    if dimensions == 3 and axes == "xyz":
        columns = {"row": ("row", "x"), "column": ("column", "col", "y"), "slice": ("slice", "z")}
    elif dimensions == 3:
        columns = {"slice": ("slice", "z"), **columns}
    return {name: (*names, f"axis-{axis}") for axis, (name, names) in enumerate(columns.items())}


def _is_comment(cells: list[str], columns: Columns) -> bool:
    """A spreadsheet's errors start with # too, as does the header that NumPy writes."""
    is_error = re.fullmatch(r"#[A-Z/0]+[!?]?|#+", cells[0]) and any(cells[1:])
    return cells[0].startswith("#") and not is_error and not _header(cells, columns)


def _lines(path: Path) -> list[tuple[int, list[str]]]:
    """The cells of each line that holds any, with its number."""
    if path.stat().st_size > _MAX_BYTES:
        raise FileError("is over 16 MB; give so many seeds as an image")
    text = text_of(path)
    last = text.strip().rpartition("\n")[2]
    delimiter = max("\t;,", key=lambda mark: min(last.count(mark), 2))
    reader = csv.reader(text.split("\n"), delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    return [(number, cells) for number, cells in rows if any(cells)]


def _header(cells: list[str], columns: Columns) -> list[int] | None:
    """Where the coordinates and the label stand, if this line names each of them once."""
    found = [
        [place for place, cell in enumerate(cells) if cell.lstrip("# ").lower() in names]
        for names in [*columns.values(), _LABEL]
    ]
    return [places[0] for places in found] if all(len(places) == 1 for places in found) else None


def _number(text: str) -> float:
    """A comma within a cell is the decimal mark of much of the world."""
    return float(text.replace(",", "."))


def _coordinate(text: str, name: str, size: int) -> int:
    if not re.fullmatch(r"[-+]?\d+([.,]\d*)?([eE][-+]?\d{1,2})?", text):
        raise FileError(f"the {name} is {text!r}, not a number such as 12 or 12.5")
    value = _number(text)
    if re.fullmatch(r"[1-9]\d?[.,]\d{3}", text) and value * 1000 < size:
        raise FileError(f"the mark in {name} {text} may stand for thousands; write a whole number")
    if not -0.5 <= value < size - 0.5:
        raise FileError(f"{name} {text} is outside the image, whose {name}s are 0 to {size - 1}")
    return round(value)


def _label(text: str) -> int:
    is_whole = re.fullmatch(r"\+?\d+(\.0*|,(?!000$)0*)?([eE]\+0+)?", text)
    if not is_whole or not 1 <= _number(text) <= _LARGEST_LABEL:
        raise FileError(f"the label is {text!r}, not a whole number from 1 to {_LARGEST_LABEL}")
    return int(_number(text))


def _paint(
    lines: list[tuple[int, list[str]]], shape: tuple[int, ...], columns: Columns
) -> NDArray[np.uint16]:
    headers = [(k, own) for k, (_, cells) in enumerate(lines) if (own := _header(cells, columns))]
    if len(shape) == 3 and not headers:
        raise FileError("seeds in a volume need a header that names slice, row, column and label")
    at, places = headers[0] if headers else (-1, [0, 1, 2])
    width = len(lines[at][1]) if headers else 3
    if stray := [number for number, cells in lines[: max(at, 0)] if cells[0].isdigit()]:
        raise FileError(f"line {stray[0]}: a seed stands above the header")
    markers = np.zeros(shape, np.uint16)
    for number, cells in lines[at + 1 :]:
        if headers and _header(cells, columns) == places:
            continue
        try:
            if len(cells) <= max(places) or any(cells[width:]):
                names = ", ".join(columns)
                raise FileError(f"expected {names} and label, or a header that names them")
            *coordinates, label = (cells[place] for place in places)
            place = tuple(map(_coordinate, coordinates, columns, shape))
            if markers[place] not in (0, _label(label)):
                raise FileError(f"this pixel already has label {markers[place]}")
            markers[place] = _label(label)
        except FileError as error:
            raise FileError(f"line {number}: {error}") from None
    if not markers.any():
        raise FileError("holds no seeds")
    return markers


def read_seed_table(
    path: Path, shape: tuple[int, ...], axes: str | None = None
) -> NDArray[np.uint16]:
    columns = _columns(len(shape), axes)
    try:
        lines = [line for line in _lines(path) if not _is_comment(line[1], columns)]
        return _paint(lines, shape, columns)
    except (FileError, csv.Error) as error:
        raise FileError(f"{path}: {error}") from None


def seed_table(markers: NDArray[np.integer], axes: str | None) -> bytes:
    places = np.argwhere(markers)
    seeds = sorted(zip(markers[tuple(places.T)].tolist(), places.tolist(), strict=True))
    header = ",".join([*_columns(markers.ndim, axes), "label"])
    lines = [header, *(",".join(map(str, [*place, label])) for label, place in seeds), ""]
    return "\n".join(lines).encode()
