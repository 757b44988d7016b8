"""Threads that are not running: `record --idle` and `dump` beside their peers."""

import statistics
import time

from harness import PYBPF, Command, fraction, installed, measure, print_table, workload
from profilers import Profiler, austin, py_spy, pybpf

SLEEPERS = 200
RATE = 100


def wall_clock_row(profiler: Profiler) -> list[str]:
    with workload(profiler.python, "stalls", str(SLEEPERS)) as target:
        time.sleep(1.5)
        recording = profiler.record(target.pid, RATE, 5)
        run = recording.run
        _, alone = target.pace(run.began - 1, run.began)
        _, profiled = target.pace(run.began + 1, run.began + run.seconds)
    kept = recording.samples / ((SLEEPERS + 1) * RATE * run.seconds)
    return [profiler.name, f"{kept:.0%}", f"{run.cpu_seconds / run.seconds:.1%}",
            f"{profiled - alone:.1%}"]


def dump_row(title: str, scenario: str) -> list[str]:
    def milliseconds(command: Command) -> float:
        return 1000 * statistics.median(measure(command).seconds for _ in range(9))

    with workload("3.12", scenario, str(SLEEPERS)) as target:
        time.sleep(0.5)
        ours, theirs = (milliseconds([program, "dump", "-p", str(target.pid)])
                        for program in (PYBPF, str(installed("py-spy", "py-spy"))))
    return [title, f"{ours:.0f} ms", f"{theirs:.0f} ms", fraction(ours, theirs)]


def switching_row(profiler: Profiler) -> list[str]:
    """Alternates short spells with and without the profiler, since the machine's speed drifts."""
    ratios = []
    with workload(profiler.python, "ping_pong") as target:
        for _ in range(7):
            time.sleep(0.7)
            run = profiler.record(target.pid, RATE, 1).run
            alone, _ = target.pace(run.began - 0.5, run.began)
            profiled, _ = target.pace(run.began + 0.4, run.began + run.seconds)
            ratios.append(profiled / alone)
    return [profiler.name, f"{1 - statistics.median(ratios):.1%}"]


def main() -> None:
    profilers = [pybpf("--idle"), py_spy("--idle"), py_spy("--idle", "--nonblocking"), austin()]
    print_table(f"Wall-clock profile at {RATE} Hz of one busy thread and {SLEEPERS} asleep",
                ["", "Share of the rate kept", "Share of a core", "Target's time lost"],
                [wall_clock_row(profiler) for profiler in profilers])
    print_table(f"`dump` of {SLEEPERS + 1} threads", ["", "pybpf", "py-spy", "Ratio"],
                [dump_row("One is busy", "calls"), dump_row("All sleep", "asleep")])
    print_table("Two threads that switch over a pipe as fast as they can", ["", "Slowed by"],
                [switching_row(profiler) for profiler in profilers[:2]])


if __name__ == "__main__":
    main()
