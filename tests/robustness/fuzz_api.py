"""Random calls of the public functions. Each gives a result or a ValueError."""

import numpy as np
from fusion import ensembles
from robustness.dice import DTYPES

import topovote as tv

PATTERN_METHODS = {
    "staple": {"max_iterations": 5, "tolerance": 1e-3, "output": "probability"},
    "staple_rates": {"max_iterations": 5, "tolerance": 1e-3},
    "simple": {"alpha": 0.5, "reconsider": 2},
    "simple_weights": {"alpha": 0.5},
}


def votes(dice):
    shape = tuple(max(extent, 1) for extent in dice.shape(dice.choice([2, 3]), 2000))
    case = ensembles.ensemble(dice.choice, shapes=[shape])
    name = dice.choice([*ensembles.FUNCTIONS, *PATTERN_METHODS])
    if name in PATTERN_METHODS:
        options = ensembles.reading_options(dice.choice, case) | PATTERN_METHODS[name]
    else:
        options = ensembles.options_for(dice.choice, name, case)
    if name == "topological_vote" and dice.one_in(4):
        options = case.reading | {"distance": "hausdorff", "spacing": [1.5] * len(shape)}
    masks = [dice.moved(mask) for mask in case.masks] if dice.one_in(3) else case.masks
    if dice.one_in(4):
        masks = [np.ma.MaskedArray(mask, dice.values(mask.shape, "?", 1)) for mask in masks]
    if dice.one_in(6):
        options["abstain"] = dice.choice([0, 1, 255, -1, 0.5, 1e300, np.nan])
    if options.get("output") == "mask" and name != "topological_vote" and dice.one_in(4):
        options["ties"] = dice.choice(["background", 1, -1, 300, 2**64 - 1])
    if dice.one_in(4):
        masks = dice.spoiled(np.array(masks))
    result = dice.call(getattr(tv, name), masks, threads=2, **options)
    if name in ensembles.VOTES:
        assert not np.isnan(result).any()
        dice.call(getattr(tv, name), masks, out=dice.spoiled(result), **options)


def batches(dice):
    shape = [dice.randint(1, 4) for _ in range(dice.choice([3, 4, 4, 5]))]
    masks = dice.moved(dice.values((3, *shape), dice.choice(DTYPES), 1))
    batch_axis, class_axis = dice.sample([None, *range(len(shape))], 2)
    options = {"batch_axis": batch_axis, "class_axis": class_axis, "keepdims": dice.one_in(2)}
    options |= {"logits": dice.one_in(2), "kind": dice.choice([None, "multilabel"])}
    name = dice.choice([*ensembles.VOTES, "agreement", "winner", "uncertainty"])
    result = dice.call(getattr(tv, name), dice.choice([masks, list(masks)]), **options)
    if name in ensembles.VOTES:
        dice.call(getattr(tv, name), masks, out=dice.spoiled(result), **options)


def segment(dice):
    shape = dice.shape(dice.choice([2, 3]), 5000)
    dtype, options = dice.choice(DTYPES), {"threads": 2}
    if dice.one_in(3):
        options["channel_axis"] = -1
    channels = (dice.choice([1, 2, 3, 4]),) if "channel_axis" in options else ()
    image = dice.moved(dice.values(shape + channels, dtype, dice.choice([0, 1, 127])))
    choices = {
        "preset": ["paper"],
        "affinity": ["gaussian", "adaptive_gaussian"],
        "window": [3, 9, 63, "clicks", "consecutive"],
        "footprint": [dice.values((5,) * len(shape), "?", 1)],
        "mask": [dice.rng.random(shape) < share for share in (0.02, 0.8)],
        "spacing": [(4, 1, 0.7)[: len(shape)]],
        "model_size": [3, 15],
    }
    if dice.one_in(2):
        markers = dice.values(shape, "u1", 3) * (dice.rng.random(shape) < 0.05)
        options["markers"] = dice.moved(markers)
    else:
        options["n_classes"] = dice.choice([2, 3, 7, "auto"])
        choices |= {"patch_size": [4, 16], "context": [0.0, 2.0], "spatial_weight": [0.5]}
    options |= {name: dice.choice(values) for name, values in choices.items() if dice.one_in(6)}
    result = dice.call(tv.texture.fuzzy_segment, image, **options)
    assert np.isfinite(result.memberships).all()


def fuzzy_connectedness(dice):
    shape = dice.shape(dice.randint(1, 3), 2000)
    markers = dice.values(shape, "i2", 5) * (dice.rng.random(shape) < 0.2)
    objects, options = np.count_nonzero(np.unique(markers)), {}
    links = dice.choice([shape, (len(shape), *shape), (30,)])
    if links == (30,):
        options["edges"] = dice.moved(dice.values((30, 2), "i8", max(markers.size - 1, 0)))
    affinity = dice.moved(dice.values((objects, *links), dice.choice(DTYPES), 1))
    if affinity.dtype.kind in "iu":
        options["levels"] = dice.choice([1, 100])
    result = dice.call(tv.texture.fuzzy_connectedness, affinity, dice.moved(markers), **options)
    assert np.isfinite(result.memberships).all()


TARGETS = [votes, batches, segment, fuzzy_connectedness]
