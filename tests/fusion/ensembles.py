"""Random ensembles and options. `pick` chooses one of a list, so that Hypothesis can drive it."""

import math
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

HARD_FORMS = ["bool", "bool bytes", "on values", "non-zero"]
LABEL_FORMS = ["labels", "mixed labels", "float labels", "many labels"]
SOFT_FORMS = ["floats", "integer probabilities", "floats and masks"]
CLASS_FORMS = ["classes"]
FORMS = HARD_FORMS + LABEL_FORMS + SOFT_FORMS + CLASS_FORMS
PATTERNS = ["blobs", "noise", "rare flips", "copies", "specks"]
LAYOUTS = ["C", "F", "strided", "reversed", "rolled axes", "big-endian", "unaligned"]
DISTANCES = ["jaccard", "dice", "accuracy", "euclidean"]
SMALL_SHAPES = [
    *[(1, 1), (1, 9), (9, 1), (2, 3), (7, 5), (13, 17), (3, 65), (66, 3), (31, 33), (2, 131)],
    *[(1, 1, 1), (1, 6, 7), (5, 1, 4), (6, 5, 1), (3, 4, 5), (9, 8, 7), (2, 3, 67), (35, 2, 3)],
]
LABEL_IDS = {
    "u1": [1, 2, 254, 255],
    "i1": [-128, -1, 3, 127],
    "u2": [2, 256, 512, 65535],
    "i2": [-32768, -256, 7, 256],
    "u4": [3, 2**16, 2**24 + 1, 2**32 - 1],
    "i4": [-(2**31), 2**24, 2**24 + 1, 5],
    "u8": [2**32, 2**63, 2**64 - 2, 2**64 - 1],
    "i8": [-(2**63), 2**32, 2**53, 2**53 + 1],
}


@dataclass
class Case:
    form: str
    masks: list
    shape: tuple
    reading: dict

    @property
    def takes_cutoff(self):
        return self.form in HARD_FORMS + SOFT_FORMS


def pickers():
    return st.builds(lambda data: lambda choices: data.draw(st.sampled_from(choices)), st.data())


