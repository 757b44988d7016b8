"""What labels add to a tick in real servers, and what folding imports adds to one outside any.

The times are BPF's own, from the start of a snapshot until it is sent. A server under load has
colder caches than a loop, so it is the harder case.
"""

import re

from harness import PYBPF, ROOT, Estimate, Run, installed, measure, print_table, rounds, target
from programs_bench import load

SERVERS = {
    "Django, 3.11": ("web-3.11", "django_shop.py", "/products"),
    "Django, 3.12": ("web-3.12", "django_shop.py", "/products"),
    "FastAPI, 3.12": ("web-3.12", "fastapi_shop.py", "/products"),
    "FastAPI, 3.12, a sync view": ("web-3.12", "fastapi_shop.py", "/catalogue"),
}
RATE = 1000
SPELL = 1.0


def record(pid: int, *flags: str) -> Run:
    return measure([PYBPF, "record", "--sampler", "bpf", "-v", "-p", str(pid), "-r", str(RATE),
                    "-d", str(SPELL), "-f", "raw", "-o", "-", *flags])


def microseconds(run: Run) -> float:
    return int(re.findall(r"at a tick took (\d+) ns", run.output)[0]) / 1000


def samples(run: Run, start: str = "") -> int:
    return sum(map(int, re.findall(rf"^{start}.*\) (\d+)$", run.output, re.MULTILINE)))


def pairs(pid: int, without: list[str], added: list[str]) -> list[tuple[Run, Run]]:
    """The machine drifts, so the two take turns at going first."""
    measured = []
    for number in rounds(8):
        runs = [record(pid, *flags) for flags in (without, added)[::1 if number % 2 else -1]]
        measured.append((runs[0], runs[1]) if number % 2 else (runs[1], runs[0]))
    return measured


def server_row(title: str, python: str, script: str, path: str) -> list[str]:
    with target([installed(python), "-B", ROOT / "tests/targets/bench/programs" / script]) as run:
        pid, port = map(int, run.reports()[0])
        with load(port, path):
            runs = pairs(pid, [], ["--endpoints"])
    shares = [samples(labelled, "endpoint=") / samples(labelled) for _, labelled in runs]
    added = [(microseconds(labelled) - microseconds(plain)) / share
             for (plain, labelled), share in zip(runs, shares)]
    return [title, Estimate.of(microseconds(plain) for plain, _ in runs).text("µs"),
            Estimate.of(shares).text("%"), Estimate.of(added).text("µs")]


def added_row(title: str, runs: list[tuple[Run, Run]]) -> list[str]:
    return [title, Estimate.of(microseconds(plain) for plain, _ in runs).text("µs"),
            Estimate.of(microseconds(b) - microseconds(a) for a, b in runs).interval("µs")]


def tasks_row(python: str) -> list[str]:
    script = ROOT / "tests/targets/record/stepping.py"
    with target([installed(python), "-B", script, "endless"]) as running:
        return added_row(python, pairs(running.pid, ["--idle"], ["--tasks"]))


def imports_row(python: str) -> list[str]:
    workload = ROOT / "tests/targets/bench/workloads.py"
    with target([installed(python), workload, "interrupts", "0", "200"]) as running:
        return added_row(python, pairs(running.pid, ["--keep-importlib"], []))


def main() -> None:
    print_table("A snapshot with --endpoints, at 1 kHz",
                ["", "Without", "Samples labelled", "Added for each label"],
                [server_row(title, *server) for title, server in SERVERS.items()])
    print_table("A snapshot of a loop that is saturated with short tasks",
                ["Python", "With --idle", "Added by --tasks"],
                [tasks_row(python) for python in ("3.12", "3.14")])
    print_table("A snapshot of 200 frames outside any import",
                ["Python", "With --keep-importlib", "Added by default"],
                [imports_row(python) for python in ("3.11", "3.12")])


if __name__ == "__main__":
    main()
