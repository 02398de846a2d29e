"""Label names, palettes and ids: what the numbers of each member stand for."""

import json
from pathlib import Path

import nibabel as nib
import nrrd
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from topovote import io

WHITE, RED, GREEN, BLACK = [255] * 3, [200, 0, 0], [0, 200, 0], [0] * 3
ORGANS = {1: "liver", 2: "gut", 4: "spleen"}
STEPS = np.diag([0.7, 0.7, 2.5])


def indexed(path, indices, palette):
    picture = Image.fromarray(indices.astype(np.uint8))
    picture.putpalette(np.asarray(palette, np.uint8).tobytes())
    picture.save(path, optimize=False)
    return path


def with_table(path, array, names):
    rows = "".join(f'<Label Key="{k}"><![CDATA[{name}]]></Label>' for k, name in names.items())
    text = f"<CaretExtension><LabelTable>{rows}</LabelTable></CaretExtension>"
    image = nib.Nifti1Image(array, np.eye(4))
    image.header.extensions.append(nib.nifti1.Nifti1Extension(0, text.encode()))
    image.to_filename(path)
    return path


def slicer(path, array, segments, steps=STEPS):
    header = {"space": "left-posterior-superior", "space origin": np.zeros(3)}
    header["space directions"] = np.vstack([np.full((array.ndim - 3, 3), np.nan), steps])
    header["kinds"] = ["list", "domain", "domain", "domain"][-array.ndim :]
    header["Segmentation_MasterRepresentation"] = "Binary labelmap"
    for index, segment in enumerate(segments):
        fields = dict(zip(("Name", "Layer", "LabelValue", "Tags"), segment, strict=False))
        header |= {f"Segment{index}_{key}": str(text) for key, text in fields.items()}
    nrrd.write(path, array.astype(np.uint8), header)
    return path


def names_of(path):
    return {segment.value: segment.name for segment in io.read(path).segments or ()}


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("fill", ["some", "most", "all", "none"])
@pytest.mark.parametrize("invert", [(), (0, 1)])
def test_imagejs_inverting_table_is_for_display(suffix, fill, invert, labels, majority):
    mask = {"some": labels > 0, "most": labels == 0, "all": labels < 9, "none": labels > 9}[fill]
    path = indexed(f"a{suffix}", mask * 255, np.arange(255, -1, -1).repeat(3))
    assert_array_equal(majority([path] * 2, f"out{suffix}", invert=invert).masks[0], mask)
    assert_array_equal(io.read(f"out{suffix}").pixels(), ~mask * 255)


@pytest.mark.parametrize("colours", [[RED, GREEN], [RED, BLACK], [BLACK, [50] * 3]])
def test_a_white_index_0_is_the_background(colours, labels):
    path = indexed("a.png", labels % 3, [WHITE, *colours])
    assert_array_equal(io.read_members([path]).masks[0], labels % 3)


@pytest.mark.parametrize("share", [0, 1])
def test_black_on_a_white_index_0(share, labels):
    mask = (labels > 0) * share
    assert_array_equal(io.read_members([indexed("a.png", mask, [WHITE, BLACK])]).masks[0], mask)


def test_palettes_on_white_match_by_colour(labels, majority):
    classes = labels % 3
    indexed("a.png", classes, [WHITE, RED, GREEN])
    indexed("b.png", -classes.astype(int) % 3, [WHITE, GREEN, RED])
    assert_array_equal(majority(["a.png", "b.png", "b.png"], "out.png").masks[1] > 0, classes > 0)
    assert_array_equal(Image.open("out.png"), classes)


def test_a_palette_that_an_encoder_has_fitted_holds_the_greys(labels):
    y, x = np.mgrid[:40, :50]
    shades = (255 - 14 * np.hypot(y - 20, x - 25)).clip(0).astype(np.uint8)
    Image.fromarray(shades).convert("RGB").quantize(256).save("a.png")
    assert io.read("a.png").palette[0, 0] == 255
    assert_array_equal(io.read_members(["a.png"], kind="probabilities").masks[0], shades)


@pytest.mark.parametrize("step", [1, 60])
def test_the_plain_members_say_what_a_palette_of_greys_holds(step, labels):
    io.write("plain.png", labels * step)
    indexed("a.png", labels, np.arange(0, 255, 60).repeat(3))
    assert_array_equal(io.read_members(["a.png", "plain.png"]).masks, [labels * step] * 2)


def test_a_palette_that_shows_all_classes_white_loses_none(labels):
    path = indexed("a.png", labels, [BLACK, *[WHITE] * 4])
    assert_array_equal(io.read_members([path]).masks[0], labels)


