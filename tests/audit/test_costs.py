"""`constraint_costs`."""

import cvxpy as cp
import numpy as np
import pytest
from sklearn.datasets import load_iris

import convexml as cm
from tests.support.models import noisy


def test_price_is_the_slope_and_cost_the_whole_saving():
    # With w ≤ c the optimum is (2 − c)², so at c = 0.5 the price is 3 and the cost 2.25.
    model = cm.LeastSquares(constraints=lambda w, b: {"cap": w <= 0.5, "idle": b <= 99})
    costs = cm.constraint_costs(model, [[0], [1], [2]], [1, 3, 5])
    assert costs["cap"].active
    assert costs["cap"].price == pytest.approx([3])
    assert costs["cap"].cost == pytest.approx(2.25)
    assert (costs["idle"].active, costs["idle"].price, costs["idle"].cost) == (False, 0, 0)
    assert not hasattr(model, "coef_")


def test_one_vs_all_sums_over_classes():
    X, y = load_iris(return_X_y=True)
    model = cm.LogisticRegression(constraints=lambda w: {"<sign>": w >= 0})
    costs = cm.constraint_costs(model, X, y)
    each = [cm.constraint_costs(model, X, y == k)["<sign>"].cost for k in range(3)]
    assert costs["<sign>"].cost == pytest.approx(sum(each))
    assert costs["<sign>"].price.shape == (3, 4)
    assert "&lt;sign&gt;" in costs._repr_html_()


def test_a_constraint_that_alone_bounds_the_model():
    @cm.classifier
    def Correlation(X, y, w):
        return cp.Problem(cp.Maximize(y @ (X @ w)))

    X, _, y = noisy()
    model = Correlation(constraints=lambda w: {"ball": cp.norm(w) <= 1})
    record = cm.constraint_costs(model, X, y)["ball"]
    assert record.price == pytest.approx(np.linalg.norm((2 * y - 1) @ X))
    assert record.cost == np.inf


def test_a_model_without_constraints_is_refused():
    with pytest.raises(ValueError, match="constraints="):
        cm.constraint_costs(cm.Ridge(), [[0], [1]], [0, 1])
