"""`watch`: its cost beside a host's processes and to a busy server, and the lengths of stalls.

It runs in a PID namespace of its own. `watch_bench.py [host] [server] [lengths]` runs only those.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Iterator

from harness import (PROFILER_CORE, PYBPF, ROOT, TARGET_CORE, Command, Estimate, Target,
                     core_shares, cpu_seconds, installed, peak_mib, pinned, print_table, rounds,
                     target)
from host_bench import await_line, program, start
from programs_bench import STEPS, load, mean_of, switches

IDLE = 500
SETTLING = 6  # the first looks at each process are over by then
STEADY_SECONDS = 12
SPELL = 0.6
STALLS = 20
TICK = 0.01


@contextlib.contextmanager
def watch(*options: str) -> Iterator[subprocess.Popen[str]]:
    with start(pinned(PROFILER_CORE, [PYBPF, "watch", "--sampler", "bpf", *options])) as process:
        await_line(process, "watching for")
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            process.communicate()


def shares_of(pids: list[int]) -> Estimate:
    """What those use together, in each second: that is how often each of them wakes."""
    readings = []
    for _ in range(STEADY_SECONDS + 1):
        readings.append((sum(map(cpu_seconds, pids)), time.monotonic()))
        time.sleep(1)
    return Estimate.of((b[0] - a[0]) / (b[1] - a[1]) for a, b in zip(readings, readings[1:]))


def mean_share(pid: int) -> Estimate:
    """Its work comes in bursts, so slices are joined, and none is left out."""
    shares = core_shares(pid, STEADY_SECONDS)
    return Estimate.of(sum(shares[i:i + 6]) / 6 for i in range(0, len(shares), 6))


def host_row(kind: str) -> list[str]:
    with program("bench/crowd.py", str(IDLE), kind) as crowd:
        children = Path(f"/proc/{crowd.pid}/task/{crowd.pid}/children").read_text().split()
        idle = sorted(map(int, children))[:IDLE]
        alone = shares_of(idle)
        with watch("--all") as watcher:
            time.sleep(SETTLING)
            own = mean_share(watcher.pid)
            added = shares_of(idle) - alone
            memory = peak_mib(watcher.pid)
    return [kind, own.text("%"), added.text("%"), f"{memory:.0f} MiB"]


def cpu_per_request(running: Target, pid: int) -> float:
    began, used = time.monotonic(), cpu_seconds(pid)
    time.sleep(SPELL)
    ended, used = time.monotonic(), cpu_seconds(pid) - used
    time.sleep(0.05)
    return used / (ended - began) / mean_of(STEPS, running.reports()[1:], (began, ended))


def server_row(running: Target, pid: int, title: str, *options: str) -> list[str]:
    """Each spell is compared with the pauses on both sides of it, since the machine drifts."""
    costs = [cpu_per_request(running, pid)]
    for _ in rounds(24):
        with watch(*options):
            time.sleep(0.3)
            costs.append(cpu_per_request(running, pid))
        costs.append(cpu_per_request(running, pid))
    change = Estimate.of(2 * during / (before + after) - 1
                         for before, during, after in zip(costs[::2], costs[1::2], costs[2::2]))
    return [title, change.interval("%")]


def paused_share(running: Target, seconds: float) -> Estimate:
    """Of the time for which the server reads the clock, which is half of it; by the second."""
    began = time.monotonic()
    time.sleep(seconds + 0.1)
    lost = [0.0] * int(seconds)
    for window in running.reports()[1:]:
        for start_time, end_time in zip(window[4::2], window[5::2]):
            if 0 <= start_time - began < len(lost):
                lost[int(start_time - began)] += 2 * (end_time - start_time)
    return Estimate.of(lost)


def time_lost(running: Target, options: tuple[str, ...]) -> Estimate:
    alone = paused_share(running, 8)
    with watch(*options):
        time.sleep(2)
        return paused_share(running, 8) - alone


def server_rows() -> list[list[str]]:
    script = ROOT / "tests/targets/bench/programs/fastapi_shop.py"
    with target([installed("web-3.12"), "-B", script]) as running, \
            tempfile.TemporaryDirectory() as pages:
        pid, port = map(int, running.reports()[0])
        ways = {"watch --all": ("--all",),
                "watch --all --last 30s": ("--all", "--last", "30s", "-o", pages)}
        with load(port):
            time.sleep(1)
            before, began = switches(pid), time.monotonic()
            rows = [server_row(running, pid, title, *options) for title, options in ways.items()]
            switched = (switches(pid) - before) / (time.monotonic() - began)
            os.kill(pid, signal.SIGALRM)
            return [[*row, time_lost(running, options).text("%"), f"{switched:.0f}"]
                    for row, options in zip(rows, ways.values())]


def lengths_row(sampler: str, kind: str, seconds: float, is_busy: bool) -> list[str]:
    command: Command = [installed("3.12"), ROOT / "tests/targets/bench/staller.py", kind,
                        str(seconds), str(STALLS), str(int(is_busy))]
    with start(pinned(TARGET_CORE, command)) as staller:
        await_line(staller, "ready")
        with start(pinned(PROFILER_CORE, [PYBPF, "watch", "--json", "--sampler", sampler, "-p",
                                          str(staller.pid)])) as watcher:
            await_line(watcher, "watching for")
            spans = [tuple(map(float, line.split()))
                     for line in staller.communicate("\n")[0].splitlines()]
            lines = watcher.communicate()[0].splitlines()
    stalls = [json.loads(line) for line in lines if line.startswith("{")]
    pairs = [(stall["seconds"], end - began) for began, end in spans for stall in stalls
             if 0 < (began + end) / 2 - stall["time"] < stall["seconds"]]
    errors = [ours - theirs for ours, theirs in pairs]
    right = sum(abs(ours - theirs) <= max(theirs / 10, TICK) for ours, theirs in pairs)
    row = [sampler, kind, "busy" if is_busy else "idle", f"{seconds * 1e3:.0f} ms",
           f"{len(pairs)} of {len(spans)}", str(len(stalls) - len(pairs))]
    return [*row, (Estimate.of(errors) * 1e3).interval("ms"),
            f"{max(max(errors), -min(errors)) * 1e3:.1f} ms", str(right)]


def main() -> None:
    if os.getpid() != 1:
        os.execvp("unshare", ["unshare", "--pid", "--kill-child", "--mount-proc", sys.executable,
                              "-B", __file__, *sys.argv[1:]])
    topics = sys.argv[1:] or ["host", "server", "lengths"]
    if "host" in topics:
        print_table(f"watch --all over {IDLE} processes that wake once a second, and two busy ones",
                    ["They wait in", "pybpf's share of a core", "Added to theirs", "Peak memory"],
                    [host_row("sleep"), host_row("asyncio")])
    if "server" in topics:
        print_table("A busy FastAPI server under uvicorn",
                    ["", "Change in CPU time per request", "Time lost to interrupts",
                     "Context switches a second"], server_rows())
    if "lengths" in topics:
        print_table("The lengths of stalls, against the target's own clock",
                    ["Sampler", "Cause", "Loop", "Length", "Found", "Others", "Mean error",
                     "Worst", "Within 10% or a tick"],
                    [lengths_row("bpf", "blocking", 0.12, True),
                     lengths_row("bpf", "computing", 0.12, False),
                     lengths_row("bpf", "computing", 0.12, True),
                     lengths_row("bpf", "computing", 0.3, True),
                     lengths_row("poll", "blocking", 0.12, True),
                     lengths_row("poll", "computing", 0.12, True)])


if __name__ == "__main__":
    main()
