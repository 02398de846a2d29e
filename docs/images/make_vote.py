"""Draws vote.png from the masks in examples/."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from PIL import Image

import topovote as tv

HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "examples"
RADIUS = 10
COLOURS = {"background": "#f4f5f7", "false": "#3b9bdc", "missed": "#f0592b", "right": "#1d2433"}


def show(axes: Axes, image: np.ndarray, title: str, size: int) -> None:
    axes.imshow(
        image,
        cmap=ListedColormap(list(COLOURS.values())),
        vmin=0,
        vmax=3,
        interpolation_stage="rgba",
    )
    axes.set_title(title, fontsize=size)
    axes.set_axis_off()


def main() -> None:
    files = sorted((EXAMPLES / "masks").glob("*.png"))
    members = [np.asarray(Image.open(file)) > 0 for file in files]
    truth = np.asarray(Image.open(EXAMPLES / "truth.png")) > 0
    votes = {
        "Majority vote": tv.arithmetic_vote(members),
        f"Hybrid vote, radius {RADIUS}": tv.hybrid_vote(members, RADIUS),
        f"Topological vote, radius {RADIUS}": tv.topological_vote(members, RADIUS),
    }

    def jaccard(mask: np.ndarray) -> str:
        return f"Jaccard {(mask & truth).sum() / (mask | truth).sum():.2f}"

    figure = plt.figure(figsize=(10, 5.9), layout="constrained")
    top, bottom = figure.subfigures(2, 1, height_ratios=(1.9, 4))
    top.suptitle("Seven masks of one vessel tree, each wrong in its own places")
    for axes, member in zip(top.subplots(1, len(members)), members, strict=True):
        show(axes, 3 * member, jaccard(member), 9)
    for axes, (name, mask) in zip(bottom.subplots(1, len(votes)), votes.items(), strict=True):
        show(axes, mask + 2 * truth, f"{name}: {jaccard(mask)}", 10)
    key = [Patch(color=COLOURS[name], label=name) for name in ("right", "missed", "false")]
    bottom.legend(handles=key, loc="outside lower left", ncols=3, frameon=False)
    caveat = "Synthetic masks, drawn to show the effect. Gains on real ensembles are smaller."
    bottom.text(0.99, 0.035, caveat, ha="right", fontsize=9.5, color="#555b66")
    figure.savefig(HERE / "vote.png", dpi=130)
    small = Image.open(HERE / "vote.png").convert("RGB").quantize(64, Image.Quantize.MAXCOVERAGE)
    small.save(HERE / "vote.png", optimize=True)


if __name__ == "__main__":
    main()
