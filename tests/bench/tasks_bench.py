"""Dumps of many asyncio tasks beside CPython's own tools, the proof on a saturated loop, and what
`record --tasks` costs and whether it is fair to short tasks."""

import os
import re
import subprocess
import time
from pathlib import Path

from harness import (PYBPF, ROOT, Command, Estimate, Run, Target, fraction, installed, measure,
                     print_table, rounds, target)

SWEEP_TASKS = Path(PYBPF).with_name("sweep_tasks")
SLEEPERS = 1000
LIVES = {"1 ms": 0.001, "10 ms": 0.01, "1 s": 1.0}
PEERS = {
    "python -m asyncio ps": ["-m", "asyncio", "ps"],
    "profiling.sampling dump --async-aware": ["-m", "profiling.sampling", "dump", "--async-aware"],
}


def sleeping(count: int, *lives: float) -> Command:
    return [installed("3.15"), ROOT / "tests/targets/bench/sleeping_tasks.py", str(count),
            *map(str, lives)]


def seconds_of(command: Command) -> Estimate:
    return Estimate.of(measure(command).seconds for _ in rounds(4))


def dump_row(count: int, pid: int) -> tuple[Estimate, list[str]]:
    command = [PYBPF, "dump", "--tasks", "-p", str(pid)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as dump:
        output = dump.stdout.read() if dump.stdout else ""
        peak = os.wait4(dump.pid, 0)[2].ru_maxrss / 1024
    if not re.search(f"{count:,}|{count}", output):
        raise SystemExit(f"the dump lacks tasks:\n{output}")
    seconds = seconds_of(command)
    return seconds, ["pybpf dump --tasks", f"{count:,}", (seconds * 1000).text("ms"),
                     f"{peak:.0f} MiB"]


def dumps() -> None:
    with target(sleeping(10_000)) as running:
        ours, row = dump_row(10_000, running.pid)
        rows = [[*row, ""]]
        for name, words in PEERS.items():
            theirs = seconds_of([installed("3.15"), *words, str(running.pid)])
            rows.append([name, "10,000", (theirs * 1000).text("ms"), "", fraction(theirs, ours)])
    with target(sleeping(100_000)) as running:
        more, row = dump_row(100_000, running.pid)
        rows.append([*row, fraction(more, ours)])
    print_table("A dump of sleeping tasks, five frames deep, on 3.15",
                ["", "Tasks", "Time", "Memory", "Against the first"], rows)


def greenlets() -> None:
    rows = []
    for data in 0, 1024:
        crowd: Command = [installed("greenlets-3.12"), ROOT / "tests/targets/greenlets/crowd.py",
                          str(data)]
        with target(crowd) as running:
            rows.append([f"{data:,} MiB", *dump_row(10_000, running.pid)[1][2:]])
    print_table("A dump of 10,000 gevent greenlets", ["Other data", "Time", "Memory"], rows)


def sweep_cells(pid: int, *words: str) -> list[str]:
    output = measure([SWEEP_TASKS, str(pid), "0.5", *words]).output
    _, suspended, running, unproved, unreadable, seconds = map(float, output.split())
    tasks = suspended + running + unproved + unreadable
    return [f"{(suspended + running) / tasks:.1%}", f"{1e6 * seconds / tasks:.1f} µs"]


def proofs() -> None:
    busy = installed("web-3.12"), ROOT / "tests/targets/busy_loop.py"
    cases: dict[str, Command] = {
        f"{loop}, {count:,}": [*busy, str(count), loop]
        for loop in ("asyncio", "uvloop") for count in (1, 100, 1000)}
    cases["asyncio, 100 with steps of 0.2 ms"] = [*busy, "100", "slow"]
    cases["asyncio, 1,000 asleep"] = sleeping(SLEEPERS)
    rows = []
    for title, command in cases.items():
        with target(command) as running:
            rows.append([title, *sweep_cells(running.pid),
                         *sweep_cells(running.pid, "without-bpf")])
    print_table("Sweeps of a saturated loop",
                ["Loop, tasks", "Kept", "CPU for each", "Kept without BPF", "CPU for each"], rows)


def record(pid: int, seconds: float) -> Run:
    return measure([PYBPF, "record", "--tasks", "-p", str(pid), "-f", "raw", "-o", "-"], seconds)


def samples(run: Run, function: str) -> int:
    return sum(map(int, re.findall(rf"\b{function} \(.*\[await: .* (\d+)$", run.output, re.M)))


def share_found(running: Target, run: Run, kind: int) -> float:
    """The sleepers are there throughout, so they give the scale."""
    first, *_, last = [row for row in running.reports() if run.began + 0.1 < row[0] < run.ended]
    alive = (last[1 + kind] - first[1 + kind]) / (last[0] - first[0])
    return SLEEPERS * samples(run, f"short_{kind}") / samples(run, "request") / alive


def cost_row(title: str, runs: list[Run]) -> list[str]:
    sweeps = sum(int(re.findall(r"(\d+) sweeps? of tasks", run.output)[0]) for run in runs)
    return [title, Estimate.of(share for run in runs for share in run.core_shares).text("%"),
            f"{sweeps / sum(run.seconds for run in runs):.1f}"]


def records() -> None:
    with target(sleeping(SLEEPERS)) as running:
        rows = [cost_row("asleep", [record(running.pid, 7)])]
    with target(sleeping(SLEEPERS, *LIVES.values())) as running:
        time.sleep(1)
        runs = [record(running.pid, 6) for _ in rounds(6)]
        shares = [[title, Estimate.of(share_found(running, run, kind) for run in runs).text("%")]
                  for kind, title in enumerate(LIVES)]
    print_table("record --tasks with 1,000 tasks", ["", "Of a core", "Sweeps a second"],
                [*rows, cost_row("beside short ones", runs)])
    print_table("The time found in short tasks, against their own clocks",
                ["Life", "Found"], shares)


if __name__ == "__main__":
    dumps()
    greenlets()
    proofs()
    records()
