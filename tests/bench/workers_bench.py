"""What it costs to put native threads below their callers: a sample, and the start."""

import os
import re
import subprocess
import tempfile
from collections import defaultdict

from harness import (PROFILER_CORE, PYBPF, ROOT, Estimate, installed, measure, print_table, rounds,
                     target, workload)
from profilers import Recording, pybpf

PYTHON = "3.12"
RATE = 2000
SECONDS = 2.5  # the reader's share is that of the last 1.5
PLAIN = "Python alone, `--no-workers`"
# A scenario of pooled.py, how many more Python threads sleep, and pybpf's flags.
CASES: dict[str, tuple[str, int, list[str]]] = {
    PLAIN: ("alone", 0, ["--no-workers"]),
    "Python alone": ("alone", 0, []),
    "64 workers; the caller waits": ("waiting", 0, []),
    "64 workers; the caller runs on another core": ("alongside", 0, []),
    "64 workers; the caller waits, and 32 threads sleep": ("waiting", 32, []),
}


def record(library: str, case: str, seconds: float) -> Recording:
    scenario, sleepers, flags = CASES[case]
    with target([installed(PYTHON), ROOT / "tests/targets/bench/pooled.py", library, scenario,
                 str(sleepers), str(PROFILER_CORE)]) as running:
        return pybpf(*flags).record(running.pid, RATE, seconds, with_start_up=False)


def tick_microseconds(recording: Recording) -> float:
    found = re.search(r"one at a tick took (\d+) ns", recording.run.output)
    assert found, recording.run.output
    return int(found[1]) / 1000


def share_below_caller(recording: Recording) -> float:
    return sum(count for stack, count in recording.stacks.items()
               if "work" in stack) / recording.samples


def compare_samples(library: str) -> None:
    ticks, totals, shares = (defaultdict[str, list[float]](list) for _ in range(3))
    for _ in rounds(4):
        for case in CASES:
            recording = record(library, case, SECONDS)
            ticks[case].append(tick_microseconds(recording))
            totals[case].append(ticks[case][-1] + recording.marginal_microseconds.value)
            shares[case].append(share_below_caller(recording))
    print_table(f"A sample, 30 functions deep, at {RATE:,} Hz, without the timer's own interrupt",
                ["", "In BPF", "With pybpf's reading", "To a plain sample", "Below the caller"],
                [[case, Estimate.of(ticks[case]).text("µs"), Estimate.of(totals[case]).text("µs"),
                  ratio(totals[case], totals[PLAIN]), f"{min(shares[case]):.1%}"]
                 for case in CASES])


def ratio(ours: list[float], theirs: list[float]) -> str:
    return Estimate.of(a / b for a, b in zip(ours, theirs)).text()


def compare_starts() -> None:
    times: dict[str, list[float]] = {"record --no-workers": [], "record": []}
    with workload(PYTHON, "asleep") as running:
        for _ in rounds(24):
            for command, measures in times.items():
                run = measure([PYBPF, *command.split(), "--sampler", "bpf", "-p", str(running.pid),
                               "-d", "0.01", "-f", "raw", "-o", os.devnull])
                measures.append(1000 * run.cpu_seconds)
    print_table("CPU time to start and end", ["", "Time", "To the first"],
                [[f"`{command}`", Estimate.of(measures).text("ms"),
                  ratio(measures, times["record --no-workers"])]
                 for command, measures in times.items()])


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["gcc", "-O2", "-shared", "-fPIC", "-pthread",
                        ROOT / "tests/targets/native/pool.c", "-o", f"{folder}/pool.so"],
                       check=True)
        compare_samples(f"{folder}/pool.so")
    compare_starts()


if __name__ == "__main__":
    main()
