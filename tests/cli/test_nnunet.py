import json
import tracemalloc
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, special

import topovote as tv

LAS = np.diag([-1.0, 1, 2, 1])
REGIONS = {"background": 0, "whole": [1, 2, 3], "core": [2, 3], "enhancing": 3}


def decode(probabilities, regions):
    if not regions:
        return probabilities.argmax(axis=0).astype(np.uint8)
    return np.select(probabilities[::-1] > 0.5, [3, 2, 1]).astype(np.uint8)


def predict(classes=6, regions=False, reader="SimpleITKIO", shape=(8, 20, 24), members="abc"):
    """Writes prediction folders, and returns their probabilities in the label files' axes."""
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(len(members) + 1, 3 if regions else classes, *shape))
    noise = 40 * ndimage.uniform_filter(noise, (1, 1, 5, 5, 5))
    logits = noise[0] + 0.6 * noise[1:]
    soft = (special.expit(logits) if regions else special.softmax(logits, 1)).astype(np.float32)
    labels = REGIONS if regions else {"background": 0} | {f"c{c}": c for c in range(1, classes)}
    dataset = {"labels": labels, "file_ending": ".nii.gz", "regions_class_order": [1, 2, 3]}
    for name, probabilities in zip(members, soft, strict=True):
        Path(name).mkdir()
        Path(name, "dataset.json").write_text(json.dumps(dataset))
        if reader:
            Path(name, "plans.json").write_text(json.dumps({"image_reader_writer": reader}))
        Path(name, "case.pkl").write_text("never read")
        stored = probabilities if reader == "SimpleITKIO" else probabilities[..., ::-1]
        (np.savez_compressed if classes < 60 else np.savez)(
            f"{name}/case.npz", probabilities=stored
        )
        nib.Nifti1Image(decode(probabilities, regions).T, LAS).to_filename(f"{name}/case.nii.gz")
    return soft.transpose(0, 1, 4, 3, 2)


def result():
    return np.asarray(nib.load("out/case.nii.gz").dataobj)


@pytest.mark.parametrize("regions", [False, True])
@pytest.mark.parametrize("reader", ["SimpleITKIO", "NibabelIOWithReorient", None])
def test_the_arithmetic_vote_decodes_the_mean(regions, reader, fuse):
    mean = predict(regions=regions, reader=reader).mean(axis=0)
    assert "nnU-Net" in fuse("a b c -o out -m arithmetic --probability p --summary s.csv")
    assert_array_equal(result(), decode(mean, regions))
    assert_allclose(np.load("p/case.npz")["probabilities"], mean.transpose(0, 3, 2, 1), atol=1e-6)


@pytest.mark.parametrize("classes", [3, 12])
@pytest.mark.parametrize(
    ("arguments", "vote", "options"),
    [
        ("", tv.consensus_vote, {}),
        ("--weights 1,0,3", tv.consensus_vote, {"weights": [1, 0, 3]}),
        ("--n-select 2", tv.hybrid_vote, {"n_select": 2}),
        (
            "-r 2 --threshold 1.5 --weights 1,2,1",
            tv.hybrid_vote,
            {"radius": 2, "threshold": 1.5, "weights": [1, 2, 1]},
        ),
        ("-m topological -r 1 --hard", tv.topological_vote, {"radius": 1, "hard": True}),
        (
            "-m topological -r 1 --distance dice",
            tv.topological_vote,
            {"radius": 1, "distance": "dice"},
        ),
        ("-m weighted -r 2", tv.weighted_vote, {"radius": 2}),
    ],
)
def test_other_votes_equal_the_library_on_all_classes(classes, arguments, vote, options, fuse):
    members = predict(classes)
    fuse(f"a b c -o out --summary s.csv --disagreement d {arguments}")
    assert_array_equal(result(), vote(members, class_axis=0, **options))


@pytest.mark.parametrize("reader", ["SimpleITKIO", "NibabelIOWithReorient"])
def test_the_consensus_of_many_classes_has_its_scores_and_probability(reader, fuse):
    members = predict(12, reader=reader, members="abcd")
    options = {"class_axis": 0, "weights": [1, 0, 2, 1]}
    fuse("a b c d -o out --weights 1,0,2,1 --probability p --summary s.json")
    assert_array_equal(result(), tv.consensus_vote(members, **options))
    mean = tv.consensus_vote(members, output="probability", **options)
    assert_allclose(np.load("p/case.npz")["probabilities"], mean.transpose(0, 3, 2, 1), atol=1e-6)
    (case,) = json.loads(Path("s.json").read_text())["cases"]
    scores = [member["score"] for member in case["members"]]
    assert_allclose(scores, tv.agreement(members, hard=True, **options), atol=1e-6)


def test_a_class_that_wins_on_faint_support_is_found(fuse):
    members = predict(12)
    # Each member prefers a class of its own, and all give a little less to class 5.
    members[:, :, 3, 3, 3] = 0.079
    members[:, 5, 3, 3, 3] = 0.1
    members[range(3), range(1, 4), 3, 3, 3] = 0.11
    for name, member in zip("abc", members, strict=True):
        np.savez(f"{name}/case.npz", probabilities=member.transpose(0, 3, 2, 1))
        nib.Nifti1Image(decode(member, False), LAS).to_filename(f"{name}/case.nii.gz")
    fuse("a b c -o out --n-select 3")
    assert result()[3, 3, 3] == 5
    assert_array_equal(result(), tv.hybrid_vote(members, class_axis=0, n_select=3))


def test_regions_are_voted_on_one_by_one(fuse):
    members = predict(regions=True)
    fuse("a b c -o out -r 2 --summary s.csv")
    masks = np.array([tv.hybrid_vote(members[:, region], 2) for region in range(3)])
    assert_array_equal(result(), decode(masks, regions=True))


@pytest.mark.parametrize("method", ["arithmetic", "hybrid", "consensus"])
def test_memory_does_not_grow_with_members_times_classes(method, fuse):
    members = predict(60, shape=(16, 40, 40))
    tracemalloc.start()
    fuse(f"a b c -o out -m {method}")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < members.nbytes / 2


def test_probabilities_that_do_not_match_their_label_file_are_refused(fuse):
    members = predict()
    np.savez("b/case.npz", probabilities=np.load("b/case.npz")["probabilities"][..., ::-1])
    assert "b/case.npz: its probabilities do not decode" in fuse("a b c -o out", code=1)
    fuse("a b c -o out -m arithmetic --kind labels")
    assert_array_equal(result(), tv.arithmetic_vote(members.argmax(axis=1)))


def test_a_truth_is_matched_to_the_classes_by_name(fuse):
    predict(classes=3)
    Path("truth").mkdir()
    own = nib.load("a/case.nii.gz")
    swapped = np.uint8([0, 2, 1])[np.asarray(own.dataobj)]
    nib.Nifti1Image(swapped, own.affine).to_filename("truth/case.nii.gz")
    dataset = {"labels": {"background": 0, "c2": 1, "c1": 2}, "file_ending": ".nii.gz"}
    Path("truth/dataset.json").write_text(json.dumps(dataset))
    ensemble = tv.io.read_members(["a/case.npz", "b/case.npz"], truth="truth/case.nii.gz")
    assert_array_equal(ensemble.truth, own.dataobj)
