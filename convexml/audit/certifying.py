"""A fresh certificate for the coefficients that a model has now."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted, validate_data

from convexml.arrays import Array, dense
from convexml.audit.foreign import certify_foreign
from convexml.audit.pipelines import innermost
from convexml.certificate import Certificate
from convexml.duality import check_kkt
from convexml.estimators.base import Model
from convexml.estimators.builtin import BuiltIn
from convexml.estimators.declaration import call
from convexml.estimators.fits import point_on
from convexml.estimators.general import Instance, set_multiplier
from convexml.estimators.sample import Sample
from convexml.risk import ZERO_ONE, Risk, Solution, grade
from convexml.solvers import Options, search

_TOL = 1e-6  # for a model that has no `tol` of ours


def certify(model: Any, X: Any, y: Any, sample_weight: Any = None) -> Certificate:
    """Judge a fitted model's present coefficients on the data that it was fitted to.

    Nothing is taken from an earlier certificate, and nothing is fitted. The model may be one of
    convexml's, or scikit-learn's `LinearRegression`, `Ridge`, `Lasso`, or binary
    `LogisticRegression` or `SVC`, alone or as the last step of a pipeline. Each is judged on the
    objective that it claims to minimize, scaled as convexml's model of the same kind is.

    Examples
    --------
    >>> import convexml as cm
    >>> X, y = [[0], [1], [2]], [1, 3, 5]
    >>> model = cm.Ridge().fit(X, y)
    >>> certify(model, X, y).optimal
    True
    >>> model.coef_ += 0.01
    >>> certify(model, X, y).optimal
    False
    """
    model, X = innermost(model, X, y, refit=False)
    if not isinstance(model, Model):
        return certify_foreign(model, X, y, sample_weight, _TOL)
    check_is_fitted(model)
    validate_data(model, X, reset=False, skip_check_array=True)
    sample = clone(model)._sample(X, y, sample_weight)
    if sample.classes is not None and not np.array_equal(sample.classes, model.classes_):
        raise ValueError(
            f"The model has the classes {model.classes_.tolist()}, and y has "
            f"{sample.classes.tolist()}. Pass the data that it was fitted to."
        )
    problems = range(len(sample.positives))
    if isinstance(model, BuiltIn):
        constraints = model._side_constraints(sample)
        if all(each.are_linear for each in constraints):
            risks = model._risks(sample, constraints)
            return _worst([_by_bound(model, sample, k, risks[k]) for k in problems])
    return _worst([_by_kkt(model, sample, k, model._instance(sample, k)) for k in problems])


def _worst(certificates: list[Certificate]) -> Certificate:
    return max(certificates, key=lambda certificate: certificate.shortfall)


def _by_bound(model: Any, sample: Sample, problem: int, risk: Risk) -> Certificate:
    point = _point(model, sample, problem)
    if risk.has_kernel:
        point = replace(point, w=sample.take(point.w))
    if risk.loss.curvature is None:
        alpha = _stored(model.alpha_, sample, problem, sample.y.size)
        point = replace(point, u=risk.y * sample.take(alpha))
    elif risk.has_kernel:
        point = replace(point, u=point.w)
    if risk.sides is not None:
        nu = np.zeros(risk.sides.h.size)
        for label, rows in risk.sides.rows.items():
            stored = _stored(model.multipliers_.get(label), sample, problem, rows.size)
            nu[rows] = stored.reshape(rows.shape)
        point = replace(point, nu=nu)
    if risk.loss is ZERO_ONE:  # no multipliers prove this optimum, so the search is run again
        options = Options(partial(call, model._program()), tol=model.tol, max_iter=model.max_iter)
        point = replace(point, bound=search.solve(risk, options, None).bound)
    return grade(risk, point, model.tol)


def _by_kkt(model: Any, sample: Sample, problem: int, instance: Instance) -> Certificate:
    point = _point(model, sample, problem)
    if sample.kernel is not None:
        point = replace(point, w=point.w @ instance.declared.X.value)
    instance.place(point)
    variables = getattr(model, "variables_", {"xi": getattr(model, "slack_", None)})
    for name, variable in instance.extra_variables.items():
        value = _stored(variables.get(name), sample, problem, variable.size)
        variable.save_value(value.reshape(variable.shape))
    for name, constraint in instance.constraints.items():
        size = sum(each.size for each in constraint.dual_variables)
        set_multiplier(constraint, _stored(model.multipliers_.get(name), sample, problem, size))
    return check_kkt(instance.problem, model.tol)


def _point(model: Any, sample: Sample, problem: int) -> Solution:
    """Return w, or β for each of the caller's rows, and b, on the sample's design."""
    b, remainder = float(np.ravel(model.intercept_)[problem]), model._remainder[problem]
    if not sample.intercept and b != 0:
        raise ValueError(f"The model has fit_intercept=False, but its intercept_ is {b:g}.")
    if sample.kernel is None:
        w = np.array(np.atleast_2d(model.coef_)[problem], dtype=float)
        return point_on(sample, w, b, remainder)
    vectors = getattr(model, "support_vectors_", None)
    if model.support_.max(initial=0) >= sample.y.size or (
        vectors is not None and not np.array_equal(dense(sample.X[model.support_]), dense(vectors))
    ):
        raise _other_data()
    return Solution(np.bincount(model.support_, model.dual_coef_[problem], sample.y.size) * 1.0, b)


def _stored(values: Any, sample: Sample, problem: int, size: int) -> Array:
    """Return one problem's part of a fitted array, which must belong to this data."""
    if values is None or np.size(values) != size * len(sample.positives):
        raise _other_data()
    return np.array(np.reshape(values, (-1, size))[problem], dtype=float)


def _other_data() -> ValueError:
    return ValueError(
        "The model's multipliers do not belong to this data and these constraints. Pass the rows "
        "that it was fitted to, in the same order, or fit it again."
    )
