"""PNG, GIF, BMP, PPM and JPEG, through Pillow."""

import threading
from pathlib import Path
from typing import IO, Any

import numpy as np
import PIL.Image

from topovote.io._errors import FileError
from topovote.io._formats import png
from topovote.io._image import Array, Image, distinct
from topovote.io._streams import check_size, read_array

_PILLOW_FORMATS = ("PNG", "GIF", "BMP", "PPM", "JPEG")
_KEPT_INFO = ("dpi", "icc_profile", "transparency")
_ORIENTATION = 274
_pixel_limit_lock = threading.Lock()


def _open(path: Path) -> Any:
    # Our size limit stands in for Pillow's, which is a global.
    with _pixel_limit_lock:
        limit, PIL.Image.MAX_IMAGE_PIXELS = PIL.Image.MAX_IMAGE_PIXELS, None
        try:
            return PIL.Image.open(path, formats=_PILLOW_FORMATS)
        except PIL.UnidentifiedImageError:
            raise ValueError(f"not one of {', '.join(_PILLOW_FORMATS)}") from None
        finally:
            PIL.Image.MAX_IMAGE_PIXELS = limit


def _netpbm_maximum(picture: Any) -> int:
    """The highest value that a PGM or PPM allows, if Pillow would rescale by it."""
    codec, _, _, arguments = picture.tile[0]
    return arguments[1] if codec.startswith("ppm") and picture.mode != "1" else 0


def _pixels(
    picture: Any, path: Path, chunks: png.Chunks | None, shape: tuple[int, ...], deep: bool
) -> Array:
    codec, _, offset, _ = picture.tile[0]
    if _netpbm_maximum(picture) > 1:
        with open(path, "rb") as file:
            file.seek(offset)
            if codec == "ppm":
                return read_array(file, shape, ">u2" if deep else "u1")
            return np.array(file.read().split(), np.uint16 if deep else np.uint8).reshape(shape)
    is_plain = picture.tile[0].args in ("L", "RGB", "RGBA", "I;16B")
    is_plain &= "transparency" not in picture.info
    if chunks and (is_plain or (deep and len(shape) == 3)):
        # Pillow is several times slower, and keeps only the high byte of 16-bit colour.
        return png.decode(chunks, shape, deep, is_plain and not picture.info.get("interlace"))
    if picture.mode == "1":
        return np.asarray(picture).view(np.uint8) != 0  # type: ignore[no-any-return]
    if picture.mode == "CMYK":
        return np.asarray(picture.convert("RGB"))
    if picture.mode == "RGB" and "transparency" in picture.info:
        return np.asarray(picture.convert("RGBA"))
    return np.asarray(picture, np.uint16 if deep else None)


def _palette(picture: Any) -> tuple[Array | None, Array | None]:
    """The colours of the entries, and their opacity."""
    if picture.mode != "P" or not (colours := picture.getpalette()):
        return None, None
    palette = np.array(colours, np.uint8).reshape(-1, 3)
    if (stated := picture.info.get("transparency")) is None:
        return palette, None
    if isinstance(stated, int):
        stated = b"\xff" * stated + b"\0"
    return palette, np.frombuffer(stated.ljust(len(palette), b"\xff"), np.uint8, len(palette))


