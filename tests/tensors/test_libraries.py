"""Tensors of PyTorch, MONAI and JAX in host memory. Each test skips without its library."""

import importlib.util
from functools import partial

import numpy as np
import pytest
from fusion.processes import run_python
from numpy.testing import assert_allclose, assert_array_equal

import topovote as tv

AFFINE = np.array([[0, -0.5, 0, 9], [2, 0, 0, -4], [0, 0, 3, 1], [0, 0, 0, 1]])
CHANNEL_FIRST = {"class_axis": 0, "keepdims": True}


@pytest.fixture
def torch():
    module = pytest.importorskip("torch")
    module.manual_seed(0)
    return module


@pytest.fixture
def monai(torch):
    return pytest.importorskip("monai")


def test_a_vote_loads_no_tensor_library():
    run_python("""
        import sys, numpy as np, topovote as tv
        tv.consensus_vote(iter(np.zeros((2, 1, 2, 3, 3))), batch_axis=0, class_axis=1, logits=True)
        tv.free_pinned_memory()
        assert not {"torch", "monai", "cupy", "jax"} & set(sys.modules)
    """)


def test_tensors_of_any_layout_give_tensors(torch):
    logits = torch.randn(5, 3, 20, 30, requires_grad=True)
    soft, classes = logits[:, 0].sigmoid(), {"class_axis": 0}
    for masks, options in [
        (soft, {}),
        (soft.half(), {}),
        (soft.bfloat16(), {}),
        (soft.transpose(1, 2), {}),
        (soft[:, :1].expand(5, 9, 30), {}),
        (soft > 0.5, {}),
        (logits.argmax(1), {"kind": "labels"}),
        (logits.softmax(1).contiguous(memory_format=torch.channels_last), classes),
        (torch.nn.functional.one_hot(logits.argmax(1)), {"class_axis": -1}),
    ]:
        arrays = (masks.float() if masks.dtype == torch.bfloat16 else masks).detach().numpy()
        expected = torch.from_numpy(tv.reference.hybrid_vote(arrays, 2, **options))
        for given in (masks, list(masks), iter(masks)):
            torch.testing.assert_close(tv.hybrid_vote(given, 2, **options), expected)
        torch.testing.assert_close(tv.reference.hybrid_vote(masks, 2, **options), expected)
    with pytest.raises(tv.InputError, match="member 1 cannot be read"):
        tv.hybrid_vote([torch.ones(4, 4), torch.ones(4, 4, device="meta")])


def test_every_kind_of_result(torch):
    masks = torch.rand(4, 2, 9, 9) < 0.5
    assert isinstance(tv.winner(masks), int)
    assert isinstance(tv.staple_rates(masks).sensitivity, np.ndarray)
    assert isinstance(tv.metrics.dice(masks[0], masks[1]), float)
    for result in (
        tv.winner(masks, batch_axis=0),
        tv.agreement(masks),
        tv.uncertainty(masks),
        *tv.label_shares(masks),
        *tv.object_support(masks.long(), batch_axis=0),
        tv.joint_vote(masks, list(masks.float()), masks[0].float(), 1, 1),
        tv.metrics.scores(masks[0], masks[1], ["dice"], batch_axis=0)["dice"],
        tv.tune([masks] * 5, [masks[0]] * 5)(masks),
    ):
        assert type(result) is torch.Tensor


def test_inference_mode_and_autocast(torch):
    networks, images = [torch.nn.Conv2d(1, 3, 3) for _ in range(3)], torch.rand(2, 1, 12, 12)
    options = {"batch_axis": 0, "class_axis": 1, "logits": True, "output": "probability"}
    with torch.inference_mode(), torch.autocast("cpu"):
        logits = [network(images) for network in networks]
        out = torch.empty(2, 3, 10, 10)
        tv.arithmetic_vote(logits, out=out, **options)
    assert logits[0].dtype == torch.bfloat16
    torch.testing.assert_close(out, torch.stack(logits).float().softmax(2).mean(0))


def test_out(torch):
    masks, out = torch.rand(3, 8, 9), torch.zeros(9, 8).T
    depends_on_out = (torch.ones(1, requires_grad=True) * out).sum()
    assert tv.arithmetic_vote(masks.numpy(), output="probability", out=out) is out
    torch.testing.assert_close(out, masks.mean(0))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        depends_on_out.backward()
    for wrong, message in [
        (out.double(), "dtype float32"),
        (out.bfloat16(), "bfloat16"),
        (out.clone().requires_grad_(), "gradient"),
        (masks[1], "shares memory with member 1"),
    ]:
        with pytest.raises(tv.InputError, match=message):
            tv.arithmetic_vote(masks, output="probability", out=wrong)


