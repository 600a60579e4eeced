"""The course's advice on applying a model: split, select, look for bias or variance, report."""

from convexml.diagnostics.curves import Diagnosis, LearningCurve, bias_variance, learning_curve
from convexml.diagnostics.parts import split
from convexml.diagnostics.reporting import Report, report
from convexml.diagnostics.selection import Selection, Trial, select

__all__ = [
    "Diagnosis",
    "LearningCurve",
    "Report",
    "Selection",
    "Trial",
    "bias_variance",
    "learning_curve",
    "report",
    "select",
    "split",
]
