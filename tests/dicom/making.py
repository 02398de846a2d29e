"""DICOM files that owe nothing to our writers: images and contours by hand, SEGs by highdicom."""

import shutil
import subprocess
from pathlib import Path

import highdicom
import numpy as np
import pydicom
import pytest
from highdicom.sr import CodedConcept
from pydicom.uid import generate_uid
from scipy.spatial.transform import Rotation

import topovote as tv

NAME, ID = "Müller^Zoë", "PAT-4711"
SHAPE = 23, 18, 6
OBLIQUE = Rotation.from_euler("xyz", (25, -15, 30), degrees=True).as_matrix()
LIVER = CodedConcept("10200004", "SCT", "Liver")
ORGAN = CodedConcept("123037004", "SCT", "Anatomical Structure")


def dataset(**values):
    made = pydicom.Dataset()
    for keyword, value in values.items():
        setattr(made, keyword, value)
    return made


def save(made, path, syntax=pydicom.uid.ExplicitVRLittleEndian):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    made.file_meta = pydicom.FileMetaDataset(dataset(TransferSyntaxUID=syntax))
    pydicom.dcmwrite(path, made, enforce_file_format=True)
    return path


def rewrite(path, change):
    made = pydicom.dcmread(path)
    change(made)
    made.save_as(path)


def decimals(values):
    return [f"{value:.6f}" for value in np.ravel(values)]


