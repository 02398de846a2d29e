import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from topovote._cli import main


@pytest.fixture
def fuse(tmp_path, monkeypatch):
    """Runs `topovote fuse` in a scratch folder, checks the exit code and returns its messages."""
    monkeypatch.chdir(tmp_path)

    def run(command, code=0):
        result = CliRunner().invoke(main, f"fuse {command}".split(), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output

    return run


@pytest.fixture
def folders(tmp_path):
    """Makes member folders a, b and c of PNG cases, and returns each case's masks."""

    def make(names=("one", "two", "three"), size=40):
        rng = np.random.default_rng(0)
        cases = {}
        for name in names:
            cases[name] = []
            for member in "abc":
                mask = rng.random((size, size + 8)) < 0.02
                top, left = rng.integers(2, 9, 2)
                mask[top : top + size // 2, left : left + size // 2] = True
                (tmp_path / member).mkdir(exist_ok=True)
                Image.fromarray(mask * np.uint8(255)).save(tmp_path / member / f"{name}.png")
                cases[name].append(mask)
        return cases

    return make
