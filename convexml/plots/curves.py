"""Pictures for choosing a model: coefficients and costs against a parameter, or against rows."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from convexml.diagnostics import LearningCurve, Selection
from convexml.plots.canvas import GREY, axes, labelled, line_style, name_ticks, scale_of

_MOST_NAMED = 12  # lines that a legend can tell apart


def regularization_path(fits: Sequence[Any], param: str, *, ax: Axes | None = None) -> Axes:
    """Draw each coefficient against one parameter.

    Of more than 12 coefficients, those that grow largest are named and the rest are grey.

    Parameters
    ----------
    fits : sequence of fitted models
        As `convexml.path` returns them: without a kernel, and on at most two classes.
    param : str
        The parameter in which they differ, such as "lam" or "C".
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import convexml as cm
    >>> fits = cm.path(cm.Ridge(), [[0], [1], [2]], [1, 3, 5], "lam", [0, 2, 6])
    >>> regularization_path(fits, "lam").lines[0].get_ydata()
    array([2. , 1. , 0.5])
    """
    if not isinstance(fits, list | tuple) or not fits:
        raise ValueError("fits must be a list of fitted models, as `convexml.path` returns.")
    for fit in fits:
        check_is_fitted(fit)
        if not hasattr(fit, "coef_") or np.size(fit.coef_) != fits[0].n_features_in_:
            raise ValueError(
                "A path needs one coefficient for each feature, so no kernel and no pipeline. For "
                "one class k of many, pass [fit.estimators_[k] for fit in fits]."
            )
        _require_among(param, list(fit.get_params()))
    ax = axes(ax)
    x, order = _along(ax, [fit.get_params()[param] for fit in fits])
    W = np.array([np.ravel(fits[i].coef_) for i in order]).T
    names = getattr(fits[0], "feature_names_in_", [f"w[{j}]" for j in range(len(W))])
    named = np.sort(np.argsort(-abs(W).max(axis=1), kind="stable")[:_MOST_NAMED])
    marker = "o" if len(fits) == 1 else ""
    legend = {
        ax.plot(x, W[j], marker=marker, **line_style(k))[0]: names[j] for k, j in enumerate(named)
    }
    if (others := np.delete(W, named, axis=0)).size:
        # One line with a break after each coefficient draws thousands of them at once.
        broken = np.column_stack([others, np.full(len(others), np.nan)]).ravel()
        (grey,) = ax.plot(np.tile([*x, np.nan], len(others)), broken, GREY, lw=0.5, zorder=1)
        legend[grey] = f"{len(others)} more"
    columns = int(np.clip(70 // (8 + max(len(str(name)) for name in legend.values())), 1, 6))
    return labelled(ax, param, "coefficient", legend, columns)


def learning_curve(curve: LearningCurve, *, ax: Axes | None = None) -> Axes:
    """Draw the training and validation costs against the number of training rows.

    Curves that meet at a high cost show bias. Curves that stay apart show variance.

    Parameters
    ----------
    curve : LearningCurve
        The result of `convexml.diagnostics.learning_curve`.
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import convexml as cm
    >>> train, validation = ([[0], [1], [2]], [0, 1, 4]), ([[3]], [9])
    >>> ax = learning_curve(cm.diagnostics.learning_curve(cm.Ridge(), train, validation))
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('training rows', 'half the mean squared error')
    """
    _require_result(curve, LearningCurve, "learning_curve")
    ax, order = axes(ax), np.argsort(curve.sizes)
    legend = _costs(ax, curve.sizes[order], curve.train_cost[order], curve.validation_cost[order])
    ax.locator_params(axis="x", integer=True)
    return labelled(ax, "training rows", curve.cost, legend)


def validation_curve(
    selection: Selection, param: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Draw the training and validation costs against one parameter, and mark the chosen value.

    Parameters
    ----------
    selection : Selection
        The result of `convexml.diagnostics.select`.
    param : str, optional
        Needed if the grid has several. The others are held at their chosen values.
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import convexml as cm
    >>> train, validation = ([[0], [2]], [0, 4]), ([[0], [2]], [1, 3])
    >>> best = cm.diagnostics.select(cm.Ridge(), {"lam": [0, 2, 6]}, train, validation, validation)
    >>> validation_curve(best).get_xlabel()
    'lam'
    """
    _require_result(selection, Selection, "select")
    chosen = selection.params
    param = next(iter(chosen)) if param is None and len(chosen) == 1 else param
    param = _require_among(param, list(chosen))
    trials = [
        trial
        for trial in selection.table
        if trial.params.keys() == chosen.keys()
        and all(trial.params[name] is chosen[name] or np.array_equal(trial.params[name], value)
                for name, value in chosen.items() if name != param)
    ]  # fmt: skip
    ax = axes(ax)
    x, order = _along(ax, [trial.params[param] for trial in trials])
    trials = [trials[i] for i in order]
    legend = _costs(ax, x, [t.train_cost for t in trials], [t.validation_cost for t in trials])
    best = next(place for place, trial in zip(x, trials, strict=True) if trial.params is chosen)
    legend[ax.axvline(best, color=GREY, linestyle=":")] = "chosen"
    return labelled(ax, param, selection.cost, legend, columns=3)


def _along(ax: Axes, values: list[Any]) -> tuple[list[float], list[int]]:
    """Set the horizontal axis for a parameter. Return its places, rising, and their indices."""
    if not all(isinstance(value, Real) and not isinstance(value, bool) for value in values):
        name_ticks(ax, [str(value) for value in values])
        return list(range(len(values))), list(range(len(values)))
    ax.set_xscale(**scale_of(values))
    return sorted(values), np.argsort(values, kind="stable").tolist()


def _costs(ax: Axes, x: Any, train: Any, validation: Any) -> dict[Any, str]:
    legend = {
        ax.plot(x, train, marker="o", markersize=4, **line_style(0))[0]: "training",
        ax.plot(x, validation, marker="s", markersize=4, **line_style(1))[0]: "validation",
    }
    # A model that interpolates has a training cost of rounding size, which must not set the scale.
    ax.set_yscale(**scale_of([0, *validation]))
    if np.nanmin([*train, *validation], initial=0) == 0:
        ax.update_datalim([(x[0], 0)], updatex=False)
        ax.autoscale_view()
        ax.set_ylim(bottom=0)
    return legend


def _require_result(given: Any, kind: type, function: str) -> None:
    if not isinstance(given, kind):
        raise ValueError(
            f"This picture takes the result of convexml.diagnostics.{function}; got "
            f"{type(given).__name__}."
        )


def _require_among(param: str | None, names: list[str]) -> str:
    if param is None or param not in names:
        raise ValueError(f"param must be one of {names}; got {param!r}.")
    return param
