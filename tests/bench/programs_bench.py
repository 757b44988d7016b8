"""Django, FastAPI and PyTorch at 100 Hz, beside no profiler and beside the peers.

Throughput cannot resolve a fraction of a percent, so the ticks are also timed from inside each
program, as the pauses in which their samples were taken.
That leaves out the hook on context switches, and caches that a tick has left colder.
`programs_bench.py [WORD...]` runs only the programs with such a word in their titles.
"""

import bisect
import contextlib
import http.client
import os
import re
import signal
import statistics
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

from harness import (PROFILER_CORE, PYBPF, ROOT, Estimate, Target, fields, installed, measure,
                     print_table, rounds, target)
from profilers import Profiler, austin, py_spy, pybpf

PROGRAMS = {
    "Django, 3.11": ("web-3.11", "django_shop.py"),
    "Django, 3.12": ("web-3.12", "django_shop.py"),
    "FastAPI, 3.12": ("web-3.12", "fastapi_shop.py"),
    "PyTorch, 3.12": ("pytorch", "torch_training.py"),
}
OURS = pybpf(), pybpf("--native", "--states")
FLAGS = (), ("--native",)  # under --states, a sample's time is not that of a tick
RATE = 100
CLIENTS = 4  # so that the server never waits for a request
SPELL = 0.65
SETTLING = 0.15
PAUSE = 0.25
WARMING = 3  # the first ticks also send names
TIMING = 8

Span = tuple[float, float]
STEPS, DEPTH, PAUSES = 2, 3, 4  # the columns of meter.py's lines


def ask(port: int, path: str, stop: threading.Event) -> None:
    os.sched_setaffinity(0, {PROFILER_CORE})
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as server:
        while not stop.is_set():
            server.request("GET", path)
            answer = server.getresponse()
            if b"maker 14" not in answer.read():
                raise SystemExit(f"the server answered {answer.status}, without its products")


@contextlib.contextmanager
def load(port: int, path: str = "/products") -> Iterator[None]:
    """Keeps a server busy. Port 0 is a program that needs no requests."""
    stop = threading.Event()
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(ask, port, path, stop) for _ in range(CLIENTS if port else 0)]
        try:
            yield
        finally:
            stop.set()
            for client in clients:
                client.result()


def pause(seconds: float) -> Span:
    began = time.monotonic()
    time.sleep(seconds)
    return began, began + seconds


def spell(profiler: Profiler, pid: int) -> Span:
    recording = profiler.record(pid, RATE, SPELL, with_start_up=False)
    if not recording.samples:
        raise SystemExit(f"{profiler.name} took no samples:\n{recording.run.output}")
    return recording.run.began + SETTLING, recording.run.ended


def mean_of(column: int, windows: list[list[float]], *spans: Span) -> float:
    """Each window counts by its overlap with the spans."""
    overlaps = [(min(window[1], end) - max(window[0], start), window[column])
                for start, end in spans for window in windows
                if window[1] > start and window[0] < end]
    return sum(time * value for time, value in overlaps) / sum(time for time, _ in overlaps)


def switches(pid: int) -> int:
    status = fields(Path(f"/proc/{pid}/status"))
    return int(status["voluntary_ctxt_switches"]) + int(status["nonvoluntary_ctxt_switches"])


def throughput_changes(running: Target, pid: int, profilers: list[Profiler]) -> list[Estimate]:
    """Each spell is compared with the pauses on both sides of it, since the machine drifts."""
    spans = [pause(PAUSE)]
    for _ in rounds(6):
        for profiler in profilers:
            spans += [spell(profiler, pid), pause(PAUSE)]
    windows = running.reports()[1:]
    changes = [mean_of(STEPS, windows, during) / mean_of(STEPS, windows, before, after) - 1
               for before, during, after in zip(spans[::2], spans[1::2], spans[2::2])]
    return [Estimate.of(changes[i::len(profilers)]) for i in range(len(profilers))]


def tick_cost(running: Target, pid: int, flags: tuple[str, ...]) -> Estimate:
    """In seconds, from the mean of each second. perf-script gives each sample's time."""
    run = measure([PYBPF, "record", "--sampler", "bpf", "-p", str(pid), "-r", str(RATE), "-d",
                   str(WARMING + TIMING), "-f", "perf-script", "-o", "-", *flags])
    ticks = sorted(map(float, re.findall(r" (\d+\.\d{6}):", run.output)))
    lengths: list[list[float]] = [[] for _ in range(TIMING)]
    for window in running.reports()[1:]:
        for start, end in zip(window[PAUSES::2], window[PAUSES + 1::2]):
            second = int((start - run.began) // 1) - WARMING
            if 0 <= second < TIMING and bisect.bisect(ticks, start) < bisect.bisect(ticks, end):
                lengths[second].append(end - start)
    return Estimate.of(map(statistics.fmean, lengths))


@dataclass
class Result:
    steps_a_second: float
    switches_a_second: float
    changes: list[Estimate]
    tick_costs: list[Estimate]
    depth: float


def evaluate(python: str, script: str, profilers: list[Profiler]) -> Result:
    with target([installed(python), "-B", ROOT / "tests/targets/bench/programs" / script]) as run:
        pid, port = map(int, run.reports()[0])
        with load(port):
            pause(1)
            before, alone = switches(pid), pause(1)
            switched = switches(pid) - before
            changes = throughput_changes(run, pid, profilers)
            os.kill(pid, signal.SIGALRM)  # from here on it watches the clock for half of its time
            costs = [tick_cost(run, pid, flags) for flags in FLAGS]
        windows = run.reports()[1:]
    return Result(mean_of(STEPS, windows, alone), switched, changes, costs,
                  statistics.median(window[DEPTH] for window in windows if window[DEPTH]))


def main() -> None:
    profilers = [*OURS, py_spy(), py_spy("--nonblocking"), austin()]
    results = {title: evaluate(*program, profilers) for title, program in PROGRAMS.items()
               if any(word in title for word in sys.argv[1:] or [""])}
    names = [pybpf(*flags).name for flags in FLAGS]
    print_table(f"Time lost at {RATE} Hz, and in brackets to each tick",
                ["", "Median depth", "Context switches a second", *names],
                [[title, f"{result.depth:.0f}", f"{result.switches_a_second:.0f}",
                  *(f"{(cost * RATE).text('%')} ({(cost * 1e6).text('µs')})"
                    for cost in result.tick_costs)] for title, result in results.items()])
    print_table(f"Change in throughput at {RATE} Hz",
                ["", "Requests or steps a second", *(profiler.name for profiler in profilers)],
                [[title, f"{result.steps_a_second:.0f}",
                  *(change.interval("%") for change in result.changes)]
                 for title, result in results.items()])


if __name__ == "__main__":
    main()
