"""Holds a run's entry in report.json against its line of the truth file."""

from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Score:
    exact_ranks: bool
    right_cause: bool
    # The ranks count as exact because they are those that the topology cannot tell from the culprit.
    by_tie: bool = False

    @property
    def right(self) -> bool:
        return self.exact_ranks and self.right_cause


def score(truth: Json, run: Json) -> Score:
    findings = run["findings"]
    if run["status"] == "failed":
        return Score(exact_ranks=False, right_cause=False)
    if not truth["faults"]:
        return Score(exact_ranks=not findings, right_cause=not findings)

    blamed = {rank for finding in findings for rank in finding["ranks"]}
    causes = {(finding["kind"], finding["cause"]) for finding in findings}
    right_cause = causes == {(fault["kind"], fault["cause"]) for fault in truth["faults"]}
    culprits = set(truth["culprits"])
    groups = {frozenset(fault["group"]["ranks"]) for fault in truth["faults"] if "group" in fault}
    if blamed == culprits and groups <= slow_groups(findings):
        return Score(exact_ranks=True, right_cause=right_cause)

    tie = culprits.union(*(fault.get("indistinguishable", []) for fault in truth["faults"]))
    suspects = blamed.union(*(ranks_in(finding["evidence"].get("suspect_ranks", "")) for finding in findings))
    if tie != culprits and suspects == tie:
        # With no one rank to name, a slow group is as true a kind as a slow rank.
        return Score(exact_ranks=True, right_cause={cause for _, cause in causes} == {"network"}, by_tie=True)
    return Score(exact_ranks=False, right_cause=right_cause)


def slow_groups(findings: list[Json]) -> set[frozenset[int]]:
    """By their members, since old traces do not name groups."""
    return {
        ranks_in(finding["evidence"].get("members", "")) for finding in findings if finding["kind"] == "slow_collective"
    }


def ranks_in(text: str) -> frozenset[int]:
    """Reads a set as Lockstep prints it: "0,4-7,16-48:8"."""
    ranks: set[int] = set()
    for part in filter(None, text.split(",")):
        span, _, stride = part.partition(":")
        first, _, last = span.partition("-")
        ranks.update(range(int(first), int(last or first) + 1, int(stride or 1)))
    return frozenset(ranks)
