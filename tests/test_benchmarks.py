"""The benchmark runs, and its judge tells a right answer from a wrong one."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.entrants import our_model
from benchmarks.race import gap
from benchmarks.tasks import Task, coefficients, objective, problem


def test_the_runner_writes_both_times_and_gaps(tmp_path):
    command = ["-m", "benchmarks", "small: ridge 100", "--peers", "sklearn", "--out", tmp_path]
    subprocess.run([sys.executable, *command], cwd=Path(__file__).parents[1], check=True)
    (saved,) = (tmp_path / "cases").iterdir()
    result = json.loads(saved.read_text())
    for side in ("ours", "peer"):
        assert result[side]["seconds"] > 0
        assert result[side]["gap"] <= 1e-6
    table = (tmp_path / "results.md").read_text(encoding="utf-8")
    assert "| ridge generated-20 100x20 |" in table
    assert "| sklearn Ridge |" in table


@pytest.mark.parametrize(
    "model", ["least-squares", "ridge", "lasso", "logistic", "svm", "hard-margin", "gaussian"]
)
def test_the_judge_rejects_a_wrong_answer(model):
    p = problem(Task(model, "generated-20", 60, "weights"))
    fit = our_model(p).fit(p.X, p.y, p.s)
    (w, b), optimum = coefficients(p, fit), fit.certificate_.dual
    assert gap(objective(p, w, b), optimum) <= 1e-6
    assert gap(objective(p, w[::-1], b), optimum) > 1e-3
    assert gap(objective(p, w, b + 0.3), optimum) > 1e-3
