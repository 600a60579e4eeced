"""The peers' solvers for each model, each on the data layout that it is fastest with."""

import pkgutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from benchmarks.data import SOURCES
from benchmarks.entrants import Entrant, Job, Score
from benchmarks.tasks import Problem, Task, coefficients, objective
from convexml import programs
from convexml.arrays import Matrix, dense

Parameters = Callable[[Problem, float], dict[str, Any]]

_DECADES = tuple(10.0**-power for power in range(11))
_MANY = 1_000_000  # iterations: the tolerance or the time limit ends a run
_NARROW = 1000  # columns up to which kernel solvers are faster on a dense copy
_HARD = 1e6  # a C above every multiplier of the separable data


def _by_columns(X: Matrix) -> Matrix:
    return X.tocsc() if sp.issparse(X) else np.asfortranarray(X)


def _narrow_as_dense(X: Matrix) -> Matrix:
    return dense(X) if X.shape[1] <= _NARROW else X


def _one_vs_all(jobs: list[Job], threads: int | None) -> Job:
    """Join the binary jobs. A solver that uses one core gets a class on each."""

    def run() -> list[Any]:
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(lambda job: job.run(), jobs))

    def judge(fits: list[Any]) -> Score:
        return Score(sum(job.judge(fit).value for job, fit in zip(jobs, fits, strict=True)))

    return Job(run, judge) if len(jobs) > 1 else jobs[0]


def estimator(
    path: str,
    parameters: Parameters,
    settings: tuple[float, ...] = _DECADES[1:],
    first: int = 2,
    layout: Callable[[Matrix], Matrix] = lambda X: X,
    has_floor: bool = False,
    **fixed: Any,
) -> Entrant:
    """Return an entrant with scikit-learn's interface."""
    library = path.partition(".")[0].partition(":")[0]

    def binary(p: Problem, X: Any, setting: float) -> Job:
        model = pkgutil.resolve_name(path)(**parameters(p, setting), **fixed)
        y = (p.y > 0) * 1.0 if fixed.get("family") == "binomial" else p.y
        weights = {} if p.s is None else {"sample_weight": p.s}
        return Job(
            lambda: model.fit(X, y, **weights),
            lambda fit: Score(objective(p, *coefficients(p, fit))),
        )

    def prepare(p: Problem, setting: float) -> Job:
        X = p.given if p.task.variant == "dataframe" else layout(p.X)
        threads = cpu_count() if has_floor and library != "sklearnex" else 1
        return _one_vs_all([binary(each, X, setting) for each in p.binaries()], threads)

    name = " ".join([path.partition(":")[2], *filter(None, [fixed.get("solver")])])
    return Entrant(library, name, prepare, settings, min(first, len(settings) - 1), has_floor)


def _libsvm(p: Problem, tol: float) -> Job:
    from libsvm import svmutil

    def binary(p: Problem) -> Job:
        def judge(fit: Any) -> Score:
            rows = np.array(fit.get_sv_indices()) - 1
            beta = np.bincount(rows, np.ravel(fit.get_sv_coef()), p.y.size)
            return Score(objective(p, beta, -fit.rho[0]))

        data = svmutil.svm_problem(p.y, sp.csr_matrix(p.X))
        options = svmutil.svm_parameter(f"-q -m 2000 -c {p.task.C} -g {p.gamma} -e {tol}")
        return Job(lambda: svmutil.svm_train(data, options), judge)

    return _one_vs_all([binary(each) for each in p.binaries()], cpu_count())


def _liblinear(name: str, solver: str) -> Entrant:
    def binary(p: Problem, tol: float) -> Job:
        from liblinear import liblinearutil

        def judge(fit: Any) -> Score:
            w, b = fit.get_decfun(fit.get_labels().index(1))
            return Score(objective(p, np.array(w), b))

        data = liblinearutil.problem(p.y, sp.csr_matrix(p.X), bias=1)
        options = liblinearutil.parameter(f"-q -B 1 {solver} -c {p.task.C / p.lam} -e {tol}")
        return Job(lambda: liblinearutil.train(data, options), judge)

    def prepare(p: Problem, tol: float) -> Job:
        return _one_vs_all([binary(each, tol) for each in p.binaries()], cpu_count())

    return Entrant("liblinear", name, prepare, _DECADES[:8], 2, has_floor="-R" not in solver)


