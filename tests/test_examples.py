"""Every example runs and prints what it promises, and the gallery's models are what they claim."""

import ast
import re
import runpy

import numpy as np
import pytest

from examples.gallery import Huber
from tests.support.data import ROOT
from tests.support.models import noisy

FOLDER = ROOT / "examples"
PROMISES = {
    "audit.py": r"SVC\(\)\nNOT certified.*SVC\(tol=1e-9\)\nOptimal",
    "constraints.py": r"sign +yes.*order +no +0 +0\nfair +yes",
    "descent.py": r"≤ the minimum ≤.*osqp +yes.*\ngd +yes.*sgd +yes",
    "gallery.py": r"(certified optimal: True.*?has the dual\nmaximize.*?){6}",
    "hulls.py": r"margin of (\S+); their hulls are \1 apart.*both hulls hold",
    "kernels.py": r"linear +[78]\d%.*\nGaussian +(9\d|100)%",
    "normal_equation.py": r"lambda w = Xᵀu.*sum to 0: True.*Xᵀu/λ: True",
    "own_model.py": r"sum\(alpha\) ≥ 0.3.*Optimal.*9\d% of the rows",
    "picture.py": r"Saved svm.png",
    "quickstart.py": r"minimum of the primal +(\d+\.\d{6}).*maximum of the dual +\1",
    "selection.py": r"chosen.*Verdict.*recall",
}


@pytest.mark.parametrize("script", sorted(FOLDER.glob("*.py")), ids=lambda script: script.name)
def test_example(script, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(script), run_name="__main__")
    assert re.search(PROMISES[script.name], capsys.readouterr().out, re.DOTALL)
    assert f"]({script.name})" in (FOLDER / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", ["own_model.py", "constraints.py", "audit.py"])
def test_ten_lines_after_the_imports(name):
    source = (FOLDER / name).read_text(encoding="utf-8")
    imports = [each for each in ast.parse(source).body if isinstance(each, ast.Import)]
    assert len([line for line in source.splitlines()[imports[-1].lineno :] if line]) <= 10


def test_no_row_pulls_harder_than_hubers_delta():
    X, y, _ = noisy()
    y[0] += 1000
    model = Huber(delta=0.5, lam=2).fit(X, y)
    pull = np.clip(y - model.predict(X), -0.5, 0.5)
    np.testing.assert_allclose(np.r_[pull.sum(), X.T @ pull], np.r_[0, 2 * model.coef_], atol=1e-6)
