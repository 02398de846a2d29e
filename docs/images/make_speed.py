"""Draws speed.png from the first table of performance.md, so that each figure is written once."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

HERE = Path(__file__).parent
ROW = re.compile(r"^\| ([^|]+) \| [^|]+ \| ([^|:]+):[^|]+ \| ([\d.]+)x \|$", re.MULTILINE)

table = (HERE.parent / "performance.md").read_text(encoding="utf-8").split("\n## ")[1]
rows = sorted(ROW.findall(table), key=lambda row: float(row[2]))
figure, axes = plt.subplots(figsize=(10, 0.34 * len(rows) + 0.8), layout="constrained")
bars = axes.barh([work for work, _, _ in rows], [float(x) for *_, x in rows], color="#3b7fc4")
axes.bar_label(bars, [f"{x}x {peer}" for _, peer, x in rows], padding=4, fontsize=9)
axes.set(xscale="log", xlim=(1, 3000), xlabel="times as fast as the peer, on the same two cores")
axes.xaxis.set_major_formatter("{x:g}")
axes.spines[["top", "right"]].set_visible(False)
axes.tick_params(axis="y", length=0, labelsize=9)
figure.savefig(HERE / "speed.png", dpi=100)