def levels(rng, pattern, n, shape, count):
    """(n, *shape) integers below `count`, whose members differ as `pattern` says."""

    def blocks(side):
        coarse = rng.integers(0, count, [s // side + 2 for s in shape])
        coarse *= rng.random(coarse.shape) < 0.6
        return coarse[np.ix_(*[(np.arange(s) + rng.integers(side)) // side for s in shape])]

    noise = rng.integers(0, count, (n, *shape))
    if pattern == "noise":
        return noise
    if pattern == "specks":
        return noise * (rng.random(noise.shape) < 0.03)
    common = blocks(max(2, max(shape) // 5))
    if pattern == "rare flips":
        return np.where(rng.random(noise.shape) < max(2 / noise.size, 0.002), noise, common)
    if pattern == "copies":
        originals = [common, noise[0], blocks(2), 0 * common, np.full(shape, count - 1)]
        return np.array([originals[k] for k in rng.integers(len(originals), size=n)])
    axes = tuple(range(len(shape)))
    return np.array([np.roll(common, rng.integers(-1, 2, len(shape)), axes) for _ in range(n)])


def laid_out(member, layout):
    """The same values, read-only, somewhere else in memory."""
    if layout == "F":
        member = np.asfortranarray(member)
    elif layout == "strided":
        member = np.repeat(member, 2, axis=-1)[..., ::2]
    elif layout == "reversed":
        member = np.flip(np.flip(member).copy())
    elif layout == "rolled axes":
        member = np.moveaxis(np.moveaxis(member, 0, -1).copy(), -1, 0)
    elif layout == "big-endian":
        member = member.astype(member.dtype.newbyteorder(">"))
    elif layout == "unaligned":
        member = np.frombuffer(b"\0" + member.tobytes(), member.dtype, offset=1).reshape(
            member.shape
        )
    member = member.view()
    member.flags.writeable = False
    return member


def _hard(pick, rng, form, draw):
    masks = draw(2)
    if form == "bool":
        return list(masks.astype(bool)), {}
    if form == "bool bytes":
        return list((masks * rng.integers(1, 256, masks.shape)).astype("u1").view(bool)), {}
    if form == "non-zero":
        masks = masks * rng.choice([1, 2, 128, 256, -256], masks.shape)
        return list(masks.astype(pick(["i2", "i4", "i8", "u1"]))), {"kind": "binary"}
    encodings = [("u1", 255), ("u1", 1), ("u2", 65535), ("i4", 255), ("i8", 1)]
    encodings = pick([encodings[:1], encodings[1:2], encodings[:3], encodings])
    chosen = [encodings[k] for k in rng.integers(len(encodings), size=len(masks))]
    return [(m * on).astype(dtype) for m, (dtype, on) in zip(masks, chosen, strict=True)], {}


def _labels(pick, rng, form, draw):
    if form == "labels":
        dtype = pick(list(LABEL_IDS))
        ids = np.array([0, *LABEL_IDS[dtype]], dtype)
        return list(ids[draw(pick([3, 5]))]), pick([{}, {"kind": "labels"}])
    if form == "many labels":
        count, dtype = pick([(40, "u1"), (256, "u1"), (700, "u2"), (70000, "i4")])
        return list(draw(count).astype(dtype)), {"kind": "labels"}
    dtypes = ["u1", "i2", "u2", "i8", "f4"] if form == "mixed labels" else ["f2", "f4", "f8"]
    ids = np.array([0, 1, 2, 4 if form == "mixed labels" else pick([4, 300, -7])])
    masks = ids[draw(4)]
    masks.reshape(len(masks), -1)[:, 0] = 2  # floats of only 0 and 1 would be probabilities
    return [m.astype(rng.choice(dtypes)) for m in masks], {}


def _soft(pick, rng, form, draw):
    steps = pick([4, 10, 255, 100003])  # coarse steps land on the cutoff and on ties
    maps = draw(steps + 1) / steps
    if pick([False, True]):  # a network's background is small, not zero
        maps = np.where(maps == 0, rng.random(maps.shape) / 8, maps)
    if form == "floats":
        dtypes, reading = pick([["f4"], ["f8"], ["f2"], ["f2", "f4", "f8"]]), {}
    elif form == "floats and masks":
        dtypes, reading = ["f4", "?"], {}
    else:
        dtypes, reading = pick([["u1"], ["u2"], ["u1", "u2", "f4", "?"]]), {"kind": "probabilities"}

    def encoded(p, dtype):
        if dtype.kind == "u":
            return np.rint(p * np.iinfo(dtype).max).astype(dtype)
        return p > 0.5 if dtype.kind == "b" else p.astype(dtype)

    names = [dtypes[0], *rng.choice(dtypes, len(maps) - 1)]
    return [encoded(p, np.dtype(name)) for p, name in zip(maps, names, strict=True)], reading


def _classes(pick, rng, form, draw):
    count = pick([2, 3, 5])
    one_hot = np.eye(count)[draw(count)]
    maps = 3 * one_hot + rng.integers(0, pick([1, 2, 5, 1000]), one_hot.shape)
    maps = (maps / maps.sum(axis=-1, keepdims=True)).astype(pick(["f4", "f8", "f2"]))
    axis = pick([0, -1, 1])
    return [np.moveaxis(m, -1, axis).copy() for m in maps], {"class_axis": axis}


def ensemble(pick, forms=FORMS, counts=(3, 1, 2, 4, 5, 6, 9), shapes=SMALL_SHAPES):
    form, n, shape, pattern = pick(forms), pick(counts), pick(shapes), pick(PATTERNS)
    rng = np.random.default_rng([pick(range(1000)), n, math.prod(shape)])
    families = (HARD_FORMS, _hard), (LABEL_FORMS, _labels), (SOFT_FORMS, _soft)
    make = next((make for family, make in families if form in family), _classes)
    masks, reading = make(pick, rng, form, lambda count: levels(rng, pattern, n, shape, count))
    layouts = pick([["C"], ["F"], LAYOUTS, *([layout] for layout in LAYOUTS)])
    return Case(form, [laid_out(m, rng.choice(layouts)) for m in masks], shape, reading)


def reading_options(pick, case):
    options = dict(case.reading)
    if choices := pick([None, None, [1, 2, 3], [0, 1, 1], [0, 1e-3, 0.37, 40]]):
        rng = np.random.default_rng(pick(range(100)))
        options["weights"] = rng.choice(choices, len(case.masks)).tolist()
        options["weights"][rng.integers(len(case.masks))] = 1
    if case.takes_cutoff:
        options["cutoff"] = pick([0.5, 0.5, 0.3, 0.75, 1, 1e-3])
    if case.form == "floats and masks" and "weights" in options:
        options["weights"][0] = 1  # the float member, which makes them probabilities
    return options


def mass_options(pick, case):
    if case.form in SOFT_FORMS + CLASS_FORMS:
        return pick([{}, {}, {"hard": True}, {"ramp": None}, {"ramp": (0.45, 0.55)}])
    return {}


def radius_for(pick, shape):
    sizes = [1, 2, 0, 3, 5, 8, 20, 70, 130, 1000]
    return pick(sizes) if pick([True, False]) else tuple(pick(sizes) for _ in shape)


def window_options(pick, case, windows=("box", "box", "box", "whole", "regions", "objects")):
    window = pick(windows)
    if window == "box":
        return {"radius": radius_for(pick, case.shape)}
    if window == "regions":
        rng = np.random.default_rng(pick(range(100)))
        regions = levels(rng, pick(["blobs", "noise"]), 1, case.shape, pick([2, 6, 300]))[0]
        regions = (regions * pick([1, -3, 10**6])).astype(pick(["i8", "i4", "u1"]))
        return {"regions": laid_out(regions, pick(LAYOUTS))}
    return {"regions": "objects"} if window == "objects" else {}


def scoring_options(pick, case, **windows):
    distance = {"distance": pick(["jaccard", *DISTANCES])}
    return distance | mass_options(pick, case) | window_options(pick, case, **windows)


VOTES = ["topological_vote", "hybrid_vote", "weighted_vote", "arithmetic_vote", "consensus_vote"]
FUNCTIONS = [*VOTES, "agreement", "winner", "kept", "disagreement", "pairwise_jaccard"]


def options_for(pick, function, case, **windows):
    options = reading_options(pick, case)
    voters = np.count_nonzero(options.get("weights", np.ones(len(case.masks))))
    if function == "pairwise_jaccard":
        options.pop("weights", None)
        return options | mass_options(pick, case)
    if function == "consensus_vote":
        options.pop("cutoff", None)
    elif function not in ("arithmetic_vote", "disagreement"):
        options |= scoring_options(pick, case, **windows)
    if function in ("hybrid_vote", "kept"):
        by_threshold = [{}, {"threshold": pick([1, 1.25, 1.5, 3, 1e6])}]
        options |= pick([*by_threshold, {"n_select": pick(range(1, voters + 1))}])
    if function == "weighted_vote":
        options["power"] = pick([2, 1, 0, 0.5, 7.3, 40])
    if function in VOTES:
        options["output"] = pick(["mask", "mask", "probability"])
    return options
