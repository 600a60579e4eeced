"""Every notebook runs with its assertions holding, and is saved small, whole and clean."""

import re

import nbformat
import pytest
from nbclient.exceptions import CellExecutionError

from notebooks.refresh import METADATA, NOTEBOOKS, execute

MAX_BYTES = 300_000
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def require_pictures_and_no_warnings(notebook):
    assert [each for each in outputs(notebook) if each.get("name") == "stderr"] == []
    assert any("image/png" in each.get("data", {}) for each in outputs(notebook))


@each_notebook
def test_runs(path):
    notebook = nbformat.read(path, as_version=4)
    execute(notebook)
    require_pictures_and_no_warnings(notebook)


def test_a_false_assertion_is_caught():
    with pytest.raises(CellExecutionError):
        execute(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("assert 1 > 2")]))


@each_notebook
def test_is_saved_as_refresh_leaves_it(path):
    notebook = nbformat.read(path, as_version=4)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    texts = [each.get("text") or each.data["text/plain"] for each in outputs(notebook)]

    require_pictures_and_no_warnings(notebook)
    assert counts == list(range(1, len(counts) + 1))
    assert notebook.metadata == METADATA
    assert not any(cell.metadata for cell in notebook.cells)
    assert not re.search(r" at 0x|\.py\b|seconds", "".join(texts))
    assert path.stat().st_size < MAX_BYTES
    assert f"]({path.name})" in (path.parent / "README.md").read_text(encoding="utf-8")
