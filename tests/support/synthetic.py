"""Writes made-up Kineto traces of a tensor x data parallel NCCL job, with known faults.

No public data set has all ranks of such a job. The model shares nothing with the analysis: every rank computes,
a collective starts on each member when it gets there, and it ends on all a transfer time after the last.
"""

import gzip
import json
import random
from dataclasses import dataclass, field

BASE_NS = 1_767_189_312_000_000_000
START_US = 5_000_000_000.0
LAYER_US = 4000
TENSOR_ELEMENTS = 1 << 20
GRADIENT_ELEMENTS = 1 << 24


@dataclass
class Job:
    tp: int = 2
    dp: int = 4
    steps: int = 8
    layers: int = 3
    first_step: int = 2
    ranks_per_host: int = 4
    seed: int = 1
    start_us: float = START_US
    # What the traces say.
    args: bool = True
    sequence: bool = False
    pg_config: bool = True
    step_marks: bool = True
    shapes: bool = True
    one_stream: bool = False  # all groups' calls run on the compute stream
    lost_kernels: float = 0.0  # the share of NCCL kernels that go missing
    # What is wrong.
    slow: dict = field(default_factory=dict)  # rank: factor on its kernels
    slow_loader: dict = field(default_factory=dict)  # rank: extra microseconds
    slow_host: dict = field(default_factory=dict)  # rank: extra idle microseconds before each layer
    slow_link: dict = field(default_factory=dict)  # rank: factor on the transfers of its groups
    pauses: dict = field(default_factory=dict)  # (step, rank): idle microseconds after the loader
    spike: tuple = ()  # (step, rank, extra microseconds in its data group's transfer)
    clock_offsets_us: dict = field(default_factory=dict)  # host: offset
    drift: dict = field(default_factory=dict)  # host: rate
    cross_host_jitter_us: float = 0.0  # by which hosts' ends of one collective differ

    @property
    def world(self):
        return self.tp * self.dp

    def host(self, rank):
        return rank // self.ranks_per_host


