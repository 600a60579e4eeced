"""Gradient descent, in batches ("gd") and a row at a time ("sgd").

With a `learning_rate`, both are the textbook's iterations: see `textbook`. Without one, they tune
themselves: see `tuned`. Either way the certificate says when to stop: see `run`.
"""

from convexml.risk import Risk, Solution
from convexml.solvers.descent import textbook, tuned
from convexml.solvers.options import Options


def solve(risk: Risk, options: Options, start: Solution | None) -> Solution:
    """Descend by the method that `options.solver` and `options.learning_rate` name."""
    if options.learning_rate is None:
        return tuned.solve(risk, options, start)
    return textbook.solve(risk, options, float(options.learning_rate))
