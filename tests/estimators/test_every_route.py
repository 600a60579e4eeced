"""What holds on every route: any container, any thread or process, Ctrl-C, and true kernels."""

import os
import pickle
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from threading import Event

import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_info

import convexml as cm
from tests.support.containers import CONTAINERS
from tests.support.models import Hinge, noisy, scores
from tests.support.tour import TOUR, stop

ROOT = Path(__file__).parents[2]
HOLDERS = {name: hold for name, hold in CONTAINERS.items() if name != "dia"} | {
    "bsr": sparse.bsr_array,
    "dok": sparse.dok_array,
    "lil": sparse.lil_matrix,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "big-endian": lambda X: X.astype(">f8"),
    "read-only csr": lambda X: frozen(sparse.csr_array(X), np.int32),
    "64-bit csr": lambda X: frozen(sparse.csr_array(X), np.int64),
}


def frozen(X, index):
    X.indices, X.indptr = X.indices.astype(index), X.indptr.astype(index)
    for part in (X.data, X.indices, X.indptr):
        part.flags.writeable = False
    return X


def fitted_scores(name):
    model, X, y = stop(name)
    return scores(model.fit(X, y), X)


@pytest.mark.parametrize("name", TOUR)
def test_every_container_gives_the_clean_result(name):
    (model, X, y), expected = stop(name), fitted_scores(name)
    weights = CONTAINERS["read_only"](np.ones(y.size))
    for kind, hold in HOLDERS.items():
        held = hold(X)
        model.fit(held, CONTAINERS["read_only"](1.0 * y), weights)
        for rows in (held, hold(X[:1])):
            found = scores(model, rows)
            np.testing.assert_allclose(found, expected[: found.size], atol=2e-3, err_msg=kind)


def test_fits_in_threads_equal_serial_ones():
    with ThreadPoolExecutor(4) as pool:
        for name, found in zip(TOUR, list(pool.map(fitted_scores, TOUR)), strict=True):
            np.testing.assert_array_equal(found, fitted_scores(name), err_msg=name)


def test_a_fit_that_outlasts_another_threads_gives_blas_its_threads_back():
    before, entered, may_end = threadpool_info(), Event(), Event()

    def waiting(w):
        entered.set()
        may_end.wait()
        return {"signs": w >= 0}

    def starting(w):
        later.append(pool.submit(cm.Ridge(constraints=waiting).fit, X, y))
        entered.wait()
        return {"signs": w >= 0}

    (_, X, y), later = stop("tall ridge"), []
    with ThreadPoolExecutor(1) as pool:
        try:
            cm.Ridge(constraints=starting).fit(X, y)
        finally:
            may_end.set()
    assert later[0].result().certificate_.optimal
    assert [each for each in before if each not in threadpool_info()] == []


INTERRUPTED = """
import signal
from tests.support.models import scores
from tests.support.tour import TOUR, stop

signal.signal(signal.SIGINT, signal.default_int_handler)
for name in TOUR:
    model, X, y = stop(name)
    model.fit(X, y)
    try:
        print("fitting", flush=True)
        while True:
            model.fit(X, y)
    except KeyboardInterrupt:
        print("stopped", scores(model, X).tobytes().hex(), flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="SIGINT cannot be sent to one process there")
def test_ctrl_c_leaves_the_earlier_fit_which_equals_that_of_another_process():
    command, reader, lost = [sys.executable, "-c", INTERRUPTED], ThreadPoolExecutor(1), []
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as child:
        try:
            lines = (line for line in child.stdout if line.startswith(("fitting", "stopped")))
            for name in TOUR:
                assert next(lines) == "fitting\n"
                time.sleep(0.05)  # so that the signal arrives inside a fit
                child.send_signal(signal.SIGINT)
                answer = reader.submit(next, lines)
                if not wait([answer], timeout=5).done:
                    lost.append(name)
                    child.send_signal(signal.SIGINT)
                found = np.frombuffer(bytes.fromhex(answer.result(timeout=5).split()[1]))
                np.testing.assert_array_equal(found, fitted_scores(name), err_msg=name)
        finally:
            child.kill()
    assert len(lost) <= 1  # NumPy and OSQP swallow about 2 in 1,000 between them


def test_an_install_where_numba_cannot_cache_works(tmp_path):
    """A file stands where each cache folder would go, which stops even a superuser."""
    skipped = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(Path(cm.__file__).parent, tmp_path / "convexml", ignore=skipped)
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    nowhere = str(package / "__pycache__" / "cache")
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], nowhere)
    script = """
import pickle, sys
model, X, y = pickle.load(sys.stdin.buffer)
assert model.fit(X, y).certificate_.optimal and "numba" in sys.modules
assert sys.modules["convexml"].__file__.startswith(sys.argv[1])
"""
    run = subprocess.run(
        [sys.executable, "-c", script, str(package)],
        input=pickle.dumps(stop("wide lasso")),
        cwd=tmp_path,
        env=os.environ | homes,
        capture_output=True,
    )
    assert (run.returncode, run.stdout, run.stderr) == (0, b"", b"")
    assert not list(tmp_path.rglob("*.nbi"))


KERNEL_ROUTES = [
    (cm.SVM(), 40),
    (cm.SVM(form="primal"), 40),
    (cm.SVM(solver="clarabel"), 40),
    (cm.SVM(solver="gd"), 40),
    (cm.SVM(solver="sgd", random_state=0), 40),
    (cm.SVM(loss="logistic"), 40),
    (Hinge(), 40),
    (cm.SVM(), 350),
    (cm.SVM(loss="logistic"), 200),
    (cm.SVM(loss="exponential"), 350),
]


@pytest.mark.parametrize(("model", "m"), [*KERNEL_ROUTES, (cm.HardMarginSVM(), 350)], ids=str)
def test_a_kernel_that_is_not_semidefinite_is_refused(model, m):
    X, _, y = noisy(m)
    for kernel, data in [
        ("precomputed", X @ X.T - 0.01 * np.eye(m)),
        (lambda X, Z: np.tanh(X @ Z.T), X),
    ]:
        with pytest.raises(ValueError, match="not positive semidefinite"):
            model.set_params(kernel=kernel).fit(data, y)


@pytest.mark.parametrize(("model", "m"), KERNEL_ROUTES, ids=str)
def test_a_kernel_that_is_negative_by_rounding_is_accepted(model, m):
    X, _, y = noisy(m)
    expected = scores(model.set_params(kernel=None).fit(X, y), X)
    K = np.float32(X @ X.T)
    assert np.linalg.eigvalsh(K.astype(float))[0] < -1e-8
    found = scores(model.set_params(kernel="precomputed").fit(K, y), K)
    np.testing.assert_allclose(found, expected, atol=1e-2)
