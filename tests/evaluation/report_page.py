"""Reads a report back: its texts, and the pixels of its pictures."""

import base64
import re
from dataclasses import dataclass, field
from html.parser import HTMLParser
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor


def opened(source):
    return Image.open(BytesIO(base64.b64decode(source.split(",")[1])))


@dataclass
class Panel:
    """`texts` are the letters of its sides, its scale and its caption."""

    marks: np.ndarray
    image: np.ndarray | None
    shares: list[float]
    texts: list[str] = field(default_factory=list)
    bar: float = 0

    def where(self, colour):
        return (self.marks[..., :3] == ImageColor.getrgb(colour)).all(axis=-1)

    def size(self, colour):
        """The height and the width of what has a colour, as the scale bar gives them."""
        shares = (np.ptp(np.argwhere(self.where(colour)), axis=0) + 1) / self.marks.shape[:2]
        return shares * self.shares * float(self.texts[-2].split()[0]) / self.bar


class Page(HTMLParser):
    def __init__(self, path="r.html"):
        super().__init__()
        self.text, self.panels, self.colours = [], [], {}
        self._images, self._panel, self._colour = {}, None, None
        self.source = Path(path).read_text(encoding="utf-8")
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        own = dict(attributes)
        style = own.get("style", "")
        if tag == "article":
            self._images = dict(re.findall(r"(--image\d):url\((.*?)\)", style))
        elif tag == "img" and style:
            width, height, name = re.search(r"width:(.*)%;height:(.*)%.*\((.*)\)", style).groups()
            image = np.array(opened(self._images[name])) if self._images else None
            marks = np.array(opened(own["src"]).convert("RGBA"))
            self._panel = Panel(marks, image, [float(height), float(width)])
            self.panels.append(self._panel)
        elif own.get("class") == "scale":
            self._panel.bar = float(style[6:-1])
        elif style.startswith("color:"):
            self._colour = style[6:]

    def handle_endtag(self, tag):
        if tag == "figure":
            self._panel = None

    def handle_data(self, data):
        if text := data.strip():
            self.text.append(text)
            if self._panel:
                self._panel.texts.append(text)
            if self._colour:
                self.colours.setdefault(text, self._colour)
                self._colour = None

    @property
    def words(self):
        return " ".join(self.text)
