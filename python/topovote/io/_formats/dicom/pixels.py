"""The frames of a DICOM file, in any transfer syntax."""

import zlib
from collections.abc import Sequence

import imagecodecs
import numpy as np
from pydicom import Dataset, uid
from pydicom.encaps import generate_frames

from topovote.io._errors import FileError
from topovote.io._formats.dicom.datasets import damaged
from topovote.io._image import Array

_DEFLATED_FRAMES = "1.2.840.10008.1.2.8.1"
# pydicom needs further packages for most of these, and imagecodecs is here already.
_CODECS = dict.fromkeys(uid.JPEGTransferSyntaxes, "jpeg")
_CODECS |= dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls")
_CODECS |= dict.fromkeys(uid.JPEG2000TransferSyntaxes, "jpeg2k")
_CODECS |= {uid.UID(f"1.2.840.10008.1.2.4.{n}"): "jpegxl" for n in (110, 111, 112)}


class Frames(Sequence[Array]):
    """Each frame is decoded when it is asked for, as (rows, columns)."""

    def __init__(self, dataset: Dataset) -> None:
        if "PixelData" not in dataset:
            raise damaged("it holds no pixels")
        if dataset.get("SamplesPerPixel", 1) != 1:
            raise FileError("holds colours, which are not read from DICOM")
        self._syntax = uid.UID(dataset.file_meta.get("TransferSyntaxUID", ""))
        self._count = int(dataset.get("NumberOfFrames") or 1)
        self._bits, self._stored = int(dataset.BitsAllocated), int(dataset.BitsStored)
        self.shape = int(dataset.Rows), int(dataset.Columns)
        self._size = self.shape[0] * self.shape[1]
        kind = "i" if dataset.get("PixelRepresentation") else "u"
        self.dtype = np.dtype(f"{kind}{max(self._bits // 8, 1)}")
        self._data = dataset.PixelData
        self._parts = None
        if dataset["PixelData"].is_undefined_length:
            self._parts = list(generate_frames(self._data, number_of_frames=self._count))
            is_whole = len(self._parts) == self._count
        else:
            is_whole = 0 <= 8 * len(self._data) - self._count * self._size * self._bits < 16
        if not is_whole or not self._size:
            raise damaged("its pixels are not as many as its header says")

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Array:  # type: ignore[override]
        if self._parts is None:
            frame = self._plain(self._data, index * self._size)
        else:
            frame = self._decompressed(self._parts[index])
        frame = frame.reshape(self.shape).astype(self.dtype, copy=False)
        # The bits that are not in use may hold anything, and a sign must fill them.
        spare = self._bits - self._stored
        return (frame << spare) >> spare if spare > 0 else frame

    def _plain(self, data: bytes, start: int = 0) -> Array:
        if self._bits == 1:
            # A frame need not start at a whole byte.
            offset, skipped = divmod(start, 8)
            packed = np.frombuffer(data, np.uint8, (skipped + self._size + 7) // 8, offset)
            return np.unpackbits(packed, count=skipped + self._size, bitorder="little")[skipped:]
        dtype = self.dtype.newbyteorder(">" if self._syntax == uid.ExplicitVRBigEndian else "<")
        return np.frombuffer(data, dtype, self._size, start * dtype.itemsize)

    def _decompressed(self, part: bytes) -> Array:
        # With room for one frame only, a stream cannot claim more than the header did.
        room = bytearray(self._size * self.dtype.itemsize)
        if self._syntax == _DEFLATED_FRAMES:
            return self._plain(zlib.decompressobj(-zlib.MAX_WBITS).decompress(part, len(room)))
        if self._syntax == uid.RLELossless:
            plain = imagecodecs.dicomrle_decode(part, self.dtype, out=room)
            if len(plain) == len(room):
                return np.frombuffer(plain, self.dtype)
            return self._plain(bytes(plain))
        if self._syntax not in _CODECS:
            raise FileError("is compressed in a way that is not read; decompress it first")
        frame: Array = getattr(imagecodecs, f"{_CODECS[self._syntax]}_decode")(part, out=room)
        return frame
