"""Texture segmentation by multi-object fuzzy connectedness, with given or automatic seeds."""

from topovote.texture._connectedness import FuzzySegmentation, fuzzy_connectedness
from topovote.texture._segment import fuzzy_segment, segment

__all__ = ["FuzzySegmentation", "fuzzy_connectedness", "fuzzy_segment", "segment"]
