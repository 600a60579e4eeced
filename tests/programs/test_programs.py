"""The declared programs agree with the certificate, which shares no code with them."""

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

import convexml as cm
from tests.support.models import built_in_models, data_for

SETTINGS = {
    "plain": ({}, None),
    "weights": ({}, np.resize([2.0, 0.0, 0.5], 40)),
    "no intercept": ({"fit_intercept": False}, None),
}


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("model", built_in_models(), ids=str)
def test_primal_and_dual_solve_to_the_certificates_value(model, setting):
    X, y = data_for(model)
    parameters, weights = SETTINGS[setting]
    model = clone(model).set_params(**parameters)
    programs = model.primal(X, y, weights), model.dual(X, y, weights)
    assert not hasattr(model, "n_features_in_")
    assert [program.status for program in programs] == [None, None]
    certificate = model.fit(X, y, weights).certificate_
    assert certificate.gap < 1e-12
    for program in programs:
        assert program.solve(solver=cp.CLARABEL) == pytest.approx(certificate.primal, rel=1e-6)
    if hasattr(model, "coef_"):
        np.testing.assert_allclose(programs[0].var_dict["w"].value, model.coef_.ravel(), atol=1e-3)


@pytest.mark.parametrize("solver", [cp.OSQP, cp.SCS, cp.HIGHS])
@pytest.mark.parametrize("kernel", [None, cm.Gaussian(2.0)], ids=str)
def test_other_solvers_take_the_svm(kernel, solver):
    model = cm.SVM(2, kernel)
    X, y = data_for(model)
    value = model.fit(X, y).certificate_.primal
    assert model.primal(X, y).solve(solver=solver) == pytest.approx(value, rel=1e-3)
    assert model.dual(X, y).solve(solver=solver) == pytest.approx(value, rel=1e-3)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_the_soft_margin_reads_as_in_a_textbook(container):
    model = cm.SVM(2)
    X, y = data_for(model)
    assert str(cm.show(model.primal(container(X), y))).splitlines() == [
        "minimize    1/2 ‖w‖² + C sum(xi)",
        "subject to  y ∘ (X w + b) ≥ 1 - xi    (alpha)",
        "            xi ≥ 0                    (mu)",
    ]
    assert "sum(alpha) - 1/2 ‖Xᵀ(y ∘ alpha)‖²" in str(cm.show(model.dual(container(X), y)))


def test_labels_name_the_multipliers():
    model = cm.SVM(2)
    X, y = data_for(model)
    primal, dual = model.primal(X, y), model.dual(X, y)
    model.fit(X, y), cm.solve(primal), cm.solve(dual)
    for constraint in primal.constraints:
        expected = model.multipliers_[constraint.label]
        np.testing.assert_allclose(constraint.dual_value, expected, atol=1e-9)
    in_the_dual = {constraint.label: constraint.dual_value for constraint in dual.constraints}
    np.testing.assert_allclose(in_the_dual["b"], model.intercept_[0], atol=1e-9)
    np.testing.assert_allclose(in_the_dual["xi"], model.slack_, atol=1e-9)


def test_a_program_keeps_its_own_copy_of_the_data():
    X, y = data_for(cm.Ridge())
    program, expected = cm.Ridge().primal(X, y), cm.Ridge().fit(X, y).certificate_.primal
    X[:], y[:] = 0, 0
    assert cm.solve(program).primal == pytest.approx(expected)


@pytest.mark.parametrize("method", ["primal", "dual"])
def test_three_classes_are_refused(method):
    with pytest.raises(ValueError, match="y == label"):
        getattr(cm.SVM(), method)([[0], [1], [2]], [0, 1, 2])
