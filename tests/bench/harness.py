"""What the benchmarks share: a target and a profiler on a core each, and tables of results.

A benchmark is a program NAME_bench.py in this folder; `make bench BENCH=NAME` runs it.
"""

import contextlib
import functools
import math
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable, Iterator, Sequence

ROOT = Path(__file__).resolve().parents[2]
PYBPF = os.environ.get("PYBPF", str(ROOT / "build/pybpf"))
EMPTY_TICK = Path(PYBPF).with_name("empty_tick")
PYTHONS = Path(os.environ.get("PYBPF_PYTHONS", "/var/cache/pybpf/pythons"))
TARGET_CORE, PROFILER_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
BPF_MAP_TYPE_RINGBUF = "27"
START_UP = 1.0  # every profiler is in its steady state after so many seconds
SLICE = 0.5

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Estimate:
    """A figure and half its 95% interval. Every difference and repeated measure is printed by this,
    so that noise never passes for a result. Arithmetic takes two estimates to be independent."""
    value: float
    margin: float = 0

    @staticmethod
    def of(measures: Iterable[float]) -> "Estimate":
        """The mean without the highest and lowest eighth, with Tukey and McLaughlin's interval."""
        ordered = sorted(measures)
        if len(ordered) < 3:
            raise SystemExit("too few measures for an interval: is the machine busy?")
        cut = len(ordered) // 8
        kept = ordered[cut:len(ordered) - cut]
        spread = statistics.stdev(kept[:1] * cut + kept + kept[-1:] * cut)
        freedom = len(kept) - 1
        student = 1.96 + 2.37 / freedom + 2.8 / freedom**2 + 3.7 / freedom**3
        return Estimate(statistics.fmean(kept),
                        student * spread * math.sqrt(len(ordered)) / len(kept))

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, math.hypot(self.margin, other.margin))

    def __mul__(self, factor: float) -> "Estimate":
        return Estimate(self.value * factor, self.margin * abs(factor))

    @property
    def is_resolved(self) -> bool:
        return self.value > self.margin

    @property
    def most(self) -> float:
        return max(self.value, 0) + self.margin

    def _spell(self, pattern: str, unit: str, *numbers: float) -> str:
        """To the margin's first digit, or its second after a 1; but to no more than three."""
        scale, unit = (100, unit) if unit == "%" else (1, f" {unit}".rstrip())
        step = scale * max(self.margin / 2, abs(self.value) / 100) or 1
        places = max(-math.floor(math.log10(step)), 0)
        return pattern.format(*(f"{number * scale:,.{places}f}" for number in numbers)) + unit

    def text(self, unit: str = "") -> str:
        """Of what cannot be negative: "1.2 ± 0.3%", or "unresolved, under 0.4%"."""
        if not self.is_resolved:
            return self._spell("unresolved, under {}", unit, self.most)
        return self._spell("{} ± {}", unit, self.value, max(self.margin, self.value / 100))

    def interval(self, unit: str = "") -> str:
        """Of a change either way: "-4.1 to -2.2%", or "unresolved: -1.3 to 0.9%"."""
        pattern = "{} to {}" if abs(self.value) > self.margin else "unresolved: {} to {}"
        return self._spell(pattern, unit, self.value - self.margin, self.value + self.margin)


def rounds(usual: int) -> range:
    """`make bench ROUNDS=3` gives a quick look, and a higher number narrower intervals."""
    return range(int(os.environ.get("ROUNDS") or usual))


def installed(name: str, program: str = "python") -> Path:
    """A program that scripts/install-pythons or scripts/install-environments provides."""
    path = PYTHONS / name / "bin" / program
    if not path.exists():
        raise SystemExit(f"{path} is missing; `make bench` installs it")
    return path


