"""Errors that state a fact about a problem, each with the evidence for it."""

from typing import Any

from convexml.arrays import Array


class ConvexMLError(Exception):
    """A problem has no answer. The evidence is in the attributes that each subclass lists.

    Examples
    --------
    >>> import convexml as cm
    >>> issubclass(cm.NotSeparableError, cm.ConvexMLError)
    True
    """

    def __init__(self, message: str, **evidence: Any) -> None:
        super().__init__(message)
        vars(self).update(evidence)


class InfeasibleError(ConvexMLError):
    """No point satisfies all the constraints.

    Attributes
    ----------
    constraints : tuple of str
        Labels of the constraints that conflict.
    multipliers : dict of str to array
        A Farkas certificate: the constraints, summed with these weights, hold nowhere.
    """

    constraints: tuple[str, ...]
    multipliers: dict[str, Any]


class UnboundedError(ConvexMLError):
    """The objective improves without end.

    Attributes
    ----------
    direction : dict of str to array
        For each variable's name, its part of a feasible direction of improvement.
    """

    direction: dict[str, Array]


class NotSeparableError(ConvexMLError):
    """No hard margin exists, because the convex hulls of the two classes meet.

    Attributes
    ----------
    weights : array of shape (m,)
        Non-negative, and summing to 1 within each class, with Σ weightsᵢ yᵢ φ(xᵢ) = 0.
        Without an intercept they sum to 1 over all rows.
    point : array of shape (n,) or None
        The point that both hulls share: either class's rows, averaged with `weights`. It is the
        origin without an intercept, and None with a kernel, where it lies in feature space.
    positive : label
        The class taken as +1, against all others.
    """

    weights: Array
    point: Array | None
    positive: Any


class SeparationError(ConvexMLError):
    """Unpenalized log-loss has no minimizer, because a plane separates the classes.

    Attributes
    ----------
    direction : array of shape (n,)
    intercept : float
        Every yᵢ(xᵢ·direction + intercept) is at least 0 and one is positive, so the loss falls
        for ever along this ray.
    positive : label
        The class taken as +1, against all others.
    """

    direction: Array
    intercept: float
    positive: Any


class DivergenceError(ConvexMLError):
    """Descent at the given learning rate moves away from the optimum.

    Attributes
    ----------
    learning_rate : float
        The rate that diverged.
    safe_rate : float
        A rate that cannot diverge on this data.
    """

    learning_rate: float
    safe_rate: float
