"""Simulated training jobs, each with a fixed global batch and a region that runs out of memory.

A ModelledJob is worked out from sizes, rates and latencies. A TracedJob is run by `lockstep simulate`, and measured
from its traces as a real trial is. Neither shares code or constants with the policy.
"""

import json
import math
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from search_tables import Config, Row, Space, Table, configs_of

GB = 1e9
USABLE_MEMORY = 0.92
LAUNCH_SECONDS_OF_LAYER = 1.1e-3


def powers_of_two(least: int, most: int) -> list[int]:
    return [2**power for power in range(least.bit_length() - 1, most.bit_length())]


@dataclass(frozen=True)
class Cluster:
    gpus: int
    per_host: int
    flops: float
    memory: float
    within_host: float  # bytes a second, for each GPU
    between_hosts: float

    def ring_seconds(self, size: float, members: int, stride: int) -> float:
        """One pass round a ring whose members are `stride` ranks apart: an all-gather, or half an all-reduce."""
        if members * stride <= self.per_host:
            rate, latency = self.within_host, 3e-6
        else:
            adapters = max(1, self.per_host // stride)
            rate, latency = min(self.within_host, adapters * self.between_hosts), 12e-6
        return (members - 1) * (size / members / rate + latency)


@dataclass(frozen=True)
class ModelledJob:
    name: str
    cluster: Cluster
    layers: int
    hidden: int
    sequence: int
    batch: int
    experts: int = 1  # of which a token takes two
    vocabulary: int = 64000

    def table(self) -> Table:
        gpus = self.cluster.gpus
        space: Space = {
            "tp": powers_of_two(1, 16),
            "dp": powers_of_two(1, gpus),
            "pp": [stages for stages in powers_of_two(1, 16) if self.layers % stages == 0],
            "ep": powers_of_two(1, self.experts),
            "micro_batch_size": [1, 2, 4, 8],
            "activation_checkpointing": [False, True],
            "zero_stage": [0, 1, 3],
            "bucket_mb": [5, 50, 500],
        }
        rules = [f"tp * dp * pp == {gpus}", f"{self.batch} % (dp * micro_batch_size) == 0", "dp % ep == 0"]
        rows = [
            self.run(config)
            for config in configs_of(space)
            if config["tp"] * config["dp"] * config["pp"] == gpus
            and self.batch % (config["dp"] * config["micro_batch_size"]) == 0
            and config["dp"] % config["ep"] == 0
        ]
        return Table(self.name, space, rules, rows)

    def weights(self, config: Config) -> float:
        """On a GPU of the first stage."""
        layer = (4 + 8 * self.experts / config["ep"]) * self.hidden**2
        return float((layer * self.layers / config["pp"] + self.vocabulary * self.hidden) / config["tp"])

    def micro_batches(self, config: Config) -> int:
        return int(self.batch // (config["dp"] * config["micro_batch_size"]))

    def memory(self, config: Config) -> float:
        tp, dp, pp = config["tp"], config["dp"], config["pp"]
        bytes_of_weight = {0: 18, 1: 6 + 12 / dp, 3: 18 / dp}[config["zero_stage"]]
        tokens = config["micro_batch_size"] * self.sequence
        layer = tokens * self.hidden * (10 + (24 if self.experts == 1 else 43) / tp)
        held = self.layers / pp * min(pp, self.micro_batches(config))
        activations = held * 2 * tokens * self.hidden + layer if config["activation_checkpointing"] else held * layer
        logits = 6 * tokens * self.vocabulary / tp
        return float(self.weights(config) * bytes_of_weight + activations + logits + 4e6 * config["bucket_mb"] + 2 * GB)

    def micro_batch_seconds(self, config: Config) -> dict[str, float]:
        """Forward and backward through one stage."""
        cluster, tp, ep, pp = self.cluster, config["tp"], config["ep"], config["pp"]
        layers, tokens = self.layers / pp, config["micro_batch_size"] * self.sequence
        passes = 3 if config["activation_checkpointing"] else 2
        flops = tokens * self.hidden * ((24 if self.experts == 1 else 40) * self.hidden + 2 * self.sequence) / tp
        rows = tokens * min(1, 2 * ep / self.experts)
        efficiency = 0.68 * rows / (rows + 500) * self.hidden / (self.hidden + 130 * tp)
        unsplit = 40 * tokens * self.hidden / (cluster.flops / 250)
        compute = layers * (passes + 1) * (flops / cluster.flops / efficiency + unsplit / 3)
        message = 2 * tokens * self.hidden
        tensor = layers * passes * 4 * cluster.ring_seconds(message, tp, 1)
        link = cluster.within_host if cluster.gpus <= cluster.per_host else cluster.between_hosts
        return {
            "compute": compute,
            "tensor": tensor,
            "expert": layers * passes * 2 * cluster.ring_seconds(2 * message / tp, ep, tp) * ep**0.25,
            "pipeline": 0 if pp == 1 else 2 * (message / tp / link + 30e-6),
            "idle": max(0.01 * compute, layers * passes / 2 * LAUNCH_SECONDS_OF_LAYER - compute - tensor),
        }

    def exposed_gradient_seconds(self, config: Config, compute: float) -> float:
        """Buckets hide behind the last backward pass, but for the last of them."""
        size = 2 * self.weights(config)
        buckets: int = math.ceil(size / (1e6 * config["bucket_mb"]))
        bucket = self.cluster.ring_seconds(size / buckets, config["dp"], config["tp"])
        if config["zero_stage"] == 3:
            return self.micro_batches(config) * (3 * bucket + max(0, 3 * bucket * (buckets - 1) - 0.7 * compute))
        hidden, after = (2, 0) if config["zero_stage"] == 0 else (1, 1)
        return hidden * bucket + max(0, hidden * bucket * (buckets - 1) - 0.6 * compute) + after * bucket * buckets

    def run(self, config: Config) -> Row:
        if self.memory(config) > USABLE_MEMORY * self.cluster.memory:
            return Row(config, "out_of_memory")
        one, count, pp = self.micro_batch_seconds(config), self.micro_batches(config), config["pp"]
        tokens = config["micro_batch_size"] * self.sequence
        head = count * 6 * tokens * self.hidden * self.vocabulary / config["tp"] / (0.6 * self.cluster.flops)
        optimizer = (
            30 * self.weights(config) / (config["dp"] if config["zero_stage"] else 1) / (self.cluster.flops / 250)
        )
        parts = {part: count * seconds for part, seconds in one.items()}
        parts["compute"] += head / pp + optimizer
        parts["bubble"] = (pp - 1) * (sum(one.values()) + head / pp)
        parts["data"] = self.exposed_gradient_seconds(config, one["compute"])
        step = sum(parts.values())
        return Row(config, score=step, breakdown={part: seconds / step for part, seconds in parts.items()})


@dataclass(frozen=True)
class TracedJob:
    """The simulator's model is 4,096 wide up to tp 2 and 8,192 beyond, so a job keeps to one side."""

    name: str
    gpus: int
    per_host: int
    tp: tuple[int, ...]
    batch: int
    scale_out_gbps: int
    memory: float  # small, since eight layers stand for a whole model
    layers: int = 8
    sequence: int = 2048

    def table(self, build: Path) -> Table:
        space: Space = {
            "tp": list(self.tp),
            "dp": powers_of_two(1, self.gpus),
            "pp": powers_of_two(1, self.layers),
            "micro_batch_size": [1, 2, 4, 8],
            "schedule": ["1f1b", "gpipe"],
            "overlap": [False, True],
            "pp_before_dp": [False, True],
        }
        rules = [f"tp * dp * pp == {self.gpus}", f"{self.batch} % (dp * micro_batch_size) == 0"]
        rows = [
            self.run(config, build)
            for config in configs_of(space)
            if config["tp"] * config["dp"] * config["pp"] == self.gpus
            and self.batch % (config["dp"] * config["micro_batch_size"]) == 0
        ]
        return Table(self.name, space, rules, rows)

    def run(self, config: Config, build: Path) -> Row:
        tp, dp, pp = config["tp"], config["dp"], config["pp"]
        hidden, layers = 4096 if tp <= 2 else 8192, self.layers // pp
        count, tokens = self.batch // (dp * config["micro_batch_size"]), config["micro_batch_size"] * self.sequence
        in_flight = count if config["schedule"] == "gpipe" else min(pp, count)
        if layers * hidden * (18 * 12 * hidden / tp + in_flight * tokens * (10 + 24 / tp)) > self.memory:
            return Row(config, "out_of_memory")
        options = (
            f"--tp {tp} --dp {dp} --pp {pp} --layers {layers} --microbatches {count} --tokens {tokens} "
            f"--schedule {config['schedule']} --ranks-per-host {self.per_host} --scale-out-gbps {self.scale_out_gbps} "
            "--steps 2 --plain --threads 1"
        ).split()
        options += [f"--{flag.replace('_', '-')}" for flag in ("overlap", "pp_before_dp") if config[flag]]
        with tempfile.TemporaryDirectory() as traces:
            subprocess.run([build / "lockstep", "simulate", *options, "--out", traces], check=True, capture_output=True)
            return Row(config, **json.loads(subprocess.check_output([build / "bench/search_table", traces])))


def a100(gpus: int, per_host: int, memory_gb: int, network_gbps: int) -> Cluster:
    return Cluster(gpus, per_host, 312e12, memory_gb * GB, 230 * GB, network_gbps / 8 * GB)


def h100(gpus: int, network_gbps: int) -> Cluster:
    return Cluster(gpus, 8, 900e12, 80 * GB, 360 * GB, network_gbps / 8 * GB)


Job = ModelledJob | TracedJob

# The policy's constants were chosen on these.
DEVELOPMENT: list[Job] = [
    ModelledJob("7B, 16 A100-40, 100 Gb/s", a100(16, 4, 40, 100), layers=32, hidden=4096, sequence=2048, batch=64),
    ModelledJob("30B, 64 H100, 400 Gb/s", h100(64, 400), layers=48, hidden=7168, sequence=4096, batch=256),
    ModelledJob("3B, 32 A100-40, 25 Gb/s", a100(32, 8, 40, 25), layers=32, hidden=2560, sequence=4096, batch=128),
    ModelledJob("8x2B, 32 H100, 200 Gb/s", h100(32, 200), layers=24, hidden=3072, sequence=4096, batch=128, experts=8),
    TracedJob("Traced, 16 GPUs, 100 Gb/s", 16, 4, (1, 2), batch=64, scale_out_gbps=100, memory=16 * GB),
]
HELD_OUT: list[Job] = [
    ModelledJob("13B, 32 A100-80, 200 Gb/s", a100(32, 8, 80, 200), layers=40, hidden=5120, sequence=4096, batch=128),
    ModelledJob("65B, 256 H100, 400 Gb/s", h100(256, 400), layers=80, hidden=8192, sequence=4096, batch=512),
    ModelledJob("1B, 8 A100-40, one host", a100(8, 8, 40, 100), layers=16, hidden=2048, sequence=8192, batch=64),
    ModelledJob("20B, 64 A100-40, 50 Gb/s", a100(64, 4, 40, 50), layers=48, hidden=6144, sequence=2048, batch=512),
    ModelledJob(
        "16x3B, 64 H100, 100 Gb/s", h100(64, 100), layers=32, hidden=3584, sequence=2048, batch=256, experts=16
    ),
    TracedJob("Traced, 32 GPUs, 200 Gb/s", 32, 8, (4, 8, 16), batch=16, scale_out_gbps=200, memory=16 * GB),
    TracedJob("Traced, 16 GPUs, 25 Gb/s", 16, 8, (1, 2), batch=64, scale_out_gbps=25, memory=12 * GB),
]
