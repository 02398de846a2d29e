"""Random members in random files give the right mask, or a refusal whose advice leads to it."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage

import topovote as tv
from topovote._errors import Option

# Formats that order their axes alike, and so may stand side by side.
FAMILIES = [["tif", "npy", "npz", "zarr", "png"], ["nii.gz", "nrrd", "mha"]]
SEEDS = range(30)


def field(rng, shape, sigma):
    smooth = ndimage.gaussian_filter(rng.standard_normal(shape), sigma, mode="wrap")
    return (smooth - smooth.mean()) / smooth.std()


def fields(rng):
    """Each member's view of one landscape."""
    shape = rng.integers(12, 30, 3) if rng.random() < 0.3 else rng.integers(24, 200, 2)
    sigma, noise = rng.uniform(1.5, min(shape) / 6), rng.uniform(0.02, 0.25)
    common = field(rng, shape, sigma) - rng.uniform(0, 1.5)
    return [common + noise * field(rng, shape, sigma / 2) for _ in range(rng.integers(2, 8))]


def widened(rng, mask, others=()):
    """In some dtype that holds it."""
    fits = [each for each in ("u1", "u2", "i2", "i4") if mask.max() <= np.iinfo(each).max]
    return mask.astype(rng.choice([*fits, *others]))


def masks(rng):
    clean = [each > 0 for each in fields(rng)]
    codings = [("?", 1), ("u1", 1), ("u1", 255), ("u2", 65535), ("i4", 1), ("f4", 1)]
    chosen = [codings[k] for k in rng.integers(len(codings), size=len(clean))]
    return clean, [
        (each * on).astype(dtype) for each, (dtype, on) in zip(clean, chosen, strict=True)
    ]


def label_maps(rng):
    seen, count = fields(rng), int(rng.choice([2, 3, 5, 12, 40]))
    ids = rng.choice(rng.choice([count, 255, 30000]), count, replace=False) + 1
    parts = ndimage.gaussian_filter(rng.random((count, *seen[0].shape)), 4, axes=(-2, -1)).argmax(0)
    clean = [ids[np.roll(parts, rng.integers(2), -1)] * (each > 0) for each in seen]
    return clean, [widened(rng, each) for each in clean]


def probabilities(rng):
    top, steepness = rng.choice([1, 1, 0.7, 0.05]), rng.uniform(2, 12)
    dtype = rng.choice(["u1", "u2", "f4", "f8"])
    shares = [top / (1 + np.exp(-steepness * each)) for each in fields(rng)]
    if top < 0.5:
        # Faint maps that agreed level by level would be the same pixels as nested labels.
        shares = [each * rng.uniform(0.5, 1.5) for each in shares]
    if dtype.startswith("u"):
        shares = [np.rint(each * np.iinfo(dtype).max) for each in shares]
    clean = [each.astype(dtype) for each in shares]
    return clean, clean


def instances(rng):
    rows, columns, side = *rng.integers(2, 9, 2), rng.integers(7, 16)
    cell = np.pad(np.ones((side, side), int), rng.integers(0, 4))
    highest = rng.choice([rows * columns, 255, 60000])
    clean = []
    for _ in range(rng.integers(2, 6)):
        ids = rng.choice(highest, (rows, columns), replace=False) + 1
        shifted = np.roll(np.pad(np.kron(ids, cell), 2), rng.integers(-1, 2), rng.integers(2))
        clean.append(shifted)
    return clean, [widened(rng, each) for each in clean]


def saved(rng, members):
    paths, family = [], FAMILIES[rng.integers(2)]
    for k, member in enumerate(members):
        fits_png = member.ndim == 2 and member.dtype in (bool, np.uint8, np.uint16)
        suffix = rng.choice([each for each in family if fits_png or each != "png"])
        paths.append(Path(f"{k}.{suffix}"))
        tv.io.write(paths[-1], member)
    return paths


def fused(paths, kind):
    """The mask, with `kind` declared only if a refusal advises that."""
    output = "out" + "".join(paths[0].suffixes).replace("png", "tif")
    try:
        tv.fuse_files(paths, output)
    except tv.InputError as error:
        if Option("kind", kind) not in error.args:
            raise
        tv.fuse_files(paths, output, kind=kind)
    return tv.io.read(output).array


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("kind", "make"),
    [
        ("binary", masks),
        ("labels", label_maps),
        ("probabilities", probabilities),
        ("instances", instances),
    ],
)
def test_the_mask_is_right_or_the_advice_leads_to_it(kind, make, seed):
    rng = np.random.default_rng(seed)
    clean, coded = make(rng)
    found, right = fused(saved(rng, coded), kind), tv.consensus_vote(clean, kind=kind)
    assert_array_equal(found != 0 if right.dtype == bool else found, right)
