"""Random nested DCP problems, each strictly feasible and with a unique optimum."""

import cvxpy as cp
import numpy as np
from hypothesis import strategies as st

SCALES = (1e-6, 1e-3, 1.0, 1e3, 1e6)

# Each takes a vector. The second kind is also nondecreasing, so it may take a convex one.
OF_AFFINE = (
    cp.abs,
    cp.square,
    cp.neg,
    lambda z: cp.huber(z, 0.7),
    lambda z: -cp.log(z + 6),
    lambda z: -cp.entr(z + 6) / 10,
    lambda z: -cp.minimum(z, 0.5 - z),
)
OF_CONVEX = (
    cp.pos,
    cp.logistic,
    lambda z: cp.exp(z / 4),
    lambda z: cp.maximum(z, 2 * z - 1, -0.5),
    lambda z: cp.square(cp.pos(z)) / 4,
)
# The same, from a vector to a number.
TOTAL_OF_AFFINE = (
    cp.sum_squares,
    cp.norm1,
    cp.norm2,
    cp.norm_inf,
    lambda z: cp.pnorm(z, 3),
    lambda z: cp.quad_form(z, np.eye(z.size) + 0.5),
    lambda z: cp.quad_form(z, np.ones((z.size, z.size))),
    lambda z: -cp.min(z),
)
TOTAL_OF_CONVEX = (cp.sum, cp.mean, cp.max, cp.log_sum_exp, lambda z: cp.sum_largest(z, 2))


def dcp_problems(scales=SCALES):
    """A Hypothesis strategy of fresh, unsolved problems, their objective times one of `scales`."""
    return st.builds(random_problem, st.integers(0, 2**32 - 1), st.sampled_from(scales))


def random_problem(seed, scale=1.0):
    """Return a problem in a vector x, a number b and a matrix M; x = b = M = 0 is feasible."""
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    def data(*shape):
        return rng.uniform(-1, 1, shape).round(2)

    x = cp.Variable(4, name="x", **pick({}, {}, {"nonneg": True}, {"bounds": [-0.5, 1]}))
    b, M = cp.Variable(name="b"), cp.Variable((3, 2), name="M")

    def affine():
        return pick(
            lambda: x,
            lambda: data(3, 4) @ x + data(3),
            lambda: cp.multiply(data(5), data(5, 4) @ x + b) - 1,
            lambda: x @ data(4, 3) / 2 - b,
            lambda: cp.diff(x) + data(3),
            lambda: x[[3, 0, 0]] - x[1:],
            lambda: cp.hstack([x[:2], b, 1.0]),
            lambda: np.tri(4) @ x / 2,
            lambda: M @ data(2) + x[:3],
            lambda: cp.vec(M + data(1, 2), order=pick("C", "F")),
            lambda: cp.sum(M.T - x[:3], axis=0),
        )()

    def convex(depth):
        if depth == 0:
            return pick(lambda z: z, *OF_AFFINE)(affine())
        inner = pick(*OF_CONVEX)(convex(depth - 1))
        return pick(inner, cp.multiply(abs(data(inner.size)) + 0.1, inner), inner - b)

    def total():
        if rng.random() < 0.4:
            return pick(*TOTAL_OF_AFFINE)(affine())
        return pick(*TOTAL_OF_CONVEX)(convex(rng.integers(3)))

    def at_origin(expression):
        for variable in (x, b, M):
            variable.value = np.zeros(variable.shape)
        value = expression.value
        x.value = b.value = M.value = None
        return value

    def constraint():
        z, t, v = affine(), total(), convex(rng.integers(2))
        return pick(
            lambda: z <= at_origin(z) + 0.3,
            lambda: t <= at_origin(t) + 0.3,
            lambda: -v >= -at_origin(v) - 0.3,
            lambda: data(4) @ x == b + cp.sum(M),
            lambda: cp.SOC(b + np.linalg.norm(at_origin(z)) + 0.3, z),
        )()

    cost = cp.sum_squares(x - 2 * data(4)) + cp.square(b - 1) + cp.sum_squares(M - data(3, 2))
    cost += sum(pick(0.5, 1, 2) * total() for _ in range(rng.integers(1, 3)))
    constraints = [constraint() for _ in range(rng.integers(4))]
    for label, made in zip(("alpha", None, "mu"), constraints, strict=False):
        made.set_label(label)
    return cp.Problem(pick(cp.Minimize(scale * cost), cp.Maximize(-scale * cost)), constraints)
