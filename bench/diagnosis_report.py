"""Turns trials into Markdown."""

import shlex
from collections.abc import Iterable, Mapping, Sequence

from diagnosis_scenarios import FAULT_KINDS, HEALTHY
from diagnosis_trials import Trial
from printing import heading_text, row_text

SIZE_CLASSES = ((4, 8), (9, 32), (33, 128), (129, 1024))
MOST_RANKS_SHOWN = 12
MOST_FINDINGS_SHOWN = 5


def totals(trials: Sequence[Trial]) -> dict[str, tuple[int, int]]:
    """Each figure as a count, and what it is out of."""
    faulty = [trial for trial in trials if trial.scenario.kind != HEALTHY]
    healthy = [trial for trial in trials if trial.scenario.kind == HEALTHY]
    return {
        "Exact ranks": (sum(trial.score.exact_ranks for trial in faulty), len(faulty)),
        "Of which as a tie": (sum(trial.score.by_tie for trial in faulty), len(faulty)),
        "Right kind and cause": (sum(trial.score.right_cause for trial in faulty), len(faulty)),
        "False alarms": (sum(bool(trial.run["findings"]) for trial in healthy), len(healthy)),
        "Healthy, but unknown": (sum(trial.run["verdict"] == "unknown" for trial in healthy), len(healthy)),
        "Failed": (sum(trial.run["status"] == "failed" for trial in trials), len(trials)),
    }


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join([heading_text(header), *map(row_text, rows)])


def share(count: int, out_of: int) -> str:
    return f"{count}/{out_of} ({count / out_of:.1%})" if out_of else "-"


def breakdown(title: str, groups: Mapping[str, Sequence[Trial]]) -> str:
    rows = [[name, *(share(*total) for total in totals(trials).values())] for name, trials in groups.items() if trials]
    return table([title, *totals([])], rows)


def figures(trials: Sequence[Trial]) -> str:
    by_kind = {kind: [trial for trial in trials if trial.scenario.kind == kind] for kind in (*FAULT_KINDS, HEALTHY)}
    by_size = {
        f"{least} to {most}": [trial for trial in trials if least <= trial.scenario.layout.ranks <= most]
        for least, most in SIZE_CLASSES
    }
    overall = table(["Figure", "Jobs"], [[name, share(*total)] for name, total in totals(trials).items()])
    return "\n\n".join([overall, breakdown("Fault", by_kind), breakdown("Ranks", by_size)])


def shortened(items: Sequence[object], most: int, separator: str) -> str:
    return separator.join([*map(str, items[:most]), *([f"and {len(items) - most} more"] if len(items) > most else [])])


def miss(trial: Trial) -> str:
    def ranks(numbers: Sequence[int]) -> str:
        return f"[{shortened(numbers, MOST_RANKS_SHOWN, ', ')}]"

    expected = []
    for fault in trial.truth["faults"]:
        text = f"{fault['kind']}/{fault['cause']} "
        text += f"in group {ranks(fault['group']['ranks'])}" if "group" in fault else ranks(fault["ranks"])
        if fault.get("indistinguishable", fault["ranks"]) != fault["ranks"]:
            text += f" or the tie {ranks(fault['indistinguishable'])}"
        expected.append(text)
    found = [f"{finding['kind']}/{finding['cause']} {ranks(finding['ranks'])}" for finding in trial.run["findings"]]
    command = shlex.join(["lockstep", "simulate", *trial.scenario.arguments(), "--out", trial.scenario.name])
    return (
        f"- {trial.scenario.name}: expected {'; '.join(expected) or 'nothing'}. "
        f"Got {shortened(found, MOST_FINDINGS_SHOWN, '; ') or trial.run['verdict']}.\n  `{command}`"
    )


def misses(trials: Sequence[Trial]) -> str:
    return "\n".join(miss(trial) for trial in trials if not trial.score.right) or "None."


def smallest_found(sweeps: Mapping[str, Mapping[float, Sequence[Trial]]], needed: int) -> str:
    rows = []
    for kind, by_size in sweeps.items():
        found = {size: sum(trial.score.right for trial in trials) for size, trials in by_size.items()}
        passed = [size for size, count in found.items() if count >= needed]
        steps = ", ".join(f"{size:.0%}: {count}/{len(by_size[size])}" for size, count in found.items())
        rows.append([kind, f"{min(passed):.0%}" if passed else "none", steps])
    return table(["Fault", "Smallest found", "Jobs right at each size"], rows)
