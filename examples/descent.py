"""Watch descent close the duality gap of logistic regression, then compare every solver."""

from sklearn.datasets import load_breast_cancer

import convexml as cm

X, y = load_breast_cancer(return_X_y=True)
X = cm.FeatureScaler().fit_transform(X[:, :2])

history = cm.LogisticRegression(solver="gd", learning_rate=5).fit(X, y).history_
for k, primal, dual in zip(history["iteration"], history["primal"], history["dual"], strict=True):
    if k % 10 == 0:
        print(f"iteration {k:2}: {dual:9.5f} ≤ the minimum ≤ {primal:9.5f}")

print(f"\n{cm.cross_check(cm.LogisticRegression(random_state=0), X, y)}")
