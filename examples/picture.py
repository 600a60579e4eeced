"""Draw one SVM twice: its primal solution in the plane, and its dual solution row by row.

Saves svm.png in the working directory; docs/images/svm.png is a copy.
"""

import matplotlib.pyplot as plt
from sklearn.datasets import make_blobs

import convexml as cm

X, y = make_blobs(40, centers=[[-1.3, -0.5], [1.3, 0.5]], random_state=2)
svm = cm.SVM(C=1).fit(X, y)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
cm.plots.boundary(svm, X, y, ax=left).set_title(f"Primal: minimum {svm.certificate_.primal:.9f}")
cm.plots.complementarity(svm, X, y, ax=right).set_title(
    f"Dual: maximum {svm.certificate_.dual:.9f}"
)
right.set_box_aspect(left.get_data_ratio())
figure.savefig("svm.png", dpi=90)
print("Saved svm.png")
