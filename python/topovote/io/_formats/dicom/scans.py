"""The pixels of an image series."""

from collections import defaultdict

import numpy as np

from topovote.io._errors import FileError
from topovote.io._formats.dicom import datasets
from topovote.io._formats.dicom.layers import as_image
from topovote.io._formats.dicom.pixels import Frames
from topovote.io._formats.dicom.series import Groups, Series
from topovote.io._formats.dicom.study import Study
from topovote.io._image import Image
from topovote.io._streams import check_size


def read(series: Series, max_bytes: int) -> Image:
    """As float32 in the scanner's units, such as Hounsfield's."""
    if series.has_twins:
        raise FileError("holds several images at each place, such as times or echoes; keep one")
    check_size(series.shape, np.float32, max_bytes)
    volume = np.empty(series.shape[::-1], np.float32)
    by_file = defaultdict(list)
    for each, level in zip(series.slices, series.levels, strict=True):
        by_file[each.path].append(((each.reference.frame or 1) - 1, level))
    for path, wanted in by_file.items():
        try:
            with datasets.discreetly():
                dataset = datasets.load(path, max_bytes)
                frames, groups = Frames(dataset), Groups(dataset)
                for index, level in wanted:
                    scale = groups.of(index, "PixelValueTransformationSequence")
                    volume[level] = frames[index]
                    volume[level] *= datasets.numbers(scale, "RescaleSlope").prod()
                    volume[level] += datasets.numbers(scale, "RescaleIntercept").sum()
        except FileError as error:
            raise (error.after(f"{path}: ") if len(by_file) > 1 else error) from None
    return as_image(volume[None], series.affine, Study.of_series(series), None)
