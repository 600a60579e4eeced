"""Choose λ on validation rows, look for bias or variance, and measure a rare class's recall."""

from sklearn.datasets import load_digits

import convexml as cm
from convexml import diagnostics

pixels, digit = load_digits(return_X_y=True)
train, validation, test = diagnostics.split(pixels / 16, digit == 8, random_state=0)

grid = {"lam": [100, 10, 1, 0.1, 0.01, 0.001]}
best = diagnostics.select(cm.LogisticRegression(), grid, train, validation, test)
diagnosis = diagnostics.bias_variance(best.model, train, validation)
print(best, diagnosis, diagnostics.report(best.model, *validation), sep="\n\n")
