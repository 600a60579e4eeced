"""Write the ν-SVM as a function, print its dual, and fit it with a Gaussian kernel."""

import cvxpy as cp
from sklearn.datasets import make_moons

import convexml as cm


@cm.classifier
def NuSVM(X, y, w, b, nu=0.5):
    rho = cp.Variable(name="rho", nonneg=True)
    violations = cp.pos(rho - cp.multiply(y, X @ w + b))
    return cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 - nu * rho + cp.mean(violations)))


X, y = make_moons(100, noise=0.2, random_state=0)
print(cm.dualize(NuSVM(nu=0.3).primal(X, y)))
model = NuSVM(nu=0.3, kernel=cm.Gaussian(0.5)).fit(X, y)
print(f"\n{model.certificate_}\n\n{model.score(X, y):.0%} of the rows are classified right")
