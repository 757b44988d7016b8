"""`--native` beside py-spy's: 30 hops from Python to C and back, and a dump with PyTorch loaded."""

import os
import re
import statistics
import subprocess
import tempfile
import time

from harness import PYBPF, ROOT, fraction, installed, measure, print_table, target, workload
from profilers import Profiler, Recording, Stack, py_spy, pybpf

PYTHON = "3.12"
RATE = 1000
HOPS = 30
DEBIAN_PYTHON = "/usr/bin/python3"
TORCH_PROGRAM = """
import torch
matrix = torch.rand(300, 300, requires_grad=True)
print("ready", flush=True)
while True:
    (matrix @ matrix).sum().backward()
"""


def build_extension(folder: str) -> None:
    headers = installed(PYTHON).parents[1] / "include" / f"python{PYTHON}"
    subprocess.run(["gcc", "-O2", "-g", "-fomit-frame-pointer", "-shared", "-fPIC", f"-I{headers}",
                    ROOT / "tests/targets/native/hops.c", "-o", f"{folder}/hops.so"], check=True)


def is_complete(stack: Stack) -> bool:
    """Whether every link is there, in order, with its C function after it."""
    expected = [name for i in range(HOPS) for name in (f"a_{i}", "hop_inner")]
    found = [name for name in stack if re.fullmatch(r"a_\d+|hop_inner|\[native .*", name)]
    return found == expected


def record(profiler: Profiler) -> tuple[Recording, float]:
    """Also gives the share of the target's time that it lost."""
    with workload(PYTHON, "native_hops") as running:
        time.sleep(1.5)
        recording = profiler.record(running.pid, RATE, 5)
        run = recording.run
        _, alone = running.pace(0, run.began)
        _, profiled = running.pace(run.began + 0.5, run.began + run.seconds)
    return recording, profiled - alone


def compare_recordings() -> None:
    rows = []
    costs = []
    for profiler in (pybpf("--native"), py_spy("--native")):
        recording, time_lost = record(profiler)
        complete = sum(count for stack, count in recording.stacks.items() if is_complete(stack))
        costs.append(recording.microseconds_per_sample)
        rows.append([profiler.name, f"{recording.samples / recording.run.seconds:,.0f}",
                     f"{complete / max(recording.samples, 1):.1%}", f"{time_lost:.1%}",
                     f"{costs[-1]:.0f} µs", f"{recording.run.peak_mib:.0f} MiB"])
    print_table(f"{HOPS} hops from Python to C and back, at 1 kHz",
                ["", "Samples a second", "Complete", "Target's time lost", "CPU per sample",
                 "Peak memory"], [*rows, ["Ratio", "", "", "", fraction(*costs), ""]])


def dump_row(name: str, program: str, pid: int) -> list[str]:
    runs = [measure(["/usr/bin/time", "-f", "peak %M", program, "dump", "--native", "-p", str(pid)])
            for _ in range(5)]
    peak_kib = max(int(run.output.rpartition("peak ")[2]) for run in runs)
    return [name, f"{1000 * statistics.median(run.seconds for run in runs):.0f} ms",
            f"{peak_kib / 1024:.0f} MiB", str(sum("libtorch" in run.output for run in runs))]


def compare_dumps() -> None:
    if subprocess.run([DEBIAN_PYTHON, "-c", "import torch"], stderr=subprocess.DEVNULL).returncode:
        print("\nSkipped the dump of PyTorch: apt-get install python3-torch time")
        return
    with target([DEBIAN_PYTHON, "-c", TORCH_PROGRAM]) as running:
        rows = [dump_row("pybpf", PYBPF, running.pid),
                dump_row("py-spy", str(installed("py-spy", "py-spy")), running.pid)]
    print_table("`dump --native` of Debian's PyTorch at work",
                ["", "Time", "Peak memory", "Runs of 5 with frames in libtorch"], rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        build_extension(folder)
        os.environ["PYTHONPATH"] = folder
        compare_recordings()
    compare_dumps()


if __name__ == "__main__":
    main()
