import shlex

import pytest
from click.testing import CliRunner

from topovote._cli import main


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run():
    """Runs a command, checks its exit code and returns what it printed."""

    def run(command, code=0):
        result = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result.output

    return run
