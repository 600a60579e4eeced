"""The training, validation and test parts of a data set."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.utils import _safe_indexing, check_array, check_random_state, indexable

from convexml.arrays import Array
from convexml.estimators.sample import row_weights
from convexml.estimators.targets import complete_target


class Part(NamedTuple):
    """Rows as the user holds them, with their targets and weights as arrays."""

    X: Any
    y: Array
    s: Array | None

    def take(self, rows: Array) -> Part:
        s = None if self.s is None else self.s[rows]
        return Part(_safe_indexing(self.X, rows), self.y[rows], s)


def as_part(given: Any, name: str) -> Part:
    """Return the `Part` that `(X, y)` or `(X, y, sample_weight)` stands for."""
    if not isinstance(given, tuple | list) or len(given) not in (2, 3) or np.isscalar(given[1]):
        raise ValueError(
            f"{name} must be a pair (X, y) or a triple (X, y, sample_weight), as `split` returns."
        )
    X, y, s = indexable(*given, None)[:3]
    complete_target(y)
    y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
    if y.shape[1:] not in ((), (1,)):
        raise ValueError(f"y must have one target for each row; it has shape {y.shape}.")
    return Part(X, y.ravel(), row_weights(s, y.size))


def split(
    X: Any, y: Any, random_state: Any = None, *, sample_weight: Any = None
) -> tuple[tuple[Any, ...], ...]:
    """Shuffle the rows into training, validation and test parts of 60%, 20% and 20%.

    Where y holds classes, each part has them in the same proportions.

    Returns
    -------
    train, validation, test : pairs (X, y)
        In the containers that were given. With `sample_weight`, triples (X, y, sample_weight),
        which every function of `convexml.diagnostics` takes in place of a pair.

    Examples
    --------
    >>> X, y = [[row] for row in range(15)], 10 * ["no"] + 5 * ["yes"]
    >>> train, validation, test = split(X, y, random_state=0)
    >>> len(train[1]), sorted(validation[1]), sorted(test[1])
    (9, ['no', 'no', 'yes'], ['no', 'no', 'yes'])
    """
    given = indexable(X, y) if sample_weight is None else indexable(X, y, sample_weight)
    labels = as_part(given, "The data").y
    if labels.size < 3:
        raise ValueError(f"Three parts need at least 3 rows; got {labels.size}.")
    random, fifth = check_random_state(random_state), round(labels.size / 5)
    train, held_out = np.arange(labels.size), []
    for _ in ("validation", "test"):
        strata = _strata(labels[train], at_most=fifth)
        train, rows = train_test_split(train, test_size=fifth, stratify=strata, random_state=random)
        held_out.append(rows)
    return tuple(tuple(_safe_indexing(a, rows) for a in given) for rows in [train, *held_out])


def _strata(y: Array, at_most: int) -> Array | None:
    """Return a code for each class, or None if there are more than the smaller part has rows.

    A value that occurs once cannot be shared out, so it joins the commonest. That puts all of a
    regression's distinct targets in one stratum.
    """
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    strata = np.where(counts[codes] > 1, codes, counts.argmax())
    return strata if np.unique(strata).size <= at_most else None
