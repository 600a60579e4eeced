"""Every case, with its target. The limits are set so that all of them take about 20 minutes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import product

from benchmarks import features
from benchmarks.data import SOURCES
from benchmarks.entrants import OURS, Case, Entrant
from benchmarks.peers import PLAIN_CVXPY, glum, peers
from benchmarks.tasks import Model, Task, Variant

SUITES = {
    "svm": "Linear SVM",
    "logistic": "Logistic regression",
    "regression": "Least squares, ridge and lasso. From 50,000 rows the mean must reach 1.5",
    "gaussian": "Gaussian SVM",
    "predict": "Kernel prediction. The gap is the relative error of the scores",
    "one-vs-all": "One-vs-all, against the peer's binary fits. The objectives are summed",
    "rows": "Time against rows",
    "small": "Classroom sizes, against scikit-learn",
    "cvxpy": "Classroom sizes, against one plain cvxpy solve of the same program",
    "sgd": "Stochastic descent to a gap of 1e-4",
    "signs-cvxpy": "Coefficients constrained to w ≥ 0, against plain cvxpy",
    "signs-glum": "Coefficients constrained to w ≥ 0, against glum",
    "dualize": "Deriving the dual, against solving the program",
    "check-kkt": "Checking the KKT conditions, against solving the program",
    "network": "A 400-25-10 network to 90% on held-out digits. The gap is the error",
    "tuned": "The same network, against learning rates that were tuned to this data",
    "path": "50 values of λ by `path`, against a fit for each",
    "large": "Large Gaussian SVMs",
}

_VARIANTS: tuple[Variant, ...] = ("unscaled", "weights", "dataframe")
_REGRESSIONS: tuple[Model, ...] = ("least-squares", "ridge", "lasso")
_ESTIMATORS: tuple[Model, ...] = (*_REGRESSIONS, "logistic", "svm", "hard-margin")
_SIZES = (100, 300, 1000, 3000, 10_000, 30_000, 100_000, 300_000, 1_000_000)


def _task(model: Model, data: str, variant: Variant = "", C: float = 1.0) -> Task:
    return Task(model, data, SOURCES[data].rows, variant, C)


def _fit(suite: str, task: Task, target: float | None = None, limit: float = 1.5) -> Case:
    return Case(suite, task, OURS, peers(task), target, limit)


def _leading(case: Case, count: int) -> Case:
    """Keep the likeliest winners, where the others would only use up their time limits."""
    return replace(case, peers=tuple(each for each in case.peers if each.is_installed)[:count])


def _linear_models() -> Iterator[Case]:
    targets: list[tuple[Model, float, float]] = [("svm", 5, 1.5), ("logistic", 2, 2)]
    for model, dense, sparse in targets:
        yield from (_fit(model, _task(model, data), dense) for data in ("spambase", "letter"))
        yield from (_fit(model, _task(model, "spambase", each), dense) for each in _VARIANTS)
        yield _leading(_fit(model, _task(model, "fashion"), dense, limit=15), 3)
        yield from (_fit(model, _task(model, data), sparse) for data in ("a9a", "rt_polarity"))
    for model in _REGRESSIONS:
        yield from (_fit("regression", _task(model, data)) for data in ("california", "fashion"))
        yield _fit("regression", _task(model, "generated-200"), 1)
        yield _fit("regression", _task(model, "generated-20").at_most(300_000), 1)
    for variant in _VARIANTS:
        yield _fit("regression", _task("ridge", "generated-20", variant).at_most(100_000), 1)


def _kernel_models() -> Iterator[Case]:
    for C in (1, 100):
        yield _fit("gaussian", _task("gaussian", "spambase", C=C), 5)
        yield _leading(_fit("gaussian", _task("gaussian", "letter", C=C), 5, limit=6), 2)
        yield _leading(_fit("gaussian", _task("gaussian", "fashion", C=C), 2, limit=6), 1)
    yield from (_fit("gaussian", _task("gaussian", "spambase", each), 5) for each in _VARIANTS)
    yield _leading(_fit("gaussian", _task("gaussian", "a9a"), 2, limit=12), 1)
    for data in ("spambase", "letter", "fashion"):
        case = _leading(_fit("predict", _task("gaussian", data), 1.5, limit=10), 1)
        rivals = tuple(map(features.predicting, case.peers))
        yield replace(case, ours=features.predicting(OURS), peers=rivals)
    yield _leading(_fit("large", _task("gaussian", "generated-20").at_most(100_000), 5, 45), 1)
    yield _leading(_fit("large", _task("gaussian", "a9a", C=100), limit=60), 1)


def _one_vs_all() -> Iterator[Case]:
    contests: list[tuple[Model, str, float, int]] = [
        ("logistic", "letter", 2, 6),
        ("logistic", "fashion", 25, 1),
        ("svm", "letter", 4, 2),
        ("svm", "fashion", 60, 1),
        ("gaussian", "letter", 8, 1),
        ("gaussian", "fashion", 15, 1),
    ]
    for model, data, limit, count in contests:
        yield _leading(_fit("one-vs-all", _task(model, data, "one-vs-all"), 3, limit), count)


def _sizes() -> Iterator[Case]:
    swept: tuple[Model, ...] = ("ridge", "logistic", "svm", "gaussian")
    for model, rows in product(swept, _SIZES):
        case = _fit("rows", Task(model, "generated-20", rows), limit=1.5 if rows < 10**5 else 3)
        if model != "gaussian" or rows <= 10_000:
            yield case if rows <= 3000 else _leading(case, 3)
    for model, rows in product(_ESTIMATORS, (100, 1000, 5000)):
        task = Task(model, "generated-20", rows)
        own = tuple(each for each in peers(task) if each.library == "sklearn")
        yield Case("small", task, OURS, own, limit=0.5)
        yield Case("cvxpy", task, OURS, (PLAIN_CVXPY,), 1 / 3 if rows == 100 else None)


def _features() -> Iterator[Case]:
    def duel(suite: str, task: Task, ours: Entrant, peer: Entrant, target: float) -> Case:
        return Case(suite, task, ours, (peer,), target, limit=6)

    descending: tuple[Model, ...] = ("logistic", "svm")
    for model in descending:
        rivals = features.stochastic_peers(model)
        yield Case("sgd", _task(model, "a9a"), features.OUR_SGD, rivals, 2, 2, accuracy=1e-4)
    for task in (_task("ridge", "california", "signs"), _task("logistic", "a9a", "signs")):
        yield duel("signs-cvxpy", task, OURS, PLAIN_CVXPY, 10)
        yield duel("signs-glum", task, OURS, glum(task), 1)
    svm = _task("svm", "generated-50")
    yield duel("dualize", svm, features.DUALIZE, features.SOLVE, 20)
    yield duel("check-kkt", svm, features.CHECK_KKT, features.SOLVE, 4)
    digits = _task("network", "digits")
    for suite, rivals in ("network", features.PEER_NETWORKS), ("tuned", features.TUNED_NETWORKS):
        yield Case(suite, digits, features.OUR_NETWORK, rivals, 2, accuracy=0.1)
    for data in ("california", "generated-50"):
        yield duel("path", _task("ridge", data), features.PATH, features.SINGLE_FITS, 5)
    yield duel("path", _task("logistic", "letter"), features.PATH, features.SINGLE_FITS, 2)


@cache
def cases() -> dict[str, Case]:
    """Return every case by name, in the order of the suites."""
    found = [*_linear_models(), *_kernel_models(), *_one_vs_all(), *_sizes(), *_features()]
    return {case.name: case for case in sorted(found, key=lambda c: list(SUITES).index(c.suite))}
