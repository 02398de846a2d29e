import base64
import re
import shlex
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import nibabel
import numpy as np
import pytest
from matplotlib.figure import Figure

import topovote as tv
from topovote import plots


class Page(HTMLParser):
    def __init__(self, path="r.html"):
        super().__init__()
        self.tags, self.text, self.links = [], [], []
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text.append(data.strip())

    @property
    def figures(self):
        """The texts of each figure."""
        sources = [link.split(",")[1] for link in self.links if link.startswith("data:")]
        trees = [ElementTree.fromstring(base64.b64decode(source)) for source in sources]
        return [[node.text for node in tree.findall(".//{*}text")] for tree in trees]


def test_names_stay_text_and_the_page_needs_nothing_else(run, labelled):
    members, cases = ["$x^$", "a&amp;b", "肝臓"], ["<script>x()", "{{7 + 7}}", "$a_$ <b>"]
    labelled(members, cases)
    run(f"evaluate {shlex.join(members)} --truth truth -r 2 --report r.html --image truth")
    page = Page()
    assert not {"script", "b", "link"} & set(page.tags)
    assert all(link.startswith(("data:image/", "#")) for link in page.links)
    assert {*members, *cases} <= set(page.text)
    radius, heatmap, ranking, *panels = page.figures
    assert {"2", "whole image", "arithmetic"} <= set(radius)
    assert set(members) <= set(heatmap)
    assert set(cases) <= set(ranking)
    assert panels == [["Image", "Truth", "Fused", "Disagreement", *members]] * 3


def test_fuse_ranks_the_cases_and_a_resumed_run_gives_the_same_page(run, labelled):
    cases = labelled()
    Path("b/case0.png").unlink()
    del cases["case0"]
    run("fuse a b c -o out", code=1)
    run("fuse a b c -o out --report r.html --worst 2", code=1)
    page, first = Page(), Path("r.html").read_bytes()
    means = {k: tv.pairwise_jaccard(v[0], kind="probabilities").mean() for k, v in cases.items()}
    ranked = sorted(means, key=means.get)
    named = [text for text in page.text if re.fullmatch(r"case\d", text)]
    assert named == ["case0", *ranked[:2], *ranked]
    assert "missing from b" in page.text
    assert "5 kept" in run("fuse a b c -o out --report r.html --worst 2", code=1)
    assert Path("r.html").read_bytes() == first


def test_a_report_replaces_no_other_file(run, labelled):
    labelled()
    Path("r.html").write_text("mine")
    assert "already exists" in run("fuse a b c -o out --report r.html", code=1)
    assert Path("r.html").read_text() == "mine"


def test_a_volume_is_shown_at_its_most_contested_slice(run):
    volumes = np.zeros((4, 14, 16, 12), np.uint8)
    volumes[:, 3:9, 3:9, 2:10] = 2
    volumes[0, 3:9, 3:9, 7] = volumes[1, 4, 4, 3] = 5
    for name, values in zip(("a", "b", "c", "scan"), volumes, strict=True):
        nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), f"{name}.nii")
    run("fuse a.nii b.nii c.nii -o out.nii --report r.html --image scan.nii")
    assert {"Image", "Disagreement, slice 7", "2", "5"} <= set(Page().figures[-1])
    np.save("small", np.zeros((3, 3)))
    run("fuse a.nii b.nii c.nii -o out.nii --report r.html --image small.npy --overwrite")
    assert any(text.startswith("No image: small.npy") for text in Page().text)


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
