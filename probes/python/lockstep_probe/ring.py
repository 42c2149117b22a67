"""probes/probe.h, through ctypes."""

import ctypes
from pathlib import Path

OTHER, ALL_REDUCE, ALL_GATHER, REDUCE_SCATTER, BARRIER, ALL_TO_ALL = range(6)
BROADCAST, REDUCE, GATHER, SCATTER, SEND, RECV = range(6, 12)
ELEMENT_TYPES = (
    *("unknown", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"),
    *("float8", "float16", "bfloat16", "float32", "float64"),
)
MPI, NCCL, TORCH_ON_HOST, TORCH_ON_DEVICE = range(4)
BLOCKS, UNEVEN = 1, 2

# PyDLL keeps the GIL. None of these calls waits, and getting the GIL back can take milliseconds.
_library = ctypes.PyDLL(str(Path(__file__).resolve().parents[2] / "liblockstep_probe.so"))

open_ring = _library.lockstep_probe_open
close = _library.lockstep_probe_close
join = _library.lockstep_probe_join
leave = _library.lockstep_probe_leave
covers = _library.lockstep_probe_covers
enter = _library.lockstep_probe_enter
await_call = _library.lockstep_probe_await
poll = _library.lockstep_probe_poll
resume = _library.lockstep_probe_resume
set_peer = _library.lockstep_probe_set_peer
end = _library.lockstep_probe_end
step = _library.lockstep_probe_step

# The others take and give only what ctypes assumes.
_int = ctypes.c_int32
join.argtypes = [ctypes.c_uint64, ctypes.c_char_p, _int, _int, _int]
enter.argtypes = [_int, _int, ctypes.c_int64, _int, _int, _int]
