"""Fit an SVM to real data, read its primal and its dual, and see the two optima meet."""

from sklearn.datasets import load_breast_cancer

import convexml as cm

X, y = load_breast_cancer(return_X_y=True)  # 569 tumours from the Wisconsin diagnostic study
X = cm.FeatureScaler().fit_transform(X)

svm = cm.SVM(C=1.0, solver="osqp").fit(X, y)
primal, dual = svm.primal(X, y), svm.dual(X, y)

print(f"The primal\n{cm.show(primal)}\n")
print(f"The dual\n{cm.show(dual)}\n")
print(f"{svm.certificate_}\n")

print("Each program, solved on its own")
print(f"  minimum of the primal  {cm.solve(primal).primal:.9f}")
print(f"  maximum of the dual    {cm.solve(dual).primal:.9f}")
print(
    f"{svm.support_.size} support vectors; {svm.score(X, y):.1%} of the rows are classified right"
)
