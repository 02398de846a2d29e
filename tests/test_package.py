"""What importing the package loads, and what it says of itself."""

import ast
import inspect
import sys
from pathlib import Path
from types import ModuleType

import pytest
from fusion.ensembles import FUNCTIONS
from fusion.processes import run_python

import topovote as tv
from topovote import _core

STUBS = Path(tv.__file__).parent / "_core"


def test_importing_and_voting_load_only_numpy():
    loaded = run_python("""
        import sys
        import numpy as np

        before = set(sys.modules)
        import topovote

        topovote.hybrid_vote(np.ones((3, 4, 4), bool), 1)
        print(*set(sys.modules) - before)
    """).split()
    assert {name.split(".")[0] for name in loaded} - sys.stdlib_module_names <= {
        "topovote",
        "lazy_loader",
        "numpy",
    }
    assert not {"topovote.reference", "topovote.io", "topovote._cli"} & set(loaded)


@pytest.mark.parametrize("function", [*FUNCTIONS, "medoid"])
def test_the_reference_takes_the_same_options(function):
    def options(module):
        parameters = inspect.signature(getattr(module, function)).parameters.values()
        return {p.name: (p.kind, p.default) for p in parameters if p.name not in ("threads", "out")}

    assert options(tv) == options(tv.reference)


@pytest.mark.parametrize("module", [_core, _core.fusion, _core.texture], ids=lambda m: m.__name__)
def test_stubs_match_the_extension(module):
    stub = STUBS / ("__init__.pyi" if module is _core else f"{module.__name__.split('.')[-1]}.pyi")
    nodes = ast.parse(stub.read_text()).body
    declared = {n.name for n in nodes if isinstance(n, ast.FunctionDef | ast.ClassDef)}
    declared |= {n.target.id for n in nodes if isinstance(n, ast.AnnAssign)}
    built = {name for name, value in vars(module).items() if not isinstance(value, ModuleType)}
    assert {n for n in declared if n[0] != "_"} == {n for n in built if n[0] != "_"}
    for node in nodes:
        if isinstance(node, ast.FunctionDef) and not node.decorator_list:
            signature = getattr(module, node.name).__doc__.splitlines()[0]
            arguments = node.args.posonlyargs + node.args.args + node.args.kwonlyargs
            assert signature.count(": ") == len(arguments), signature


def test_the_package_is_typed():
    assert (STUBS.parent / "py.typed").is_file()


def test_an_instruction_set_is_in_use_only_inside_its_block():
    best = tv.build_info()["instruction_set"]
    for name in tv.build_info()["instruction_sets"]:
        with tv.use_instruction_set(name):
            assert tv.build_info()["instruction_set"] == name
        assert tv.build_info()["instruction_set"] == best
    with pytest.raises(ValueError, match="mmx"), tv.use_instruction_set("mmx"):
        pass
