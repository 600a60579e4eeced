"""A fit either succeeds or leaves the estimator as it was."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast


def atomic_fit[Method: Callable[..., Any]](fit: Method) -> Method:
    """Start `fit` with no fitted attributes, and put the earlier ones back if it raises."""

    @wraps(fit)
    def guarded(self: Any, *arguments: Any, **keywords: Any) -> Any:
        before = dict(vars(self))
        try:
            for name in [name for name in before if name.endswith("_")]:
                delattr(self, name)
            return fit(self, *arguments, **keywords)
        except BaseException:
            vars(self).clear()
            vars(self).update(before)
            raise

    return cast(Method, guarded)