class Simulation:
    def __init__(self, job):
        self.job = job
        self.random = random.Random(job.seed)
        self.now = [job.start_us + self.random.uniform(0, 500) for _ in range(job.world)]
        self.events = [[] for _ in range(job.world)]
        self.calls = {}
        tensor = [list(range(first, first + job.tp)) for first in range(0, job.world, job.tp)]
        data = [list(range(first, job.world, job.tp)) for first in range(job.tp)]
        self.groups = [("default_pg", list(range(job.world)))]
        self.groups += [("tp", ranks) for ranks in tensor if job.tp > 1]
        self.groups += [("dp", ranks) for ranks in data if job.dp > 1]

    def span(self, rank, category, name, interval, *, stream=None, args=None):
        host = self.job.host(rank)
        rate, offset = self.job.drift.get(host, 0), self.job.clock_offsets_us.get(host, 0)
        begin, end = (time + offset + rate * (time - START_US) for time in interval)
        pid, tid = (1000 + rank, 1000 + rank) if stream is None else (rank % self.job.ranks_per_host, stream)
        event = {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid}
        self.events[rank].append(event | {"ts": round(begin, 3), "dur": round(end - begin, 3), "args": args or {}})

    def kernel(self, rank, name, interval, *, stream, args=None, lost=False):
        link = {"correlation": len(self.events[rank]) + 1}
        self.span(rank, "cuda_runtime", "cudaLaunchKernel", (interval[0] - 8, interval[0] - 4), args=link)
        if not lost:
            self.span(rank, "kernel", name, interval, stream=stream, args=link | (args or {}))

    def compute(self, rank):
        begin = self.now[rank] + 20 + self.job.slow_host.get(rank, 0)
        self.now[rank] = begin + LAYER_US * self.job.slow.get(rank, 1) * self.random.gauss(1, 0.01)
        self.kernel(rank, "gemm", (begin, self.now[rank]), stream=7)

    def all_reduce(self, number, elements, extra_us=0):
        job = self.job
        description, ranks = self.groups[number]
        slowdown = max(job.slow_link.get(rank, 1) for rank in ranks)
        transfer = (30 + elements / 4000) * slowdown * self.random.gauss(1, 0.02) + extra_us
        end = max(self.now[rank] for rank in ranks) + 20 + transfer
        late = {job.host(rank): self.random.uniform(0, job.cross_host_jitter_us) for rank in ranks}
        self.calls[number] = self.calls.get(number, 0) + 1
        args = {
            "Collective name": "allreduce",
            "In msg nelems": elements,
            "dtype": "BFloat16",
            "Group size": len(ranks),
            "Process Group Name": str(number),
            "Process Group Description": description,
            "Process Group Ranks": str(ranks) if len(ranks) <= 30 else f"{str(ranks[:29])[:-1]}, ..., {ranks[-1]}]",
        } | ({"Seq": self.calls[number]} if job.sequence else {})
        shape = {"Input Dims": [[elements]], "Input type": ["c10::BFloat16"]} if job.shapes else {}
        for rank in ranks:
            begin = self.now[rank] + 20
            self.now[rank] = end + late[job.host(rank)] + self.random.uniform(0, 3)
            self.span(rank, "cpu_op", "record_param_comms", (begin - 12, begin - 1), args=args if job.args else {})
            self.span(rank, "user_annotation", "nccl:all_reduce", (begin - 10, begin - 2), args=shape)
            self.kernel(
                rank,
                "ncclDevKernel_AllReduce_Sum_bf16_RING_LL(ncclDevKernelArgsStorage<4096ul>)",
                (begin, self.now[rank]),
                stream=7 if job.one_stream else {"tp": 20, "dp": 24}[description],
                args=args if job.args else {},
                lost=self.random.random() < job.lost_kernels,
            )

    def step(self, step):
        job = self.job
        begins = list(self.now)
        for rank in range(job.world):
            self.now[rank] += 300 + job.slow_loader.get(rank, 0)
            loader = "enumerate(DataLoader)#_MultiProcessingDataLoaderIter.__next__"
            self.span(rank, "user_annotation", loader, (begins[rank] + 1, self.now[rank]))
            self.now[rank] += job.pauses.get((step, rank), 0)
        for _ in range(job.layers):
            for rank in range(job.world):
                self.compute(rank)
            for number, (description, _) in enumerate(self.groups):
                if description == "tp":
                    self.all_reduce(number, TENSOR_ELEMENTS)
        for number, (description, ranks) in enumerate(self.groups):
            if description == "dp":
                spiked = job.spike and job.spike[0] == step and job.spike[1] in ranks
                self.all_reduce(number, GRADIENT_ELEMENTS, job.spike[2] if spiked else 0)
        if job.step_marks:
            for rank in range(job.world):
                self.span(rank, "user_annotation", f"ProfilerStep#{step}", (begins[rank], self.now[rank]))

    def trace(self, rank):
        info = {"backend": "nccl", "rank": rank, "world_size": self.job.world}
        if self.job.pg_config:
            info["pg_config"] = [
                {"pg_name": str(number), "pg_desc": description, "backend_config": "cuda:nccl", "ranks": ranks}
                for number, (description, ranks) in enumerate(self.groups)
                if rank in ranks
            ]
        header = {"distributedInfo": info, "host_name": f"gpu-{self.job.host(rank):03}"}
        return header | {"traceEvents": self.events[rank], "baseTimeNanoseconds": BASE_NS}


def write_job(folder, **settings):
    """Writes `folder/rank<r>_trace.json.gz` for a `Job(**settings)`, and returns the folder."""
    simulation = Simulation(Job(**settings))
    for step in range(simulation.job.steps):
        simulation.step(simulation.job.first_step + step)
    folder.mkdir(parents=True, exist_ok=True)
    for rank in range(simulation.job.world):
        text = json.dumps(simulation.trace(rank)).encode()
        (folder / f"rank{rank}_trace.json.gz").write_bytes(gzip.compress(text, 1, mtime=0))
    return folder
