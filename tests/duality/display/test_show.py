"""The text of `show`, and LaTeX that really typesets."""

import re
import shutil
import subprocess

import cvxpy as cp
import numpy as np
import pytest

import convexml as cm
from tests.support.dcp import random_problem
from tests.support.textbook import TEXTBOOK, A, C, Q, S, W, X, b, c, lam, minimize, w, x

TEXTS = [
    (cp.sum_squares(X @ w + b) / 2, "1/2 ‖X w + b‖²"),
    (0.5 * cp.sum_squares(w), "1/2 ‖w‖²"),
    (cp.quad_over_lin(1, 4 * b), "1/(4 b)"),
    (x - (w - c), "x - (w - c)"),
    (-(x + w) / C, "-(x + w)/C"),
    (b / (C * lam), "b/(C lambda)"),
    (b / (C / lam), "lambda/C b"),
    (cp.multiply(c, x + w), "c ∘ (x + w)"),
    (cp.multiply(c, Q @ x), "c ∘ (Q x)"),
    (Q @ cp.multiply(c, x), "Q (c ∘ x)"),
    (cp.square(-b), "(-b)²"),
    (cp.power(cp.square(b), 3), "(b²)³"),
    (x @ Q, "Qᵀx"),
    (cp.quad_form(x - w, Q), "(x - w)ᵀQ (x - w)"),
    (cp.trace(Q @ S), "trace(Q S)"),
    (cp.norm(W, "fro") + cp.norm1(W), "‖W‖_F + ‖vec(W)‖₁"),
    (cp.norm(x, 1.5) + cp.norm_inf(x), "‖x‖_1.5 + ‖x‖∞"),
    (cp.sum(W, axis=0), "sum(W, axis=0)"),
    (cp.diff(x, 2), "diff(diff(x))"),
    (W[1:, ::2], "W[1:, ::2]"),
    ((A @ x)[[0, 2]], "(A x)[[0, 2]]"),
    (cp.hstack([x, b]), "[x, b]"),
    (cp.vstack([x, w]), "[xᵀ; wᵀ]"),
    (cp.huber(x, 2), "huber(x, 2)"),
    (1e-7 * b + np.array([1, 2.5]), "1e-07 b + [1, 2.5]"),
    (cp.multiply(c, A.T @ A @ x) >= 1 - w, "c ∘ (AᵀA x) ≥ 1 - w"),
    (cp.SOC(b, x), "‖x‖₂ ≤ b"),
    (S >> Q, "S - Q ⪰ 0"),
    (cp.Maximize(cp.sqrt(b)), "maximize  sqrt(b)"),
]
NAMES = ["a_b_c", "50%", r"\input{x}", "<b>", "a^b~", "$#&{", "café", "two\nlines", "α", "#1@2"]

# Each is in amsmath, and in MathJax's and KaTeX's lists of supported commands.
PORTABLE = """
begin end left right frac sqrt mathrm mathcal operatorname text top circ otimes cdot times colon
le ge succeq preceq in infty partial max langle rangle backslash wedge sim alpha beta gamma delta
epsilon zeta eta theta kappa lambda mu nu xi rho tau omega Theta Omega
"""


def awkward(name):
    variable = cp.Variable(2, name=name)
    return minimize(cp.sum_squares(variable), (variable >= 1).set_label(f"{name}'"))


@pytest.fixture(scope="module")
def samples():
    problems = [problem for problem, _ in TEXTBOOK.values()]
    problems += [*map(awkward, NAMES), *map(random_problem, range(12))]
    formulas = [cm.show(part) for part in [*(part for part, _ in TEXTS), *problems]]
    for dual in map(cm.dualize, problems):
        formulas += [dual, dual.lagrangian, dual.conditions, dual.derivation]
    return [formula.latex for formula in formulas]


def typesets(formulas, folder):
    if shutil.which("pdflatex") is None:
        pytest.skip("pdflatex is not installed")
    body = "\n\n".join(f"\\[{latex}\\]" for latex in formulas)
    source = (
        rf"\documentclass{{article}}\usepackage{{amsmath}}\begin{{document}}{body}\end{{document}}"
    )
    (folder / "samples.tex").write_text(source, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "-draftmode", "samples.tex"]
    return subprocess.run(command, cwd=folder, capture_output=True, check=False).returncode == 0


@pytest.mark.parametrize(("part", "text"), TEXTS, ids=[text for _, text in TEXTS])
def test_text(part, text):
    assert str(cm.show(part)) == text


def test_a_problem_shows_labels_attributes_and_a_legend():
    z = cp.Variable(8, name="z", bounds=[0, 2])
    data = np.arange(8.0)
    problem = minimize(data @ z + np.arange(8.0)[::-1] @ z, cap=data @ z <= 3)
    assert str(cm.show(problem)).splitlines() == [
        "minimize    cᵀz + dᵀz",
        "subject to  cᵀz ≤ 3    (cap)",
        "            0 ≤ z ≤ 2",
        "where       c: a constant vector of 8 entries",
        "            d: a constant vector of 8 entries",
    ]


def test_two_things_of_one_name_print_apart():
    assert str(cm.show(cp.Variable(name="k") + cp.Variable(name="k"))) == "k + k_2"


def test_latex_of_the_soft_margin_dual():
    dual = cm.dualize(TEXTBOOK["soft margin"][0])
    assert r"\frac{1}{2}\, \left\|X^{\top}\, \left(y \circ \alpha\right)\right\|^2" in dual.latex
    assert r"0 \le \alpha \le C" in dual.latex
    assert dual._repr_latex_() == f"$${dual.latex}$$"


def test_names_stay_text():
    latex = [cm.show(cp.Variable(name=name)).latex for name in NAMES[:4]]
    assert latex[0] == r"\mathrm{a\_b\_c}"
    assert r"50\%" in latex[1]
    assert r"{\backslash}input\{x\}" in latex[2]
    assert "<b" not in latex[3]


def test_every_sample_typesets(samples, tmp_path):
    assert typesets(samples, tmp_path), (tmp_path / "samples.log").read_text("latin-1")[-1500:]


def test_faulty_latex_does_not_typeset(tmp_path):
    assert not typesets(["a_b_c"], tmp_path)


def test_samples_use_only_commands_that_notebooks_know(samples):
    commands = set(re.findall(r"\\([A-Za-z]+|.)", "".join(samples)))
    assert commands <= {*PORTABLE.split(), *"\\,!|_%#&${} "}


def test_show_refuses_what_is_not_cvxpy():
    with pytest.raises(ValueError, match=r"model\.primal"):
        cm.show(cm.SVM())
