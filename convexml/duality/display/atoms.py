"""The notation of each cvxpy atom. One without an entry prints as the call that makes it."""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.atoms.affine.wraps import Wrap

from convexml.duality.display import arithmetic
from convexml.duality.display.arithmetic import Write, beside, operands, transposed
from convexml.duality.display.notation import Key, notation_of
from convexml.duality.display.patterns import is_square, literal_number, unreshaped
from convexml.duality.display.typeset import (
    Binding,
    Math,
    call,
    fill,
    fraction,
    join,
    listed,
    number,
    subscript,
    words,
)

# Where the class of an atom is not called as the function that makes it.
_FUNCTIONS = {
    "Concatenate": "concatenate",
    "GeoMean": "geo_mean",
    "GeoMeanApprox": "geo_mean",
    "HuberAtom": "huber",
    "HuberPerspectiveAtom": "huber",
    "MatrixFrac": "matrix_frac",
    "PerspectiveAtom": "perspective",
    "Prod": "prod",
    "Sum": "sum",
    "SuppFuncAtom": "suppfunc",
    "Trace": "trace",
    "diag_mat": "diag",
    "diag_vec": "diag",
}


def function_name(node: Any) -> str:
    """Return the name under which cvxpy offers an atom or a cone."""
    return _FUNCTIONS.get(type(node).__name__, type(node).__name__)


def atom(write: Write, node: cp.Expression) -> Math:
    """Print an expression that is not a leaf."""
    if isinstance(node, Wrap) or (isinstance(node, cp.conj) and node.is_real()):
        return write(node.args[0])
    return _ENTRIES.get(type(node).__name__, as_call)(write, node)


def as_call(write: Write, node: Any) -> Math:
    """Print an atom or a cone as a function of its arguments and settings."""
    settings = [vars(node).get(name) for name in ("k", "M", "alpha", "f", "A")]
    if function_name(node) == "diag" and not node.k:
        settings = []
    if function_name(node) == "geo_mean" and len(set(node.w)) > 1:
        settings = [np.array(node.w, dtype=float)]
    elementwise = isinstance(node, cp.atoms.elementwise.elementwise.Elementwise)
    arguments = operands(node.args) if elementwise else node.args
    settings = [cp.Expression.cast(setting) for setting in settings if setting is not None]
    return call(function_name(node), *map(write, [*arguments, *settings]), *_axis(node))


def _axis(node: Any) -> list[Math]:
    axis = getattr(node, "axis", None)
    return [] if axis is None or node.args[0].ndim < 2 else [words(f"axis={axis}")]


def _norm(write: Write, node: cp.Expression) -> Math:
    p = {"norm1": 1, "norm_inf": np.inf}.get(type(node).__name__) or node.original_p
    if _axis(node):
        return call("norm", write(node.args[0]), number(p), *_axis(node))
    inside = unreshaped(node.args[0])
    if inside.ndim > 1 and p != 2:  # ‖X‖₁ and ‖X‖∞ would read as operator norms
        return norm(call("vec", write(inside)), p)
    if inside.ndim > 1:
        return fill("‖#1‖_F", r"\left\|#1\right\|_F", write(inside), binding=Binding.POWER)
    return norm(write(inside), p)


def norm(inside: Math, p: float) -> Math:
    """Print the p-norm of a vector."""
    order = number(p)
    text = subscript(order.text) if order.text.isdigit() or p == np.inf else "_@2"
    return fill(f"‖#1‖{text}", r"\left\|#1\right\|_{#2}", inside, order, binding=Binding.POWER)


def _quad_over_lin(write: Write, node: cp.Expression) -> Math:
    inside, divisor = unreshaped(node.args[0]), node.args[1]
    if _axis(node):
        squares = call("sum_squares", write(node.args[0]), *_axis(node))
    elif inside.ndim > 1:
        squares = fill("‖#1‖_F²", r"\left\|#1\right\|_F^2", write(inside), binding=Binding.POWER)
    elif inside.ndim == 1:
        squares = fill("‖#1‖²", r"\left\|#1\right\|^2", write(inside), binding=Binding.POWER)
    elif (value := literal_number(inside)) is not None and np.isfinite(value * value):
        squares = number(value * value)
    else:
        squares = fill("@1²", "@1^2", write(inside), binding=Binding.POWER)
    return squares if literal_number(divisor) == 1 else fraction(squares, write(divisor))


def _power(write: Write, node: cp.Expression) -> Math:
    base, p = write(node.args[0]), literal_number(node.p)
    if base == number(1):
        return base
    if p == 0.5:
        return fill("sqrt(#1)", r"\sqrt{#1}", base)
    if p == -1:
        return fraction(number(1), base)
    text = {2.0: "@1²", 3.0: "@1³"}.get(p or 0, "@1^@2")
    return fill(text, "@1^{#2}", base, write(node.p), binding=Binding.POWER)


