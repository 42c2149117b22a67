"""Prints a target's dictionary for libFuzzer: python3 fuzz/dictionary.py TARGET.

Its words are the short string literals in the target's parsers, so a key that a parser learns is fuzzed at once.
"""

import re
import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
NAMES = ["stages/parse/classify", "stages/parse/*_names"]
CHROME_READERS = ["reader", "json_trace", "kineto*", "xla*", "hlo_text", "operation_*"]
CHROME_READERS += ["call_log", "probed_trace", "shared_files"]
SOURCES = {
    "chrome": [*(f"stages/parse/{name}" for name in CHROME_READERS), *NAMES],
    "dump": ["stages/parse/flight_recorder", "stages/parse/dump_batches", "stages/parse/classify"],
    "log": ["stages/parse/job_log", "stages/parse/nccl_lines", "stages/parse/serving"],
    "nsight": ["stages/parse/nsight*", "stages/parse/nvtx_calls", *NAMES],
    "text": ["stages/parse/card_*", "core/card_*", "core/spellings", "core/devices", "anonymize/*scrubber"],
}
# Where integers overflow: as they are, and once microseconds or milliseconds have become nanoseconds.
LIMITS = [2**20, 2**31, 2**32, 2**42, 2**48, 2**56, 2**61, 2**63, 4 * 10**15, 4 * 10**18]
NUMBERS = [str(sign * limit - less) for limit in LIMITS for sign in (1, -1) for less in (0, 1)]
NUMBERS += ["-1", "1e308", "1e-320", "3.9e15", "-3.9e15", "NaN", "Infinity"]
SYNTAX = ["},{", '":', "null", "\\u0000", "\\ud800", "\u201c", "\u00a0", "\x1b[0m", "&a ", "*a", "<<: ", "\n---\n"]
# Longer literals are messages.
LONGEST_WORD = 32


def literals_in(source: Path) -> list[bytes]:
    code = re.sub(rb"(?m)^ *(#include|//).*|'\\?.'", b"", source.read_bytes())
    literals = re.findall(rb'"((?:[^"\\\n]|\\.)*)"', code)
    return [literal.decode("unicode_escape").encode("latin-1", "ignore") for literal in literals]


def main() -> None:
    words = {word.encode() for word in NUMBERS + SYNTAX}
    for pattern in SOURCES[sys.argv[1]]:
        sources = list(PROJECT.glob(f"{pattern}.cpp"))
        if not sources:
            sys.exit(f"{pattern}.cpp matches no file. Mend SOURCES in {__file__}.")
        for source in sources:
            words.update(word for word in literals_in(source) if 1 < len(word) <= LONGEST_WORD)
    for word in sorted(words):
        print('"' + "".join(f"\\x{byte:02x}" for byte in word) + '"')


if __name__ == "__main__":
    main()
