"""Pictures of models, multipliers and descent. They need matplotlib, the `plot` extra.

Each function draws on `ax`, or on a new figure if there is none, and returns the axes. Colours are
safe for colour-blind readers, and a marker or a line style repeats whatever a colour says.
"""

from importlib.util import find_spec

if find_spec("matplotlib") is None:
    raise ModuleNotFoundError(
        'convexml.plots needs matplotlib. Install it with: pip install "convexml[plot]"',
        name="matplotlib",
    )

from convexml.plots.boundaries import boundary
from convexml.plots.curves import learning_curve, regularization_path, validation_curve
from convexml.plots.descent import convergence, descent_path, duality_gap
from convexml.plots.margins import complementarity, margin_losses

__all__ = [
    "boundary",
    "complementarity",
    "convergence",
    "descent_path",
    "duality_gap",
    "learning_curve",
    "margin_losses",
    "regularization_path",
    "validation_curve",
]