def test_nifti_labels_match_by_name(volume, majority):
    with_table("a.nii", volume * (volume != 2), {1: "liver", 4: "spleen"})
    other = np.uint8([0, 4, 1, 0, 2])[volume]
    with_table("b.nii", other, {1: "gut & <b>", 2: "Spleen", 4: "liver"})
    majority(["a.nii", "b.nii", "b.nii"], "out.nii")
    assert names_of("out.nii") == {1: "liver", 4: "spleen", 5: "gut & <b>"}
    assert_array_equal(nib.load("out.nii").dataobj, np.where(volume == 2, 5, volume))


def test_one_table_for_all_is_kept_as_it_is_and_only_for_labels(volume, majority):
    ensemble = majority([with_table("a.nii", volume, ORGANS)] * 2, "out.nii")
    assert nib.load("out.nii").header.extensions == nib.load("a.nii").header.extensions
    ensemble.write("map.nii", volume / 4)
    majority(["a.nii"] * 2, "one.nii", kind="binary")
    assert names_of("map.nii") == names_of("one.nii") == {}


def test_every_value_of_a_result_has_a_name(volume, majority):
    with_table("a.nii", volume * (volume < 4), {1: "liver", 2: "gut"})
    nib.Nifti1Image(volume, np.eye(4)).to_filename("b.nii")
    majority(["a.nii", "b.nii", "b.nii"], "out.nii")
    assert names_of("out.nii") == {1: "liver", 2: "gut", 4: "Label_4"}


def test_a_plain_member_or_truth_must_share_the_numbering_of_segments(volume):
    slicer("a.seg.nrrd", volume, [(name, 0, value) for value, name in ORGANS.items()])
    np.save("b.npy", np.uint8([0, 2, 1, 0, 4])[volume])
    with pytest.raises(io.FileError, match="numbering"):
        io.read_members(["a.seg.nrrd", "b.npy"])
    with pytest.raises(io.FileError, match="numbering"):
        io.read_members(["a.seg.nrrd"] * 2, truth="b.npy")


def test_the_label_files_of_nnunet_match_by_name(volume):
    for folder, values in (("a", [0, 1, 2]), ("b", [0, 2, 1])):
        io.write(f"{folder}/case.nii.gz", np.uint8(values)[volume % 3])
        labels = dict(zip(("background", "liver", "gut"), values, strict=True))
        dataset = {"labels": labels, "file_ending": ".nii.gz"}
        Path(folder, "dataset.json").write_text(json.dumps(dataset))
    ensemble = io.read_members(["a/case.nii.gz"] * 2, truth="b/case.nii.gz")
    assert_array_equal(ensemble.truth, volume % 3)
    assert_array_equal(io.read_members(["a/case.nii.gz", "b/case.nii.gz"]).masks[1], volume % 3)


def test_a_linked_nnunet_folder_of_tiffs_with_two_names_for_a_label(volume, majority):
    mask, folder = (volume.T > 0).astype("u1"), Path("model/fold_0/validation")
    io.write(folder / "case.tif", mask)
    np.savez(folder / "case.npz", probabilities=np.float32([1 - mask, mask]))
    (folder / "case.json").write_text('{"spacing": [5, 0.5, 0.5]}')
    dataset = {"labels": {"background": 0, "a": 1, "b": 1}, "file_ending": ".tif"}
    Path("model/dataset.json").write_text(json.dumps(dataset))
    Path("link").symlink_to(folder, target_is_directory=True)
    assert majority(["link/case.npz"] * 2, "out.tif").model
    assert io.read("out.tif").spacing == (5, 0.5, 0.5)
    assert_array_equal(io.read("out.tif").array, mask)


def test_one_name_with_two_codes_is_refused(volume):
    entry = "TerminologyEntry:List~SCT^1^Anatomy~{}~{}~Regions~^^~^^|"
    for path, *terms in (
        ("left.seg.nrrd", "SCT^64033007^Kidney", "SCT^7771000^Left"),
        ("older.seg.nrrd", "SRT^T-71000^Kidney", "^^"),
        ("unset.seg.nrrd", "SCT^85756007^Tissue", "^^"),
        ("right.seg.nrrd", "SCT^64033007^Kidney", "SCT^24028007^Right"),
    ):
        slicer(path, volume > 0, [("Segment_1", 0, 1, entry.format(*terms))])
    io.read_members(["older.seg.nrrd", "unset.seg.nrrd", "left.seg.nrrd"])
    with pytest.raises(io.FileError, match=r"right\.seg.*'Right'.*left\.seg.*'Left'"):
        io.read_members(["unset.seg.nrrd", "left.seg.nrrd", "right.seg.nrrd"])


