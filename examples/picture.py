"""Draw one SVM twice: its primal solution in the plane, and its dual solution row by row.

Saves svm.png in the working directory. The README shows it.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import make_blobs

import convexml as cm

X, y = make_blobs(50, centers=[[-1.5, -0.5], [1.5, 0.5]], random_state=2)
svm = cm.SVM(C=1).fit(X, y)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
cm.plots.boundary(svm, X, y, ax=left).set_title(f"Primal: minimum {svm.certificate_.primal:.9f}")
cm.plots.complementarity(svm, X, y, ax=right).set_title(
    f"Dual: maximum {svm.certificate_.dual:.9f}"
)
figure.savefig("svm.png", dpi=90)
