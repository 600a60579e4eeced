"""What the diagnostics share: jobs run on joblib under a progress bar, and results that print."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from sklearn.utils.parallel import Parallel
from tqdm import tqdm

from convexml.pickling import PickledByPublicName
from convexml.tables import PrintsAsTables

QUIET_SECONDS = 2.0
"""A search that ends sooner shows no progress bar."""


def run(jobs: Sequence[Any], n_jobs: int | None, description: str) -> Iterable[Any]:
    """Yield the results of `delayed` calls in order, from joblib's present backend."""
    with tqdm(desc=description, total=len(jobs), delay=QUIET_SECONDS, leave=False) as bar:
        for result in Parallel(n_jobs, return_as="generator")(jobs):
            bar.update()
            yield result


class Result(PrintsAsTables, PickledByPublicName):
    """A record that prints as tables, and is pickled as a class of `convexml.diagnostics`."""

    _public_module: ClassVar[str] = "convexml.diagnostics"


def figure(value: float) -> str:
    """Return a cost or a score as a table shows it."""
    return f"{value:.5g}"
