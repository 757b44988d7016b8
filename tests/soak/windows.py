"""Reads the soak's store back, and finds what is wrong with it."""

import gzip
import io
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

# Fields of a pprof Profile.
STRING, TIME, DURATION = 6, 9, 10
LENGTH_DELIMITED = 2
# A window's start is converted to the time of day, and pybpf can be preempted while it does that.
LONGEST_GAP = 0.05

# Each window has a stack that matches each of these.
EXPECTED = {
    "gunicorn": r";application \(.*;burn \(",
    "the pool": r";pool_task \(.*;burn \(",
    "generated code": r";generated_\d+ \(.*;burn \(",
    "a short process": r";short_life \(",
    "a native frame": r";burn \(.*;deflate \(",
    "a sleeping thread": r";repeat \([^;]*;(?!run_).*nanosleep",
}


@dataclass
class Window:
    name: str
    start: float
    seconds: float
    comments: dict[str, str]
    stacks: str  # folded

    def samples(self) -> int:
        return sum(int(line.rpartition(" ")[2]) for line in self.stacks.splitlines())

    def count(self, *comments: str) -> int:
        return sum(int(self.comments.get(name, 0)) for name in comments)


def varint(stream: io.BytesIO) -> int:
    """0 at the end."""
    value = shift = 0
    while byte := stream.read(1):
        value |= (byte[0] & 0x7f) << shift
        shift += 7
        if byte[0] < 0x80:
            break
    return value


def read(pybpf: str, path: Path) -> Window:
    stream = io.BytesIO(gzip.decompress(path.read_bytes()))
    numbers, comments = {}, {}
    while tag := varint(stream):
        field, value = tag >> 3, varint(stream)
        if tag & 7 != LENGTH_DELIMITED:
            numbers[field] = value
        elif (text := stream.read(value)).startswith(b"pybpf.") and field == STRING:
            name, _, comments[name] = text.decode().removeprefix("pybpf.").partition("=")
    stacks = subprocess.check_output([pybpf, "report", "-q", "-f", "raw", path], text=True)
    return Window(path.name, numbers[TIME] / 1e9, numbers[DURATION] / 1e9, comments, stacks)


def gaps(windows: list[Window]) -> list[float]:
    return [abs(after.start - before.start - before.seconds)
            for before, after in zip(windows, windows[1:])]


def faults(windows: list[Window], expected_count: int) -> list[str]:
    found = [f"{window.name} does not abut the window before it"
             for window, gap in zip(windows[1:], gaps(windows)) if gap > LONGEST_GAP]
    if len(windows) != expected_count:
        found.append(f"there are {len(windows)} windows, not {expected_count}")
    for window in windows:
        if window.comments.get("sampler") != "bpf":
            found.append(f"{window.name} was not sampled by BPF")
        found += [f"{window.name} has no sample of {what}" for what, pattern in EXPECTED.items()
                  if not re.search(pattern, window.stacks)]
    return found