class Scan:
    """A CT series. Its file names and instance numbers are not in the order of its slices."""

    spacing = 0.8, 1.1

    def __init__(self, folder="ct", shape=SHAPE, turn=None, heights=None, tilt=0.0, **header):
        self.folder, self.shape = Path(folder), shape
        turn = np.eye(3) if turn is None else turn
        heights = 2.5 * np.arange(shape[2]) if heights is None else np.array(heights)
        self.steps = turn[:, :2] * self.spacing
        self.corners = np.array([-20.3, 11.7, 40.1]) + np.outer(heights, turn @ (0, tilt, 1))
        self.values = np.random.default_rng(0).integers(-1000, 1000, shape[::-1], "i2").T
        self.common = {
            "SpecificCharacterSet": "ISO_IR 100",
            **{"PatientName": NAME, "PatientID": ID, "PatientBirthDate": "", "PatientSex": "F"},
            **{"StudyInstanceUID": generate_uid(), "StudyDate": "20240102", "StudyTime": "101500"},
            **{"StudyID": "1", "AccessionNumber": "", "ReferringPhysicianName": ""},
            "FrameOfReferenceUID": generate_uid(),
        } | header
        self.uid = generate_uid()
        self.images = [self._image(k, turn) for k in range(shape[2])]
        self.paths = [self.folder / image.SOPInstanceUID for image in self.images]
        for image, path in zip(self.images, self.paths, strict=True):
            save(image, path)

    def _image(self, k, turn):
        return dataset(
            **self.common,
            **{"SOPClassUID": pydicom.uid.CTImageStorage, "SOPInstanceUID": generate_uid()},
            **{"Modality": "CT", "SeriesInstanceUID": self.uid, "InstanceNumber": 1000 - k},
            **{"ImagePositionPatient": decimals(self.corners[k]), "SliceThickness": 2.5},
            **{
                "ImageOrientationPatient": decimals(turn[:, :2].T),
            },
            **{"Columns": self.shape[0], "Rows": self.shape[1], "SamplesPerPixel": 1},
            **{"BitsAllocated": 16, "BitsStored": 16, "HighBit": 15, "PixelRepresentation": 0},
            **{"RescaleIntercept": -1024, "RescaleSlope": 1},
            PixelSpacing=list(self.spacing[::-1]),
            PhotometricInterpretation="MONOCHROME2",
            PixelData=(self.values[..., k].T + 1024).astype("<u2").tobytes(),
        )

    def _cite(self, k):
        uids = self.images[k].SOPClassUID, self.images[k].SOPInstanceUID
        return dataset(ReferencedSOPClassUID=uids[0], ReferencedSOPInstanceUID=uids[1])

    def contour(self, k, pixels, shape="CLOSED_PLANAR"):
        return dataset(
            ContourImageSequence=[self._cite(k)],
            ContourGeometricType=shape,
            NumberOfContourPoints=len(pixels),
            ContourData=decimals(self.corners[k] + np.array(pixels) @ self.steps.T),
        )

    def rtstruct(self, path, rois, **header):
        """`rois` has, by name, the arguments of each contour."""
        frame, numbered = self.common["FrameOfReferenceUID"], list(enumerate(rois, 1))
        cited = list(map(self._cite, range(self.shape[2])))
        series = dataset(SeriesInstanceUID=self.uid, ContourImageSequence=cited)
        study = dataset(RTReferencedSeriesSequence=[series])
        made = dataset(
            **self.common | header,
            **{"SOPClassUID": pydicom.uid.RTStructureSetStorage, "SOPInstanceUID": generate_uid()},
            **{"Modality": "RTSTRUCT", "SeriesInstanceUID": generate_uid()},
            ReferencedFrameOfReferenceSequence=[
                dataset(FrameOfReferenceUID=frame, RTReferencedStudySequence=[study])
            ],
            StructureSetROISequence=[
                dataset(ROINumber=n, ROIName=name, ReferencedFrameOfReferenceUID=frame)
                for n, name in numbered
            ],
            ROIContourSequence=[
                dataset(
                    ReferencedROINumber=n,
                    ROIDisplayColor=[200, 10 * n % 256, 30],
                    ContourSequence=[self.contour(*each) for each in rois[name]],
                )
                for n, name in numbered
            ],
            RTROIObservationsSequence=[
                dataset(ObservationNumber=n, ReferencedROINumber=n, RTROIInterpretedType="ORGAN")
                for n, _ in numbered
            ],
        )
        return save(made, path, pydicom.uid.ImplicitVRLittleEndian)

    def seg(self, path, masks, kind="BINARY", **options):
        """`masks` are by name, with the axes (x, y, z)."""
        described = [
            highdicom.seg.SegmentDescription(
                n, name, ORGAN, LIVER, "MANUAL", display_color=highdicom.color.CIELabColor(50, 9, n)
            )
            for n, name in enumerate(masks, 1)
        ]
        made = highdicom.seg.Segmentation(
            self.images,
            np.stack([mask.T for mask in masks.values()], axis=-1),
            kind,
            described,
            *(generate_uid(), 2, generate_uid(), 1, "maker", "model", "1", "1"),
            **options,
        )
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        made.save_as(path)
        return path


def box(x, y, z, shape=SHAPE):
    """Each of `x`, `y` and `z` is a start and a stop."""
    mask = np.zeros(shape, bool)
    mask[slice(*x), slice(*y), slice(*z)] = True
    return mask


def outline(x, y, z):
    """The contours of that `box`."""
    corners = np.array([(x[0], y[0]), (x[1], y[0]), (x[1], y[1]), (x[0], y[1])]) - 0.4
    return [(k, corners) for k in range(*z)]


def circle(x, y, radius):
    angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    return np.column_stack([x + radius * np.cos(angles), y + radius * np.sin(angles)])


def masks_in(path, series=None):
    """Each structure of a file by its name."""
    image = tv.io.read(path, series=series)
    layers = image.array if image.array.ndim == 4 else image.array[None]
    if layers.dtype.kind == "f":
        return {each.name: layers[each.layer] for each in image.segments}
    return {each.name: layers[each.layer] == each.value for each in image.segments}


def run(program, *arguments):
    """What another program prints. The test skips without it."""
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    done = subprocess.run([program, *map(str, arguments)], capture_output=True, timeout=60)
    return (done.stdout + done.stderr).decode(errors="replace")
