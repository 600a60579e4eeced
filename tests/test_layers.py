"""Imports point down the layers of docs/architecture.md."""

import ast
import re

import pytest

from tests.support.data import ROOT

LAYERS = [
    ["duality"],
    ["programs", "risk"],
    ["solvers"],
    ["estimators"],
    ["audit", "diagnostics", "network", "plots", "preprocessing", "testing"],
]
HEIGHT = {name: height for height, names in enumerate(LAYERS, 1) for name in names}
FILES = sorted(set((ROOT / "convexml").rglob("*.py")) - {ROOT / "convexml" / "__init__.py"})


def imported_parts(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom | ast.Import):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            paths = [(prefix + alias.name).split(".") for alias in node.names]
            yield from (path[1] for path in paths if path[0] == "convexml" and path[1:])


def forbidden(part, source):
    twin = {"programs": "risk", "risk": "programs"}.get(part)
    return {
        other
        for other in imported_parts(source)
        if HEIGHT.get(other, 0) > HEIGHT.get(part, 0) or other == twin
    }


def test_no_import_points_up():
    for file in FILES:
        part = file.relative_to(ROOT / "convexml").parts[0].removesuffix(".py")
        assert not forbidden(part, file.read_text(encoding="utf-8")), file


@pytest.mark.parametrize(
    ("part", "source"),
    [("risk", "from convexml import programs"), ("backend", "import convexml.solvers.newton")],
)
def test_an_import_that_does_is_caught(part, source):
    assert forbidden(part, source)


def test_no_compiled_loop_returns_an_array():
    """Handing one back turns a pending Ctrl-C into a `SystemError`."""
    returned = {
        ast.unparse(node.returns)
        for file in FILES
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8")))
        if isinstance(node, ast.FunctionDef)
        and any(ast.unparse(each).startswith("compiled(") for each in node.decorator_list)
    }
    words = set(re.findall(r"\w+", " ".join(returned)))
    assert {"None"} <= words <= {"None", "bool", "int", "float", "tuple", "Three"}
