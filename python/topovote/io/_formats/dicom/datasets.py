"""DICOM files to pydicom's data sets and back."""

import contextlib
import io
import logging
import struct
import threading
import warnings
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement
from pydicom.filebase import DicomBytesIO
from pydicom.filereader import read_dataset, read_preamble
from pydicom.filewriter import write_dataset
from pydicom.multival import MultiValue
from pydicom.tag import Tag

from topovote._errors import InputError
from topovote.io._errors import FileError
from topovote.io._formats.dicom_classes import class_of
from topovote.io._image import Array
from topovote.io._streams import check_size

DAMAGED = "truncated or corrupt"
_NO_LENGTH = 0xFFFFFFFF


class _Silence:
    """Holds back pydicom's warnings and log while any thread is at work, as both quote values."""

    def __init__(self) -> None:
        self._lock, self._users, self._undo = threading.Lock(), 0, contextlib.ExitStack()

    def filter(self, record: logging.LogRecord) -> bool:
        return not self._users

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._undo.enter_context(warnings.catch_warnings())
                warnings.filterwarnings("ignore", module=r"(py|high)dicom\b")
                logging.getLogger("pydicom").addFilter(self)
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


_silence = _Silence()


@contextlib.contextmanager
def discreetly(why: str = DAMAGED) -> Iterator[None]:
    """Only our own errors leave this block. Those of a library could quote a patient's name."""
    with _silence:
        try:
            yield
        except (InputError, MemoryError):
            raise
        except Exception as error:
            if getattr(error, "errno", None):
                raise
            raise FileError(why) from None


def damaged(why: str) -> FileError:
    return FileError(f"{DAMAGED}: {why}")


def _check_inflated_size(file: io.BytesIO, max_bytes: int) -> None:
    """pydicom inflates without a bound."""
    read_preamble(file, force=True)
    meta = read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != 2)
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
        while chunk := file.read(1 << 14):
            size += len(inflater.decompress(chunk))
            check_size([size + 1], np.uint8, max_bytes)
    file.seek(0)


def load(path: Path, max_bytes: int) -> Dataset:
    """The whole file."""
    if class_of(path) is None:
        raise FileError("is no DICOM file, or has lost its start")
    with io.BytesIO(path.read_bytes()) as file:
        _check_inflated_size(file, max_bytes)
        dataset = pydicom.dcmread(file, force=True)
    # pydicom takes the end of a file for the end of whatever it was reading.
    last = dataset.get_item(max(dataset.keys()))
    if isinstance(last, RawDataElement) and len(last.value or b"") < last.length < _NO_LENGTH:
        raise damaged("it ends too early")
    return dataset


def header(path: Path) -> Dataset:
    return pydicom.dcmread(path, stop_before_pixels=True, force=True)


def items(dataset: Dataset, *keywords: str) -> list[Dataset]:
    """Those of a sequence, or of a sequence within each item of the one before."""
    found = [dataset]
    for keyword in keywords:
        found = [item for each in found for item in each.get(keyword) or ()]
    return found


def first(dataset: Dataset, *keywords: str) -> Dataset:
    """The first of `items`, or an empty data set."""
    return next(iter(items(dataset, *keywords)), None) or Dataset()


def text(dataset: Dataset, keyword: str) -> str:
    """On one line, and empty if it is missing."""
    value = dataset.get(keyword) or ""
    whole = "\\".join(map(str, value)) if isinstance(value, MultiValue) else str(value)
    return " ".join(whole.replace("\0", " ").split())


def numbers(dataset: Dataset, keyword: str) -> Array:
    """Decimal strings, many times faster than pydicom reads them."""
    value = dataset.get_item(keyword).value if keyword in dataset else None
    if isinstance(value, bytes):
        value = value.strip(b" \0\\").split(b"\\") if value.strip(b" \0") else None
    found = np.array(() if value in (None, "") else value, float, ndmin=1)
    if not np.isfinite(found).all():
        raise damaged(f"its {keyword} is not a number")
    return found


def new(**values: Any) -> Dataset:
    """A data set of the values that are not None."""
    dataset = Dataset()
    for keyword, value in values.items():
        if value is not None:
            setattr(dataset, keyword, value)
    return dataset


def decimals(values: Any) -> list[str]:
    """Within the 16 characters that DICOM allows."""
    return [f"{value:.9g}" for value in np.ravel(values).round(9) + 0.0]


class Encoder:
    """Encodes pieces of a file, so that one which thousands of items repeat is encoded once."""

    def __init__(self, implicit: bool) -> None:
        self.implicit = implicit
        self.syntax = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian

    def encoded(self, dataset: Dataset, character_set: str = "ISO_IR 100") -> bytes:
        buffer = DicomBytesIO()
        buffer.is_implicit_VR, buffer.is_little_endian = self.implicit, True
        write_dataset(buffer, dataset, character_set)
        return buffer.getvalue()

    def start(self, keyword: str, vr: bytes, length: int) -> bytes:
        """What comes before the value of an element that may be long."""
        tag, stated = Tag(keyword), b"" if self.implicit else vr + b"\0\0"
        if length >= _NO_LENGTH:
            raise FileError("is too large for one DICOM file, which holds 4 GiB")
        return struct.pack("<HH", tag.group, tag.element) + stated + struct.pack("<I", length)

    def sequence(self, keyword: str, encoded_items: Iterable[bytes]) -> bytes:
        body = b"".join(
            struct.pack("<HHI", 0xFFFE, 0xE000, len(item)) + item for item in encoded_items
        )
        return self.start(keyword, b"SQ", len(body)) + body

    def write(self, file: IO[bytes], start: Dataset, pieces: Iterable[bytes], end: Dataset) -> None:
        """A file of encoded `pieces` between two data sets, in the order of their tags."""
        elements = [*start.iterall(), *end.iterall()]
        texts = "".join(str(each.value) for each in elements if each.VR != "SQ")
        # Some planning systems know no UTF-8.
        start.SpecificCharacterSet = "ISO_IR 100" if max(texts) <= "\xff" else "ISO_IR 192"
        start.file_meta = pydicom.FileMetaDataset(new(TransferSyntaxUID=self.syntax))
        pydicom.dcmwrite(file, start, enforce_file_format=True)
        for piece in pieces:
            file.write(piece)
        file.write(self.encoded(end, start.SpecificCharacterSet))
