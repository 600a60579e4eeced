"""Times convexml against its peers, and writes a table and a plot."""

import argparse
import sys
import time
from contextlib import closing
from pathlib import Path

from benchmarks import report
from benchmarks.entrants import Case
from benchmarks.race import race
from benchmarks.suites import SUITES, cases
from benchmarks.workers import Workers


def matches(case: Case, wanted: str) -> bool:
    """A suite's name selects that suite. Otherwise each word must be a word of the case's name."""
    if wanted in SUITES:
        return case.suite == wanted
    return set(wanted.split()) <= {*case.name.split(), str(case.task.rows)}


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, epilog=f"Suites: {', '.join(SUITES)}."
    )
    add = parser.add_argument
    add("filters", nargs="*", help='suites, or words of cases, as in "gaussian: letter C=100"')
    add("--out", type=Path, default=Path("build/benchmarks"), help="default: %(default)s")
    add("--rows", type=int, default=sys.maxsize, help="use at most this many rows")
    add("--peers", nargs="*", metavar="LIBRARY", help="only these peers; with no names, none")
    add("--list", action="store_true", help="name the cases, and run none")
    add("--table", action="store_true", help="rebuild the table from saved results, and run none")
    add("--verbose", action="store_true", help="print every run of every peer")
    options = parser.parse_args(arguments)
    chosen = [c for c in cases().values() if any(matches(c, f) for f in options.filters or [""])]
    if not chosen:
        parser.error("No case matches. --list names them all.")
    if options.list:
        print("\n".join(case.name for case in chosen))
        return
    start = time.perf_counter()
    with closing(Workers()) as workers:
        for case in [] if options.table else chosen:
            result = race(case, workers, options.rows, options.peers)
            report.save(options.out, case, result)
            cells = " | ".join(report.row(case, result))
            print(f"[{time.perf_counter() - start:3.0f} s] {case.suite}: {cells}", flush=True)
            for run in (result.ours, *result.runs):
                if options.verbose or run.error:
                    outcome = run.error or f"{report.duration(run)}, gap {run.gap:.0e}"
                    print(f"        {run.name} at {run.setting:g}: {outcome}")
    print(f"Wrote {report.write(options.out)}")


if __name__ == "__main__":
    main()
