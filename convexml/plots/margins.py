"""Pictures along the margin z = y·f: the losses, and the multipliers that are their slopes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from convexml.arrays import Array
from convexml.plots.canvas import GREY, axes, labelled, line_style
from convexml.plots.rows import ROLE_STYLES, are_training_rows, binary_svm, classified, roles
from convexml.risk import EXPONENTIAL, HINGE, LOGISTIC

_MARGIN = "margin y·f"


def margin_losses(*, ax: Axes | None = None) -> Axes:
    """Draw the 0/1 loss of the margin z = y·f, and its three convex surrogates.

    The 0/1 loss is 1 where z < 1. The surrogates are the hinge max(0, 1 − z), the exponential
    e^(−z) and the logistic log(1 + e^(−z)), each as `SVM(loss=...)` has it.

    Examples
    --------
    >>> [text.get_text() for text in margin_losses().get_legend().get_texts()]
    ['0/1', 'hinge', 'exponential', 'logistic']
    """
    ax, z = axes(ax), np.linspace(-2, 3, 201)
    (step,) = ax.plot([z[0], 1, 1, z[-1]], [1, 1, 0, 0], color="black", linewidth=1)
    legend = {step: "0/1"}
    for k, loss in enumerate((HINGE, EXPONENTIAL, LOGISTIC)):
        legend[ax.plot(z, loss.value(z, 1), linewidth=2, **line_style(k))[0]] = loss.name
    ax.set(xlim=z[[0, -1]], ylim=(-0.1, 3.5))
    return labelled(ax, _MARGIN, "loss", legend, columns=4)


def complementarity(
    model: Any, X: Any, y: Any, sample_weight: Any = None, *, ax: Axes | None = None
) -> Axes:
    """Draw each training row's multiplier α against its margin y·f.

    The KKT conditions put every row on the curve α = −Cℓ′(y·f). For the hinge that is a step:
    α = C left of 1, anything between at 1, and α = 0 right of it. For a smooth loss it is smooth,
    and no α is 0.

    Parameters
    ----------
    model : fitted SVM or HardMarginSVM on two classes, or a Pipeline that ends in one
    X, y, sample_weight
        What it was fitted to. With weights s, the picture shows α/s.
    ax : matplotlib Axes, optional

    Examples
    --------
    >>> import convexml as cm
    >>> X, y = [[0], [1], [2], [3], [5]], [0, 0, 1, 1, 1]
    >>> ax = complementarity(cm.SVM(C=1).fit(X, y), X, y)
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('margin y·f', 'multiplier α')
    """
    rows, svm = classified(model, X, y, sample_weight), binary_svm(model)
    if svm is None or getattr(svm, "loss", None) == "zero_one":
        raise ValueError(
            "complementarity needs an SVM with a convex loss, or a HardMarginSVM, on two classes; "
            f"got {model!r} on {len(model.classes_)}. One-vs-all has such fits in `estimators_`."
        )
    z = rows.signs * model.decision_function(X)
    if not are_training_rows(svm, z):
        raise ValueError(
            "Only training rows have multipliers. Pass the X and y that the model was fitted to, "
            "in the same order."
        )
    s = np.ones(z.size) if rows.part.s is None else rows.part.s
    counted = s > 0
    z, alpha = z[counted], svm.alpha_[counted] / s[counted]

    ax = axes(ax)
    (curve,) = ax.plot(*_kkt_curve(svm, z, alpha), color=GREY, linewidth=1, zorder=1)
    legend: dict[Any, str] = {curve: "KKT curve"}
    groups = roles(svm) or {"training rows": counted}
    for (role, mask), style in zip(groups.items(), ROLE_STYLES, strict=False):
        if (own := mask[counted]).any():
            legend[ax.scatter(z[own], alpha[own], **style)] = role
    name = "multiplier α" if rows.part.s is None else "multiplier over weight, α/s"
    return labelled(ax, _MARGIN, name, legend, columns=4)


def _kkt_curve(svm: Any, z: Array, alpha: Array) -> tuple[Any, Any]:
    """Return the pairs (y·f, α) that the KKT conditions allow, across the rows' margins."""
    low, high = min(z.min(), 0), max(z.max(), 2)
    if not hasattr(svm, "C"):
        return [1, 1, high], [1.1 * alpha.max(), 0, 0]
    if svm._loss() is HINGE:
        return [low, 1, 1, high], [svm.C, svm.C, 0, 0]
    margins = np.linspace(low, high, 200)
    return margins, -svm.C * svm._loss().slope(margins, 1)
