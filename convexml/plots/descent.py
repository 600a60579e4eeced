"""Pictures of a descent's `history_`: its two values, the gap between them, and its path."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from convexml.arrays import EPS, Array
from convexml.diagnostics.pipelines import last_step, through
from convexml.estimators.builtin import Descends
from convexml.estimators.fits import point_on
from convexml.plots.canvas import GREY, axes, labelled, line_style

_STEPS = 61  # a side of the grid on which the objective is evaluated
_LEVELS = 12
_PADDING = 0.2  # of the paths' range
_SAME_OBJECTIVE = 1e-6  # relative: the same number, were it not for rounding θ in the user's units
_LONG_RUN = 200  # iterations, beyond which the axis is logarithmic


def convergence(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the primal and the dual value of a descent, iteration by iteration.

    By weak duality, the optimum lies in the band between them at every iteration.

    Parameters
    ----------
    model : a model fitted with solver="gd" or "sgd", or a Pipeline that ends in one
        Of one-vs-all, the class with the worst certificate is drawn.
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import convexml as cm
    >>> ax = convergence(cm.Ridge(solver="gd").fit([[0], [1], [2]], [1, 3, 4]))
    >>> primal, dual = (line.get_ydata() for line in ax.lines)
    >>> bool(primal.min() >= dual.max() - 1e-12)
    True
    """
    history = _history(model)
    k, primal, dual = history["iteration"], history["primal"], history["dual"]
    ax = axes(ax)
    legend = {
        ax.plot(k, primal, **line_style(0))[0]: "primal: an upper bound",
        ax.plot(k, dual, **line_style(1))[0]: "dual: a lower bound",
        ax.fill_between(k, dual, primal, color=GREY, alpha=0.15, linewidth=0): "gap",
    }
    return labelled(_by_iteration(ax, k[-1]), "iteration", "objective", legend, columns=3)


def duality_gap(models: Any, *, ax: Axes | None = None) -> Axes:
    """Draw primal − dual on a logarithmic axis, for one descent or for several.

    The gap bounds how far each iterate's objective is above the optimum.

    Parameters
    ----------
    models : a model as in `convergence`, or a dict of them by name
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import convexml as cm
    >>> X, y = [[-1], [0], [1]], [1, 3, 4]
    >>> fits = {rate: cm.Ridge(solver="gd", learning_rate=rate).fit(X, y) for rate in (0.1, 0.5)}
    >>> len(duality_gap(fits).lines)
    2
    """
    histories = {name: _history(model) for name, model in _named(models).items()}
    ax, legend = axes(ax), {}
    for k, (name, history) in enumerate(histories.items()):
        rounding = EPS * abs(history["primal"]).max() or EPS
        gap = np.maximum(history["primal"] - history["dual"], rounding)
        legend[ax.semilogy(history["iteration"], gap, **line_style(k))[0]] = name
    last = max(history["iteration"][-1] for history in histories.values())
    return labelled(_by_iteration(ax, last), "iteration", "primal − dual", legend, columns=3)


