"""Read the hard margin's dual as two convex hulls: their nearest points, or one that they share."""

import numpy as np
from sklearn.datasets import load_iris

import convexml as cm

X, species = load_iris(return_X_y=True)
for name, rows in [
    ("Setosa and versicolor", species < 2),
    ("Versicolor and virginica", species > 0),
]:
    petals, y = X[rows, 2:], species[rows] == 1
    try:
        svm = cm.HardMarginSVM().fit(petals, y)
    except cm.NotSeparableError as proof:
        print(f"{name} have no margin: both hulls hold {proof.point.round(3)}")
    else:
        p, q = (np.average(petals[own], axis=0, weights=svm.alpha_[own]) for own in (y, ~y))
        distance = np.linalg.norm(p - q)
        print(f"{name} have a margin of {svm.margin_:.6f}; their hulls are {distance:.6f} apart")
