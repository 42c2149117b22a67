"""The measurements. Each makes its own input in an empty folder, and compares figures that it takes in turns."""

import gzip
import json
import os
import shutil
import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import h5py

from printing import Outcome
from speed_inputs import Loop, clone, repeat_run
from timing import Usage, Word, measure, mpirun, process, with_open_files

MEGA = 10**6
GIGA = 10**9


@dataclass
class Setup:
    """The defaults are the full sizes."""

    program: Path
    trace: Path
    real_data: Path
    repeats: int = 7
    clone_ranks: int = 64
    long_trace_bytes: int = 5 * GIGA
    uneven_bytes: int = 8 * GIGA
    ranks: tuple[int, int] = (512, 8192)
    processes: tuple[int, ...] = (2, 4, 8)
    runs: tuple[int, int] = (250, 1000)
    least_file_bytes: int = MEGA


def median_ratio(pairs: Iterable[tuple[float, float]]) -> float:
    return statistics.median(above / below for above, below in pairs)


def cpu(usages: list[Usage]) -> list[float]:
    return [usage.cpu_seconds for usage in usages]


def shard_bytes(out: Path) -> int:
    return sum(shard.stat().st_size for shard in (out / "cache/shards").iterdir())


def events_in(out: Path) -> int:
    with h5py.File(out / "results.h5") as results:
        return int(results["inputs/events"][:].sum())


def outdate_metric(out: Path, name: bytes) -> None:
    """Leaves the results as if an earlier version of the metric had made them."""
    with h5py.File(out / "results.h5", "r+") as results:
        versions = results["metrics/version"]
        versions[:] = versions[:] - (results["metrics/name"][:] == name)


def whole_job(setup: Setup, folder: Path) -> Iterable[Outcome]:
    traces, out = folder / "clone", folder / "out"
    json_bytes = clone(setup.trace, setup.clone_ranks, traces)
    unzipping, first, unchanged, one_metric = [], [], [], []
    for _ in range(setup.repeats):
        shutil.rmtree(out, ignore_errors=True)
        unzipping.append(measure(["igzip", "-dc", *sorted(traces.iterdir())]))
        first.append(process(setup.program, traces, out))
        unchanged.append(process(setup.program, traces, out))
        outdate_metric(out, b"avg_step_time")
        one_metric.append(measure([setup.program, "reprocess", out]))

    ratio = median_ratio(zip(cpu(first), cpu(unzipping), strict=True))
    yield Outcome(
        f"The whole job on the {setup.clone_ranks}-rank clone, {json_bytes / MEGA:.0f} MB of JSON",
        "CPU at most 4 x `igzip -dc`",
        f"**{ratio:.2f} x**: {statistics.median(cpu(first)):.2f} s against {statistics.median(cpu(unzipping)):.2f} s; "
        f"{max(usage.peak_bytes for usage in first) / MEGA:.0f} MB",
        ratio <= 4,
    )
    for work, reruns, goal in (("nothing", unchanged, 0.05), ("one built-in metric", one_metric, 0.2)):
        share = median_ratio(zip(cpu(reruns), cpu(first), strict=True))
        yield Outcome(
            f"Rerun with {work} changed",
            f"CPU at most {goal:.0%} of the first run",
            f"**{share:.1%}**: {1e3 * statistics.median(cpu(reruns)):.0f} ms",
            share <= goal,
        )


def public_policy(setup: Setup, folder: Path) -> Iterable[Outcome]:
    traces, out, key = folder / "clone", folder / "out", folder / "key"
    clone(setup.trace, setup.clone_ranks, traces)
    measure([setup.program, "keygen", key])

    def cpu_seconds(source: Path, *options: Word) -> float:
        shutil.rmtree(out, ignore_errors=True)
        return measure([setup.program, "process", source, "--out", out, *options], good_statuses=(0, 3)).cpu_seconds

    for work, source in ((f"the {setup.clone_ranks}-rank clone", traces), ("all real runs", setup.real_data)):
        ratio = median_ratio(
            (cpu_seconds(source, "--anonymize", "public", "--key-file", key), cpu_seconds(source))
            for _ in range(2 * setup.repeats + 1)
        )
        yield Outcome(
            f"Policy `public` on {work}", "CPU at most 1.15 x `internal`", f"**{ratio:.2f} x**", ratio <= 1.15
        )


