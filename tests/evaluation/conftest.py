import shlex

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from scipy.ndimage import gaussian_filter

from topovote._cli import main


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command in a scratch folder, checks the exit code and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def invoke(command, code=0):
        result = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output

    return invoke


@pytest.fixture
def labelled(tmp_path):
    """Makes folders of 8-bit probabilities, all too faint, and `truth`. Returns both by case."""

    def make(members="abc", cases=tuple(f"case{k}" for k in range(6))):
        rng, made = np.random.default_rng(0), {}
        for index, case in enumerate(cases):
            common, *own = (
                gaussian_filter(rng.normal(size=(48, 56)), 3) * 10 for _ in range(len(members) + 1)
            )
            logits = [3 * common + (k + 1) * index * noise / 5 - 2 for k, noise in enumerate(own)]
            maps = [np.rint(255 / (1 + np.exp(-each))).astype(np.uint8) for each in logits]
            made[case] = maps, common > 0
            for folder, pixels in zip([*members, "truth"], [*maps, common > 0], strict=True):
                (tmp_path / folder).mkdir(exist_ok=True)
                Image.fromarray(pixels).save(tmp_path / folder / f"{case}.png")
        return made

    return make