def busy_seconds() -> float:
    """Of all CPUs. The load average would still show the topic before."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / os.sysconf("SC_CLK_TCK")


@functools.cache
def check_machine() -> None:
    if TARGET_CORE == PROFILER_CORE:
        raise SystemExit("the benchmarks need two cores")
    before = busy_seconds()
    time.sleep(0.5)
    if busy_seconds() - before > 0.1:
        print("warning: the machine is busy, which distorts every figure", file=sys.stderr)


def pinned(core: int, command: Command) -> list[str]:
    check_machine()
    return ["taskset", "--cpu-list", str(core), *map(str, command)]


@dataclass
class Target:
    pid: int
    output: Path

    def reports(self) -> list[list[float]]:
        """The numbers on each line that it has printed since "ready"."""
        lines = self.output.read_text().partition("ready\n")[2].split("\n")[:-1]
        return [[float(word) for word in line.split()] for line in lines]

    def pace(self, start: float, end: float) -> tuple[float, float]:
        """Median rounds a second and share of time stalled, as it reported between two times."""
        chosen = [window for window in self.reports() if window[1] > start and window[0] < end]
        return (statistics.median(window[2] for window in chosen),
                statistics.median(window[3] for window in chosen))

    def stalled(self, start: float, end: float) -> Estimate:
        """Its share of time stalled, in the windows that lie wholly between two times."""
        return Estimate.of(window[3] for window in self.reports()
                           if window[0] >= start and window[1] <= end)

    def time_lost(self, run: "Run") -> Estimate:
        """How much more it stalled in a run's steady state than in the second before the run."""
        return (self.stalled(run.began + START_UP, run.ended) -
                self.stalled(run.began - 1, run.began))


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
    core_shares: list[float]  # in each slice after START_UP, of a run that was interrupted

    @property
    def ended(self) -> float:
        return self.began + self.seconds

    @property
    def steady_share(self) -> Estimate:
        return Estimate.of(self.core_shares)

    @property
    def start_up_cpu_seconds(self) -> Estimate:
        """What it used beyond its steady share, so ending and writing count too."""
        return Estimate(self.cpu_seconds) - self.steady_share * self.seconds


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


def cpu_seconds(pid: int) -> float:
    """Of all its threads, ended ones too. This id is what clock_getcpuclockid gives."""
    return time.clock_gettime(~pid << 3 | 2)


def core_shares(pid: int, seconds: float) -> list[float]:
    """The share of a core that a process and its children use, in each slice of that time."""
    def read() -> tuple[float, float]:
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return sum(map(cpu_seconds, [pid, *map(int, children)])), time.monotonic()

    readings = [read()]
    for _ in range(int(seconds / SLICE)):
        time.sleep(SLICE)
        readings.append(read())
    return [(b[0] - a[0]) / (b[1] - a[1]) for a, b in zip(readings, readings[1:])]


def measure(command: Command, interrupt_after: float | None = None, once: str = "") -> Run:
    """Runs a profiler to its end, or until SIGINT after so many seconds of clock time. With `once`,
    the run begins only when it has printed that."""
    with tempfile.NamedTemporaryFile("w+", errors="replace") as output:
        began = time.monotonic()
        process = subprocess.Popen(pinned(PROFILER_CORE, command), stdin=subprocess.DEVNULL,
                                   stdout=output, stderr=output)
        while once not in Path(output.name).read_text(errors="replace"):
            if process.poll() is not None:
                raise SystemExit(f"{command} ended early:\n{Path(output.name).read_text()}")
            time.sleep(0.01)
        began = time.monotonic() if once else began
        memory, shares = 0.0, []
        if interrupt_after:
            time.sleep(min(interrupt_after, START_UP))
            with contextlib.suppress(KeyError, OSError):  # it has failed already
                shares = core_shares(process.pid, interrupt_after - START_UP)
                time.sleep(max(began + interrupt_after - time.monotonic(), 0))
                memory = peak_mib(process.pid)
            os.kill(process.pid, signal.SIGINT)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = interrupt_after or time.monotonic() - began
        process.returncode = os.waitstatus_to_exitcode(status)
        text = Path(output.name).read_text(errors="replace")
    # Austin passes on the signal that ended it, negated.
    if process.returncode not in (0, 256 - signal.SIGINT):
        raise SystemExit(f"{command} gave {process.returncode}:\n{text}")
    return Run(began, seconds, usage.ru_utime + usage.ru_stime, memory, text, shares)


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Prints Markdown, ready for docs/performance.md."""
    widths = [max(len(row[i]) for row in [header, *rows]) for i in range(len(header))]
    print(f"\n{title}\n")
    for row in [header, ["-" * width for width in widths], *rows]:
        print("| " + " | ".join(map(str.ljust, row, widths)) + " |", flush=True)


def fraction(ours: float | Estimate, theirs: float | Estimate) -> str:
    """Spells a ratio of costs as "1/20.0", or that of estimates as "1/(20 ± 2)"."""
    a, b = (cost if isinstance(cost, Estimate) else Estimate(cost) for cost in (ours, theirs))
    if not b.is_resolved or not a.most:
        return "unresolved"
    if not a.is_resolved:
        return "under " + fraction(a.most, b.value - b.margin)
    times = max(a.value / b.value, b.value / a.value)
    ratio = Estimate(times, times * math.hypot(a.margin / a.value, b.margin / b.value))
    if not ratio.is_resolved:
        return "unresolved"
    if a.value >= b.value:
        return ratio.text("times") if ratio.margin else f"{times:.1f} times"
    return f"1/({ratio.text()})" if ratio.margin else f"1/{times:.1f}"
