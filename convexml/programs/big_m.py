"""How far an optimal 0/1-loss SVM can leave a row short of its margin: the M of its program.

Let U be the objective of any feasible point. Calling every row one class, with w = 0 and b = ±1,
gives U = C·min(Σs₊, Σs₋); without an intercept w = 0 gives U = C·Σs. Every optimum then has
‖w‖ ≤ R = √(2U). It remains to bound 1 − yᵢfᵢ at one optimum.

- Without an intercept, 1 − yᵢfᵢ ≤ 1 + R‖xᵢ‖, by Cauchy–Schwarz.
- If the optimum keeps the margin on one class alone, or on no row, then w = 0 with b = ±1 keeps
  that class at no cost and is optimal too. There 1 − yᵢfᵢ ≤ 2.
- Otherwise it keeps a positive row p and a negative row q, and they bound the intercept:
  1 − w·xₚ ≤ b ≤ −1 − w·x_q. Put that b into the score of a row i, and let j be whichever of p and
  q is of its class: 1 − yᵢfᵢ ≤ yᵢ w·(xⱼ − xᵢ) ≤ R‖xᵢ − xⱼ‖. With x̄ the mean of that class,
  ‖xᵢ − xⱼ‖ ≤ ‖xᵢ − x̄‖ + max ‖x − x̄‖ over the class. No offset of the columns enters.
"""

import numpy as np

from convexml.arrays import Array, Matrix, dense


def big_m(X: Matrix, y: Array, c: Array, intercept: bool, ceiling: float = np.inf) -> Array:
    """Return an Mᵢ ≥ 1 − yᵢfᵢ for each row, where dropping row i costs cᵢ.

    `ceiling` is a known upper bound on the optimum, which makes M smaller.

    Examples
    --------
    >>> X, y = np.array([[0.0], [2.0], [7.0], [13.0]]), np.array([-1, -1, 1, 1])
    >>> big_m(X, y, np.ones(4), intercept=True)
    array([ 4.,  4., 12., 12.])
    """
    X, classes = dense(X), (y > 0, y < 0)
    trivial = min(c[rows].sum() for rows in classes) if intercept else c.sum()
    radius = np.sqrt(2 * min(trivial, ceiling))
    if not intercept:
        return np.asarray(1 + radius * np.linalg.norm(X, axis=1))
    reach = np.zeros(y.size)
    for rows in classes:
        from_mean = np.linalg.norm(X[rows] - X[rows].mean(axis=0), axis=1)
        reach[rows] = from_mean + from_mean.max()
    return np.asarray(np.maximum(2, radius * reach))
