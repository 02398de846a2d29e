"""Beside PyTorch, which brings an OpenMP library of its own and forks its workers."""

import importlib.util
import sys

import pytest
from fusion.processes import run_python

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")

USES = """
    import numpy as np

    def vote(seed=0):
        import topovote as tv
        masks = np.random.default_rng(seed).random((9, 700, 700)) < 0.5
        return np.array_equal(*(tv.hybrid_vote(masks, 3, threads=count) for count in (1, 4)))

    def multiply():
        import torch
        torch.set_num_threads(2)
        return bool((torch.ones(2000, 2000).sqrt() @ torch.ones(2000, 8)).eq(2000).all())
"""


@pytest.mark.parametrize(("first", "second"), [("vote", "multiply"), ("multiply", "vote")])
def test_either_may_load_first(first, second):
    code = f"""{USES}
    print({first}(), {second}(), {first}(), {second}())
    import torch
    print(torch.get_num_threads())
    """
    assert run_python(code).split() == ["True"] * 4 + ["2"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_forked_workers_vote_whether_or_not_the_parent_has():
    code = f"""{USES}
    from torch.utils.data import DataLoader

    for in_parent in (multiply, vote):
        in_parent()
        print(*DataLoader(range(4), batch_size=None, collate_fn=vote, num_workers=2,
                          multiprocessing_context="fork", timeout=60))
    """
    assert run_python(code).split() == ["True"] * 8


def test_tensors_are_read_as_arrays():
    run_python("""
        import numpy as np, pytest, torch, topovote as tv
        from numpy.testing import assert_array_equal

        torch.manual_seed(0)
        logits = torch.randn(5, 3, 20, 30, requires_grad=True)
        soft = logits[:, 0].sigmoid()
        for masks, options in [
            (soft, {}),
            (soft.half(), {}),
            (soft.bfloat16(), {}),
            (soft.transpose(1, 2), {}),
            (soft > 0.5, {}),
            (logits.argmax(1), {}),
            (logits.softmax(1), {"class_axis": 0}),
            (logits.softmax(1).contiguous(memory_format=torch.channels_last), {"class_axis": 0}),
        ]:
            arrays = (masks.float() if masks.dtype == torch.bfloat16 else masks).detach().numpy()
            expected = tv.reference.hybrid_vote(arrays, 2, **options)
            assert_array_equal(tv.hybrid_vote(masks, 2, **options), expected)
            assert_array_equal(tv.hybrid_vote(list(masks), 2, **options), expected)
        with pytest.raises(ValueError, match="member 0.*cpu"):
            tv.hybrid_vote(torch.ones(3, 4, 4, device="meta"))
    """)
