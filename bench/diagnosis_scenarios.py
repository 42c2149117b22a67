"""Draws random jobs for `lockstep simulate`. Nothing here runs a program or knows how jobs are diagnosed."""

import random
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace

HEALTHY = "none"
FAULT_KINDS = ("compute", "data", "host", "pause", "network", "flap", "stage", "imbalance")
SMALLEST_SIZE = 0.1
# Of every 100 jobs, how many have each number of ranks.
RANKS_IN_100 = {1024: 1, 512: 1, 256: 2, 128: 4, 96: 2, 64: 8, 48: 4, 32: 16, 24: 6, 16: 20, 12: 6, 8: 18, 6: 3, 4: 9}
# Bounds the cost of a job, which goes with ranks x microbatches x layers.
MOST_LAYER_PASSES = 8192
STEPS_BETWEEN_CAPTURES = 100


@dataclass(frozen=True)
class Layout:
    tp: int
    pp: int
    dp: int
    ep: int = 1
    ranks_per_host: int = 8
    pp_before_dp: bool = False
    serving: bool = False

    @property
    def ranks(self) -> int:
        return self.tp * self.pp * self.dp

    def host(self, rank: int) -> int:
        return rank // self.ranks_per_host

    def stage(self, rank: int) -> int:
        return rank // self.tp % self.pp if self.pp_before_dp else rank // (self.tp * self.dp)

    def replica(self, rank: int) -> int:
        return rank // (self.tp * self.pp) if self.pp_before_dp else rank // self.tp % self.dp

    def role(self, rank: int) -> int:
        """Ranks with one role do the same work. Serving replicas do not, since each has its own load."""
        return self.replica(rank) if self.serving else self.stage(rank)

    def partition(self, key: Callable[[int], Hashable]) -> list[list[int]]:
        parts: dict[Hashable, list[int]] = {}
        for rank in range(self.ranks):
            parts.setdefault(key(rank), []).append(rank)
        return list(parts.values())

    def network_links(self) -> list[list[list[int]]]:
        """For each kind of traffic, the members of each group or pair that sends it over the network."""
        kinds = [self.partition(lambda rank: rank // self.tp)]
        if not self.serving:
            pipelines = self.partition(lambda rank: (rank % self.tp, self.replica(rank)))
            kinds += [
                self.partition(lambda rank: (rank % self.tp, self.stage(rank))),
                self.partition(lambda rank: (rank % self.tp, self.stage(rank), self.replica(rank) // self.ep)),
                [pipeline[stage : stage + 2] for pipeline in pipelines for stage in range(self.pp - 1)],
            ]
        return [[link for link in links if self.uses_network(link[0], link[-1])] for links in kinds]

    def uses_network(self, rank: int, other: int) -> bool:
        """On one host, the interconnect between devices is all the network there is."""
        return self.host(rank) != self.host(other) if self.ranks > self.ranks_per_host else rank != other

    def arguments(self) -> list[str]:
        numbers = {"tp": self.tp, "pp": self.pp, "dp": self.dp, "ep": self.ep}
        words = [f"--{name}={number}" for name, number in numbers.items() if number > 1]
        words += [f"--ranks-per-host={self.ranks_per_host}"] * (self.ranks_per_host != 8)
        return words + ["--pp-before-dp"] * self.pp_before_dp + ["--serving"] * self.serving


@dataclass(frozen=True)
class Fault:
    kind: str
    who: str
    ranks: tuple[int, ...]
    size: float = SMALLEST_SIZE
    first_step: int = 0

    def argument(self) -> str:
        return f"--fault={self.kind}:{self.who}:{self.size:g}" + (f":{self.first_step}" if self.first_step else "")


@dataclass(frozen=True)
class Scenario:
    name: str
    layout: Layout
    faults: tuple[Fault, ...]
    options: tuple[str, ...]

    @property
    def kind(self) -> str:
        return self.faults[0].kind if self.faults else HEALTHY

    def arguments(self) -> list[str]:
        """For `lockstep simulate`, without --out and --truth."""
        return [*self.layout.arguments(), *self.options, *(fault.argument() for fault in self.faults)]

    def with_size(self, size: float) -> "Scenario":
        faults = tuple(replace(fault, size=size) for fault in self.faults)
        return replace(self, name=f"{self.name}-{size:g}", faults=faults)


def draw_scenarios(count: int, seed: int, max_ranks: int = 1024) -> list[Scenario]:
    """Largest first. Every third is healthy, and the kinds of fault take turns, so each size has a fair mix."""
    sizes = [ranks for ranks, times in RANKS_IN_100.items() if ranks <= max_ranks for _ in range(times)]
    kinds = shuffled_rounds(FAULT_KINDS, random.Random(f"kinds {seed}"))
    return [
        draw_scenario(
            f"job-{index:04}",
            HEALTHY if index % 3 == 2 else next(kinds),
            sizes[(2 * index + 1) * len(sizes) // (2 * count)],
            seed,
        )
        for index in range(count)
    ]


def draw_scenario(name: str, kind: str, ranks: int, seed: int) -> Scenario:
    dice = random.Random(f"{name} {seed}")
    layout, faults = draw_layout_and_faults(kind, ranks, dice)
    steps = dice.choice([32, 48, 64] if layout.serving else [6, 8] if ranks > 128 else [6, 8, 10, 12])
    captures = dice.choice([2, 3]) if ranks <= 64 and dice.random() < 0.12 else 1
    culprits = {rank for fault in faults for rank in fault.ranks}
    options = [
        *draw_workload(layout, dice),
        f"--steps={steps}",
        *([f"--captures={captures}"] if captures > 1 else []),
        *draw_defects(layout, culprits, dice),
        f"--seed={dice.randrange(1_000_000)}",
    ]
    first_step = 0
    if captures > 1 and dice.random() < 0.6:
        first_step = STEPS_BETWEEN_CAPTURES * dice.randrange(1, captures)
    elif kind not in ("stage", "imbalance") and dice.random() < 0.1:
        first_step = 1 + steps // 3
    sized = tuple(replace(fault, size=draw_size(dice), first_step=first_step) for fault in faults)
    return Scenario(name, layout, sized, tuple(options))


def shuffled_rounds(items: Iterable[str], dice: random.Random) -> Iterator[str]:
    order = list(items)
    while True:
        dice.shuffle(order)
        yield from order


def draw_size(dice: random.Random) -> float:
    """A quarter are of the smallest size, and the rest are log-uniform up to ten times that."""
    return SMALLEST_SIZE if dice.random() < 0.25 else round(SMALLEST_SIZE * 10 ** dice.random(), 2)


def draw_layout_and_faults(kind: str, ranks: int, dice: random.Random) -> tuple[Layout, list[Fault]]:
    while True:
        layout = draw_layout(ranks, dice)
        if kind == HEALTHY:
            return layout, []
        faults = draw_faults(kind, layout, dice)
        if can_be_judged(kind, layout, {rank for fault in faults for rank in fault.ranks}):
            return layout, faults


def draw_layout(ranks: int, dice: random.Random) -> Layout:
    def divisor(number: int, choices: Iterable[int]) -> int:
        return dice.choice([choice for choice in choices if number % choice == 0])

    ranks_per_host = dice.choice([8, 8, 8, 4, 4, 2] if ranks <= 32 else [8, 8, 8, 4])
    if ranks <= 128 and dice.random() < 0.15:
        tp = divisor(ranks, [tp for tp in (2, 4, 8) if tp <= ranks_per_host])
        return Layout(tp, 1, ranks // tp, ranks_per_host=ranks_per_host, serving=True)
    tp = divisor(ranks, [tp for tp in (1, 2, 4, 8) if tp <= 2 * ranks_per_host])
    pp = divisor(ranks // tp, [1, 1, 1, 2, 2, 3, 4, 4, 6, 8, 16])
    dp = ranks // (tp * pp)
    ep = divisor(dp, [1, 2, 4, 4, 8, 8]) if dice.random() < 0.3 else 1
    return Layout(tp, pp, dp, ep, ranks_per_host, pp_before_dp=pp > 1 and dp > 1 and dice.random() < 0.25)


def draw_faults(kind: str, layout: Layout, dice: random.Random) -> list[Fault]:
    def whole(unit: str, number_of: Callable[[int], int]) -> list[Fault]:
        ranks = dice.choice(layout.partition(number_of))
        return [Fault(kind, f"{unit}={number_of(ranks[0])}", tuple(ranks))]

    if kind == "stage":
        return whole("stage", layout.stage)
    if kind == "imbalance":
        return whole("replica", layout.replica)
    if kind in ("compute", "data", "host", "network") and dice.random() < 0.2:
        return whole("host", layout.host)
    # Each culprit is a fault of its own, so that each costs its full size.
    count = dice.choice([2, 3]) if kind not in ("network", "flap") and dice.random() < 0.2 else 1
    return [Fault(kind, str(rank), (rank,)) for rank in sorted(dice.sample(range(layout.ranks), count))]


def can_be_judged(kind: str, layout: Layout, culprits: set[int]) -> bool:
    """Whether the job can have the fault, and has something healthy to compare it with."""
    if kind == "stage":
        return layout.pp > 1 and layout.dp > 1
    if kind == "imbalance":
        return layout.dp > 1 and not layout.serving
    if kind == "data" and layout.serving:
        return False
    if kind == "network":
        slowed = [[not culprits.isdisjoint(link) for link in links] for links in layout.network_links()]
        return layout.tp * layout.dp > 1 and any(any(links) and not all(links) for links in slowed)
    return all(2 * len(culprits.intersection(peers)) <= len(peers) for peers in layout.partition(layout.role))


def draw_workload(layout: Layout, dice: random.Random) -> list[str]:
    if layout.serving:
        return [f"--layers={dice.choice([4, 6, 8])}", f"--tokens={dice.choice([2048, 4096, 8192])}"]
    affordable = MOST_LAYER_PASSES // layout.ranks
    wanted = dice.choice([layout.pp, 2 * layout.pp, 4] if layout.pp > 1 else [1, 2, 4])
    microbatches = min(wanted, affordable, 16)
    layers = min(dice.choice([1, 2, 2, 3]), affordable // microbatches)
    options = [f"--layers={layers}", f"--microbatches={microbatches}", f"--tokens={dice.choice([4096, 8192, 16384])}"]
    if layout.pp > 1:
        options += ["--schedule=gpipe"] * (dice.random() < 0.3) + ["--coalesced"] * (dice.random() < 0.5)
    return options + ["--overlap"] * (layout.dp > 1 and dice.random() < 0.5)


def draw_defects(layout: Layout, culprits: set[int], dice: random.Random) -> list[str]:
    year = dice.choices([2023, 2024, 2026], [15, 55, 30])[0]
    options = [f"--format={year}"] + ["--no-pg-config"] * (year == 2023 and dice.random() < 0.3)
    if dice.random() < 0.7:
        options += [f"--clock-skew={dice.choice([1, 30, 500, 3000])}", f"--clock-drift={dice.choice([0, 10, 50])}"]
    if dice.random() < 0.25:
        options += [f"--stagger={dice.choice([1, 2])}"] + ["--own-step-numbers"] * (dice.random() < 0.5)
    if dice.random() < 0.2:
        options.append(f"--lost-kernels={dice.choice([0.0005, 0.002, 0.01])}")
    if dice.random() < 0.2 and (missing := draw_missing(layout, culprits, dice)):
        options.append(f"--missing={','.join(map(str, missing))}")
    return options


def draw_missing(layout: Layout, culprits: set[int], dice: random.Random) -> list[int]:
    """A few innocent ranks. Each role keeps two of them, and no fewer than it has culprits."""
    innocent = [rank for rank in range(layout.ranks) if rank not in culprits]
    guilty = Counter(map(layout.role, culprits))
    left = Counter(map(layout.role, innocent))
    missing = []
    for rank in dice.sample(innocent, min(len(innocent), dice.randint(1, 1 + min(layout.ranks // 8, 7)))):
        role = layout.role(rank)
        if left[role] > max(2, guilty[role]):
            left[role] -= 1
            missing.append(rank)
    return sorted(missing)
