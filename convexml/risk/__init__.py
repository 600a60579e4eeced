"""The built-in models in NumPy: each loss and penalty once, and the certificate built on them.

Nothing here shares code with `programs/`, so each checks the other.
"""

from convexml.risk.design import Design, Features, Kernelized
from convexml.risk.losses import EXPONENTIAL, HARD, HINGE, LOGISTIC, SQUARED, ZERO_ONE, Loss
from convexml.risk.model import Risk, Sides, Solution
from convexml.risk.penalties import L1, L2, Penalty
from convexml.risk.verdict import grade, quick_gap

__all__ = [
    "EXPONENTIAL",
    "HARD",
    "HINGE",
    "L1",
    "L2",
    "LOGISTIC",
    "SQUARED",
    "ZERO_ONE",
    "Design",
    "Features",
    "Kernelized",
    "Loss",
    "Penalty",
    "Risk",
    "Sides",
    "Solution",
    "grade",
    "quick_gap",
]
