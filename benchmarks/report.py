"""Keeps each case's result in a file, and writes the table and the plot from those files."""

import json
import os
import platform
import re
from dataclasses import asdict
from importlib import metadata
from math import isnan
from pathlib import Path
from statistics import geometric_mean

from benchmarks.data import SOURCES, is_read
from benchmarks.entrants import Case
from benchmarks.race import Result, Run
from benchmarks.suites import SUITES, cases

HEADER = (
    "case",
    "ours",
    "gap",
    "peak MB",
    "fastest peer",
    "its time",
    "its gap",
    "ratio",
    "target",
)
_PACKAGES = (
    "numpy scipy numba cvxpy osqp clarabel scikit-learn scikit-learn-intelex libsvm-official "
    "liblinear-official glum skglm rehline"
)

Results = list[tuple[Case, Result]]


def _file(folder: Path, case: Case) -> Path:
    return folder / "cases" / (re.sub(r"\W+", "-", case.name) + ".json")


def save(folder: Path, case: Case, result: Result) -> None:
    file = _file(folder, case)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(asdict(result), indent=1))


def _saved(folder: Path) -> Results:
    results = []
    for case in cases().values():
        if _file(folder, case).exists():
            rows, ours, peer, runs = json.loads(_file(folder, case).read_text()).values()
            runs = [Run(**run) for run in runs]
            results.append((case, Result(rows, Run(**ours), peer and Run(**peer), runs)))
    return results


def _ratio(result: Result) -> float:
    """Return the peer's time over ours: a lower bound if it was stopped, NaN if we were."""
    if result.peer is None or result.ours.stopped:
        return float("nan")
    return result.peer.seconds / result.ours.seconds


def _figure(value: float, form: str = ".3g") -> str:
    return "–" if isnan(value) else format(value, form)


def duration(run: Run) -> str:
    if run.error:
        return "failed"
    if run.stopped:
        return f"over {run.seconds:.3g} s"
    return f"{run.seconds:.3g} s" if run.seconds > 0.999 else f"{1000 * run.seconds:.3g} ms"


def row(case: Case, result: Result) -> list[str]:
    """Return a case's cells. A target is met only by an answer of the case's accuracy."""
    ours, peer, ratio = result.ours, result.peer, _ratio(result)
    is_accurate = ours.gap <= case.accuracy
    target = "" if case.target is None else f"{case.target:.2g}"
    if target and peer is not None:
        is_met = is_accurate and ratio >= float(case.target or 0)
        target += (
            " met" if is_met else " not shown" if is_accurate and peer.stopped else " **missed**"
        )
    return [
        str(case.task.at_most(result.rows)),
        duration(ours),
        _figure(ours.gap, ".0e") + ("" if is_accurate else " **inaccurate**"),
        _figure(ours.memory / 1e6, ".1f"),
        *([peer.name, duration(peer), _figure(peer.gap, ".0e")] if peer else ["–"] * 3),
        ("> " if peer and peer.stopped else "") + _figure(ratio, ".0f" if ratio > 100 else ".3g"),
        target,
    ]


def _section(suite: str, results: Results) -> list[str]:
    rows = [HEADER, ["---"] * len(HEADER), *(row(*each) for each in results)]
    lines = [
        f"## {suite}",
        "",
        f"{SUITES[suite]}.",
        "",
        *(f"| {' | '.join(r)} |" for r in rows),
        "",
    ]
    ratios = [_ratio(result) for case, result in results if case.target and _ratio(result) > 0]
    if len(ratios) > 1:
        lines += [f"Geometric mean of the ratios with a target: {geometric_mean(ratios):.3g}.", ""]
    for model, series in _series(results).items():
        ours = {result.rows: result.ours for result in series if result.ours.memory}
        if {10**5, 10**6} <= ours.keys():
            small, large = ours[10**5], ours[10**6]
            time, memory = large.seconds / small.seconds, large.memory / small.memory
            lines += [
                f"From 100,000 to 1,000,000 rows, {model} takes {time:.1f} times the time and "
                f"{memory:.1f} times the memory; the target is at most 12.",
                "",
            ]
    return lines


def _series(results: Results) -> dict[str, list[Result]]:
    series: dict[str, list[Result]] = {}
    for case, result in results:
        if case.suite == "rows":
            series.setdefault(case.task.model, []).append(result)
    return series


def _machine() -> list[str]:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    installed = {
        each.name.lower().replace("_", "-"): each.version for each in metadata.distributions()
    }
    versions = [f"{name} {installed[name]}" for name in _PACKAGES.split() if name in installed]
    absent = [name for name, source in SOURCES.items() if source.file and not is_read(name)]
    threads = os.environ.get("OMP_NUM_THREADS", "not limited")
    return [
        f"{named[1] if named else platform.machine()}, {os.cpu_count()} cores, threads {threads}; "
        f"{platform.system()}, Python {platform.python_version()}, {', '.join(versions)}.",
        "",
        "The ratio is the peer's wall time over ours. A gap is the relative distance of the "
        "objective, recomputed from the coefficients, from the certified optimum. Peak memory is "
        "what NumPy, Numba and Python allocate during our call, beyond its input.",
        "",
        *([f"Generated data stand in for {', '.join(absent)}.", ""] if absent else []),
    ]


def _plot(series: dict[str, list[Result]], file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(3.2 * len(series), 3.2), layout="constrained")
    panels = figure.subplots(1, len(series), sharey=True, squeeze=False)[0]
    for axes, (model, results) in zip(panels, series.items(), strict=True):
        for label, side in (("convexml", "ours"), ("fastest peer", "peer")):
            runs = [(each.rows, getattr(each, side)) for each in results if getattr(each, side)]
            rows, seconds = [m for m, _ in runs], [run.seconds for _, run in runs]
            (line,) = axes.loglog(rows, seconds, ".-", label=label)
            over = [i for i, (_, run) in enumerate(runs) if run.stopped]
            axes.plot(rows, seconds, "^", markevery=over, color=line.get_color())
        axes.set(title=model, xlabel="rows")
    panels[0].set(ylabel="seconds (▲ stopped at the limit)")
    panels[0].legend()
    figure.savefig(file, dpi=120)


def write(folder: Path) -> Path:
    """Write the table and the plot of every result in the folder, and return the table's path."""
    results, lines = _saved(folder), ["# Benchmark", "", *_machine()]
    for suite in dict.fromkeys(case.suite for case, _ in results):
        lines += _section(suite, [each for each in results if each[0].suite == suite])
    folder.mkdir(parents=True, exist_ok=True)
    if series := _series(results):
        _plot(series, folder / "rows.png")
        lines += ["![Time against rows](rows.png)", ""]
    table = folder / "results.md"
    table.write_text("\n".join(lines), encoding="utf-8")
    return table
