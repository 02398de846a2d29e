"""Batches, independent channels and kept axes, on NumPy and Dask arrays."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import uniform_filter
from scipy.special import expit, softmax

import topovote as tv

RNG = np.random.default_rng(0)
# Members, items, channels, and the image.
LOGITS = uniform_filter(RNG.normal(0, 12, (1, 3, 4, 12, 14)), (1, 1, 1, 5, 5))
LOGITS = (LOGITS + RNG.normal(0, 1, (5, 3, 4, 12, 14))).astype("f4")
LABELS = LOGITS.argmax(2)
LABELS[:, 1] = 0
LABELS[:, 2] = LABELS[:, 2] == 1

IMAGES = [
    ("consensus_vote", {}),
    ("consensus_vote", {"output": "probability"}),
    ("arithmetic_vote", {"ties": 9, "weights": [1, 0, 1, 1, 1]}),
    ("topological_vote", {}),
    ("hybrid_vote", {"radius": 2}),
    ("weighted_vote", {"radius": (1, 2), "output": "probability"}),
    ("staple", {}),
    ("simple", {}),
    ("winner", {"radius": 1}),
    ("disagreement", {}),
    ("uncertainty", {}),
]
LAYERS = [("agreement", {"radius": 1}), ("kept", {"radius": 1})]
SMALL = [(name, {}) for name in ("agreement", "winner", "pairwise_jaccard", "simple_weights")]


def assert_same(found, expected):
    assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize(("name", "options"), IMAGES + LAYERS + SMALL)
@pytest.mark.parametrize("module", [tv, tv.reference])
def test_a_batch_is_a_loop(module, name, options):
    function, axis = getattr(module, name), int((name, options) in LAYERS)
    for members in (LABELS, LABELS.astype("f4"), LABELS > 0):
        expected = np.stack([function(members[:, k], **options) for k in range(3)], axis)
        assert_same(function(members, batch_axis=0, **options), expected)
    options = options | {"logits": True}
    expected = np.stack([function(LOGITS[:, k], class_axis=0, **options) for k in range(3)], axis)
    assert_same(function(list(LOGITS), batch_axis=0, class_axis=1, **options), expected)


@pytest.mark.parametrize(("name", "options"), IMAGES + LAYERS + SMALL)
@pytest.mark.parametrize(
    ("batch_axis", "class_axis", "channels"), [(0, 1, 4), (-1, 0, 4), (1, -1, 1), (2, 1, 4)]
)
@pytest.mark.parametrize("kind", [None, "multilabel"])
def test_axes_stay_where_the_reference_has_them(
    name, options, batch_axis, class_axis, channels, kind
):
    soft = expit(LOGITS) if kind or channels == 1 else softmax(LOGITS, 2)
    places = [axis + (axis >= 0) for axis in (batch_axis, class_axis)]
    members = np.moveaxis(soft[:, :2, :channels, :5], (1, 2), places)
    options = options | {"batch_axis": batch_axis, "class_axis": class_axis, "kind": kind}
    if "keepdims" in inspect.signature(getattr(tv, name)).parameters:
        options["keepdims"] = batch_axis >= 0 and class_axis >= 0
    found, expected = (getattr(m, name)(members, **options) for m in (tv, tv.reference))
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert_allclose(found * 1.0, expected * 1.0, atol=1e-4)


def test_shapes():
    def shape(members, **options):
        return tv.consensus_vote(members, logits=True, **options).shape

    batch = {"batch_axis": 0, "class_axis": 1}
    assert shape(LOGITS, **batch) == (3, 12, 14)
    assert shape(LOGITS, **batch, keepdims=True) == (3, 1, 12, 14)
    assert shape(LOGITS, **batch, kind="multilabel") == (3, 4, 12, 14)
    assert shape(LOGITS, **batch, output="probability") == (3, 4, 12, 14)
    assert shape(LOGITS[:, None], **batch, keepdims=True) == (1, 1, 4, 12, 14)
    assert shape(LOGITS[:, :, :1], **batch) == (3, 12, 14)
    assert shape(LOGITS[:, :, :1], **batch, output="probability") == (3, 1, 12, 14)


def test_nested_regions_keep_their_background():
    radius = np.hypot(*np.ogrid[-20:20, -20:20])
    members = np.array([[expit(r + k - radius) for r in (15, 9, 4)] for k in (-1, 0, 1)])
    for given in (members, members >= 0.5, (members >= 0.5).astype("u1") * 255):
        found = tv.arithmetic_vote(given, class_axis=0, kind="multilabel")
        assert_array_equal(found != 0, [radius <= r for r in (15, 9, 4)])
    with pytest.raises(tv.InputError, match=r"in channel 0: .*give bool, or floats"):
        tv.arithmetic_vote((members * 255).astype("u1"), class_axis=0, kind="multilabel")


def test_items_side_by_side_are_those_of_one_thread():
    members = np.tile(LOGITS, (1, 2, 1, 4, 4))
    options = {"batch_axis": 0, "class_axis": 1, "logits": True}
    assert_same(*(tv.hybrid_vote(members, 2, threads=n, **options) for n in (1, 4)))
    members[2, 4, 0, 0, 0] = np.nan
    with pytest.raises(tv.InputError, match="in item 4: member 2 holds NaN"):
        tv.hybrid_vote(members, 2, threads=4, **options)


@pytest.mark.parametrize("module", [tv, tv.reference])
def test_records_labels_regions_and_atlases(module):
    rates = module.staple_rates(LOGITS, batch_axis=0, class_axis=1, kind="multilabel", logits=True)
    alone = module.staple_rates(LOGITS[:, 2, 3], logits=True)
    assert_same(rates[2][3].sensitivity, alone.sensitivity)
    kappas = [each.kappa for each in module.rater_agreement(LABELS, batch_axis=0)]
    assert kappas == [module.rater_agreement(LABELS[:, k]).kappa for k in range(3)]
    supports = module.object_support(LABELS, batch_axis=0)
    assert_same(supports[0], module.object_support(LABELS[:, 0]))

    labels, shares = module.label_shares(LABELS, batch_axis=0)
    assert labels.tolist() == [0, 1, 2, 3]
    assert_allclose(shares, [(label == LABELS).mean(0) for label in labels], atol=1e-6)

    regions = RNG.integers(3, size=(3, 12, 14))
    for given in (regions, regions[0]):
        each = np.broadcast_to(given, regions.shape)
        expected = [module.hybrid_vote(LABELS[:, k], regions=each[k]) for k in range(3)]
        assert_array_equal(module.hybrid_vote(LABELS, regions=given, batch_axis=0), expected)
    images, target = LOGITS[:, :, 0], LOGITS[0, :, 1]
    expected = [module.joint_vote(LABELS[:, k], images[:, k], target[k], 1, 1) for k in range(3)]
    assert_array_equal(module.joint_vote(LABELS, images, target, 1, 1, batch_axis=0), expected)


@pytest.mark.parametrize("kind", [None, "multilabel"])
def test_members_abstain_within_an_item(kind):
    hidden = np.zeros(LOGITS.shape, bool)
    hidden[0, 1] = hidden[3, 2, :, 4:] = True
    options = {"batch_axis": 0, "class_axis": 1, "logits": True, "kind": kind, "ties": "background"}
    expected = tv.reference.arithmetic_vote(np.ma.MaskedArray(LOGITS, hidden), **options)
    assert not np.array_equal(expected, tv.arithmetic_vote(LOGITS, **options))
    assert_same(tv.arithmetic_vote(np.ma.MaskedArray(LOGITS, hidden), **options), expected)
    void = np.where(hidden, np.nan, LOGITS)
    assert_same(tv.arithmetic_vote(void, abstain=np.nan, **options), expected)


@pytest.mark.parametrize(
    "options", [{"keepdims": True}, {"kind": "multilabel"}, {"output": "probability"}]
)
def test_chunks_give_the_same_and_stay_lazy(options):
    da = pytest.importorskip("dask.array")
    members = LOGITS[:3, :2, :2]
    lazy = da.from_array(members, (1, 1, 2, 6, 14))
    options = options | {"batch_axis": 0, "class_axis": 1, "logits": True}
    for given, vote in ((lazy, tv.consensus_vote), (list(lazy), tv.weighted_vote)):
        found = vote(given, **options)
        assert isinstance(found, da.Array)
        assert_same(found.compute(scheduler="sync"), vote(members, **options))


def test_one_hot_chunks():
    da = pytest.importorskip("dask.array")
    members = np.eye(4, dtype="u1")[LABELS[:, 0]]
    found = tv.arithmetic_vote(da.from_array(members, 6), class_axis=-1)
    assert_array_equal(found.compute(scheduler="sync"), tv.arithmetic_vote(LABELS[:, 0]))


def test_out_is_filled_or_refused():
    options = {"batch_axis": 0, "class_axis": 1, "logits": True, "keepdims": True}
    out = np.empty((3, 1, 12, 14), "u1")
    assert tv.arithmetic_vote(LOGITS, out=out, **options) is out
    assert_same(out, tv.arithmetic_vote(LOGITS, **options))
    with pytest.raises(tv.InputError, match=r"shape \(3, 1, 12, 14\), got"):
        tv.arithmetic_vote(LOGITS, out=out[:, 0], **options)
    with pytest.raises(tv.InputError, match="shares memory with member 1"):
        tv.arithmetic_vote(LABELS, out=LABELS[1], batch_axis=0)


@pytest.mark.parametrize(
    ("members", "options", "message"),
    [
        (LOGITS, {}, "batch_axis for a batch"),
        (LOGITS, {"batch_axis": 4}, "batch_axis counts the axes of one member"),
        (LOGITS, {"batch_axis": 1, "class_axis": -3}, "are one axis"),
        (LABELS, {"kind": "multilabel"}, "needs class_axis"),
        (LABELS[:, :0], {"batch_axis": 0}, "no items"),
        ([LABELS[0], LABELS[1, :2]], {"batch_axis": 0}, "member 1 has shape"),
        (LABELS, {"keepdims": 1}, "keepdims must be True or False"),
    ],
)
def test_refusals(members, options, message):
    with pytest.raises(tv.InputError, match=message):
        tv.consensus_vote(members, **options)


def test_a_recipe_is_tuned_on_logits_and_counts_its_class_axis_within_an_item():
    cases, truths = list(LOGITS.swapaxes(0, 1)) * 2, list(LOGITS.mean(0).argmax(1)) * 2
    recipe = tv.tune(cases, truths, class_axis=0, logits=True)
    expected = np.stack([recipe(softmax(case, 1)) for case in cases[:3]])
    assert_same(recipe(LOGITS, logits=True, batch_axis=0, keepdims=True), expected[:, None])


@pytest.mark.parametrize("name", ["dice", "hd95", "object_f1", "brier_score"])
def test_metrics_score_each_item(name):
    metric, logits, truth = getattr(tv.metrics, name), LOGITS[0], LABELS[1]
    soft = softmax(logits, 1)
    expected = [metric(soft[k], truth[k], class_axis=0) for k in range(3)]
    options = {"batch_axis": 0, "class_axis": 1, "logits": True}
    for form in (truth, truth[:, None], truth[:, None] == np.arange(4)[:, None, None]):
        assert_allclose(metric(logits, form, **options), expected, rtol=1e-6)

    regions = LOGITS[1] > 0
    expected = [
        [metric(expit(a), b, kind="probabilities") for a, b in zip(*item, strict=True)]
        for item in zip(logits, regions, strict=True)
    ]
    found = metric(logits, regions, kind="multilabel", **options)
    assert_allclose(found, np.mean(expected, 1), rtol=1e-6)
    found = tv.metrics.scores(logits, regions, [name], kind="multilabel", per_label=True, **options)
    assert found[name][1] == pytest.approx(dict(enumerate(expected[1])))
    with pytest.raises(tv.InputError, match="not one-hot"):
        metric(logits, regions, **options)
