"""Figures for notebooks and papers. Each returns a matplotlib figure, and none touches pyplot."""

from topovote.plots._charts import agreement_heatmap, case_ranking, score_against_radius
from topovote.plots._panels import case_panels

__all__ = ["agreement_heatmap", "case_panels", "case_ranking", "score_against_radius"]
