"""The public strategies reach what they promise."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import Phase, find, settings

from convexml.testing import regression_data

KINDS = {
    "repeated rows": lambda X, s: len(np.unique(X, axis=0)) < len(X) and X.std(axis=0).all(),
    "constant column": lambda X, s: len(X) > 9 and X.std() and not np.ptp(X, axis=0).all(),
    "dependent columns": lambda X, s: len(X) > 9 and np.linalg.matrix_rank(X) < X.shape[1],
    "wide": lambda X, s: X.shape[1] > len(X),
    "mixed scales": lambda X, s: X.std(axis=0).max() > 1e3 * X.std(axis=0).min() > 0,
    "offset": lambda X, s: abs(X[0, 0]) > 1e6 * X[:, 0].std() > 0,
    "zero weight": lambda X, s: not s.all(),
}


@pytest.mark.parametrize("kind", KINDS)
def test_the_data_reach(kind):
    search = settings(max_examples=1000, phases=[Phase.generate], derandomize=True)
    find(regression_data(), lambda data: KINDS[kind](data.X, data.sample_weight), settings=search)


def test_convexml_itself_does_not_import_hypothesis():
    code = "import sys, convexml; assert 'hypothesis' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
