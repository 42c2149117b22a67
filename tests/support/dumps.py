"""Plays a job's calls until none can go on, and writes what its Flight Recorders and watchdogs would."""

import json
import pickle
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from support.files import write

EPOCH_NS = 1_750_000_000 * 10**9
CALL_NS = 5_000_000


@dataclass(frozen=True)
class Call:
    group: str
    op: str = "all_reduce"
    sizes: tuple = (1024,)
    output_sizes: tuple | None = None
    peer: int | None = None  # a global rank


class Job:
    """`groups` maps a name to a description and the members; `programs` holds each rank's calls in order."""

    def __init__(self, groups, programs):
        self.groups = {"0": ("default_pg", range(len(programs)))} | groups
        self.programs = [list(calls) for calls in programs]
        self.groups_of = defaultdict(list)
        for name, (_, members) in self.groups.items():
            for rank in members:
                self.groups_of[rank].append(name)

    @classmethod
    def training(cls, tp=1, dp=1, pp=1, steps=4):
        ranks = range(tp * dp * pp)
        families = {
            "tp": lambda rank: range(rank - rank % tp, rank - rank % tp + tp),
            "dp": lambda rank: range(rank - rank % (tp * dp) + rank % tp, rank - rank % (tp * dp) + tp * dp, tp),
            "pp": lambda rank: range(rank % (tp * dp), len(ranks), tp * dp),
        }
        names = {}
        for family, members_of in families.items():
            for rank in ranks:
                if len(members_of(rank)) > 1:
                    names.setdefault((family, members_of(rank)), str(len(names) + 1))

        def step_of(rank):
            def calls(family, op, peer=None):
                name = names.get((family, families[family](rank)))
                return [Call(name, op, peer=peer)] if name and (peer is None or peer in ranks) else []

            before, after, layer = rank - tp * dp, rank + tp * dp, calls("tp", "all_reduce")
            forward = calls("pp", "recv", before) + layer + calls("pp", "send", after)
            backward = calls("pp", "recv", after) + layer + calls("pp", "send", before)
            return forward + backward + calls("dp", "all_reduce") + [Call("0", sizes=(1,))]

        return cls({name: key for key, name in names.items()}, [step_of(rank) * steps for rank in ranks])

    def last_step_call(self, rank, description):
        """Where the rank's last call in such a group stands in its program."""
        return max(i for i, call in enumerate(self.programs[rank]) if self.groups[call.group][0] == description)

    def stop(self, rank, before):
        del self.programs[rank][before:]
        return self

    def change(self, rank, at, **fields):
        self.programs[rank][at] = replace(self.programs[rank][at], **fields)
        return self

    def play(self):
        """For each rank, when it began each call that it finished and, last, the one that it is stuck in."""
        began = [[EPOCH_NS] for _ in self.programs]
        meetings = defaultdict(dict)
        ready = list(range(len(self.programs)))
        while ready:
            rank = ready.pop()
            if len(began[rank]) > len(self.programs[rank]):
                continue
            call = self.programs[rank][len(began[rank]) - 1]
            ends = None if call.peer is None else (rank, call.peer) if call.op == "send" else (call.peer, rank)
            present = meetings[call.group, ends]
            present[rank] = call
            if len(present) == len(ends or self.groups[call.group][1]) and agree(present):
                end = max(began[member][-1] for member in present) + CALL_NS
                for member in meetings.pop((call.group, ends)):
                    began[member].append(end)
                    ready.append(member)
        return began

    def dumps(self, ahead=1, ring=2000):
        """Hosts enqueue `ahead` calls beyond the last that finished."""
        listed = {name: str(list(members)) for name, (_, members) in self.groups.items()}
        return {rank: self._dump(rank, began, ahead, ring, listed) for rank, began in enumerate(self.play())}

    def _dump(self, rank, began, ahead, ring, listed):
        finished, own = len(began) - 1, self.groups_of[rank]
        entries, status, counts = [], {}, Counter()
        for index, call in enumerate(self.programs[rank][: finished + ahead]):
            description, members = self.groups[call.group]
            is_transfer, done = call.peer is not None, index < finished
            counts[call.group, is_transfer] += 1
            name = f"nccl:{call.op}"
            if is_transfer:
                name += f" {members.index(rank)}{'->' if call.op == 'send' else '<-'}{members.index(call.peer)}"
            counters = status.setdefault(str(own.index(call.group)), {"last_completed_collective": -1})
            counters["last_enqueued_collective"] = counts[call.group, is_transfer]
            if done:
                counters["last_completed_collective"] = counts[call.group, is_transfer]
            entries.append(
                {
                    "record_id": index,
                    "pg_id": own.index(call.group),
                    "process_group": (call.group, description),
                    "collective_seq_id": counts[call.group, False],
                    "p2p_seq_id": counts[call.group, True],
                    "is_p2p": is_transfer,
                    "profiling_name": name,
                    "input_sizes": [[size] for size in call.sizes],
                    "output_sizes": [[size] for size in call.output_sizes or call.sizes],
                    "input_dtypes": ["Float"] * len(call.sizes),
                    "state": "completed" if done else "scheduled",
                    "retired": done,
                    "time_created_ns": began[min(index, finished)],
                    "time_discovered_completed_ns": began[index + 1] if done else None,
                    "timeout_ms": 600_000,
                }
            )
        config = {name: {"name": name, "desc": self.groups[name][0], "ranks": listed[name]} for name in own}
        return {"version": "2.4", "pg_config": config, "pg_status": status, "entries": entries[-ring:]}


