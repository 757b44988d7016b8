"""How many deaths come with their stacks, and what the hooks cost a process that is no target."""

import contextlib
import json
import subprocess
import tempfile
from pathlib import Path
from typing import IO, Any, Iterator

from harness import (PROFILER_CORE, PYBPF, ROOT, TARGET_CORE, Estimate, installed, pinned,
                     print_table, rounds, workload)

DEATHS = 1000
LEAST_SHARE = 0.99
SIGNALS = """
import os, signal, time
signal.signal(signal.SIGUSR1, lambda *_: None)
pid, began = os.getpid(), time.process_time()
for _ in range(100000):
    os.kill(pid, signal.SIGUSR1)
print((time.process_time() - began) * 1e9 / 100000)
"""


@contextlib.contextmanager
def watching(pid: int, output: IO[str]) -> Iterator["subprocess.Popen[str]"]:
    command = [PYBPF, "watch", "--sampler", "bpf", "--json", "-s", "-p", str(pid)]
    with subprocess.Popen(pinned(PROFILER_CORE, command), stdout=output, stderr=subprocess.PIPE,
                          text=True) as watch:
        assert watch.stderr
        try:
            if not any("watching for" in line for line in watch.stderr):
                raise SystemExit("pybpf watch did not start")
            yield watch
        finally:
            watch.terminate()


def is_whole(death: dict[str, Any], way: str, parent: int) -> bool:
    """It has the right signal and sender, and both threads with every frame named."""
    stacks = [" ".join(thread["stack"]) for thread in death["threads"]]
    sender = death["sender"] and death["sender"]["pid"]
    return bool(death["signal"] == way and sender == (None if way == "SIGSEGV" else parent) and
                sum(stack.count("doomed (") for stack in stacks) == 31 and
                any("beside (" in stack for stack in stacks) and "[" not in "".join(stacks))


def count_deaths(python: str, at_once: int) -> tuple[int, int]:
    """Gives how many were reported, and how many of those were whole."""
    command = [installed(python), ROOT / "tests/targets/bench/dying.py"]
    with (subprocess.Popen(pinned(TARGET_CORE, command), stdin=subprocess.PIPE,
                           stdout=subprocess.PIPE, text=True) as parent,
          tempfile.NamedTemporaryFile("w") as output):
        assert parent.stdout
        parent.stdout.readline()
        with watching(parent.pid, output) as watch:
            said = parent.communicate(f"{at_once} {DEATHS}\n")[0]
            watch.wait()
        incidents = map(json.loads, Path(output.name).read_text().splitlines())
    ways = {int(pid): way for pid, way in map(str.split, said.splitlines())}
    deaths = [incident for incident in incidents if incident["kind"] == "death"]
    return len(deaths), sum(is_whole(death, ways[death["pid"]], parent.pid) for death in deaths)


def signal_nanoseconds() -> float:
    command = pinned(TARGET_CORE, [installed("3.12"), "-c", SIGNALS])
    return float(subprocess.check_output(command))


def bystander() -> list[str]:
    alone, added = [], []
    with workload("3.12", "asleep") as target, tempfile.TemporaryFile("w") as output:
        for _ in rounds(12):
            alone.append(signal_nanoseconds())
            with watching(target.pid, output):
                added.append(signal_nanoseconds() - alone[-1])
    return [Estimate.of(alone).text("ns"), Estimate.of(added).text("ns")]


def main() -> None:
    counts = {(python, at_once): count_deaths(python, at_once)
              for python in ("3.9", "3.14") for at_once in (1, 250)}
    print_table(f"Of {DEATHS:,} deaths", ["Python", "At once", "Reported", "With their stacks"],
                [[python, str(at_once), str(reported), str(whole)]
                 for (python, at_once), (reported, whole) in counts.items()])
    print_table("A signal that a process which is no target sends itself and handles",
                ["Alone", "Added by the hooks"], [bystander()])
    if min(whole for _, whole in counts.values()) < LEAST_SHARE * DEATHS:
        raise SystemExit(f"under {LEAST_SHARE:.0%} of deaths came with their stacks")


if __name__ == "__main__":
    main()
