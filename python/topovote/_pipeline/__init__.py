"""Runs of many cases, from files to files: fusing, evaluating, tuning and reporting."""
