import numpy as np
import pytest
from PIL import Image

import topovote as tv


@pytest.mark.parametrize(
    ("method", "options"), [("staple", {"max-iterations": 2}), ("simple", {"alpha": 0.2})]
)
def test_fuse_runs_the_peers_with_their_options(run, labelled, method, options):
    cases = labelled()
    ((name, value),) = options.items()
    run(f"fuse a b c -o out -m {method} --{name} {value} --summary s.csv --probability p")
    for case, (maps, _) in cases.items():
        mask = getattr(tv, method)(maps, kind="probabilities", **{name.replace("-", "_"): value})
        assert np.array_equal(np.asarray(Image.open(f"out/{case}.png")) > 0, mask)
    assert "does not apply" in run(f"fuse a b c -o other -m {method} -r 2", code=2)
