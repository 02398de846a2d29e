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
