"""What every picture shares: colours, new axes, scales, and labels that stay plain text."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

# The Okabe–Ito palette, less its yellow, which is faint on white.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#000000")
GREY = "#777777"
_DASHES = ("-", "--", "-.", ":")
_MARKERS = "os^Dv<>ph*"

_AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}  # "$" in a name is a dollar
_LEGEND_DROP = 4.4  # font sizes below the axes, which clears the ticks and the label
_LOG_SPAN = 50  # values that differ by a larger factor get a logarithmic axis


def axes(ax: Axes | None) -> Axes:
    """Return the caller's axes, or those of a new figure."""
    if ax is None:
        return plt.figure(figsize=(6, 4.5), layout="constrained").add_subplot()
    if not isinstance(ax, Axes):
        raise ValueError(
            f"ax must be one matplotlib Axes, such as axes[0]; got {type(ax).__name__}."
        )
    return ax


def line_style(k: int) -> dict[str, Any]:
    """Return the keywords of the k-th line. No two of the first 28 look alike."""
    return {"color": COLOURS[k % len(COLOURS)], "linestyle": _DASHES[k % len(_DASHES)]}


def point_style(k: int) -> dict[str, Any]:
    """Return the keywords of the k-th class of points."""
    return {"color": COLOURS[k % len(COLOURS)], "marker": _MARKERS[k % len(_MARKERS)]}


def scale_of(values: Any) -> dict[str, Any]:
    """Return the keywords of `set_xscale` or `set_yscale` that spread these values out."""
    values = np.asarray(values, dtype=float)
    positive = values[values > 0]
    if (values < 0).any() or positive.size == 0 or positive.max() <= _LOG_SPAN * positive.min():
        return {"value": "linear"}
    if (values == 0).any():
        return {"value": "symlog", "linthresh": 10 ** np.floor(np.log10(positive.min()))}
    return {"value": "log"}


def labelled(ax: Axes, x: str, y: str, legend: Mapping[Any, Any], columns: int = 2) -> Axes:
    """Label the axes, and put the legend (artist → name) below them, where it hides nothing."""
    ax.set_xlabel(x, **_AS_TEXT)
    ax.set_ylabel(y, **_AS_TEXT)
    box = ax.legend(
        list(legend),
        [""] * len(legend),  # named below: matplotlib may drop a name that begins with "_"
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=_LEGEND_DROP,
        columnspacing=1.2,
        ncols=columns,
        fontsize="small",
        frameon=False,
    )
    for text, name in zip(box.get_texts(), legend.values(), strict=True):
        text.set(text=str(name), **_AS_TEXT)
    return ax


def name_ticks(ax: Axes, names: list[str]) -> None:
    """Put the names at 0, 1, 2, … along the horizontal axis."""
    ax.set_xticks(range(len(names)), names, **_AS_TEXT)
