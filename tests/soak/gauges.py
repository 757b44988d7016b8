"""What a running pybpf holds, and whether that stays flat."""

import json
import os
import shutil
import statistics
import subprocess
from dataclasses import dataclass
from pathlib import Path

BPFTOOL = shutil.which("bpftool") or "/usr/sbin/bpftool"
BPF_MAP_TYPE_HASH = "1"

# How far each may rise. Entries come and go with the processes and threads of the moment.
ALLOWANCES = {
    "Resident memory, MiB": 2.0,
    "Anonymous memory, MiB": 1.0,
    "Descriptors": 1.0,
    "Mappings": 8.0,
    "BPF map entries": 10.0,
}


def fields(path: Path) -> dict[str, str]:
    pairs = (line.partition(":") for line in path.read_text().splitlines())
    return {name: value.strip() for name, _, value in pairs}


def map_entries(pid: int) -> int:
    """In its hash maps. The other kinds have a fixed size."""
    ids = set()
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            info = fields(path)
        except OSError:  # closed meanwhile
            continue
        if info.get("map_type") == BPF_MAP_TYPE_HASH:
            ids.add(info["map_id"])
    if not ids:
        raise SystemExit("pybpf holds no BPF map")
    dumps = (subprocess.check_output([BPFTOOL, "-j", "map", "dump", "id", one]) for one in ids)
    return sum(len(json.loads(dump)) for dump in dumps)


def read(pid: int) -> list[float]:
    """In the order of ALLOWANCES."""
    memory = fields(Path(f"/proc/{pid}/smaps_rollup"))
    return [*(int(memory[name].split()[0]) / 1024 for name in ("Rss", "Anonymous")),
            len(os.listdir(f"/proc/{pid}/fd")),
            len(Path(f"/proc/{pid}/maps").read_bytes().splitlines()),
            map_entries(pid)]


@dataclass
class Trend:
    name: str
    early: float
    late: float
    peak: float
    allowance: float

    def is_flat(self) -> bool:
        return self.late - self.early <= self.allowance


def trends(readings: list[list[float]]) -> list[Trend]:
    """The first third is warm-up. Compares the medians of the sixth after it and of the last."""
    sixth = len(readings) // 6
    return [Trend(name, statistics.median(values[2 * sixth:3 * sixth]),
                  statistics.median(values[-sixth:]), max(values), allowance)
            for (name, allowance), values in zip(ALLOWANCES.items(), zip(*readings))]