def _sum(write: Write, node: cp.Expression) -> Math:
    inside = node.args[0]
    plain = node.axis is None and notation_of(inside) is None
    if plain and is_square(inside):
        return write(cp.sum_squares(inside.args[0]))
    if plain and isinstance(inside, cp.multiply) and inside.ndim > 1:
        left, right = operands(inside.args)
        if left.shape == right.shape and isinstance(right, cp.transpose) and right.ndim == 2:
            return call("trace", beside(write(left), write(right.T)))  # as cvxpy writes trace(A B)
        if left.shape == right.shape:
            return fill("⟨#1, #2⟩", r"\left\langle #1, #2\right\rangle", write(left), write(right))
    return as_call(write, node)


def _swaps(node: cp.Expression) -> bool:
    """Tell whether a transposition reverses the axes."""
    return node.axes is None or [k % node.ndim for k in node.axes] == [1, 0]


def _transpose(write: Write, node: cp.Expression) -> Math:
    inside = node.args[0]
    if not _swaps(node):
        return call("transpose", write(inside), words(f"axes={tuple(node.axes)}"))
    if isinstance(inside, cp.transpose) and _swaps(inside) and notation_of(inside) is None:
        return write(inside.args[0])
    return transposed(write(inside))


def _reshape(write: Write, node: cp.Expression) -> Math:
    inside = node.args[0]
    if node.size == 1 or node.shape == inside.shape or node.shape == (*inside.shape, 1):
        return write(inside)
    if inside.ndim == 1 and node.shape == (1, node.size):
        return transposed(write(inside))
    if node.ndim == 1 and node.order == "F":
        return call("vec", write(inside))
    return call("reshape", write(inside), words(str(node.shape)), words(f"order={node.order}"))


def _index(write: Write, node: cp.Expression) -> Math:
    return fill("@1[#2]", "@1[#2]", write(node.args[0]), write(key_of(node)))


def key_of(node: cp.Expression) -> Key:
    """Return the key of an indexing atom, as its author wrote it."""
    return Key(node.get_data()[-1])


def _stack(write: Write, node: cp.Expression) -> Math:
    if node.ndim > 2:
        return call(type(node).__name__.lower(), *map(write, node.args))
    if type(node).__name__ == "Hstack":
        between = (", ", r" \\ " if node.ndim == 1 else " & ")
        blocks = list(map(write, node.args))
    else:
        between = ("; ", r" \\ ")
        blocks = [transposed(write(a)) if a.size > 1 == a.ndim else write(a) for a in node.args]
    # The braces keep a block that starts with a bracket from being read as a row's spacing.
    body = join(*between, [fill("#1", "{#1}", block) for block in blocks])
    return fill("[#1]", r"\begin{bmatrix} #1 \end{bmatrix}", body)


def _quad_form(write: Write, node: cp.Expression) -> Math:
    x, matrix = map(write, node.args)
    return beside(transposed(x), matrix, x)


def _partial(write: Write, node: cp.Expression) -> Math:
    problem = node.args[0]
    over = listed(map(write, node.opt_vars))
    body = listed(map(write, [problem.objective.expr, *problem.constraints]))
    sense = words(problem.objective.NAME[:3])
    return fill("#1 over #2 of (#3)", r"#1_{#2}\left(#3\right)", sense, over, body)


def _template(text: str, latex: str, binding: Binding) -> Callable[[Write, cp.Expression], Math]:
    return lambda write, node: fill(text, latex, *map(write, node.args), binding=binding)


_ENTRIES: dict[str, Callable[[Write, cp.Expression], Math]] = {
    "AddExpression": arithmetic.added,
    "DivExpression": arithmetic.multiplied,
    "Hstack": _stack,
    "MulExpression": arithmetic.matrix_product,
    "NegExpression": arithmetic.multiplied,
    "PartialProblem": _partial,
    "Pnorm": _norm,
    "PnormApprox": _norm,
    "Power": _power,
    "PowerApprox": _power,
    "Promote": arithmetic.broadcast,
    "QuadForm": _quad_form,
    "Sum": _sum,
    "Vstack": _stack,
    "abs": _template("|#1|", r"\left|#1\right|", Binding.ATOM),
    "broadcast_to": arithmetic.broadcast,
    "index": _index,
    "kron": _template("@1 ⊗ @2", r"@1 \otimes @2", Binding.PRODUCT),
    "multiply": arithmetic.multiplied,
    "norm1": _norm,
    "normNuc": _template("‖#1‖_*", r"\left\|#1\right\|_*", Binding.POWER),
    "norm_inf": _norm,
    "quad_over_lin": _quad_over_lin,
    "reshape": _reshape,
    "special_index": _index,
    "transpose": _transpose,
}
