"""The contests that are not one `fit` against another's: prediction, duals, paths and descent."""

from dataclasses import replace
from functools import partial
from typing import Any

import cvxpy as cp
import numpy as np
from sklearn.base import clone
from sklearn.neural_network import MLPClassifier

import convexml as cm
from benchmarks.entrants import Entrant, Job, Score, our_fit, our_model, our_score
from benchmarks.peers import estimator
from benchmarks.tasks import Problem, coefficients, kernel_scores

_PASSES = (1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 25, 32, 40, 50, 70, 100, 200, 500)
_LAMBDAS = np.logspace(3, -3, 50)


def predicting(entrant: Entrant) -> Entrant:
    """Return an entrant that scores its training rows. Its gap is the scores' relative error."""

    def prepare(p: Problem, setting: float) -> Job:
        fit = entrant.prepare(p, setting).run()

        def judge(scores: Any) -> Score:
            beta, b = coefficients(p, fit)
            exact = kernel_scores(p, beta) + b
            return Score(abs(scores - exact).max() / abs(exact).max(), 0.0)

        return Job(lambda: fit.decision_function(p.X), judge)

    return Entrant(entrant.library, "decision_function", prepare, (1e-3,))


OUR_SGD = Entrant("convexml", "sgd", partial(our_fit, solver="sgd", random_state=0), (1e-4,))


def stochastic_peers(model: str) -> tuple[Entrant, ...]:
    """Return scikit-learn's stochastic solvers, each given the fewest passes that suffice."""

    def solver(name: str, strength: Any, **fixed: Any) -> Entrant:
        return estimator(
            f"sklearn.linear_model:{name}",
            lambda p, passes: strength(p) | {"max_iter": passes, "random_state": 0},
            _PASSES,
            first=_PASSES.index(10),
            **fixed,
        )

    loss = "log_loss" if model == "logistic" else "hinge"
    plain = solver("SGDClassifier", lambda p: {"alpha": p.lam / p.weight}, loss=loss, tol=None)
    reduced = [
        solver("LogisticRegression", lambda p: {"alpha": p.lam}, solver=name, tol=0)
        for name in ("saga", "sag")
    ]
    return (*reduced, plain) if model == "logistic" else (plain,)


def _solving(p: Problem, _: float) -> Job:
    program = our_model(p).primal(p.X, p.y)
    fresh = partial(cp.Problem, program.objective, program.constraints)  # with nothing cached
    return Job(lambda: cm.solve(fresh()), lambda certificate: Score(certificate.primal))


def _dualizing(p: Problem, _: float) -> Job:
    """The derived dual is judged by its value at the optimal α."""
    fit = our_model(p, tol=1e-9).fit(p.X, p.y)
    program = fit.primal(p.X, p.y)

    def judge(dual: cm.Dual) -> Score:
        dual.problem.var_dict["alpha"].project_and_assign(fit.alpha_)
        return Score(our_score([p], [fit]).value, dual.problem.objective.value)

    return Job(lambda: cm.dualize(program), judge)


def _checking(p: Problem, _: float) -> Job:
    fit = our_model(p, tol=1e-9).fit(p.X, p.y)
    program = fit.primal(p.X, p.y)
    for name, value in {"w": fit.coef_[0], "b": fit.intercept_[0], "xi": fit.slack_}.items():
        program.var_dict[name].value = value
    for constraint in program.constraints:
        constraint.save_dual_value(fit.multipliers_[constraint.label])
    return Job(lambda: cm.check_kkt(program), lambda found: Score(found.primal, found.dual))


SOLVE = Entrant("convexml", "solve", _solving)
DUALIZE = Entrant("convexml", "dualize", _dualizing)
CHECK_KKT = Entrant("convexml", "check_kkt", _checking)


def _along_path(p: Problem, _: float, reuse: bool) -> Job:
    model = our_model(p)

    def run() -> list[Any]:
        if reuse:
            return cm.path(model, p.X, p.y, "lam", _LAMBDAS)
        return [clone(model).set_params(lam=lam).fit(p.X, p.y) for lam in _LAMBDAS]

    return Job(run, partial(our_score, [replace(p, lam=lam) for lam in _LAMBDAS]))


PATH = Entrant("convexml", "path", partial(_along_path, reuse=True))
SINGLE_FITS = Entrant("convexml", "50 single fits", partial(_along_path, reuse=False))


def _network(library: str, name: str, model: Any) -> Entrant:
    """Return an entrant that trains on four fifths of the rows. Its gap is the others' error."""

    def prepare(p: Problem, passes: float) -> Job:
        X, cut = p.X / np.ptp(p.X), p.y.size * 4 // 5
        network = clone(model).set_params(max_iter=passes, random_state=0)
        return Job(
            lambda: network.fit(X[:cut], p.y[:cut]),
            lambda fit: Score(1 - fit.score(X[cut:], p.y[cut:]), 0.0),
        )

    return Entrant(library, name, prepare, _PASSES)


_MLP = partial(MLPClassifier, (25,), "logistic")
OUR_NETWORK = _network("convexml", "NeuralNetwork", cm.NeuralNetwork(hidden=(25,)))
TUNED_NETWORKS = (
    _network("sklearn", "MLPClassifier adam, rate 0.03", _MLP(learning_rate_init=0.03)),
    _network("sklearn", "MLPClassifier sgd, rate 0.5", _MLP(solver="sgd", learning_rate_init=0.5)),
)
PEER_NETWORKS = (
    _network("sklearn", "MLPClassifier lbfgs", _MLP(solver="lbfgs")),
    _network("sklearn", "MLPClassifier adam", _MLP()),
)
