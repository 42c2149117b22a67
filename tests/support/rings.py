"""Reads the probes' rings, by a description of probes/ring/layout.h of its own."""

import ctypes
import mmap
from ctypes import c_bool, c_char, c_int32, c_int64, c_uint8, c_uint16, c_uint64

SEATS = 1024
QUEUE_ROWS = 32768
OPS = [
    "other",
    "all_reduce",
    "all_gather",
    "reduce_scatter",
    "barrier",
    "all_to_all",
    "broadcast",
    "reduce",
    "gather",
    "scatter",
    "send",
    "recv",
]
TYPES = [
    "unknown",
    "int8",
    "uint8",
    "int16",
    "uint16",
    "int32",
    "uint32",
    "int64",
    "uint64",
    "float8",
    "float16",
    "bfloat16",
    "float32",
    "float64",
]
UNEVEN, QUEUED, AFTER_GAP = 2, 4, 8
JOINED, LEFT = 1, 2


def fields(*runs):
    return [(name, kind) for kind, names in runs for name in names.split()]


class Slot(ctypes.Structure):
    _fields_ = fields(
        (c_int64, "stamp position sequence start_ns awaited_ns end_ns bytes"),
        (c_int32, "step peer"),
        (c_uint16, "group"),
        (c_uint8, "op type flags"),
    )


class Group(ctypes.Structure):
    _fields_ = fields(
        (c_int64, "entered"),
        (c_uint64, "id"),
        (c_int32, "size place"),
        (c_uint8, "state library"),
        (c_char * 38, "name"),
    )


class Ring(ctypes.Structure):
    _fields_ = fields(
        (c_uint64, "magic id pid epoch_ns"),
        (c_int32, "rank world_size"),
        (c_char * 128, "job launch host"),
        (c_char * 24, "gap_1"),
        (c_int64, "positions head dropped"),
        (c_int32, "unseated steps group_count"),
        (c_bool, "has_gap closed"),
        (c_char * 26, "gap_2"),
        (c_uint64, "tail"),
        (c_char * 56, "gap_3"),
        (Group * 4096, "group_rows"),
        (Slot * SEATS, "seats"),
        (Slot * QUEUE_ROWS, "queue"),
    )

    @property
    def groups(self):
        return self.group_rows[: self.group_count]

    @property
    def ended(self):
        """In order of entry, from a queue that nobody has drained."""
        return sorted(self.queue[: self.head], key=lambda call: call.position)

    @property
    def in_flight(self):
        return sorted((seat for seat in self.seats if seat.stamp > 0), key=lambda call: call.position)


def read_rings(folder):
    """Live views, by rank."""
    rings = []
    for path in folder.glob("*.ring"):
        assert path.stat().st_size == ctypes.sizeof(Ring)
        with path.open("r+b") as file:
            rings.append(Ring.from_buffer(mmap.mmap(file.fileno(), 0)))
    return sorted(rings, key=lambda ring: ring.rank)
