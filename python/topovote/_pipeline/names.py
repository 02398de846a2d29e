"""What labels are called in tables and reports."""

from topovote.io import Ensemble


def label_name(ensemble: Ensemble, label: int, layer: int = 0) -> str:
    """The name of a segment or an nnU-Net class, the colour of a class, or else the number."""
    for segment in ensemble.segments or ():
        if (segment.layer, segment.value) == (layer, label):
            return segment.name
    for name, value in ensemble.model.labels.items() if ensemble.model else ():
        if value in (label, [label]):
            return name
    return f"#{label:06x}" if ensemble.style.coding == "colours" else str(label)
