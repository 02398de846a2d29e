"""Ensembles whose meaning is known: clear ones, and ones that need an option."""

import numpy as np

Y, X = np.ogrid[:96, :128]
SHIFTS = (0, 1, -2)


def disc(shift=0, radius=24, centre=(44, 60)):
    return np.hypot(Y - centre[0], X - centre[1] - shift) <= radius


def soft(shift=0, top=1.0):
    return top / (1 + np.exp((np.hypot(Y - 44, X - 60 - shift) - 24) / 3))


def organ(shift=0, outer=1, inner=2, dtype="u1"):
    return np.where(disc(shift, 11), inner, outer * disc(shift, 30)).astype(dtype)


def parcels(shift=0, ids=None):
    """48 cells that do not touch."""
    ids = np.arange(1, 49) if ids is None else ids
    cell = np.pad(np.ones((12, 12), "u1"), 2)
    return np.roll(np.kron(np.reshape(ids, (6, 8)).astype("u1"), cell), shift, 1)


def speckled(shift):
    labels, rng = organ(shift) + np.uint8(1), np.random.default_rng(abs(shift))
    labels[:, :8] = 255
    stray = rng.random(labels.shape) < 0.01
    return np.where(stray, rng.integers(1, 256, labels.shape, "u1"), labels)


def haze(k):
    return np.rint(5 + k + 4 * np.sin(Y / (9 + k)) * np.cos(X / (7 + 2 * k))).astype("u1")


def shuffled(seed, count=48):
    ids = np.zeros(48, int)
    ids[:count] = np.roll(np.arange(count), seed) + 1
    return parcels(seed, ids)


def each(make):
    return [make(shift) for shift in SHIFTS]


# The members, and the kind as which the reference must read them.
CLEAR = {
    "bool": (each(disc), "binary"),
    "0 and 1": (each(lambda s: disc(s).astype("u1")), "binary"),
    "0 and 255": (each(lambda s: disc(s) * np.uint8(255)), "binary"),
    "one empty": ([np.zeros((96, 128), "u1"), *each(lambda s: disc(s) * np.uint8(255))], "binary"),
    "all empty": ([np.zeros((96, 128), "u1")] * 3, "binary"),
    "one full": ([np.ones((96, 128), bool), *each(disc)], "binary"),
    "floats": (each(lambda s: soft(s).astype("f4")), "probabilities"),
    "faint floats": (each(lambda s: soft(s, 0.05)), "probabilities"),
    "two labels": (each(organ), "labels"),
    "two members": (each(organ)[:2], "labels"),
    "wide ids": (each(lambda s: organ(s, 1000, 70000, "i4")), "labels"),
    "grey levels": (each(lambda s: organ(s, 127, 255)), "labels"),
    "48 labels": (each(parcels), "labels"),
    "thin labels": ([np.broadcast_to(X % 40, (96, 128)).astype("u1")] * 3, "labels"),
    "speckle and void": (each(speckled), "labels"),
    "one misses a label": ([organ(0), organ(1), organ(2, inner=1)], "labels"),
    "one mistakes the class": (
        [disc(s) * np.uint8(v) for s, v in ((0, 2), (1, 2), (2, 3))],
        "labels",
    ),
}

# Files are read as probabilities, and arrays need to be told.
SHADES = {
    "8 bits": each(lambda s: np.rint(soft(s, 255)).astype("u1")),
    "16 bits": each(lambda s: np.rint(soft(s, 65535)).astype("u2")),
    "identical": [np.rint(soft(0, 255)).astype("u1")] * 3,
}

# The members, what the refusal says, and the kind that its advice gives, if that is the advice.
DOUBTFUL = {
    "faint": ([haze(k) for k in range(3)], "kind='probabilities'", "probabilities"),
    "faint with a plateau": (
        each(lambda s: np.rint(13 * np.clip(soft(3 * s, 1.1), 0, 1)).astype("u1")),
        "kind='probabilities'",
        "probabilities",
    ),
    "one object, three values": (
        [disc(k) * np.uint8(2 + k) for k in range(3)],
        "kind='binary'",
        "binary",
    ),
    "a mask beside labels": (
        [organ(0), organ(1), disc(0, 30) * np.uint8(255)],
        "kind='binary'",
        "binary",
    ),
    "many instances": ([shuffled(k) for k in range(3)], "kind='instances'", None),
    "six instances": ([shuffled(k, 6) for k in range(3)], "kind='instances'", None),
    "4 against 3": ([organ(0, 2, 4), organ(1, 2, 4), organ(2, 2, 3)], "one numbering", None),
    "swapped": ([organ(0, 1, 2), organ(1, 2, 1)], "one numbering", None),
    "no zero": ([2 - disc(0).astype("u1"), disc(1) * np.uint8(255)], "background", None),
    "inverted": ([disc(0), disc(1), ~disc(2)], "inverse", None),
    "percentages": (each(lambda s: np.rint(soft(s, 100)).astype("u1")), "scale them", None),
    "12 bits": (each(lambda s: np.rint(soft(s, 4095)).astype("u2")), "scale them", None),
    "NaN": ([soft(0), np.where(disc(0, 1), np.nan, soft(1))], "NaN", None),
    "logits": (each(lambda s: soft(s, 8) - 4), "logits", None),
}
