"""The sigmoid network as a scikit-learn classifier."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.special import expit, log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from convexml.arrays import Array, Matrix
from convexml.estimators.atomic import atomic_fit
from convexml.estimators.sample import row_weights
from convexml.estimators.settings import NON_NEGATIVE, POSITIVE, SHARED, Rule, one_of, require
from convexml.estimators.targets import complete_target
from convexml.network import backpropagation
from convexml.network.objective import Objective
from convexml.network.training import Plan, Run, descend, lbfgs
from convexml.pickling import PickledByPublicName
from convexml.threads import own_threads

MAX_ITER = 5000


def _is_count(value: Any) -> bool:
    return value is not None and SHARED["max_iter"][0](value)


_RULES: dict[str, Rule] = {
    "hidden": (
        lambda value: all(map(_is_count, np.array(value, dtype=object, ndmin=1))),
        "a tuple of whole numbers above 0, such as (25,)",
    ),
    "lam": NON_NEGATIVE,
    "solver": one_of(["lbfgs", "gd", "sgd"]),
    "epsilon": SHARED["learning_rate"],
    "batch_size": (_is_count, "a whole number above 0"),
    "tol": POSITIVE,
    "learning_rate": SHARED["learning_rate"],
    "max_iter": SHARED["max_iter"],
}


class NeuralNetwork(PickledByPublicName, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A network of sigmoid layers, trained by backpropagation.

    With a⁽¹⁾ = x, a⁽ˡ⁺¹⁾ = σ(Θ⁽ˡ⁾[1; a⁽ˡ⁾]) and h the last layer, it minimizes

        J = −(1/m) Σᵢ Σₖ [yₖ log hₖ + (1 − yₖ) log(1 − hₖ)] + (λ/2m) Σ Θ²,

    where the last sum leaves out the biases. Two classes have one output, and K classes have K.
    J is not convex: a fit ends near a stationary point that depends on the start, so there is a
    gradient norm and no certificate. The solvers work on the weights of centred and scaled inputs,
    which changes their path and not J; `epsilon`, `learning_rate` and `tol` refer to those weights.

    Parameters
    ----------
    hidden : sequence of int, default (25,)
        The number of units in each hidden layer. With none, this is logistic regression. A network
        of more than 20 million weights is refused.
    lam : float, default 1.0
        λ ≥ 0.
    solver : {"lbfgs", "gd", "sgd"}, default "lbfgs"
        L-BFGS, batch descent or stochastic descent. From 2,000 rows up, L-BFGS takes one pass of
        stochastic descent as its first iteration, which does the work of about eight of its own.
    epsilon : float, optional
        The start is uniform in [−ε, ε]. By default each layer has ε = 2√(6/(inputs + units)).
    learning_rate : float, optional
        The first rate of descent, by default 1. A pass over the rows that does not lower J is
        undone and the rate is halved, so no rate diverges.
    batch_size : int, default 64
        The rows in a stochastic step. It doubles whenever a pass is undone.
    tol : float, default 1e-4
        The fit ends when no partial derivative of J is larger.
    max_iter : int, optional
        The most iterations, or passes of descent: 5,000 by default. A fit that ends short of `tol`
        gives a `ConvergenceWarning`.
    random_state : int or RandomState, optional
        Seeds the start and the shuffling.

    Attributes
    ----------
    weights_ : list of arrays of shape (units, 1 + inputs)
        Each Θ⁽ˡ⁾, with the bias in column 0. Assign to it to use weights from elsewhere.
    gradient_norm_ : float
        The Euclidean norm of ∂J/∂Θ where the fit ended.
    history_ : array of shape (n_iter_,)
        J after each iteration.
    classes_, n_iter_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "differ", "differ", "same"]
    >>> xor = NeuralNetwork(hidden=(4,), lam=0.001, random_state=0).fit(X, y)
    >>> xor.predict(X).tolist()
    ['same', 'differ', 'differ', 'same']
    >>> [theta.shape for theta in xor.weights_]
    [(4, 3), (1, 5)]
    """

    def __init__(
        self,
        hidden: Sequence[int] = (25,),
        lam: float = 1.0,
        *,
        solver: str = "lbfgs",
        epsilon: float | None = None,
        learning_rate: float | None = None,
        batch_size: int = 64,
        tol: float = 1e-4,
        max_iter: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.hidden = hidden
        self.lam = lam
        self.solver = solver
        self.epsilon = epsilon
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    @atomic_fit
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Minimize J from a random start. A row of weight s counts as s rows."""
        self._check_parameters()
        X, y, s = self._validated(X, y, sample_weight, reset=True)
        self.classes_ = np.unique(y)
        if self.classes_.size < 2:
            raise ValueError(f"y has one class, {y[0]}; a classifier needs at least two.")
        Y = _targets(y, self.classes_)
        with own_threads():
            J = Objective(np.ravel(self.hidden).astype(int).tolist(), X, Y, s, self.lam)
            v, gradient, history = self._minimize(J)
        self.weights_, self.history_, self.n_iter_ = J.weights(v), np.array(history), len(history)
        self.gradient_norm_ = J.gradient_norm(gradient)
        if not (largest := np.abs(gradient).max()) <= self.tol:
            warnings.warn(
                f"After {self.n_iter_} iterations J still has a partial derivative of "
                f"{largest:.1e}, above tol={self.tol:g}. Raise max_iter, lam or tol.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return self

    def _minimize(self, J: Objective) -> Run:
        random = check_random_state(self.random_state)
        solver = lbfgs if self.solver == "lbfgs" else descend
        size = J.rows if self.solver == "gd" else self.batch_size
        rate, max_iter = self.learning_rate or 1.0, self.max_iter or MAX_ITER
        return solver(
            J, J.start(self.epsilon, random), Plan(rate, size, random, self.tol, max_iter)
        )

    def cost(self, X: Any, y: Any, sample_weight: Any = None, *, penalized: bool = True) -> float:
        """Return J on these rows at the present `weights_`; if not `penalized`, with λ = 0."""
        X, Y, s = self._examples(X, y, sample_weight)
        weights, m = self._weights(X), s.sum()
        z = backpropagation.forward(weights, X)[1]
        return backpropagation.cost(weights, z, Y, s / m, self.lam / m if penalized else 0.0)

    def gradient(self, X: Any, y: Any, sample_weight: Any = None) -> list[Array]:
        """Return ∂J/∂Θ⁽ˡ⁾ for each layer at the present `weights_`, by backpropagation."""
        X, Y, s = self._examples(X, y, sample_weight)
        m = s.sum()
        return backpropagation.cost_and_gradient(self._weights(X), X, Y, s / m, self.lam / m)[1]

    def decision_function(self, X: Any) -> Array:
        """Return the last layer's z, of shape (m,) for two classes and (m, K) for more."""
        check_is_fitted(self, "weights_")
        X = validate_data(self, X, reset=False, accept_sparse="csr", dtype=np.float64)
        z = backpropagation.forward(self._weights(X), X)[1]
        return z[:, 0] if z.shape[1] == 1 else z

    def predict_proba(self, X: Any) -> Array:
        """Return (1 − h, h) for two classes; for more, the outputs hₖ divided by their sum."""
        z = self.decision_function(X)
        return np.asarray(expit(np.c_[-z, z]) if z.ndim == 1 else softmax(log_expit(z), axis=1))

    def predict(self, X: Any) -> Array:
        """Return the class with the largest output."""
        check_is_fitted(self, "classes_")
        z = self.decision_function(X)
        return np.asarray(self.classes_[(z > 0).astype(int) if z.ndim == 1 else z.argmax(axis=1)])

    def _validated(self, X: Any, y: Any, weight: Any, reset: bool) -> tuple[Matrix, Array, Array]:
        """Return the rows of positive weight, their labels and their weights."""
        y = complete_target(y)
        X, y = validate_data(self, X, y, reset=reset, accept_sparse="csr", dtype=np.float64)
        check_classification_targets(y)
        if (s := row_weights(weight, y.size)) is None:
            s = np.ones(y.size)
        return (X, y, s) if s.all() else (X[s > 0], y[s > 0], s[s > 0])

    def _examples(self, X: Any, y: Any, weight: Any) -> tuple[Matrix, Array, Array]:
        """Return X, Y and s for the present weights. Without a fit, y gives the classes."""
        check_is_fitted(self, "weights_")
        self._check_parameters()
        X, y, s = self._validated(X, y, weight, reset=False)
        Y = _targets(y, getattr(self, "classes_", np.unique(y)))
        if Y.shape[1] != (outputs := len(self.weights_[-1])):
            raise ValueError(f"weights_ has {outputs} outputs, and the classes need {Y.shape[1]}.")
        return X, Y, s

    def _weights(self, X: Matrix) -> list[Array]:
        """Return `weights_`, which the user may have assigned, once it is known to fit X."""
        weights = [np.asarray(theta, dtype=np.float64) for theta in self.weights_]
        inputs = X.shape[1]
        for layer, theta in enumerate(weights):
            if theta.shape[1:] != (1 + inputs,) or not np.isfinite(theta).all():
                raise ValueError(
                    f"weights_[{layer}] must be a finite matrix with {1 + inputs} columns: the "
                    f"bias, then one for each input. It has shape {theta.shape}."
                )
            inputs = len(theta)
        return weights

    def _check_parameters(self) -> None:
        for name, rule in _RULES.items():
            require(self, name, rule)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _targets(y: Array, classes: Array) -> Array:
    """Return the 0/1 target of each output: one column for two classes, else one for each."""
    Y = y[:, None] == np.asarray(classes)
    if not (known := Y.any(axis=1)).all():
        raise ValueError(f"y has the label {y[~known][0]}, which is not among {classes}.")
    return np.asarray(Y[:, 1:] if len(classes) == 2 else Y, dtype=np.float64)
