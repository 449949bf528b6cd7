"""The manual and the stubs say what is so."""

import ast
import doctest
import re
from collections.abc import Iterable
from pathlib import Path

import pytest

import tenon
from support import run_python
from tenon import _core

MANUAL = Path(__file__).parents[3] / "docs/python.md"


def examples() -> list[str]:
    return re.findall(r"^```python\n(.*?)^```", MANUAL.read_text(), re.M | re.S)


def test_the_manuals_examples_run_with_no_fallback(compiling_device: tenon.Device) -> None:
    assert len(examples()) >= 5
    run_python("\n".join(examples()), TENON_DEVICE=compiling_device.id, TENON_FALLBACK="error")


def test_the_packages_own_example_runs() -> None:
    assert doctest.testmod(tenon) == (0, 3)


def declared_in(body: list[ast.stmt]) -> dict[str, ast.stmt]:
    names: dict[str, ast.stmt] = {}
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names[node.name] = node
        elif isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
            names[node.target.id] = node
    return names


def stub(name: str) -> dict[str, ast.stmt]:
    return declared_in(ast.parse(Path(tenon.__file__).with_name(name).read_text()).body)


def public(names: Iterable[str]) -> set[str]:
    return {name for name in names if not name.startswith("_")}


def test_the_extensions_stub_has_all_its_members_with_their_types() -> None:
    declared = stub("_core.pyi")
    assert public(declared) == public(vars(_core))
    for name, node in declared.items():
        if isinstance(node, ast.ClassDef):
            assert public(declared_in(node.body)) == public(vars(getattr(_core, name))), name
        # nanobind falls back on the C++ name, in quotes, of a type that it does not know.
        assert "::" not in "".join(ast.unparse(it) for it in ast.walk(node) if type(it) is ast.arg)


@pytest.mark.parametrize("name", ["add", "matmul", "scatter_rows"])
def test_the_operators_stub_has_their_signatures(name: str) -> None:
    declared = stub("ops.pyi")[f"_{name}"]
    assert isinstance(declared, ast.ClassDef) and isinstance(declared.body[0], ast.FunctionDef)
    arguments = declared.body[0].args
    names = [argument.arg for argument in arguments.args + arguments.kwonlyargs]
    assert names == ["self", *tenon.operator(name).signature.parameters]


def test_all_lists_what_the_package_offers() -> None:
    assert sorted(tenon.__all__) == sorted(public(vars(tenon)) - {"torch"})