def descent_path(
    models: Any, X: Any, y: Any, sample_weight: Any = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the iterates of one descent, or of several, on the contours of the objective.

    With one feature the plane is that of (b, w). With two it is that of (w₁, w₂), and the contours
    are those at the optimal b. The star is the certified optimum, which is found by a fit.

    Parameters
    ----------
    models : a model as in `convergence`, or a dict of them by name
        They must minimize the same objective, without a kernel.
    X, y, sample_weight
        What they were fitted to.
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import convexml as cm
    >>> X, y = [[0], [1], [2]], [1, 3, 4]
    >>> ax = descent_path(cm.Ridge(solver="gd", learning_rate=0.3).fit(X, y), X, y)
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('intercept b', 'coefficient w₁')
    """
    named = _named(models)
    histories = {name: _history(model) for name, model in named.items()}
    model, X = through(next(iter(named.values())), X)
    names = _plane_of(model)
    objective = _objective(model, X, y, sample_weight)
    for name, history in histories.items():
        theta, value = history["theta"][-1], history["primal"][-1]
        rounding = _SAME_OBJECTIVE * history["primal"].max()
        if theta.size != 1 + model.n_features_in_ or abs(objective(theta) - value) > rounding:
            raise ValueError(
                f"The descent {name!r} did not minimize this objective. Pass the X, y and weights "
                "of the fit, and models that differ only in how they descend."
            )
    best = clone(model).set_params(solver="auto", learning_rate=None, max_iter=None)
    best.fit(X, y, sample_weight)
    optimum = np.append(best.intercept_, best.coef_)

    ax, legend = axes(ax), {}
    paths = [history["theta"][:, -2:] for history in histories.values()]
    _contours(ax, objective, optimum, np.vstack([*paths, optimum[-2:]]))
    for k, (name, path) in enumerate(zip(histories, paths, strict=True)):
        legend[ax.plot(*path.T, marker=".", markersize=4, lw=1, **line_style(k))[0]] = name
    legend[ax.plot(*optimum[-2:], "k*", markersize=11)[0]] = "optimum"
    is_slice = optimum.size > 2 and model.fit_intercept
    legend[Line2D([], [], color=GREY, lw=0.6)] = "objective" + " at the optimal b" * is_slice
    return labelled(ax, names[0], names[1], legend, columns=3)


def _history(model: Any) -> dict[str, Array]:
    last = last_step(model)[1]
    if not isinstance(last, Descends):
        raise ValueError(
            "This picture needs a convex model that descent can fit, such as Ridge or SVM; "
            f"got {type(last).__name__}."
        )
    check_is_fitted(last)
    if not last.history_:
        raise ValueError(
            f'This {type(last).__name__} was fitted by "{last.solver_}", which keeps no history. '
            'Fit it with solver="gd" or solver="sgd".'
        )
    return last.history_


def _named(models: Any) -> Mapping[Any, Any]:
    if not isinstance(models, Mapping):
        return {getattr(last_step(models)[1], "solver", None): models}
    if not models:
        raise ValueError("There are no models to draw: the dict is empty.")
    return models


def _by_iteration(ax: Axes, last: int) -> Axes:
    if last > _LONG_RUN:
        ax.set_xscale("symlog", linthresh=1, linscale=0.3)
    else:
        ax.locator_params(axis="x", integer=True)
    ax.set_xlim(0, max(last, 1))
    return ax


def _plane_of(model: Any) -> list[str]:
    """Return the names of the last two entries of θ = (b, w), if those are all there is to draw."""
    if model._kernel is not None or model.n_features_in_ > 2 or hasattr(model, "estimators_"):
        raise ValueError(
            "A path is drawn in a plane, so it needs one or two features, no kernel, and at most "
            "two classes. `convergence` and `duality_gap` draw any descent."
        )
    if hasattr(model, "feature_names_in_"):
        names = [f"coefficient of {name}" for name in model.feature_names_in_]
    else:
        names = ["coefficient w₁", "coefficient w₂"][: model.n_features_in_]
    return ["intercept b", *names][-2:]


def _objective(model: Any, X: Any, y: Any, sample_weight: Any) -> Callable[[Array], float]:
    """Return the model's objective on this data, as a function of θ = (b, w)."""
    model._scores(X)  # refuses other columns than those of the fit
    sample = model._binary(X, y, sample_weight)
    (risk,) = model._risks(sample, [])

    def objective(theta: Array) -> float:
        point = point_on(sample, theta[1:], theta[0], 0.0)
        return float(risk.objective(point.w, risk.scores(point.w, point.b)))

    return objective


def _contours(ax: Axes, objective: Callable[[Array], float], optimum: Array, seen: Array) -> None:
    """Draw contours around the points `seen`, at levels that space a quadratic's evenly."""
    ranges = np.ptp(seen, axis=0)
    padding = _PADDING * np.where(ranges > 0, ranges, ranges.max() or 1)
    first, second = np.linspace(seen.min(axis=0) - padding, seen.max(axis=0) + padding, _STEPS).T
    with np.errstate(over="ignore"):  # the exponential loss, far from the path
        heights = [[objective(np.r_[optimum[:-2], p, q]) for p in first] for q in second]
    surface, least = np.ma.masked_invalid(heights), objective(optimum)
    top = np.quantile(surface.compressed(), 0.95)
    levels = least + (top - least) * np.linspace(0, 1, _LEVELS + 1)[1:] ** 2
    ax.contour(first, second, surface, np.unique(levels), colors=GREY, linewidths=0.6)
