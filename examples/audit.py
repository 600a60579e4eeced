"""Ask whether a model that scikit-learn fitted is really at its optimum."""

from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import convexml as cm

X, y = load_breast_cancer(return_X_y=True)
X = scale(X)
default = cm.certify(SVC().fit(X, y), X, y)
tight = cm.certify(SVC(tol=1e-9).fit(X, y), X, y)
print(f"SVC()\n{default}\n\nSVC(tol=1e-9)\n{tight}")
