"""Constrain logistic regression by column name inside a grid search, and read what that costs.

The risk of diabetes progressing must not fall with cholesterol (s1), must rise with body mass at
least as fast as with blood pressure, and must have almost no covariance with sex. The scaler
centres each fold, so that covariance is the mean of sex × score. `set_output` makes it keep the
columns' names, and needs pandas.
"""

import cvxpy as cp
from sklearn.datasets import load_diabetes
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import convexml as cm


def rules(X, w, column):
    covariance = X[:, column["sex"]] @ X @ w / X.shape[0]
    sign, order = w[column["s1"]] >= 0, w[column["bmi"]] >= w[column["bp"]]
    return {"sign": sign, "order": order, "fair": cp.abs(covariance) <= 0.01}


X, y = load_diabetes(return_X_y=True, as_frame=True)
steps = cm.FeatureScaler().set_output(transform="pandas"), cm.LogisticRegression(constraints=rules)
search = GridSearchCV(make_pipeline(*steps), {"logisticregression__lam": [0.1, 1, 10]})
search.fit(X, y > 140)
print(search.best_params_, cm.constraint_costs(search.best_estimator_, X, y > 140), sep="\n")
