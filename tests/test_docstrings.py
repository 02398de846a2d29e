"""Every public function explains itself in full, and its examples run."""

import doctest
import inspect
import pydoc
import re

import pytest

import topovote as tv

MODULES = [tv, tv.io, tv.metrics, tv.plots, tv.reference, tv.texture]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in MODULES
    for name in module.__all__
    if callable(getattr(module, name))
} | {"topovote.reference.mofs.mofs": tv.reference.mofs.mofs}
FUNCTIONS = {name: each for name, each in PUBLIC.items() if not inspect.isclass(each)}


def section(text, title):
    found = re.search(rf"^{title}\n-+\n(.*?)(?=^\w[\w ]*\n-+\n|\Z)", text, re.MULTILINE | re.DOTALL)
    return found[1] if found else ""


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_parameter_the_result_and_an_example_are_there(name):
    text = inspect.getdoc(FUNCTIONS[name])
    headings = re.findall(r"^\*{0,2}(\w[\w, ]*?)(?: : .*)?$", section(text, "Parameters"), re.M)
    documented = [each for heading in headings for each in heading.split(", ")]
    assert sorted(documented) == sorted(inspect.signature(FUNCTIONS[name]).parameters)
    assert section(text, "Returns").strip()
    assert ">>>" in section(text, "Examples")
    assert "$" not in text


@pytest.mark.parametrize("name", PUBLIC)
def test_the_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC[name]), {}, name, None, 0)
    report = []
    failed, _ = doctest.DocTestRunner().run(test, out=report.append)
    assert not failed, "".join(report)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_signature_fits_a_screen(name):
    assert len(str(inspect.signature(FUNCTIONS[name]))) < 80 * 12


def test_help_stands_alone():
    shown = pydoc.render_doc(tv.hybrid_vote)
    assert "Probabilities are scored as" in shown
    assert "https://doi.org/" in shown


def test_dir_shows_the_public_names():
    assert {"io", "metrics", "tune", "fuse_files", "hybrid_vote"} <= set(dir(tv))
    assert all(hasattr(tv, name) for name in dir(tv))
