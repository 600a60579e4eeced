"""What a kernel is.

Every kernel is held as a constant plus a remainder, κ = c + δ. Where Σβ = 0 the constant drops out
of Kβ, and δ alone keeps the digits that 1 + δ would lose when a Gaussian is very wide.
"""

from collections.abc import Callable
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_array

from convexml.arrays import Array, Matrix
from convexml.pickling import PickledByPublicName

_TILE_ENTRIES = 2**19


class Kernel(PickledByPublicName, BaseEstimator):  # type: ignore[misc]
    """An inner product in some feature space: κ(x, z) = φ(x)·φ(z).

    `k(X, Z)` is the Gram matrix. `k1 + k2`, `2 * k`, `k1 * k2` and `k.scaled(g)` are kernels too.
    Parameters follow scikit-learn's protocol, so a grid search can set `kernel__sigma`.

    Examples
    --------
    >>> import convexml as cm
    >>> k = 2 * cm.Linear() + cm.Gaussian(sigma=1.0)
    >>> k([[0.0], [1.0]]).round(3)
    array([[1.   , 0.607],
           [0.607, 3.   ]])
    >>> k.set_params(right__sigma=0.5).right
    Gaussian(sigma=0.5)
    """

    _public_module: ClassVar[str] = "convexml.kernels"
    __array_ufunc__ = None  # so that a NumPy number times a kernel reaches `__rmul__`

    def __call__(self, X: Any, Z: Any = None) -> Array:
        """Return the matrix of κ(xᵢ, zⱼ), of shape (len(X), len(Z)). Z is X by default."""
        self._validate()
        X = check_array(X, accept_sparse="csr", dtype=np.float64, input_name="X")
        if Z is not None:
            Z = check_array(Z, accept_sparse="csr", dtype=np.float64, input_name="Z")
            if X.shape[1] != Z.shape[1]:
                raise ValueError(
                    f"X has {X.shape[1]} columns and Z has {Z.shape[1]}; a kernel needs the same "
                    "features in both."
                )
        return self._finite_block(X, X if Z is None else Z, shifted=False)

    def __add__(self, other: Kernel) -> Kernel:
        from convexml.kernels.algebra import Sum  # which is built on this class

        return Sum(self, other) if isinstance(other, Kernel) else NotImplemented

    def __mul__(self, other: Kernel | float) -> Kernel:
        from convexml.kernels.algebra import Multiple, Product

        return Product(self, other) if isinstance(other, Kernel) else Multiple(other, self)

    __rmul__ = __mul__

    def scaled(self, g: Callable[[Matrix], Any]) -> Kernel:
        """Return the kernel g(x) κ(x, z) g(z), where `g(X)` gives one number for each row."""
        from convexml.kernels.algebra import Scaled

        return Scaled(self, g)

    def _block(self, X: Matrix, Z: Matrix, shifted: bool) -> Array:
        """Return a new array of κ(xᵢ, zⱼ), less `_constant()` if `shifted`."""
        raise NotImplementedError("Pass a function f(X, Z) as the kernel, or a built-in kernel.")

    def _times(self, Z: Matrix, X: Matrix, B: Array, shifted: bool) -> Array:
        """Return `_block(Z, X) @ B`, from a few rows of Z at a time."""
        step = 1 + _TILE_ENTRIES // X.shape[0]
        scores = np.empty((Z.shape[0], B.shape[1]))
        for i in range(0, Z.shape[0], step):
            scores[i : i + step] = self._block(Z[i : i + step], X, shifted) @ B
        return scores

    def _finite_block(self, X: Matrix, Z: Matrix, shifted: bool) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            return self._finite(self._block(X, Z, shifted))

    def _finite(self, values: Array) -> Array:
        if not np.isfinite(values).all():
            raise ValueError(
                f"The kernel {self!r} is NaN or infinite on this data. If it overflows, scale the "
                "features."
            )
        return values

    def _constant(self) -> float:
        return 0.0

    def _parts(self) -> list[Kernel]:
        return [part for part in vars(self).values() if isinstance(part, Kernel)]

    def _with_parts(self, replace: Callable[[Kernel], Kernel]) -> Kernel:
        """Return a copy in which each kernel that this one is made of is replaced."""
        parts = {k: replace(v) for k, v in vars(self).items() if isinstance(v, Kernel)}
        return self._with(**parts) if parts else self

    def _with(self, **attributes: Any) -> Kernel:
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self) | attributes)
        return twin

    def _against(self, Z: Matrix) -> Kernel:
        """Return this kernel, with any work done that all calls on the rows Z would share."""
        return self._with_parts(lambda part: part._against(Z))

    def _is_semidefinite(self) -> bool:
        """Whether the Gram matrix is positive semidefinite by construction."""
        return all(part._is_semidefinite() for part in self._parts())

    def _is_definite(self) -> bool:
        """Whether distinct rows are known to have independent features, so that any split fits."""
        return False

    def _validate(self) -> None:
        """Refuse bad parameters, which `set_params` may have brought in since construction."""

    def _require(self, name: str, holds: bool, what: str) -> None:
        if not holds:
            value = getattr(self, name)
            raise ValueError(f"{type(self).__name__} needs {name} to be {what}; got {value!r}.")

    def _require_positive(self, name: str) -> None:
        value = getattr(self, name)
        self._require(name, is_number(value) and value > 0, "a finite number above 0")

    def _require_kernel(self, name: str) -> None:
        part = getattr(self, name)
        self._require(name, isinstance(part, Kernel), "a Kernel (wrap a function in Function)")
        part._validate()


def is_number(value: Any) -> bool:
    """Whether a parameter is one finite real number."""
    return isinstance(value, Real) and not isinstance(value, bool) and abs(float(value)) < np.inf
