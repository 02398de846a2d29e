"""Slides as other programs write them."""

import numpy as np
import tifffile
import zarr
from chunked.cutting import speckled

SHAPE = (600, 1100)


def label_maps(shape=SHAPE, n=3):
    """Three labels in stripes, and a corner that is all background."""
    masks = speckled(shape, n) * (1 + np.arange(shape[-1], dtype="u1") // 100)
    masks[..., :300, :300] = 0
    return masks


def write_ome_zarr(
    path, array, zarr_format=3, scale=0.25, shift=0, unit="micrometer", axes="tczyx"
):
    types = {"t": "time", "c": "channel"}
    version = {"version": "0.4"} if zarr_format == 2 else {}
    array = array.reshape((1,) * (len(axes) - array.ndim) + array.shape)
    lead = len(axes) - 2
    steps = [
        {"type": "scale", "scale": [1.0] * lead + [scale] * 2},
        {"type": "translation", "translation": [0.0] * lead + [5.0, shift]},
    ]
    multiscale = version | {
        "axes": [
            {"name": name, "type": types.get(name, "space")}
            | ({} if name in types else {"unit": unit})
            for name in axes
        ],
        "datasets": [{"path": "s0", "coordinateTransformations": steps}],
    }
    colours = [{"label-value": 1, "rgba": [255, 0, 0, 255]}]
    fields = {"multiscales": [multiscale], "image-label": version | {"colors": colours}}
    attributes = fields if zarr_format == 2 else {"ome": {"version": "0.5", **fields}}
    group = zarr.create_group(path, zarr_format=zarr_format, attributes=attributes)
    group.create_array("s0", data=array, chunks=(1,) * lead + (256, 256))


def read_ome_zarr(path):
    """Its fields, and its levels."""
    group = zarr.open_group(path, mode="r")
    fields = group.attrs.get("ome", group.attrs)
    return fields, [group[each["path"]][...] for each in fields["multiscales"][0]["datasets"]]


def write_ome_tiff(path, array, size=0.25, **options):
    metadata = {"axes": "ZYX"[-array.ndim :], "PhysicalSizeX": size, "PhysicalSizeY": size}
    metadata |= {"PhysicalSizeZ": 2.0} if array.ndim == 3 else {}
    options = {"tile": (240, 256), "compression": "lzw", "photometric": "minisblack"} | options
    with tifffile.TiffWriter(path, ome=True) as tiff:
        tiff.write(array, subifds=1, metadata=metadata, **options)
        tiff.write(array[..., ::2, ::2], subfiletype=1, **options)


def assert_pyramid(levels, finest):
    assert len(levels) > 1
    assert max(levels[-1].shape[-2:]) <= 512
    for number, level in enumerate(levels):
        expected = finest[..., :: 2**number, :: 2**number]
        np.testing.assert_array_equal(level.reshape(expected.shape), expected, strict=True)
