"""One look at a heap, against a walk with gc.get_referents inside the process.

HEAP_MILLIONS=5,50 gives the sizes. A heap of 50 million objects takes 2.5 GiB, and the walk inside
it 4 GiB more, so that is made only of the first size.
"""

import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from harness import (PROFILER_CORE, PYBPF, ROOT, Estimate, Target, installed, pinned, print_table,
                     rounds, target)

SIZES = [int(size) for size in os.environ.get("HEAP_MILLIONS", "5,50").split(",")]


def look(crowd: Target) -> tuple[int, float, int]:
    """Gives the objects, and pybpf's CPU seconds and peak bytes, from its start to its end."""
    with tempfile.TemporaryFile() as output:
        command = pinned(PROFILER_CORE, [PYBPF, "heap", "--json", "-p", str(crowd.pid)])
        with subprocess.Popen(command, stdout=output) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"{command} failed")
        output.seek(0)
        return json.load(output)["count"], usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


def walk_inside(crowd: Target) -> float:
    """Objects a second."""
    Path(f"/proc/{crowd.pid}/fd/0").write_text("\n")
    while not crowd.output.read_text().endswith("walked\n"):
        os.kill(crowd.pid, 0)
        time.sleep(0.1)
    count, _, seconds, _ = crowd.output.read_text().splitlines()[-1].split()
    return int(count) / float(seconds)


def row(shape: str, millions: int) -> list[str]:
    script = ROOT / "tests/targets/heap/crowds.py"
    with target([installed("3.12"), script, shape, str(millions * 10**6), "plain"]) as crowd:
        looks = [look(crowd) for _ in rounds(5 if millions == SIZES[0] else 3)]
        inside = walk_inside(crowd) if millions == SIZES[0] else None
    rate = Estimate.of(count / seconds for count, seconds, _ in looks)
    return [shape, f"{millions} M", (rate * 1e-6).text(),
            f"{max(peak / count for count, _, peak in looks):.1f}",
            f"{inside / 1e6:.2f}" if inside else "", (rate * (1 / inside)).text() if inside else ""]


def main() -> None:
    rows = [row(shape, millions) for shape in ("ordered", "shuffled") for millions in SIZES]
    print_table("One look at an idle heap, in CPU time",
                ["Heap", "Objects", "Million a second", "Our bytes an object",
                 "Million a second inside", "Times as fast"], rows)


if __name__ == "__main__":
    main()
