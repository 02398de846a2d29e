"""Benchmarks: ours beside each baseline, in one run and on the same cores."""