def read(path: Path, max_bytes: int) -> Image:
    with _open(path) as picture:
        bands = len(picture.getbands())
        shape = (picture.height, picture.width, bands)[: 2 + (bands > 1)]
        deep = picture.mode[0] == "I" or _netpbm_maximum(picture) > 255
        deep |= picture.format == "PNG" and ";16" in str(picture.tile[0].args)
        check_size(shape, "f4" if picture.mode == "F" else "u2" if deep else "u1", max_bytes)
        chunks = png.Chunks(path.read_bytes()) if picture.format == "PNG" else None
        if picture.format in ("GIF", "PNG") and picture.is_animated:
            raise FileError("holds several frames; save a stack as TIFF")
        array = _pixels(picture, path, chunks, shape, deep)
        palette, opacity = _palette(picture)
        # Pillow finds a PNG's EXIF after the pixels only by decoding them.
        has_exif = "exif" in picture.info or (chunks is not None and b"eXIf" in chunks.names)
        return Image(
            array,
            axes="zyx",
            colour=bands > 1,
            palette=palette,
            opacity=opacity,
            orientation=picture.getexif().get(_ORIENTATION, 1) if has_exif else 1,
            lossy=picture.format in ("JPEG", "MPO"),
            header={name: picture.info[name] for name in _KEPT_INFO if name in picture.info},
        )


def _storable(array: Array, suffix: str) -> Array:
    if suffix == ".pbm" and array.dtype != bool:
        if array.ndim > 2 or not set(distinct(array).tolist()) <= {0, array.max()} & {0, 1, 255}:
            raise FileError(".pbm holds black and white only; write .png instead")
        array = array != 0
    if array.dtype == bool:
        return array if suffix in (".png", ".bmp", ".pbm") else array.astype(np.uint8) * 255
    limit = 65535 if suffix in (".png", ".pgm", ".ppm") else 255
    high = array.max()
    if not 0 <= array.min() <= high <= limit or (array.dtype.kind == "f" and (array % 1).any()):
        raise FileError(f"{suffix} holds whole numbers from 0 to {limit} only; write .tif instead")
    deep = high > 255 or (array.dtype == np.uint16 and limit > 255)
    return array.astype(np.uint16 if deep else np.uint8, copy=False)


def write(file: IO[bytes], suffix: str, image: Image) -> None:
    array = image.array
    if array.ndim == 3 and 1 in array.shape and not image.colour:
        array = array.squeeze(array.shape.index(1))
    is_colour = array.ndim == 3 and array.shape[2] <= 4 and (image.colour or not image.format)
    if array.ndim != 2 and not is_colour:
        raise FileError(f"{suffix} cannot hold shape {array.shape}; write .tif or .nii.gz instead")
    array = _storable(array, suffix)
    has_alpha = is_colour and array.shape[2] in (2, 4)
    if suffix != ".png" and has_alpha and array[..., -1].min() != array[..., -1].max():
        raise FileError(f"{suffix} would lose the transparency; write .png instead")
    options = dict(image.header or {})
    if image.orientation != 1:
        options["exif"] = PIL.Image.Exif()
        options["exif"][_ORIENTATION] = image.orientation
    palette = (
        image.palette if array.dtype == np.uint8 and suffix in (".png", ".gif", ".bmp") else None
    )
    if palette is None:
        is_grey_key = image.opacity is None and isinstance(options.get("transparency"), int)
        if is_colour or not (is_grey_key and image.keeps_legend and suffix == ".png"):
            options.pop("transparency", None)
        if not is_colour:
            options.pop("icc_profile", None)
        if suffix == ".png" and array.dtype != bool:
            png.write(file, array, options)
            return
    if is_colour and array.dtype == np.uint16:
        raise FileError(f"{suffix} cannot hold 16-bit colour; write .png instead")
    picture = PIL.Image.fromarray(array)
    if palette is not None:
        # Entries past the end would be cut to the palette's bit depth.
        spare = np.arange(len(palette), int(array.max()) + 1, dtype=np.uint8).repeat(3)
        picture.putpalette(palette[:256].astype(np.uint8).tobytes() + spare.tobytes())
    if suffix == ".gif" and is_colour:
        if picture.getcolors(256) is None:
            raise FileError(".gif holds 256 colours at most; write .png instead")
        picture = picture.convert("RGB").quantize(256)
    name = "PPM" if suffix in (".pgm", ".pbm") else suffix[1:].upper()
    # Optimising would renumber the indices of a GIF.
    picture.save(file, name, optimize=False, compress_level=3, **options)
