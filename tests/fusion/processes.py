"""Runs checks that need an interpreter of their own."""

import os
import subprocess
import sys
import textwrap


def run_python(code, **environment):
    """Returns what the code prints. A failure or a hang fails the test."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
