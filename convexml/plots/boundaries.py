"""A classifier in the plane: its regions, and an SVM's margins, slack and support vectors."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from sklearn.utils import check_array, get_tags

from convexml.arrays import Array, dense
from convexml.plots.canvas import GREY, axes, labelled, point_style
from convexml.plots.rows import ROLE_STYLES, are_training_rows, binary_svm, classified, roles

_STEPS = 150  # a side of the grid
_PADDING = 0.1  # of the data's range
_LIKE_RANGES = 3  # ranges within this factor get one unit on both axes, so right angles look right
_FLAT = 1e-6  # of the scores' range: no eye can tell such a surface from a plane


def boundary(
    model: Any, X: Any, y: Any, sample_weight: Any = None, *, ax: Axes | None = None
) -> Axes:
    """Draw a fitted classifier's regions, and the rows, in the plane of two features.

    For an `SVM` or a `HardMarginSVM` on two classes, dashed lines are the margins f = ±1. If X and
    y are its training rows, support vectors are marked by their role: a ring where 0 < α < C, which
    is on the margin, and a diamond where α = C, which is on or inside it. Where f is a plane, a
    segment of length ξ/‖w‖ leads from each row with slack to its margin.

    Parameters
    ----------
    model : fitted classifier or Pipeline
        Ours or scikit-learn's, with any number of classes.
    X : of shape (m, 2)
        A DataFrame's column names label the axes.
    y : of shape (m,)
    sample_weight : of shape (m,), optional
        Sets the area of each row's marker.
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import convexml as cm
    >>> X, y = [[0, 0], [1, 2], [3, 1], [4, 3]], ["no", "no", "yes", "yes"]
    >>> ax = boundary(cm.HardMarginSVM().fit(X, y), X, y)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['no', 'yes', 'f = 0', 'f = ±1', 'α > 0']
    """
    rows = classified(model, X, y, sample_weight)
    points = _in_the_plane(model, X)
    grid, ranges = _grid(points)
    scores = _class_scores(model, _like(X, grid.reshape(-1, 2))).reshape(_STEPS, _STEPS, -1)
    ax = axes(ax)

    legend: dict[Any, Any] = {}
    area = np.clip(3000 / len(points), 4, 26)
    weights = np.ones(len(points)) if rows.part.s is None else rows.part.s / rows.part.s.mean()
    for k, label in enumerate(model.classes_):
        lead = scores[..., k] - np.delete(scores, k, axis=-1).max(axis=-1)
        if lead.max() > 0:
            tint = [point_style(k)["color"]]
            ax.contourf(grid[..., 0], grid[..., 1], lead, [0, lead.max()], colors=tint, alpha=0.1)
        edge = _level(ax, grid, lead, 0, "-")
        own = rows.codes == k
        x1, x2 = points[own].T
        ax.scatter(x1, x2, area * weights[own], linewidths=0, zorder=3, **point_style(k))
        legend[Line2D([], [], linestyle="", **point_style(k))] = label

    if (svm := binary_svm(model)) is not None:
        f = scores[..., 1]
        _level(ax, grid, f, -1, "--")
        legend |= {edge: "f = 0", _level(ax, grid, f, 1, "--"): "f = ±1"}
        if are_training_rows(svm, rows.signs * model.decision_function(X)):
            legend |= _support_vectors(ax, svm, points, area)
            legend |= _slack(ax, points, rows.signs * svm.slack_, _slope(grid, f))

    ax.set(xlim=grid[0, [0, -1], 0], ylim=grid[[0, -1], 0, 1])
    if ranges.max() <= _LIKE_RANGES * ranges.min():
        ax.set_aspect("equal")
    x_name, y_name = map(str, getattr(X, "columns", ["x₁", "x₂"]))
    return labelled(ax, x_name, y_name, legend, columns=3 if len(legend) < 7 else 4)


def _in_the_plane(model: Any, X: Any) -> Array:
    if get_tags(model).input_tags.pairwise:
        raise ValueError(
            "A precomputed kernel gives no scores between the rows, so it has no boundary to draw. "
            "Pass the kernel itself to the model."
        )
    X = check_array(X, accept_sparse=True, dtype=np.float64, input_name="X")
    if X.shape[1] != 2:
        raise ValueError(
            f"A boundary is drawn in the plane of two features, and X has {X.shape[1]}. Fit the "
            "model to two columns, or to two principal components."
        )
    return dense(X)


def _grid(points: Array) -> tuple[Array, Array]:
    """Return a grid around the points, with (x₁, x₂) on its last axis, and its two ranges."""
    low, high = points.min(axis=0), points.max(axis=0)
    padding = _PADDING * np.where(high > low, high - low, np.maximum(abs(high), 1))
    sides = np.linspace(low - padding, high + padding, _STEPS)
    return np.stack(np.meshgrid(*sides.T), axis=-1), sides[-1] - sides[0]


def _like(X: Any, points: Array) -> Any:
    """Return the points in a DataFrame of X's kind and columns, if X is one."""
    return type(X)(dict(zip(X.columns, points.T, strict=True))) if hasattr(X, "columns") else points


def _class_scores(model: Any, X: Any) -> Array:
    """Return a column for each class, of which the highest is the prediction."""
    for method in ("decision_function", "predict_proba"):
        if hasattr(model, method):
            scores = np.asarray(getattr(model, method)(X))
            scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
            if scores.shape[1] == len(model.classes_):
                return scores
    return np.asarray(model.predict(X)[:, None] == model.classes_, dtype=float)


def _level(ax: Axes, grid: Array, heights: Array, level: float, dashes: Any) -> Line2D:
    """Draw a level curve where there is one, and return its key for the legend."""
    width = 1.2 if dashes == "-" else 0.8
    if heights.min() < level < heights.max():
        x1, x2 = grid[..., 0], grid[..., 1]
        ax.contour(
            x1, x2, heights, [level], colors="black", linestyles=dashes, linewidths=width, zorder=5
        )
    return Line2D([], [], color="black", linestyle=dashes, linewidth=width)


def _support_vectors(ax: Axes, svm: Any, points: Array, area: float) -> dict[Any, str]:
    supports = list(zip(roles(svm).items(), ROLE_STYLES, strict=False))[1:]
    return {
        ax.scatter(points[mask, 0], points[mask, 1], 20 + 2.5 * area, zorder=4, **style): role
        for (role, mask), style in supports
        if mask.any()
    }


def _slope(grid: Array, f: Array) -> Array | None:
    """Return the gradient of f if it is a plane and not level, and else None."""
    steps = grid - grid[0, 0]
    slope = np.array([f[0, -1] - f[0, 0], f[-1, 0] - f[0, 0]]) / steps[-1, -1]
    is_plane = abs(f[0, 0] + steps @ slope - f).max() < _FLAT * np.ptp(f)
    return slope if is_plane else None


def _slack(ax: Axes, points: Array, lacking: Array, slope: Array | None) -> dict[Any, str]:
    """Draw the shortest move that would give each row the score y·ξ that it lacks."""
    if slope is None or not lacking.any():
        return {}
    ends = points + np.outer(lacking, slope) / (slope @ slope)
    segments = np.stack([points, ends], axis=1)[lacking != 0]
    lines = LineCollection(list(segments), colors=GREY, linewidths=0.9, zorder=2)
    ax.add_collection(lines, autolim=False)
    return {lines: "slack"}
