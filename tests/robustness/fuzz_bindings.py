"""Random calls of the extension itself. Each may be refused; none may touch foreign memory."""

import numpy as np
from robustness.dice import DTYPES, INTEGERS

from topovote._core import (
    consensus,
    correction,
    fusion,
    grids,
    instances,
    patterns,
    pictures,
    quality,
    rehearse,
    shapes,
    texture,
)

Kind, Product, Rule = fusion.Kind, fusion.Product, fusion.Rule


def any_of(dice, enum):
    return dice.choice(list(enum.__members__.values()))


class Ensemble:
    def __init__(self, dice, kinds=("binary", "labels", "probabilities", "classes")):
        self.dice, self.kind = dice, dice.choice(kinds)
        self.n = dice.choice([1, 2, 3, 3, 4, 5, 8, 9, 17, 65])
        large = self.n < 10 and dice.one_in(25)  # enough work for threads
        self.shape = dice.shape(dice.choice([2, 3]), 300_000 if large else 20_000 // self.n)
        self.threads = dice.choice([1, 2, 3, 7])
        self.weights = dice.choices([1.0, 1.0, 0.25, 3.0], k=self.n)
        self.classes = self.axis = None
        shape = list(self.shape)
        if self.kind == "classes":
            self.classes, self.axis = dice.choice([2, 3, 5]), dice.randint(0, len(shape))
            shape.insert(self.axis, self.classes)
        if self.kind == "binary":
            own, self.dtype, top = DTYPES, "?", 1
        elif self.kind == "labels":
            self.dtype, top = dice.choice(INTEGERS), dice.choice([2, 5, 127])
            own = dice.choice([[self.dtype], INTEGERS])
        else:
            self.dtype, top = dice.choice([("u1", 255), ("u2", 65535), ("f4", 1), ("f8", 1)])
            own = {"f4": dice.choice([["f2", "f4"], DTYPES]), "f8": ["?", "f2", "f4", "f8"]}.get(
                self.dtype, [self.dtype]
            )
        arrays = [dice.values(shape, dice.choice(own), top) for _ in range(self.n)]
        if dice.one_in(2):
            arrays = [dice.moved(array) for array in arrays]
        logits = dice.one_in(3 if self.dtype[0] == "f" else 30)
        self.members = dice.call(fusion.Members, arrays, self.axis, logits)
        self.speaks = None
        if dice.one_in(3):
            self.speaks = np.r_[np.ones((1, self.n), bool), dice.rng.random((3, self.n)) < 0.6]
            dice.call(
                self.members.silence, dice.moved(dice.values(self.shape, "i4", 3)), self.speaks
            )
        on = [float(self.kind == "binary" and dice.one_in(4))] * self.n
        kind, self.dtype = getattr(Kind, self.kind), np.dtype(self.dtype)
        self.core = dice.call(fusion.Ensemble, self.members, kind, self.dtype, on, 0.5)

    def scoring(self):
        distance = any_of(self.dice, fusion.Distance)
        return self.dice.call(fusion.Scoring, distance, 0.2, 0.8, self.dice.one_in(2))

    def rule(self):
        return any_of(self.dice, Rule), float(self.dice.choice([1, self.dice.randint(1, self.n)]))

    def flags(self, rows):
        """A flag per row and member, if members may abstain."""
        return None if self.speaks is None else self.dice.rng.random((rows, self.n)) < 0.3

    def out(self, product):
        masks = self.dtype if self.kind == "labels" else self.dice.choice(["?", "u1", "u2", "i8"])
        floats = self.dice.choice(["f4", "f8"]) if self.dtype.kind == "f" else "f4"
        dtype, layers, axis = {
            Product.mask: (masks, None, 0),
            Product.probability: (floats, self.classes, self.axis or 0),
            Product.tied: ("?", None, 0),
            Product.disagreement: ("f4", None, 0),
            Product.scores: ("f4", self.n, 0),
            Product.winner: ("i2", None, 0),
            Product.kept: ("?", self.n, 0),
        }[product]
        return self.members.empty(np.dtype(dtype), layers, axis)


def survey(dice):
    ensemble = Ensemble(dice)
    members = ensemble.members
    dice.call(members.survey, ensemble.threads)
    dice.call(members.sample, dice.choice([0, 1, 50]), 8, 3, dice.choice([1, 16, 500]))
    dice.call(members.count_pairs, dice.choice([0, 1, 3]), ensemble.threads)
    dice.call(members.can_write, dice.call(members.empty, ensemble.dtype, 2, 0), 2, 0)


def local_vote(dice):
    e = Ensemble(dice)
    products = [any_of(dice, Product) for _ in range(dice.choice([1, 1, 3]))]
    radius = dice.choices([0, 1, 2, 5, 8, 40, 130, 5000], k=len(e.shape))
    rule = (Rule.best, 1.0) if Product.winner in products else e.rule()
    targets = [(product, e.out(product)) for product in products]
    arguments = radius, *rule, e.weights, targets, 1.0, e.threads
    dice.call(fusion.local_vote, e.core, e.scoring(), *arguments)


def region_vote(dice):
    e, count = Ensemble(dice), dice.choice([1, 1, 2, 40])
    regions = dice.moved(dice.values(e.shape, "i4", count - 1)) if count > 1 else None
    scoring = e.scoring()
    sums = dice.call(fusion.region_sums, e.core, scoring, regions, count, e.threads)
    scores, areas = dice.call(
        fusion.region_scores, e.core, scoring, sums, e.weights, e.flags(count)
    )
    shares = dice.call(fusion.region_shares, *e.rule(), e.weights, scores, areas, e.flags(count))
    product = dice.choice([Product.mask, Product.probability, Product.tied, Product.disagreement])
    dice.call(fusion.share_vote, e.core, regions, shares, product, e.out(product), 1.0, e.threads)


def row_means(dice):
    e = Ensemble(dice, ["probabilities", "classes"])
    shares = np.array([dice.choice([[1.0] * e.n, e.weights])])
    product = dice.choice([Product.mask, Product.probability])
    dice.call(fusion.share_vote, e.core, None, shares, product, e.out(product), 1.0, e.threads)


def logits(dice):
    shape, axis = dice.shape(dice.choice([2, 3, 4])), dice.choice([None, 0, 1])
    arrays = [dice.moved(dice.values(shape, dice.choice(["f2", "f4", "f8"]))) for _ in "ab"]
    members = dice.call(fusion.Members, arrays, axis, True)
    for found in dice.call(members.probabilities, dice.choice([1, 2])):
        assert not ((found < 0) | (found > 1)).any()


def picture_rows(dice):
    rows = np.ascontiguousarray(dice.values(dice.shape(2), "u1", dice.choice([None, 5, 2])))
    dice.call(pictures.unfilter, rows, dice.choice([-1, 0, 1, 2, 3, 4, 8, 100]))
    dice.call(pictures.take_grey, rows, np.empty(rows.size // 3, "u1"))


def consensus_vote(dice):
    e, product = Ensemble(dice), dice.choice([Product.mask, Product.probability])
    is_soft = dice.one_in(2)
    (sums,) = fusion.region_sums(e.core, e.scoring(), None, 1, e.threads)
    weights = dice.call(consensus.member_weights, sums, e.weights, is_soft, e.flags(e.n))
    if dice.one_in(2):
        dice.call(consensus.vote, e.core, weights, product, e.out(product), 1.0, e.threads)
        return
    halos = [[dice.randint(0, extent // 2) for extent in e.shape] for _ in range(2)]
    counts = dice.call(consensus.count_levels, e.core, weights, *halos, e.threads)
    counts = dice.call(consensus.merge_counts, np.concatenate([counts] * dice.randint(1, 3)))
    cuts = dice.call(consensus.choose_cuts, counts, weights, is_soft)
    dice.call(consensus.paint, e.core, weights, cuts, product, e.out(product), 1.0, e.threads)


def joint_vote(dice):
    e = Ensemble(dice, ["binary", "labels"])
    product = dice.choice([Product.mask, Product.probability, Product.tied])
    tops = dice.choices([None, 1, 100], k=e.n + 1)
    *images, target = (dice.moved(dice.values(e.shape, dice.choice(DTYPES), top)) for top in tops)
    radii = [dice.choices([0, 1, 1, 2], k=len(e.shape)) for _ in range(2)]
    dice.choice(radii)[dice.randrange(len(e.shape))] = dice.choice([0, 3, 7, 20])
    arguments = images, target, *radii, product, e.out(product), 1.0, e.threads
    dice.call(fusion.joint_vote, e.core, *arguments)


def instance_vote(dice):
    e = Ensemble(dice, ["labels"])
    fused = dice.call(instances.Instances, e.core, e.weights, e.threads)
    assert len(fused.supports()) == fused.count()
    dice.call(fused.write, e.members.empty(np.dtype(dice.choice(INTEGERS)), None, 0), e.threads)


def tuned_model(dice):
    e, is_soft = Ensemble(dice), dice.one_in(2)
    mask = e.members.empty(np.dtype(dice.choice(["?", "u1", "i4", "i8"])), None, 0)
    mask[...] = dice.values(e.shape, mask.dtype, dice.choice([1, 2, 5]))
    start = [dice.randint(0, length) if dice.one_in(3) else 0 for length in e.shape]
    radii = (2, 8, 32) if mask.ndim == 2 else (2, 4, 8)
    view = dice.call(correction.View, e.core, mask, is_soft, radii, start, list(e.shape), e.threads)
    disputed, anywhere = view.find()[0], dice.rng.integers(0, mask.size + 1, 20)
    dice.call(view.describe, dice.choice([disputed, anywhere]))
    weights = dice.rng.normal(size=(3, 13 + e.n * (5 if is_soft else 3))).astype("f4")
    dice.call(view.weigh, [0, 1], weights, dice.choice([0.0, -np.inf]))


def paint(dice):
    e, product = Ensemble(dice), dice.choice([Product.mask, Product.probability])
    histogram = dice.call(patterns.count, e.core, e.threads)
    keys, _ = dice.call(patterns.merge, [histogram] * dice.randint(1, 3))
    out = e.out(product)
    layers = e.classes if e.classes and product != Product.mask else 1
    values = dice.values((layers, len(keys)), out.dtype, 1)
    dice.call(patterns.paint, e.core, keys, values, product, out, 1.0, e.threads)


def staple(dice):
    e = Ensemble(dice, ["binary", "labels"])
    keys, counts = patterns.count(e.core, e.threads)
    silent = e.flags(len(keys))
    keys = keys if silent is None else keys[:, : -e.n // 64].copy()
    code, labels = (np.dtype(bool), 2) if e.kind == "binary" else (e.dtype, 128)
    dice.call(patterns.tally, keys, counts, code, labels, e.n, silent)
    stopping = patterns.Stopping(dice.choice([0, 1e-3, np.nan]), dice.choice([-1, 0, 1, 3]), 1e9)
    if e.kind == "binary":
        model, *_ = dice.call(
            patterns.fit_binary, keys, counts, e.weights, stopping, e.threads, silent
        )
        dice.call(patterns.decide_binary, keys, e.weights, model, silent)
    else:
        arguments = e.dtype, 128, e.weights, stopping, e.threads, silent
        model, *_ = dice.call(patterns.fit_labels, keys, counts, *arguments)
        dice.call(patterns.decide_labels, keys, e.dtype, e.weights, model, dice.one_in(2), silent)


def uncertainty(dice):
    e, labels = Ensemble(dice), dice.choices([0, 1, 2, None, 2**64 - 1], k=dice.randint(1, 4))
    how = any_of(dice, quality.Uncertainty), dice.one_in(2)
    dice.call(quality.uncertainty, e.core, e.weights, *how, e.out(Product.disagreement), e.threads)
    out = e.members.empty(np.dtype("f4"), len(labels), 0)
    dice.call(quality.label_shares, e.core, e.weights, labels, out, e.threads)


def probability_scores(dice):
    shape = dice.shape(dice.choice([2, 3]), 200_000 if dice.one_in(20) else 3000)
    maps = [dice.values(shape, dice.choice(["?", "u1", "u2", "f2", "f4", "f8"])) for _ in "ab"]
    reading = Kind.probabilities, np.dtype("f8"), dice.choices([0, 1, 255], k=2), 0.5
    pair = fusion.Ensemble(fusion.Members(maps, None, False), *reading)
    dice.call(quality.probability_scores, pair, dice.choice([0, 1, 20]), dice.choice([1, 3]))


def slices_of_pieces(dice):
    mask = np.ascontiguousarray(dice.values(dice.shape(3, 2000), dice.choice(INTEGERS), 2))
    dice.call(shapes.Pieces(mask, 3).slice, dice.randint(0, 2), dice.choice([0, 1, 7]))


def texture_statistics(dice):
    axes, threads = dice.choice([2, 3]), dice.choice([1, 2, 3])
    shape = dice.shape(axes, 3000)
    mask = dice.values(shape, "?", 1) if dice.one_in(2) else None
    values = dice.values(shape, dice.choice(["u1", "i2", "f4"]))
    dice.call(texture.stretch, values, 0, dice.choice([0, 9]), 64, np.empty(shape, "u1"), threads)
    lags = dice.rng.integers(1, 4, (axes, 3)).tolist()
    planes = dice.values((dice.choice([4, 10]), *shape), "u1")
    dice.call(texture.fill_codes, planes, mask, lags, threads)
    bins = dice.choices([1, 2, 16, 32, 256], k=dice.randint(1, 5))
    codes = dice.values((len(bins), *shape), "u1")
    corners = np.sort(dice.rng.integers(0, np.add(shape, 1), (5, 2, axes)), axis=1)
    dice.call(texture.box_histograms, codes, bins, mask, corners.reshape(5, -1), threads)
    footprint = dice.values(dice.choices([1, 3, 4, 63 if axes == 2 else 9], k=axes), "?", 1)
    objects = sorted([0, 1, *dice.choices(range(3), k=dice.randint(0, 7))])
    strides = dice.choices([1, 2, 3, 8, 63], k=axes)
    models = dice.values((len(objects), sum(bins)), "f4", 1)
    arguments = codes, bins, mask, footprint, models, objects, strides, threads
    lattice = dice.call(texture.window_divergence, *arguments)
    dice.call(texture.contrast, lattice, threads)
    coarse = dice.values((len(lattice), *dice.shape(axes, 100)), "f4", 1)
    dice.call(texture.blend_in, coarse, [(-0.5, 0.3)] * axes, 0.3, lattice, threads)
    affinity = np.empty((len(lattice), *shape), "u2")
    dice.call(texture.fill_from_lattice, lattice, strides, 4095, affinity, threads)
    seeds = dice.values(shape, "u1", 3) * (dice.rng.random(shape) < 0.02)
    dice.call(texture.label_from_cores, affinity, seeds, mask, dice.choice([1, 2400]), threads)


def texture_patches(dice):
    patches, count = dice.randint(1, 200), dice.choice([1, 2, 5, 20])
    points, axes = (dice.values((patches, dice.randint(1, 20)), "f4") for _ in range(2))
    neighbours = dice.values((dice.randint(1, 3), 2, patches), "i4", patches - 1)
    labels, draws = dice.values((patches,), "i8", count - 1), dice.rng.random(6 * count)
    dice.call(texture.pooled, points, neighbours, 2)
    dice.call(texture.kmeans, points, count, draws)
    dice.call(texture.divide, points, points, axes, neighbours, 2 * count, count, draws)
    dice.call(texture.resemblance, axes, neighbours, labels, count)
    dice.call(texture.merit, points, axes, neighbours, labels, count)


def propagate(dice):
    shape, objects = dice.shape(dice.randint(1, 3), 2000), dice.choice([1, 2, 3, 9, 255])
    seeds = dice.values(shape, "u1", objects) * (dice.rng.random(shape) < 0.05)
    edges = dice.values((dice.choice(range(200)), 2), "u4", max(seeds.size - 1, 0))
    links, edges = dice.choice([(shape, None), ((len(shape), *shape), None), (len(edges), edges)])
    dtype, full = dice.choice([("u2", 1), ("u2", 1000), ("u2", 65535), ("f8", 1.0)])
    affinity = dice.values(np.hstack([objects, links]), dtype, full)
    dice.call(texture.propagate, affinity, seeds, full, edges)


def resample(dice):
    linear = dice.one_in(2)
    dtype = dice.choice(["u1", "u2", "f4", "f8"] if linear else DTYPES)
    source = dice.values(dice.shape(3), dtype, dice.choice([None, 3]))
    entries = [0.0, 0.0, 0.0, 0.5, 0.5, 1.0, -1.0, 2.0, 0.3, 7.5, 1e-300, -1e30]
    mapping = [dice.choices(entries, k=4) for _ in range(3)]
    target = np.zeros(dice.shape(3), dtype)
    dice.call(grids.resample, source, target, mapping, linear, dice.choice([1, 2, 3]))


def pieces(dice):
    shape, dtype = dice.shape(3, 2000), dice.choice(["?", *INTEGERS])
    masks = (np.ascontiguousarray(dice.values(shape, dtype, dice.choice([1, 3]))) for _ in "ab")
    ours, theirs = (dice.call(shapes.Pieces, each, dice.choice([None, 1, 2, 3])) for each in masks)
    assert len(ours.values()) == len(ours.sizes())
    dice.call(ours.overlaps, theirs)


def label_counts(dice):
    shape, dtype = dice.shape(3, 2000), dice.choice(["?", *INTEGERS])
    found = dice.values(shape, dtype, dice.choice([None, 1, 3]))
    truth = dice.values(dice.shape(3) if dice.one_in(8) else shape, dtype, 3)
    counts = dice.call(shapes.count_labels, found, truth)
    assert sum(own[0] for own in counts.values()) == found.size


def rehearsal(dice):
    dice.call(rehearse, lambda: local_vote(dice))


TARGETS = [
    label_counts,
    rehearsal,
    pieces,
    survey,
    local_vote,
    region_vote,
    row_means,
    logits,
    picture_rows,
    consensus_vote,
    joint_vote,
    instance_vote,
    tuned_model,
    paint,
    staple,
    uncertainty,
    probability_scores,
    slices_of_pieces,
    texture_statistics,
    texture_patches,
    propagate,
    resample,
]