def agree(calls):
    if {call.op for call in calls.values()} == {"all_to_all"}:
        ordered = [calls[rank] for rank in sorted(calls)]
        pairs = [(i, j) for i in range(len(ordered)) for j in range(len(ordered))]
        return all(ordered[i].sizes[j] == ordered[j].output_sizes[i] for i, j in pairs)
    return len({(call.op if call.peer is None else "", call.sizes) for call in calls.values()}) == 1


def as_unfinished_batches(dumps):
    """Makes each transfer a batch of one, and keeps only the entries that never saw their work end."""
    for dump in dumps.values():
        entries = []
        for entry in dump["entries"]:
            if entry["is_p2p"]:
                entries.append(entry | {"state": "scheduled", "retired": False, "time_discovered_completed_ns": None})
            entries.append(entry | {"profiling_name": "nccl:coalesced"} if entry["is_p2p"] else entry)
        dump["entries"] = [entry | {"record_id": i} for i, entry in enumerate(entries) if not entry["retired"]]
    return dumps


def write_dumps(folder, dumps, name="fr_trace_{}"):
    """As JSON if the name says so, and otherwise as pickles."""
    for rank, dump in dumps.items():
        path = folder / name.format(rank)
        write(path, json.dumps(dump) if path.suffix == ".json" else pickle.dumps(dump, protocol=2))
    return folder


def library_line(rank, text):
    return f"gpu-{rank // 2:03}:{4000 + rank}:{5000 + rank} [{rank % 2}] NCCL INFO {text}\n"


def start_line(rank, size, communicator=0xABC):
    place = f"rank {rank} nranks {size} cudaDev {rank % 2} nvmlDev {rank % 2}"
    return library_line(rank, f"comm 0x55 {place} busId 7000 commId {communicator:#x} - Init COMPLETE")


def told_line(rank, calls):
    """Of a rank that hears of another's timeout, having finished that many calls in the world group."""
    return (
        f"[rank{rank}]:[E1225 10:00:01.0 ProcessGroupNCCL.cpp:1484] [PG ID 0 PG GUID 0(default_pg) Rank {rank}] "
        "Received a dump signal due to a collective timeout from rank 0 and we will try our best to dump the debug "
        f"info. Last enqueued NCCL work: {calls}, last completed NCCL work: {calls}.\n"
    )


def timeout_lines(rank, sequence=9, op="ALLREDUCE", group="0(default_pg)", place=None, elements=256):
    place = rank if place is None else place
    work = f"WorkNCCL(SeqNum={sequence}, OpType={op}, NumelIn={elements}, NumelOut={elements}, Timeout(ms)=600000)"
    prefix = f"[rank{rank}]:[E1225 10:00:00.000000000 ProcessGroupNCCL.cpp:616]"
    return (
        f"{prefix} [Rank {place}] Watchdog caught collective operation timeout: {work} ran for 600000 milliseconds "
        f"before timing out.\n{prefix} [PG ID 0 PG GUID {group} Rank {place}] Exception (either an error or "
        f"timeout) detected by watchdog at work: {sequence}, last enqueued NCCL work: {sequence}, last completed "
        f"NCCL work: {sequence - 1}.\n"
    )
