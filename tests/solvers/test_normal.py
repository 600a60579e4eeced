"""Least squares is as accurate as float64 allows, at every size and in every layout."""

import json

import mpmath
import numpy as np
import pytest
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

import convexml as cm
from tests.support.data import data_file

# Repeating every row leaves least squares alone, and takes it through each kind of pass.
ROWS = [1, 300, 4000, 30_000]
LAYOUTS = [np.ascontiguousarray, np.asfortranarray, sp.csr_array]


def tiled(X, y, rows):
    copies = -(-rows // len(y))
    return np.tile(X, (copies, 1)), np.tile(y, copies)


def digits(model, exact):
    found = np.append(model.intercept_, model.coef_)[-len(exact) :]
    return -np.log10(max(abs(found / np.array(exact, dtype=float) - 1).max(), 1e-16))


def exact_fit(X, y, s=None, lam=0):
    """Return (b, w) from the normal equation in 120 digits."""
    with mpmath.workdps(120):
        A = mpmath.matrix(np.column_stack([np.ones(len(y)), X]).tolist())
        weighted = A.T if s is None else A.T * mpmath.diag(s.tolist())
        penalty = mpmath.diag([0] + [lam] * X.shape[1])
        theta = mpmath.lu_solve(weighted * A + penalty, weighted * mpmath.matrix(y.tolist()))
        return np.array([float(entry) for entry in theta])


@pytest.mark.parametrize("rows", ROWS)
@pytest.mark.parametrize("name", ["Norris", "Pontius", "NoInt1", "Longley", "Wampler1", "Wampler3"])
def test_nist(name, rows):
    record = json.loads(data_file("nist/certified.json").read_text())["sets"][name]
    table = np.loadtxt(data_file(f"nist/{name}.csv"), delimiter=",", skiprows=1)
    X = np.hstack([table[:, 1:] ** k for k in range(1, record["degree"] + 1)])
    model = cm.LeastSquares(fit_intercept=record["intercept"]).fit(*tiled(X, table[:, 0], rows))
    assert model.certificate_.optimal
    assert digits(model, record["coefficients"]) >= record["digits"]["exact_float64_design"] - 1


@pytest.mark.parametrize(
    ("low", "high", "degree", "noise"),
    [(-9, -3, 10, 3e-3), (0, 20, 5, 1e6), (0, 1, 13, 0.1), (1990, 2020, 4, 1), (1, 2, 3, 1e-9)],
)
def test_polynomials_keep_their_digits(low, high, degree, noise):
    rng = np.random.default_rng(degree)
    x = rng.uniform(low, high, 60)
    X, y = x[:, None] ** np.arange(1, degree + 1), np.sin(x) + noise * rng.normal(size=60)
    exact = exact_fit(X, y)
    for rows in ROWS:
        for layout in LAYOUTS:
            many, target = tiled(X, y, rows)
            model = cm.LeastSquares().fit(layout(many), target)
            assert digits(model, exact) >= 13.5, (rows, layout)
            assert model.certificate_.optimal, (rows, layout)


@pytest.mark.parametrize("lam", [0, 0.5])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_weights_offsets_and_mixed_scales(layout, lam):
    rng = np.random.default_rng(0)
    Z, s = rng.normal(size=(50, 5)), rng.uniform(0.01, 9, 50)
    X, y = Z * [1e-9, 1, 1e9, 1, 1] + [0, 0, 0, 1e9, 50], Z.sum(axis=1) + rng.normal(size=50)
    many, target = tiled(X, y, 50 * 512)
    model = cm.Ridge(lam).fit(layout(many), target, np.tile(s, 512) / 512)
    assert digits(model, exact_fit(X, y, s, lam)) >= 12
    assert model.certificate_.optimal


@pytest.mark.parametrize("rows", [300, 20_000])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_dependent_columns_give_the_least_norm(layout, rows):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(rows, 1))
    hot = [np.eye(k)[rng.integers(k, size=rows)] for k in (9, 14)]
    X = np.hstack([*hot, x, 3 * x, 0 * x])
    y = X @ rng.normal(size=X.shape[1]) + rng.normal(size=rows)
    model = cm.LeastSquares().fit(layout(X), y)
    least = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), rcond=1e-10)[0]
    assert model.coef_ == pytest.approx(least, abs=1e-11)
    assert model.certificate_.optimal


@pytest.mark.parametrize("distance", [1e-6, 1e-9, 1e-11])
def test_a_nearly_dependent_column_is_kept(distance):
    rng = np.random.default_rng(2)
    X, y = rng.normal(size=(40, 3)), rng.normal(size=40)
    X[:, 2] = X[:, 0] + distance * X[:, 2]
    model = cm.LeastSquares().fit(*tiled(X, y, 30_000))
    assert digits(model, exact_fit(X, y)) >= 13


def test_threads_change_no_bit():
    rng = np.random.default_rng(3)
    X, y = rng.normal(size=(60_000, 40)), rng.normal(size=60_000)
    fits = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            fits.append(cm.Ridge().fit(X, y).coef_)
    assert np.array_equal(*fits)
