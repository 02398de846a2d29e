"""Reports as Chromium shows them."""

import shlex
import shutil
from io import BytesIO
from pathlib import Path

import nibabel
import numpy as np
import pytest
from PIL import Image

MEMBERS = ["$x^$", "a&amp;b", "肝臓" + "x" * 80]
CASES = ["<script>x()", "{{7 + 7}}", '"><img src=x onerror=y()>']
STRUCTURES = ["<b>liver", "');color:red"]
# A table may be wider than a phone, within a box that scrolls. On paper nothing scrolls.
OVERFLOWING = """mayScroll => [...document.querySelectorAll("main *")]
    .filter(each => !(mayScroll && each.parentElement.closest(".scroll")))
    .filter(each => each.getBoundingClientRect().right > document.documentElement.clientWidth + 1)
    .map(each => each.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (program := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, env={})


def make_study():
    rng = np.random.default_rng(0)
    Path("scans").mkdir()
    for case in CASES:
        volumes = {Path("scans", case): np.indices((20, 24, 8), np.int16)[0] * 50}
        for member in (*MEMBERS, "truth"):
            Path(member, case).mkdir(parents=True)
            for start, structure in enumerate(STRUCTURES, 2):
                mask = volumes[Path(member, case, structure)] = np.zeros((20, 24, 8), np.uint8)
                mask[3 * start : rng.integers(12, 18), 5 : rng.integers(12, 20), 2:6] = 1
        for path, volume in volumes.items():
            nibabel.save(nibabel.Nifti1Image(volume, np.diag([1, 1, 3, 1])), f"{path}.nii")


@pytest.mark.parametrize(
    "command", ["fuse -o out", "evaluate --truth truth -m hybrid -r 2 --metric all"]
)
def test_a_report_needs_nothing_and_fits_everywhere(browser, run, command):
    make_study()
    run(f"{command} {shlex.join(MEMBERS)} --image scans --report r.html --worst 1")
    page, events, address = browser.new_page(), [], Path("r.html").absolute().as_uri()
    for event in ("console", "pageerror", "dialog", "request"):
        page.on(event, lambda happened: events.append(getattr(happened, "url", happened)))
    page.goto(address)

    assert page.locator("script, b, link, [onerror]").count() == 0
    assert {*MEMBERS, *CASES, *STRUCTURES} <= set(page.locator("td").all_inner_texts())
    widths = page.evaluate("[...document.images].map(each => each.naturalWidth)")
    assert len(widths) >= 9
    assert all(widths)
    # The image under the contours gets brighter towards the patient's right.
    seen = np.array(Image.open(BytesIO(page.locator(".frame img").first.screenshot())))
    left, right = (np.median(half) for half in np.array_split(seen, 2, axis=1))
    assert left > right + 50

    for media, width in (("screen", 1280), ("screen", 360), ("print", 700)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(OVERFLOWING, width < 400) == []
    assert events == [address]
