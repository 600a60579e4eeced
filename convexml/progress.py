"""The progress bar of a long fit."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm


@contextmanager
def progress(
    name: str, verbose: bool, total: int | None = None, measure: str = "gap"
) -> Iterator[Callable[[int, float], None]]:
    """Yield `report(iteration, value)`, which moves a bar on stderr if `verbose`."""
    if not verbose:
        yield lambda iteration, value: None
        return
    with tqdm(desc=name, total=total) as bar:

        def report(iteration: int, value: float) -> None:
            bar.set_postfix_str(f"{measure} {value:.1e}", refresh=False)
            bar.update(iteration - bar.n)

        yield report
