"""The ways in which people hold a table of small whole numbers, by name."""

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


CONTAINERS = {
    "list": np.ndarray.tolist,
    "int8": lambda X: X.astype(np.int8),
    "float32": lambda X: X.astype(np.float32),
    "fortran": np.asfortranarray,
    "read_only": read_only,
    "pandas": pd.DataFrame,
    "nullable": lambda X: pd.DataFrame(X).convert_dtypes(),
    "polars": pl.DataFrame,
    "csr": sparse.csr_matrix,
    "csc": sparse.csc_array,
    "coo": sparse.coo_matrix,
    "dia": sparse.dia_array,
}
