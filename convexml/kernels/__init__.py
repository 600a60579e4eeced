"""Kernels, their algebra, and the Gram matrix as an operator."""

from convexml.kernels.algebra import Function, Multiple, Product, Scaled, Sum, as_kernel
from convexml.kernels.base import Kernel
from convexml.kernels.gram import Gram, expand
from convexml.kernels.standard import Gaussian, Laplacian, Linear, Polynomial

__all__ = [
    "Function",
    "Gaussian",
    "Gram",
    "Kernel",
    "Laplacian",
    "Linear",
    "Multiple",
    "Polynomial",
    "Product",
    "Scaled",
    "Sum",
    "as_kernel",
    "expand",
]
