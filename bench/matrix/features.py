"""The columns of the matrix: a function of topovote, and its options."""

from typing import Any

from bench.matrix.inputs import Input

LOCAL = {"radius": 5}
SHARE = {"output": "probability"}
OF_PROBABILITIES = ("brier_score", "calibration_error")
OF_OBJECTS = ("lesion_dice", "object_f1", "panoptic_quality")
METRICS = ("dice", "precision", "volume_error", "hd95", "assd", *OF_OBJECTS, *OF_PROBABILITIES)
_OF_EVERY_KIND = ("mean", "consensus", "hybrid", "staple", "hybrid r", "entropy")

FEATURES: dict[str, tuple[str, dict[str, Any]]] = {
    "mean": ("arithmetic_vote", {}),
    "mean p": ("arithmetic_vote", SHARE),
    "mean ties": ("arithmetic_vote", {"ties": "background"}),
    "consensus": ("consensus_vote", {}),
    "joint": ("joint_vote", {"search_radius": 1}),
    "disagree": ("disagreement", {}),
    "topo": ("topological_vote", {}),
    "hybrid": ("hybrid_vote", {}),
    "weighted": ("weighted_vote", {}),
    "euclid": ("hybrid_vote", {"distance": "euclidean"}),
    "staple": ("staple", {}),
    "simple": ("simple", {}),
    "hausdorff": ("topological_vote", {"distance": "hausdorff"}),
    "objects": ("hybrid_vote", {"regions": "objects"}),
    "topo r": ("topological_vote", LOCAL),
    "hybrid r": ("hybrid_vote", LOCAL),
    "select r": ("hybrid_vote", {**LOCAL, "n_select": 2}),
    "weighted r": ("weighted_vote", LOCAL),
    "hybrid r p": ("hybrid_vote", {**LOCAL, **SHARE}),
    "dice r": ("hybrid_vote", {**LOCAL, "distance": "dice"}),
    "accuracy r": ("hybrid_vote", {**LOCAL, "distance": "accuracy"}),
    "euclid r": ("hybrid_vote", {**LOCAL, "distance": "euclidean"}),
    "scores r": ("agreement", LOCAL),
    "winner r": ("winner", LOCAL),
    "entropy": ("uncertainty", {}),
    "mutual": ("uncertainty", {"measure": "mutual_information"}),
    "variance": ("uncertainty", {"measure": "variance"}),
    "shares": ("label_shares", {}),
    "raters": ("rater_agreement", {}),
    **{name: (f"metrics.{name}", {}) for name in METRICS},
    "surface_dice": ("metrics.surface_dice", {"tolerance": 2}),
}


def applies(feature: str, row: Input) -> bool:
    """Whether the feature takes such members. A metric scores two of them, so one count serves."""
    if FEATURES[feature][0].startswith("metrics."):
        kinds = ("float32",) if feature in OF_PROBABILITIES else ("bool", "100 labels")
        has_ids = row.kind == "instances" and feature in OF_OBJECTS
        return row.members == 3 and (row.kind in kinds or has_ids)
    if row.kind == "instances":
        return feature == "consensus"
    if feature == "joint":
        return row.kind in ("bool", "100 labels") and row.members < 100
    if feature == "shares":
        return row.kind == "int64 labels"
    return row.kind not in ("multilabel", "abstaining") or feature in _OF_EVERY_KIND
