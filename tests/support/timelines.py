"""Made-up operation timelines, in which each call starts when its last member is ready."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import product

THREADS = ["compute", "pp-comm", "tp-comm", "dp-comm", "misc"]
COMPUTE, MESSAGES, _, COLLECTIVES, _ = range(5)


@dataclass
class Timeline:
    """A worker is (stage, replica, tensor rank). Times are in microseconds."""

    stages: int = 2
    replicas: int = 2
    width: int = 1
    recorded_width: int = 1
    chunks: int = 1
    batches: int = 4
    steps: tuple = (3, 7, 8, 20, 21, 40)
    slow: dict = field(default_factory=dict)
    restarts_clock: bool = False

    def rank(self, worker):
        stage, replica, tensor = worker
        return (stage * self.replicas + replica) * self.width + tensor

    @property
    def workers(self):
        return list(product(range(self.stages), range(self.replicas), range(self.recorded_width)))

    def events(self):
        self.spans, begin = [], 0
        for step in self.steps:
            self.step = step
            self.clocks = dict.fromkeys(self.workers, begin)
            self.run_step()
            begin = 0 if self.restarts_clock else max(self.clocks.values()) + 50_000
        return self.spans + self.names()

    def names(self):
        threads = [
            ("thread_name", worker[1], 5 * self.rank(worker) + i, f"PP rank {worker[0]}, TP rank {worker[2]}, {kind}")
            for worker in self.workers
            for i, kind in enumerate(THREADS)
        ]
        processes = [("process_name", replica, 0, f"DP rank [{replica}]") for replica in range(self.replicas)]
        return [
            {"name": name, "ph": "M", "pid": pid, "tid": tid, "args": {"name": text}}
            for name, pid, tid, text in threads + processes
        ]

    def meet(self, names, thread, duration):
        """`names` gives each member's name for the operation."""
        start = max(self.clocks[worker] for worker in names)
        for worker, name in names.items():
            self.clocks[worker] = start + duration
            ids = {"pid": worker[1], "tid": 5 * self.rank(worker) + thread}
            args = {"step": self.step, "model_chunk": None, "mb_id": None, "seq_id": 0}
            self.spans.append({"name": name, "cat": name, **ids, "ts": start, "dur": duration, "ph": "X", "args": args})

    def collective(self, name, key, workers=None):
        groups = defaultdict(dict)
        for worker in workers or self.workers:
            groups[key(*worker)][worker] = name
        for names in groups.values():
            self.meet(names, COLLECTIVES, 1000)

    def run_pass(self, direction, path, duration):
        if self.chunks > 1:
            self.meet({path[0]: f"{direction}-recv"}, MESSAGES, 5)  # recorded, but never launched
        for before, worker in zip([None, *path], path, strict=False):
            if before and before != worker:
                self.meet({before: f"{direction}-send", worker: f"{direction}-recv"}, MESSAGES, 400)
            self.meet({worker: f"{direction}-compute"}, COMPUTE, duration * self.slow.get(worker[:2], 1))

    def run_step(self):
        self.collective("params-all-gather", lambda stage, _, tensor: (stage, tensor))
        for replica, tensor in product(range(self.replicas), range(self.recorded_width)):
            path = [(stage, replica, tensor) for stage in range(self.stages)] * self.chunks
            for _ in range(self.batches):
                self.run_pass("forward", path, 10_000)
            for _ in range(self.batches):
                self.run_pass("backward", path[::-1], 20_000)
        self.collective("layernorm-grads-all-reduce", lambda stage, replica, _: (stage, replica))
        ends = [worker for worker in self.workers if worker[0] in (0, self.stages - 1)]
        self.collective("embedding-grads-all-reduce", lambda _, replica, tensor: (replica, tensor), ends)
        self.collective("grads-reduce-scatter", lambda stage, _, tensor: (stage, tensor))
        self.collective("optimizer-clip-main-grad", lambda *_: 0)
        for worker in self.workers:
            self.meet({worker: "optimizer"}, COMPUTE, 2000)
