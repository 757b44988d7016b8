"""What one tick takes from the target, beside an empty BPF program; and how soon ticks begin."""

import re
import statistics
import time
from pathlib import Path

from harness import PYBPF, Command, Target, measure, print_table, workload

EMPTY = Path(PYBPF).with_name("empty_tick")
PYTHONS = "3.10", "3.11", "3.12", "3.14"
ROUNDS = 7
SPELL = 0.8
SETTLING = 0.2


def record(pid: int, rate: int, *flags: str) -> Command:
    return [PYBPF, "record", "--sampler", "bpf", "-p", str(pid), "-r", str(rate), "-o", "-", *flags]


def stalled_share(target: Target, command: Command) -> float:
    run = measure(command, SPELL)
    return target.pace(run.began + SETTLING, run.began + SPELL - SETTLING)[1]


def tick_row(python: str, rate: int) -> list[str]:
    """Takes turns between no timer, the empty program and pybpf, since the machine drifts."""
    empty, ours = [], []
    with workload(python, "interrupts") as target:
        for _ in range(ROUNDS):
            began = time.monotonic()
            time.sleep(SPELL)
            _, alone = target.pace(began + SETTLING, began + SPELL - SETTLING)
            empty.append(stalled_share(target, [EMPTY, str(rate)]) - alone)
            ours.append(stalled_share(target, record(target.pid, rate, "-f", "raw")) - alone)
    floor, cost = (statistics.median(shares) * 1e6 / rate for shares in (empty, ours))
    return [python, f"{rate:,} Hz", f"{floor:.1f} µs", f"{cost:.1f} µs", f"{cost / floor:.2f}"]


def first_sample_row(*flags: str) -> list[str]:
    """perf-script gives each sample's time on the clock that the harness reads."""
    delays = []
    with workload("3.12", "calls") as target:
        for _ in range(15):
            # Just after one tracepoint was left, attaching to any waits for an RCU grace period.
            time.sleep(SETTLING)
            run = measure(record(target.pid, 1000, "-d", "0.05", "-f", "perf-script", *flags))
            delays.append(min(map(float, re.findall(r" (\d+\.\d{6}):", run.output))) - run.began)
    return [" ".join(["record", *flags]), f"{1000 * statistics.median(delays):.0f} ms"]


def main() -> None:
    print_table("Target's time lost at each tick, 30 frames deep",
                ["Python", "Rate", "Empty program", "pybpf", "Ratio"],
                [tick_row(python, rate) for python in PYTHONS for rate in (1000, 10000)])
    print_table("From the start of the command to its first sample, at 1 kHz", ["", "Median of 15"],
                [first_sample_row(), first_sample_row("--native"), first_sample_row("-s")])


if __name__ == "__main__":
    main()
