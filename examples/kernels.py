"""Compare kernels, one built from two others, and the landmark SVM, on rows that they never saw."""

from sklearn.datasets import make_moons
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import convexml as cm

X, X_new, y, y_new = train_test_split(*make_moons(200, noise=0.2, random_state=0), random_state=0)
gaussian = cm.Gaussian(sigma=0.5)
models = {
    "linear": cm.SVM(C=10),
    "cubic": cm.SVM(C=10, kernel=cm.Polynomial(3)),
    "Gaussian": cm.SVM(C=10, kernel=gaussian),
    "linear + 2 Gaussian": cm.SVM(C=10, kernel=cm.Linear() + 2 * gaussian),
    "Gaussian landmarks": make_pipeline(cm.Landmarks(gaussian), cm.SVM(C=10)),
}
for name, model in models.items():
    print(f"{name:20} {model.fit(X, y).score(X_new, y_new):.0%} right")