def test_members_that_share_no_name_can_be_matched_by_number(volume):
    paths = [with_table("a.nii", volume, ORGANS), with_table("b.nii", volume, {1: "Leber"})]
    with pytest.raises(io.FileError, match="kind='labels'"):
        io.read_members(paths)
    assert_array_equal(io.read_members(paths, kind="labels").masks, [volume] * 2)


def test_layers_that_do_not_overlap_are_one_label_map(volume, majority):
    slicer("a.seg.nrrd", np.stack([volume == 1, volume == 2]), [("liver", 0, 1), ("gut", 1, 1)])
    majority(["a.seg.nrrd"] * 2, "out.nii")
    assert_array_equal(nib.load("out.nii").dataobj, volume % 4)
    assert names_of("out.nii") == {1: "liver", 2: "gut"}


@pytest.mark.parametrize("place", [0, 2])
@pytest.mark.parametrize("listed", [[], [("Segment_1", 0, 1)]])
def test_slicers_empty_file_is_an_empty_member(place, listed, volume, majority):
    paths = [slicer("a.seg.nrrd", volume > 0, [("tumour", 0, 1)])] * 2
    paths.insert(place, slicer("none.seg.nrrd", np.zeros((1, 1, 1)), listed, np.eye(3)))
    assert not majority(paths, "out.seg.nrrd").masks[place].any()
    fused = io.read("out.seg.nrrd")
    assert_array_equal(fused.affine, io.read("a.seg.nrrd").affine)
    (tumour,) = (segment.value for segment in fused.segments if segment.name == "tumour")
    assert_array_equal(fused.array, (volume > 0) * tumour)


@pytest.mark.parametrize("paths", ["2.seg.nrrd 1.npy 1.npy", "255.nii 2.seg.nrrd 2.seg.nrrd"])
def test_slicerio_finds_the_voxels_of_a_segment(paths, volume, majority):
    slicerio, mask = pytest.importorskip("slicerio"), (volume > 0).astype("u1")
    slicer("2.seg.nrrd", mask * 2, [("tumour", 0, 2)])
    np.save("1.npy", mask)
    io.write("255.nii", mask * 255, like=io.read("2.seg.nrrd").geometry())
    majority(paths.split(), "out.seg.nrrd")
    fused = slicerio.read_segmentation("out.seg.nrrd")
    (segment,) = fused["segments"]
    assert segment["name"] == "tumour"
    assert_array_equal(fused["voxels"], mask * segment["labelValue"])


def test_instances_owe_nothing_to_colours_or_names(labels):
    Image.fromarray(np.uint8([BLACK, RED, GREEN, BLACK, WHITE])[labels]).save("a.png")
    indexed("b.png", labels, [BLACK, GREEN, GREEN, BLACK, RED])
    tifffile.imwrite("c.tif", labels * np.uint16(999))
    ensemble = io.read_members(["a.png", "b.png", "c.tif"], kind="instances")
    assert (ensemble.kind, ensemble.description) == ("instances", "instance masks")
    assert_array_equal(ensemble.masks, [np.uint8([0, 2, 1, 0, 3])[labels], labels, labels * 999.0])

    layers = np.stack([labels == 1, labels == 2])[..., None]
    slicer("a.seg.nrrd", layers, [("x", 0, 1), ("y", 1, 1)])
    slicer("b.seg.nrrd", layers, [("y", 0, 1), ("x", 1, 1)])
    ensemble = io.read_members(["a.seg.nrrd", "b.seg.nrrd"], kind="instances")
    assert_array_equal(np.squeeze(ensemble.masks), [labels % 4] * 2)


@pytest.mark.parametrize("count", [300, 70000])
@pytest.mark.parametrize("suffix", [".png", ".gif", ".pgm", ".tif", ".ome.tif", ".nii", ".npy"])
def test_many_ids_are_written_whole_or_refused(count, suffix):
    ids = np.arange(300 * 240, dtype=np.uint32).reshape(300, 240) % (count + 1)
    indexed("a.png", ids % 3, [BLACK, RED, GREEN])
    ensemble = io.read_members(["a.png"] * 2, kind="instances")
    if count > {".gif": 255, ".png": 65535, ".pgm": 65535}.get(suffix, count):
        with pytest.raises(io.FileError, match=r"write \.tif instead"):
            ensemble.write(f"out{suffix}", ids)
    else:
        ensemble.write(f"out{suffix}", ids)
        assert_array_equal(io.read(f"out{suffix}").array, ids.T if suffix == ".nii" else ids)