def _plain_cvxpy(p: Problem, _: float) -> Job:
    """The same program at cvxpy's defaults: OSQP, or Clarabel for the log-loss."""
    program, arguments = {
        "least-squares": (programs.least_squares, ()),
        "ridge": (programs.ridge, (p.lam,)),
        "lasso": (programs.lasso, (p.lam,)),
        "logistic": (programs.logistic_regression, (p.lam,)),
        "svm": (programs.soft_margin, (p.task.C,)),
        "hard-margin": (programs.hard_margin, ()),
    }[p.task.model]

    def run() -> tuple[Any, Any]:
        w, b = cp.Variable(p.X.shape[1], nonneg=p.task.variant == "signs"), cp.Variable()
        written = program(cp.Constant(p.X), cp.Constant(p.y), w, b, *arguments)  # type: ignore[operator]
        written.solve(solver=cp.CLARABEL if p.task.model == "logistic" else cp.OSQP)
        return w.value, b.value

    return Job(run, lambda point: Score(objective(p, *point)))


PLAIN_CVXPY = Entrant("cvxpy", "default settings", _plain_cvxpy)


def glum(task: Task) -> Entrant:
    def parameters(p: Problem, tol: float) -> dict[str, Any]:
        bounds = np.zeros(p.X.shape[1]) if task.variant == "signs" else None
        return {"alpha": p.lam / p.weight, "gradient_tol": tol, "lower_bounds": bounds}

    return estimator(
        "glum:GeneralizedLinearRegressor",
        parameters,
        layout=_by_columns,
        family="binomial" if task.model == "logistic" else "normal",
        l1_ratio=float(task.model == "lasso"),
    )


def _regressions(task: Task) -> list[Entrant]:
    def mean_form(p: Problem, tol: float) -> dict[str, Any]:
        return {"alpha": p.lam / p.weight, "tol": tol}

    if task.model == "lasso":
        lasso, layout = "sklearn.linear_model:Lasso", _by_columns
        return [
            estimator(lasso, mean_form, layout=layout, precompute=True, max_iter=_MANY),
            estimator("skglm:Lasso", mean_form, layout=layout),
            glum(task),
        ]

    def direct(library: str, model: str, parameters: Parameters) -> Entrant:
        return estimator(f"{library}.linear_model:{model}", parameters, (0,))

    # Ridge at λ = 0 is scikit-learn's fastest least squares: LinearRegression takes an SVD.
    ridge: Parameters = lambda p, _: {"alpha": p.lam}  # noqa: E731
    intel = ("Ridge", ridge) if task.model == "ridge" else ("LinearRegression", lambda p, _: {})
    return [direct("sklearnex", *intel), direct("sklearn", "Ridge", ridge), glum(task)]


def _logistic(task: Task) -> list[Entrant]:
    def solver(library: str, name: str) -> Entrant:
        path = f"{library}.linear_model:LogisticRegression"

        def parameters(p: Problem, tol: float) -> dict[str, Any]:
            return {"tol": tol} | ({"alpha": p.lam} if library == "sklearn" else {"C": 1 / p.lam})

        return estimator(path, parameters, solver=name, max_iter=_MANY)

    factoring = [solver("sklearn", "newton-cholesky"), glum(task)]
    return [
        *(factoring if SOURCES[task.data].columns <= _NARROW else []),
        solver("sklearnex", "lbfgs"),
        solver("sklearn", "newton-cg"),
        solver("sklearn", "lbfgs"),
        _liblinear("trust-region Newton", "-s 0 -R"),
    ]


def _svms(task: Task) -> list[Entrant]:
    def price(p: Problem, tol: float) -> dict[str, Any]:
        return {"C": _HARD if task.model == "hard-margin" else task.C, "tol": tol}

    def with_kernel(p: Problem, tol: float) -> dict[str, Any]:
        kernel = {"gamma": p.gamma} if task.model == "gaussian" else {"kernel": "linear"}
        return price(p, tol) | kernel | {"cache_size": 2000}

    smo = [
        estimator(f"{library}.svm:SVC", with_kernel, _DECADES[1:8], 3, _narrow_as_dense, True)
        for library in ("sklearnex", "sklearn")
    ]
    if task.model == "gaussian":
        return [*smo, Entrant("libsvm", "SMO", _libsvm, _DECADES[1:8], 3, has_floor=True)]
    if task.model == "hard-margin":
        return smo
    descent: dict[str, Any] = {"settings": _DECADES[:8], "has_floor": True, "max_iter": _MANY}
    return [
        estimator("sklearn.svm:LinearSVC", price, loss="hinge", **descent),
        estimator("rehline:plq_Ridge_Classifier", price, loss={"name": "svm"}, **descent),
        _liblinear("dual coordinate descent", "-s 3"),
        *smo,
    ]


def peers(task: Task) -> tuple[Entrant, ...]:
    """Return every solver that can state the task, the likeliest winner first."""
    if task.model == "logistic":
        found = _logistic(task)
    else:
        found = (
            _svms(task) if task.model in ("svm", "gaussian", "hard-margin") else _regressions(task)
        )
    unweighted = ("libsvm", "liblinear", "skglm") if task.variant == "weights" else ()
    return tuple(each for each in found if each.library not in unweighted)