def uneven_files(setup: Setup, folder: Path) -> Iterable[Outcome]:
    traces, out = folder / "uneven", folder / "out"
    loop = Loop(setup.trace)
    sizes: list[int] = []
    lap, left = 0, loop.laps_in(setup.uneven_bytes)
    while left > 0:  # each file takes a third of what is left
        laps = range(lap, lap + max(1, left // 3))
        sizes.append(loop.write(traces / f"run{len(sizes)}/trace.json.gz", laps))
        lap, left = laps.stop, left - len(laps)

    def wall_seconds(processes: int) -> float:
        shutil.rmtree(out, ignore_errors=True)
        return process(setup.program, traces, out, "--threads", 1, prefix=mpirun(processes)).wall_seconds

    pairs = [(wall_seconds(1), wall_seconds(2)) for _ in range(min(3, setup.repeats))]
    one, two = map(statistics.median, zip(*pairs, strict=True))
    yield Outcome(
        f"Two processes against one, on {len(sizes)} files of {min(sizes) / MEGA:,.0f} to {max(sizes) / MEGA:,.0f} MB",
        "At least 1.8 x as fast",
        f"**{median_ratio(pairs):.2f} x**: {two:.1f} s against {one:.1f} s",
        median_ratio(pairs) >= 1.8,
    )


def long_trace(setup: Setup, folder: Path) -> Iterable[Outcome]:
    trace, out = folder / "long/trace.json.gz", folder / "out"
    loop = Loop(setup.trace)
    json_bytes = loop.write(trace, range(loop.laps_in(setup.long_trace_bytes)))
    usage = process(setup.program, trace, out, "--threads", 2)
    cores = usage.cpu_seconds / usage.wall_seconds
    yield Outcome(
        f"One trace of {json_bytes / GIGA:.1f} GB, {events_in(out) / MEGA:.1f} million events kept",
        "Under 512 MB, and both cores busy",
        f"**{usage.peak_bytes / MEGA:.0f} MB**; **{cores:.2f} cores** for {usage.wall_seconds:.1f} s",
        usage.peak_bytes < 512 * MEGA and cores >= 1.6,
    )


def simulate_straggler(setup: Setup, ranks: int, traces: Path) -> int:
    straggler = ranks // 3
    layout: list[Word] = ["--tp", 4, "--pp", 2, "--dp", ranks // 8, "--layers", 1, "--microbatches", 2]
    measure([setup.program, "simulate", *layout, "--fault", f"compute:{straggler}:20%", "--out", traces])
    return straggler


def culprits_in(out: Path) -> list[list[int]]:
    (run,) = json.loads((out / "report.json").read_text())["runs"]
    return [finding["ranks"] for finding in run["findings"]]


def many_ranks(setup: Setup, folder: Path) -> Iterable[Outcome]:
    few, many = setup.ranks
    traces, out = folder / "many", folder / "out"
    simulate_straggler(setup, few, folder / "few")
    straggler = simulate_straggler(setup, many, traces)

    def seconds_per_event_of_few(attempt: int) -> float:
        own = folder / f"out{attempt}"
        return process(setup.program, folder / "few", own).cpu_seconds / events_in(own)

    of_few = [seconds_per_event_of_few(0)]
    usage = process(setup.program, traces, out)
    of_few += [seconds_per_event_of_few(1), seconds_per_event_of_few(2)]
    per_event = usage.cpu_seconds / events_in(out)
    ratio = per_event / statistics.median(of_few)
    found = culprits_in(out) == [[straggler]]
    yield Outcome(
        f"{many:,} simulated ranks with one straggler, {events_in(out) / MEGA:.1f} million events",
        f"Found; under 2 GB a process; CPU per event within 1.3 x that of {few:,} ranks",
        f"**{'Found' if found else 'Missed'}**; **{usage.peak_bytes / GIGA:.2f} GB** in one process; "
        f"**{ratio:.2f} x**, at {1e9 * per_event:,.0f} ns",
        found and usage.peak_bytes < 2 * GIGA and ratio <= 1.3,
    )

    shares = {1: 1.0}
    for processes in setup.processes:
        # Parsing exchanges nothing, so the shards are reused.
        spread = folder / f"on{processes}"
        shutil.copytree(out / "cache/shards", spread / "cache/shards", copy_function=os.link)
        stats = process(setup.program, traces, spread, "--threads", 1, prefix=mpirun(processes)).stats
        records = [one["records_received"] for one in stats["processes"]]
        shares[processes] = max(records) / sum(records)
        found = found and culprits_in(spread) == [[straggler]]
    yield Outcome(
        f"The same at {', '.join(map(str, shares))} processes",
        "The largest share of exchanged records falls as 1/n",
        ", ".join(f"**{share:.1%}**" for share in shares.values()),
        found and all(share * processes <= 1.25 for processes, share in shares.items()),
    )


def many_runs(setup: Setup, folder: Path) -> Iterable[Outcome]:
    open_files = 64
    layout: list[Word] = ["--dp", 2, "--steps", 4, "--layers", 1, "--microbatches", 1]
    measure([setup.program, "simulate", *layout, "--out", folder / "run"])
    seconds = []
    for runs in setup.runs:
        traces, out = folder / f"runs{runs}", folder / f"out{runs}"
        repeat_run(folder / "run", runs, traces)
        seconds.append(process(setup.program, traces, out, prefix=with_open_files(open_files)).cpu_seconds / runs)
    statuses = [run["status"] for run in json.loads((out / "report.json").read_text())["runs"]]
    yield Outcome(
        f"{runs:,} small runs, under `ulimit -n {open_files}`",
        "Time linear in runs; no limit hit",
        f"CPU per run **{seconds[1] / seconds[0]:.2f} x** that of {setup.runs[0]:,}, at {1e3 * seconds[1]:.1f} ms; "
        f"{statuses.count('ok'):,} ok",
        seconds[1] / seconds[0] <= 1.3 and statuses == ["ok"] * runs,
    )


def text_and_gzip_bytes(file: Path) -> tuple[int, int]:
    content = file.read_bytes()
    if file.suffix == ".gz":
        return len(gzip.decompress(content)), len(content)
    return len(content), len(gzip.compress(content, compresslevel=6))


def shard_sizes(setup: Setup, folder: Path) -> Iterable[Outcome]:
    shares: dict[Path, float] = {}
    for number, file in enumerate(sorted(path for path in setup.real_data.rglob("*") if path.is_file())):
        text_bytes, gzip_bytes = text_and_gzip_bytes(file)
        if text_bytes < setup.least_file_bytes:
            continue
        out = folder / f"out{number}"
        measure([setup.program, "process", file, "--out", out], good_statuses=(0, 1, 3))  # not all are traces
        if (out / "cache/shards").exists() and shard_bytes(out) > 0:
            shares[file] = shard_bytes(out) / gzip_bytes
    worst = max(shares.values())
    yield Outcome(
        f"Shards of {len(shares)} real files of {setup.least_file_bytes / MEGA:g} MB or more, unzipped",
        "No larger than the gzipped input",
        f"At most **{worst:.0%}** of it; the median is {statistics.median(shares.values()):.0%}",
        worst <= 1,
    )


MEASUREMENTS: dict[str, Callable[[Setup, Path], Iterable[Outcome]]] = {
    "job": whole_job,
    "public": public_policy,
    "uneven": uneven_files,
    "long": long_trace,
    "ranks": many_ranks,
    "runs": many_runs,
    "shards": shard_sizes,
}
