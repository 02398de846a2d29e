"""The direction of imports, and which modules are public."""

import ast
import graphlib
from pathlib import Path

import pytest

import topovote as tv

ROOT = Path(tv.__file__).parent
# A part may import those of later rows. The architecture page has the same table.
LAYERS = [
    {"__main__"},
    {"_cli"},
    {"_pipeline"},
    {"_tuning", "plots"},
    {"io", "metrics", "texture"},
    {"_fusion", "reference"},
    {"_hausdorff", "_runtime", "_inputs"},
    {"_tensors"},
    {"_blas", "_boxes", "_core", "_docstrings", "_errors", "_text"},
]
LEVEL = {part: level for level, parts in enumerate(LAYERS) for part in parts}
MODULES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def imports_of(module):
    """Every name that it imports, also within functions."""
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def own_imports_of(module):
    for name in imports_of(module):
        if name.startswith("topovote."):
            yield name if name in MODULES or name == "topovote._core" else name.rpartition(".")[0]


@pytest.mark.parametrize("module", sorted(MODULES.keys() - {"topovote"}))
def test_imports_run_down(module):
    own = module.split(".")[1]
    others = {name.split(".")[1] for name in own_imports_of(module) if name != "topovote"} - {own}
    assert {part for part in others if LEVEL[part] < LEVEL[own]} == set()
    if own == "reference":
        assert others <= {"_docstrings", "_tensors"}


def test_no_modules_import_each_other():
    # A package's __init__ gathers its public names, and its modules do not go through it.
    plain = {name for name, path in MODULES.items() if path.name != "__init__.py"}
    graph = {module: set(own_imports_of(module)) & plain for module in plain}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(plain)


def test_private_modules_have_an_underscore():
    public = {name.removeprefix("topovote.") for name in MODULES if "._" not in name}
    assert public == {
        "topovote",
        "io",
        "metrics",
        "plots",
        "reference",
        "reference.mofs",
        "texture",
    }


def test_no_private_name_of_another_library_is_imported():
    names = {name for module in MODULES for name in imports_of(module)}
    foreign = {name for name in names if not name.startswith(("topovote", "__future__"))}
    assert {name for name in foreign if "._" in name} == set()
