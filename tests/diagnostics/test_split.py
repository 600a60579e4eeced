import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

from convexml.diagnostics import split
from tests.support.containers import CONTAINERS

X, y = np.arange(100.0).reshape(50, 2), np.arange(50) % 2


@given(st.lists(st.integers(0, 12), min_size=3, max_size=60), st.integers(0, 99))
def test_the_parts_share_out_the_rows_whatever_the_targets(targets, seed):
    m = len(targets)
    parts = split(np.arange(m), targets, seed, sample_weight=np.arange(m) + 1)
    assert sorted(np.concatenate([rows for rows, _, _ in parts])) == list(range(m))
    assert [len(rows) for rows, _, _ in parts[1:]] == [round(m / 5)] * 2
    for rows, labels, s in parts:
        assert labels == [targets[row] for row in rows]
        assert_array_equal(s, rows + 1)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("names", [["a", "b", "c"], [1.0, 2.0, 3.0]])
def test_a_rare_class_is_in_proportion_even_beside_a_single_row(names, seed):
    labels = np.repeat(names, [94, 5, 1])
    assert [np.sum(part == names[1]) for _, part in split(labels, labels, seed)] == [3, 1, 1]


def test_distinct_targets_are_shuffled_by_the_seed():
    first, again, other = (split(X, X[:, 0].astype(int), seed)[2][1] for seed in (0, 0, 1))
    assert_array_equal(first, again)
    assert set(first) != set(other)


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_rows(container):
    rows = split(CONTAINERS[container](X[:20]), y[:20], 0)[0][0]
    dense = rows.toarray() if sparse.issparse(rows) else np.array(rows)
    assert_array_equal(dense, split(X[:20], y[:20], 0)[0][0])


@pytest.mark.parametrize(
    "labels", [y[:, None], pl.Series(y), pd.Series(y, 99 - np.arange(50), "Int8")]
)
def test_every_container_of_targets_gives_the_same_rows(labels):
    assert_array_equal(split(X, labels, 0)[0][0], split(X, y, 0)[0][0])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ((X[:2], y[:2]), "3 rows"),
        ((X, y[1:]), "inconsistent"),
        ((X, y * np.nan), "NaN"),
        ((X, X), "one target"),
    ],
)
def test_bad_input_is_refused(data, message):
    with pytest.raises(ValueError, match=message):
        split(*data)
