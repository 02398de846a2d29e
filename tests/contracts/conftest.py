import pytest

from topovote._fusion.chunked import layout
from topovote.io._sources import slides


@pytest.fixture(autouse=True)
def scratch_folder_and_small_blocks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(layout, "BLOCK_BYTES", 1 << 14)
    monkeypatch.setattr(slides, "CHUNK_PIXELS", 1 << 10)
