"""Every code block of the README and the manual runs, and prints what the page says."""

import doctest
import re

import pytest

from tests.support.data import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_page(text, name):
    """Run a page's blocks in one namespace, and return how many examples printed something else."""
    namespace = {"__name__": "__main__"}
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for block in BLOCK.finditer(text):
        language, code = block.groups()
        assert language in {"python", "pycon", "sh", "text"}, f"{name}: a block has no language"
        if language == "python":
            exec(compile(code, name, "exec"), namespace)
        elif language == "pycon":
            line = text.count("\n", 0, block.start()) + 1
            test = doctest.DocTestParser().get_doctest(code, namespace, name, name, line)
            runner.run(test, clear_globs=False)
            namespace = test.globs
    return runner.failures


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_blocks(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run_page(page.read_text(encoding="utf-8"), page.name) == 0


def test_wrong_output_is_caught():
    assert run_page("```pycon\n>>> 1 + 1\n3\n```", "wrong") == 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
