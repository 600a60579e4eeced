"""The table of routes, and the choice among them."""

import pkgutil
from collections.abc import Callable

import scipy.sparse as sp

from convexml.kernels.gram import MAX_STORED_ROWS
from convexml.risk import HARD, L2, SQUARED, ZERO_ONE, Risk, Solution
from convexml.risk.curvature import MAX_FACTORED, is_factorable
from convexml.solvers.declared import MAX_ENTRIES
from convexml.solvers.options import Options

Route = Callable[[Risk, Options, Solution | None], Solution]
JointRoute = Callable[[list[Risk], Options, list[Solution | None]], list[Solution]]

# A route is imported when it is first taken, so that small fits never load Numba.
_ROUTES = {
    "osqp": "declared:by_osqp",
    "clarabel": "declared:by_clarabel",
    "normal": "normal:solve",
    "wide": "wide:solve",
    "krylov": "krylov:solve",
    "lasso": "lasso:solve",
    "gd": "descent:solve",
    "sgd": "descent:solve",
    "scip": "search:solve",
    "newton": "newton:solve",
    "projected": "projected:solve",
    "blocks": "blocks:solve",
    "newton-cg": "kernel_newton:solve",
    "interior": "linear.interior:solve",
    "augmented": "linear.augmented:solve",
    "coordinates": "linear.coordinates:solve",
    "inexact": "linear.inexact:solve",
}

DESCENT = ("gd", "sgd")

# These share work between the problems of a one-vs-all fit, and so take them all at once.
_JOINT_ROUTES = {"blocks": "blocks:solve_all"}

CLASSROOM = 200
"""Up to this many rows and columns, "auto" solves the declared program itself."""

# With a kernel, "blocks" is the faster at any size, but it is compiled. OSQP keeps the sizes where
# it takes some 50 ms.
_KERNEL_CLASSROOM = 150
_FACTORING = 5000  # side³ for each entry of X, at which a factor costs 100 products with X
_QUICK_SIDE = 500  # of a matrix that is factored in a few milliseconds
_FACTORED_KERNEL = 300  # rows from which products with K beat an eigendecomposition of it
_EXACT_HESSIAN = 2e6  # multiply-adds, up to which forming it costs less than the steps it saves
_WIDE = 1000  # sparse rows and columns, from which a factor at each step costs more than sweeps


def route(name: str) -> Route:
    solve: Route = pkgutil.resolve_name(f"convexml.solvers.{_ROUTES[name]}")
    return solve


def joint_route(name: str) -> JointRoute | None:
    path = _JOINT_ROUTES.get(name)
    return pkgutil.resolve_name(f"convexml.solvers.{path}") if path else None


def named_routes(risk: Risk) -> list[str]:
    """Return the routes that `solver=` may name for this problem."""
    if risk.loss is ZERO_ONE:
        return ["scip"]
    names = ["osqp", "clarabel"]
    if risk.loss is SQUARED and risk.is_smooth:
        names.append("normal")
    if risk.loss is not HARD and risk.sides is None:
        names += DESCENT
    return names


def choose(risk: Risk, options: Options) -> list[str]:
    """Return the routes to take, in order, until one is certified."""
    if options.solver != "auto":
        return [options.solver]
    if risk.loss is ZERO_ONE:
        return ["scip"]
    limit = _KERNEL_CLASSROOM if risk.has_kernel else CLASSROOM
    declared = ["osqp", "clarabel"] if max(risk.y.size, risk.design.width) <= limit else []
    return list(dict.fromkeys(declared + _at_any_size(risk)))


def _at_any_size(risk: Risk) -> list[str]:
    if risk.has_kernel:
        return _with_kernel(risk)
    if risk.sides is not None:
        is_newton = risk.loss.curvature is not None and isinstance(risk.penalty, L2)
        is_small = max(risk.sides.A.shape) * risk.design.width <= MAX_ENTRIES
        return ["projected"] * (is_newton and is_small) + ["osqp", "clarabel"]
    if risk.is_smooth and risk.loss is not SQUARED:
        return _smooth_margin(risk)
    if risk.loss is SQUARED:
        return _regression(risk)
    if risk.loss.curvature is None:
        return _hinge(risk)
    return ["osqp", "clarabel"]


def _regression(risk: Risk) -> list[str]:
    X = risk.features.X
    (m, n), side = X.shape, min(X.shape)
    if not risk.is_smooth:
        return ["lasso", "osqp"] if n <= CLASSROOM else ["lasso"]
    direct = ["wide"] * (m < n and m <= MAX_FACTORED) + ["normal"] * is_factorable((m, n))
    # Without a penalty, iterations are slow to reach the exactness that the bound asks for.
    is_dear = risk.penalty.lam > 0 and side**3 > max(_FACTORING * X.size, _QUICK_SIDE**3)
    return ["krylov", *direct] if is_dear else [*direct, "krylov"]


def _smooth_margin(risk: Risk) -> list[str]:
    m, n = shape = risk.features.X.shape
    if m * n * (min(shape) + 50) <= _EXACT_HESSIAN:  # reading an entry costs about 50
        return ["newton"]
    return ["inexact", "newton"] if is_factorable(shape) else ["inexact"]


def _hinge(risk: Risk) -> list[str]:
    X = risk.features.X
    names = ["coordinates"] if sp.issparse(X) and min(X.shape) > _WIDE else []
    names += ["augmented", "interior"] if is_factorable(X.shape) else ["augmented"]
    return [*names, "osqp"] if X.size <= CLASSROOM**2 else names


def _with_kernel(risk: Risk) -> list[str]:
    m = risk.y.size
    if risk.loss.curvature is None:
        return ["blocks"]
    if m <= _FACTORED_KERNEL:
        return ["newton", "newton-cg"]
    return ["newton-cg", "newton"] if m <= MAX_STORED_ROWS else ["newton-cg"]
