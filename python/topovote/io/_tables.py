"""CSV and JSON in which users' text stays text."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
_NOT_TEXT = re.compile(
    r"[=+\-@\s'].*"
    r"|[\d.,(%$][\d\s.,:/%()+\-eT]*(?:[ap]m)?"
    r"|true|false"
    r"|(?:\d+[ /-]?)?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ /-]?\d+"
    r"|\d+[ /-]?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)",
    re.IGNORECASE | re.DOTALL,
)


def _cell(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _NOT_TEXT.fullmatch(value) else value


def csv_bytes(rows: Iterable[Mapping[str, Any]], columns: Sequence[str]) -> bytes:
    """A table in which text that a spreadsheet would reinterpret starts with an apostrophe."""
    text = io.StringIO()
    # Quotes keep a name whole where the spreadsheet splits at semicolons or tabs as well.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)
    # Excel needs the byte order mark to read anything but ASCII.
    content = text.getvalue()
    return content.encode("utf-8" if content.isascii() else "utf-8-sig", "backslashreplace")


def json_bytes(document: Any, indent: int | None = 2) -> bytes:
    return (json.dumps(document, indent=indent, allow_nan=False) + "\n").encode()
