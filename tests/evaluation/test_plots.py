import numpy as np
import pytest
from matplotlib.figure import Figure

import topovote as tv
from topovote import plots


def test_panels_paint_each_member():
    masks = np.zeros((3, 20, 20), bool)
    masks[0, 5:9], masks[1, 5:12] = True, True
    figure = plots.case_panels(masks, tv.arithmetic_vote(masks), names=["x", "y", "z"])
    shown = {ax.get_title(): ax.images[0].get_array().max(axis=-1) > 50 for ax in figure.axes}
    expected = [masks[0], masks[1], *masks]
    assert list(shown) == ["Fused", "Disagreement", "x", "y", "z"]
    assert np.array_equal(list(shown.values()), expected)


def test_charts_draw_in_given_axes():
    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert plots.case_ranking([0.1, 0.5, 0.3], ["p", "q", "r"], top=2, ax=left) is figure
    assert [text.get_text() for text in left.get_yticklabels()] == ["q", "r"]
    assert [bar.get_width() for bar in left.patches] == [0.5, 0.3]
    with pytest.raises(ValueError, match="names must have 2"):
        plots.agreement_heatmap(np.eye(2), ["one"], ax=right)


def test_panels_show_a_volume_at_its_most_contested_slice():
    volumes = np.zeros((3, 12, 14, 16), np.uint8)
    volumes[:, 2:10, 3:9, 3:9] = 2
    volumes[0, 7, 3:9, 3:9] = volumes[1, 3, 4, 4] = 5
    figure = plots.case_panels(volumes, volumes[2], image=volumes[2], truth=volumes[2])
    titles = [ax.get_title() for ax in figure.axes]
    assert titles[:4] == ["Image", "Truth", "Fused", "Disagreement, slice 7"]


def test_a_name_is_not_taken_for_tex(tmp_path):
    plots.agreement_heatmap([[1, 0.7], [0.7, 1]], ["$x^$", "b"]).savefig(tmp_path / "heat.png")
