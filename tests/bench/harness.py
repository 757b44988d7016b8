"""What the benchmarks share: a target and a profiler on a core each, and tables of results.

A benchmark is a program NAME_bench.py in this folder; `make bench BENCH=NAME` runs it.
"""

import contextlib
import functools
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Sequence

ROOT = Path(__file__).resolve().parents[2]
PYBPF = os.environ.get("PYBPF", str(ROOT / "build/pybpf"))
PYTHONS = Path(os.environ.get("PYBPF_PYTHONS", "/var/cache/pybpf/pythons"))
TARGET_CORE, PROFILER_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
BPF_MAP_TYPE_RINGBUF = "27"

Command = Sequence[str | Path]


def installed(name: str, program: str = "python") -> Path:
    """A program that scripts/install-pythons provides."""
    path = PYTHONS / name / "bin" / program
    if not path.exists():
        raise SystemExit(f"{path} is missing; run scripts/install-pythons")
    return path


@functools.cache
def check_machine() -> None:
    if TARGET_CORE == PROFILER_CORE:
        raise SystemExit("the benchmarks need two cores")
    if os.getloadavg()[0] > len(os.sched_getaffinity(0)):
        print("warning: the machine is busy, which distorts every figure", file=sys.stderr)


def pinned(core: int, command: Command) -> list[str]:
    check_machine()
    return ["taskset", "--cpu-list", str(core), *map(str, command)]


@dataclass
class Target:
    pid: int
    output: Path

    def pace(self, start: float, end: float) -> tuple[float, float]:
        """Median rounds a second and share of time stalled, as it reported between two times."""
        lines = self.output.read_text().splitlines()[1:-1]
        windows = [[float(word) for word in line.split()] for line in lines]
        chosen = [window for window in windows if window[1] > start and window[0] < end]
        return (statistics.median(window[2] for window in chosen),
                statistics.median(window[3] for window in chosen))


@contextlib.contextmanager
def target(command: Command) -> Iterator[Target]:
    """Runs a program that prints "ready", until the block ends."""
    with tempfile.NamedTemporaryFile() as output:
        process = subprocess.Popen(pinned(TARGET_CORE, command), stdin=subprocess.PIPE,
                                   stdout=output, start_new_session=True)
        try:
            while "ready\n" not in Path(output.name).read_text():
                if process.poll() is not None:
                    raise SystemExit(f"{command} ended before it was ready")
                time.sleep(0.01)
            yield Target(process.pid, Path(output.name))
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def workload(python: str, *arguments: str) -> contextlib.AbstractContextManager[Target]:
    return target([installed(python), ROOT / "tests/targets/bench/workloads.py", *arguments])


@dataclass
class Run:
    began: float  # on time.monotonic
    seconds: float
    cpu_seconds: float
    peak_mib: float  # only of a run that was interrupted
    output: str  # both streams


def fields(path: Path) -> dict[str, str]:
    pairs = (line.partition(":") for line in path.read_text().splitlines())
    return {name: value.strip() for name, _, value in pairs}


def peak_mib(pid: int) -> float:
    """Peak resident memory, which includes a mapped BPF ring, plus all other BPF objects."""
    total = int(fields(Path(f"/proc/{pid}/status"))["VmHWM"].split()[0]) * 1024
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            info = fields(path)
            if info.get("map_type") != BPF_MAP_TYPE_RINGBUF:
                total += int(info.get("memlock", 0))
    return total / 2**20


def measure(command: Command, interrupt_after: float | None = None) -> Run:
    """Runs a profiler to its end, or until SIGINT after so many seconds of clock time."""
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        began = time.monotonic()
        process = subprocess.Popen(pinned(PROFILER_CORE, command), stdin=subprocess.DEVNULL,
                                   stdout=output, stderr=output)
        memory = 0.0
        if interrupt_after:
            time.sleep(interrupt_after)
            with contextlib.suppress(KeyError):  # it has failed already
                memory = peak_mib(process.pid)
            os.kill(process.pid, signal.SIGINT)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = interrupt_after or time.monotonic() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read()
    # Austin passes on the signal that ended it, negated.
    if process.returncode not in (0, 256 - signal.SIGINT):
        raise SystemExit(f"{command} gave {process.returncode}:\n{text}")
    return Run(began, seconds, usage.ru_utime + usage.ru_stime, memory, text)


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Prints Markdown, ready for docs/performance.md."""
    widths = [max(len(row[i]) for row in [header, *rows]) for i in range(len(header))]
    print(f"\n{title}\n")
    for row in [header, ["-" * width for width in widths], *rows]:
        print("| " + " | ".join(map(str.ljust, row, widths)) + " |", flush=True)


def fraction(ours: float, theirs: float) -> str:
    """Spells a ratio of costs as "1/20"."""
    if ours <= 0:
        return "too small to measure"
    return f"1/{theirs / ours:.1f}" if ours < theirs else f"{ours / theirs:.1f} times"
