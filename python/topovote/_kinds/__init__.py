"""Decides what masks mean: binary, labels, probabilities or per-class probabilities."""

from topovote._kinds.arrays import KINDS, ON_VALUES, Kind, Meaning, decide, survey

__all__ = ["KINDS", "ON_VALUES", "Kind", "Meaning", "decide", "survey"]
