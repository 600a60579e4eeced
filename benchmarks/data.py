"""The data sets: read from `CONVEXML_DATA` or `shared/data` beside the checkout, else generated."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from convexml.arrays import Array, Matrix

FOLDER = Path(os.environ.get("CONVEXML_DATA", Path(__file__).parents[2] / "shared" / "data"))


class Source(NamedTuple):
    """A file, and the shape of its stand-in. A target with no classes is a real number."""

    file: str | None
    rows: int
    columns: int
    classes: int = 0
    density: float = 1.0


SOURCES = {
    "a9a": Source("bench/a9a.npz", 32_561, 123, 2, density=0.11),
    "california": Source("bench/california.npz", 20_433, 8),
    "digits": Source("course/ex4digits.npz", 5_000, 400, 10),
    "fashion": Source("bench/fashion.npz", 10_000, 784, 10),
    "letter": Source("bench/letter.npz", 20_000, 16, 26),
    "rt_polarity": Source("bench/rt_polarity.npz", 10_662, 18_330, 2, density=0.001),
    "spambase": Source("bench/spambase.npz", 4_601, 57, 2),
    "generated-20": Source(None, 1_000_000, 20),
    "generated-50": Source(None, 20_000, 50),
    "generated-200": Source(None, 50_000, 200),
}


def is_read(name: str) -> bool:
    """Tell whether the real data set is at hand."""
    file = SOURCES[name].file
    return file is not None and (FOLDER / file).exists()


@lru_cache(maxsize=2)
def load(name: str, rows: int) -> tuple[Matrix, Array]:
    """Return that many rows of a data set, unscaled."""
    source = SOURCES[name]
    if not is_read(name):
        return _generated(source._replace(rows=rows))
    with np.load(FOLDER / str(source.file)) as file:
        if "X" in file:
            X = file["X"]
        else:
            X = sp.csr_matrix((file["data"], file["indices"], file["indptr"]), file["shape"])
        chosen = np.random.default_rng(0).permutation(source.rows)[:rows]
        return X[chosen].astype(float), file["y"][chosen].astype(float)


def _generated(source: Source) -> tuple[Matrix, Array]:
    """Return correlated columns of mixed scales, or sparse 0/1 ones, and a noisy, curved target."""
    _, m, n, classes, density = source
    random = np.random.default_rng(0)
    W = random.normal(size=(n, max(classes, 1))) / np.sqrt(n * density)
    X: Any
    if density < 1:
        X = sp.csr_matrix(sp.random_array((m, n), density=density, rng=random) > 0, dtype=float)
        scores = X @ W
    else:
        mixing = np.eye(n) + random.normal(size=(n, n)) / np.sqrt(2 * n)
        units = 10 ** random.uniform(-1, 2, n)
        latent = random.standard_normal((m, n))
        scores = latent @ W + np.sin(latent[:, :1] * latent[:, 1:2])
        X = (latent @ mixing + 1) * units
    scores = scores + random.normal(scale=0.3, size=scores.shape)
    return X, scores.argmax(axis=1).astype(float) if classes else scores[:, 0]
