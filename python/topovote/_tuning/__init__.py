"""Fits the fusion to labelled cases.

Only fitting needs SciPy, so a pipeline that just applies a recipe does not load it.
"""