def test_monais_ensemblers_give_the_same_but_for_ties(torch, monai):
    transforms, logits = monai.transforms, torch.randn(5, 4, 6, 7, 8)
    soft, labels = list(logits.softmax(1)), logits.argmax(1, keepdim=True).float()
    weights = [1.0, 2.0, 0.5, 1.0, 3.0]
    found = tv.arithmetic_vote(soft, class_axis=0, weights=weights, output="probability")
    torch.testing.assert_close(found, transforms.MeanEnsemble(weights)(soft))
    found = tv.arithmetic_vote(logits, logits=True, **CHANNEL_FIRST)
    assert_array_equal(found, transforms.MeanEnsemble()(soft).argmax(0, keepdim=True))

    found = tv.arithmetic_vote(labels, kind="labels", ties=9, **CHANNEL_FIRST)
    expected, is_clear = transforms.VoteEnsemble(4)(labels), found != 9
    assert is_clear.float().mean() > 0.5
    assert_array_equal(found[is_clear], expected[is_clear])
    one_hot = (labels == torch.arange(4).reshape(4, 1, 1, 1)).float()[:4]
    found = tv.arithmetic_vote(one_hot, class_axis=0, kind="multilabel", ties="background")
    assert_array_equal(found, transforms.VoteEnsemble()(one_hot))


def test_a_result_is_inverted_and_saved_on_the_scans_grid(torch, monai, tmp_path):
    import nibabel

    t = monai.transforms
    scan = np.zeros((10, 12, 8), "f4")
    scan[2:5, 3:10, 1:4] = 1
    nibabel.Nifti1Image(scan, AFFINE).to_filename(tmp_path / "scan.nii")
    before = t.Compose(
        [
            t.LoadImaged("image", ensure_channel_first=True),
            t.Flipd("image", 0),
            t.BorderPadd("image", 2),
        ]
    )
    case = before({"image": tmp_path / "scan.nii"})
    case |= {key: torch.cat([1 - case["image"], case["image"]]) * 3 for key in "abc"}
    vote = partial(tv.consensus_vote, logits=True, **CHANNEL_FIRST)
    t.Compose(
        [
            t.Ensembled(list("abc"), vote, "pred"),
            t.Invertd("pred", before, "image"),
            t.SaveImaged("pred", output_dir=tmp_path, separate_folder=False, print_log=False),
        ]
    )(case)
    saved = nibabel.load(tmp_path / "scan_trans.nii.gz")
    assert_allclose(saved.affine, AFFINE)
    assert_array_equal(saved.get_fdata(), scan)

    result = t.Compose([vote])(torch.stack([case[key] for key in "abc"]))
    assert_array_equal(before.inverse({"image": result})["image"][0], scan)
    assert len(case["a"].applied_operations) == 2


def test_batches_keep_each_items_metadata(torch, monai):
    data = monai.data
    items = [data.MetaTensor(torch.rand(1, 4, 5, 6), AFFINE + np.eye(4, k=3) * k) for k in (0, 1)]
    batch = data.list_data_collate(items)
    for masks in ([batch] * 2, torch.stack([batch] * 2)):
        result = tv.arithmetic_vote(masks, batch_axis=0, class_axis=1, keepdims=True)
        for found, item in zip(data.decollate_batch(result), items, strict=True):
            assert_array_equal(found.affine, item.affine)
            assert_array_equal(found, item >= 0.5)
    # Here the items of a batch are the members.
    result = tv.arithmetic_vote(data.list_data_collate(items[:1] * 3), **CHANNEL_FIRST)
    assert not result.is_batch
    assert_array_equal(result.affine, AFFINE)
    unplaced = [items[0].as_tensor(), data.MetaTensor(items[0].as_tensor())]
    assert_array_equal(tv.arithmetic_vote([*unplaced, items[0]], **CHANNEL_FIRST).affine, AFFINE)
    with pytest.raises(tv.InputError, match="member 1 has another affine than member 0"):
        tv.arithmetic_vote(items, **CHANNEL_FIRST)
    with pytest.raises(tv.InputError, match="truth has another affine than mask"):
        tv.metrics.dice(*items, class_axis=0)
    rounded = data.MetaTensor(items[0].as_tensor(), AFFINE + np.eye(4, k=3) * 0.02)
    assert tv.metrics.dice(items[0], rounded, class_axis=0) == 1


def test_jax_arrays_come_back_on_their_device():
    if not importlib.util.find_spec("jax"):
        pytest.skip("needs JAX")
    # In a process of its own, as JAX's threads do not survive the forks of other tests.
    run_python("""
        import jax, numpy as np, pytest, topovote as tv
        jax.config.update("jax_num_cpu_devices", 2)
        first, second = jax.devices("cpu")
        logits = np.random.default_rng(0).normal(size=(4, 2, 6, 7, 3)).astype("f4")
        options = {"batch_axis": 0, "class_axis": -1, "logits": True}
        spread = jax.NamedSharding(jax.sharding.Mesh([first, second], "m"), jax.P("m"))
        for place, device in ((second, second), (spread, first)):
            for dtype in ("float32", "bfloat16"):
                masks = jax.device_put(logits.astype(jax.numpy.dtype(dtype)), place)
                found = tv.consensus_vote(masks, **options)
                assert isinstance(found, jax.Array) and found.device == device
                assert np.array_equal(found, tv.consensus_vote(np.array(masks, "f4"), **options))
        with pytest.raises(tv.InputError, match="read-only"):
            tv.consensus_vote(masks, out=found, **options)
    """)
