"""What `top` costs once it has started, in a terminal, beside py-spy's."""

import os
import pty
import select
import signal
import subprocess
import time
from pathlib import Path

from harness import (PROFILER_CORE, PYBPF, Command, fraction, installed, peak_mib, pinned,
                     print_table, workload)

SETTLING_SECONDS = 2
MEASURED_SECONDS = 6


def cpu_seconds(pid: int) -> float:
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def watch(terminal: int, seconds: float) -> bytes:
    shown = b""
    end = time.monotonic() + seconds
    while select.select([terminal], [], [], max(end - time.monotonic(), 0))[0]:
        shown += os.read(terminal, 65536)
    return shown


def measure_top(command: Command, sleepers: int) -> tuple[float, float]:
    """Its share of a core, and its peak memory in MiB."""
    terminal, device = pty.openpty()
    with workload("3.12", "calls", str(sleepers)) as target:
        top = subprocess.Popen(pinned(PROFILER_CORE, [*command, "-p", str(target.pid)]),
                               stdin=device, stdout=device, stderr=device,
                               env={**os.environ, "TERM": "xterm"})
        try:
            shown = watch(terminal, SETTLING_SECONDS)
            before = cpu_seconds(top.pid)
            shown += watch(terminal, MEASURED_SECONDS)
            if b"chain.py" not in shown:
                raise SystemExit(f"{command} showed none of the target's functions:\n{shown!r}")
            return (cpu_seconds(top.pid) - before) / MEASURED_SECONDS, peak_mib(top.pid)
        finally:
            top.send_signal(signal.SIGKILL)
            top.wait()
            os.close(terminal)
            os.close(device)


def main() -> None:
    rows = []
    for sleepers in (0, 200):
        ours, memory = measure_top([PYBPF, "top", "--sampler", "bpf"], sleepers)
        theirs, _ = measure_top([installed("py-spy", "py-spy"), "top"], sleepers)
        rows.append([f"One busy thread, {sleepers} sleeping", f"{ours:.2%}", f"{theirs:.2%}",
                     fraction(ours, theirs), f"{memory:.0f} MiB"])
    print_table("top at 100 Hz: share of a core, once started",
                ["", "pybpf", "py-spy", "Ratio", "pybpf's peak memory"], rows)


if __name__ == "__main__":
    main()
