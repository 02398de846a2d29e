"""The self-contained page of `--report`."""
