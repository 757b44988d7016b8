"""The explorer's queries over a week of one host's store, beside a store of just one hour."""

import contextlib
import gzip
import json
import os
import random
import subprocess
import tempfile
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator

from harness import PYBPF, Estimate, check_machine, fields, print_table, rounds

MINUTE, HOUR, WEEK = 60_000, 3_600_000, 7 * 24 * 3_600_000  # in milliseconds
END = 1_773_532_800_000
STACKS, DEPTH, FUNCTIONS, TICKS = 1000, 30, 1500, 6
SERVICES, WORKERS, ENDPOINTS = 4, 4, 10
TICK = 10_000_000
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def message(*values: int | bytes) -> bytes:
    return b"".join(field(number, value) for number, value in enumerate(values, 1))


def made_window() -> bytes:
    """A busy minute in pprof, without its start."""
    strings = {"": 0}

    def text(string: str) -> int:
        return strings.setdefault(string, len(strings))

    parts = [field(1, message(text("samples"), text("count"))),
             field(1, message(text("cpu"), text("nanoseconds"))),
             field(10, MINUTE * 10**6), field(11, message(text("cpu"), text("nanoseconds"))),
             field(12, TICK), field(13, text("pybpf.extent=slice"))]
    for i in range(1, FUNCTIONS + 1):
        parts.append(field(5, message(i, text(f"Class{i // 8}.method_{i}"), 0,
                                      text(f"/srv/app/module_{i // 20}.py"), 10)))
        parts.append(field(4, field(1, i) + field(4, message(i, 12))))
    chance, stacks = random.Random(1), [[1] * DEPTH]
    for _ in range(STACKS):
        shared = chance.choice(stacks)[:DEPTH - chance.randint(1, 8)]
        stacks.append(shared + chance.choices(range(1, FUNCTIONS + 1), k=DEPTH - len(shared)))
        pid = chance.randrange(SERVICES * WORKERS)
        labels = {"host": "web-1", "service": f"service-{pid % SERVICES}", "pid": str(1000 + pid),
                  "endpoint": f"GET /items/{chance.randrange(ENDPOINTS)}"}
        sample = message(b"".join(map(varint, reversed(stacks[-1]))),
                         varint(TICKS) + varint(TICKS * TICK))
        parts.append(field(2, sample + b"".join(field(3, message(text(key), text(value)))
                                                for key, value in labels.items())))
    return b"".join(parts + [field(6, string.encode()) for string in strings])


def make_store(store: Path, length: int) -> None:
    """Both gzip and protobuf may be concatenated, so the window is compressed once."""
    window = gzip.compress(made_window())
    store.mkdir()
    for start in range(END - length, END, MINUTE):
        name = time.strftime("pybpf-%Y%m%dT%H%M%S.000Z", time.gmtime(start // 1000))
        path = store / f"{name}-{start:014x}00.pb.gz"
        path.write_bytes(window + gzip.compress(field(9, start * 10**6)))


@contextlib.contextmanager
def serve(store: Path) -> Iterator[tuple[str, int]]:
    with subprocess.Popen([PYBPF, "serve", "-q", "--from", store], stdout=subprocess.PIPE,
                          text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().strip(), server.pid
        finally:
            server.terminate()


def get(url: str) -> bytes:
    with OPENER.open(url) as answer:
        return bytes(answer.read())


def first_page(url: str, length: int) -> float:
    """Seconds for its queries, side by side as a browser makes them."""
    period = f"since={END - length}&until={END}"
    sums = f"sums?{period}&step={max(length // 168, MINUTE)}"
    queries = [sums, f"{sums}&by=service&by=app", f"{sums}&by=endpoint&where=service=service-0",
               f"labels?{period}", f"incidents?{period}"]
    began = time.monotonic()
    with ThreadPoolExecutor(len(queries)) as pool:
        answers = list(pool.map(get, [url + query for query in queries]))
    seconds = time.monotonic() - began
    total = sum(row[-1] for row in json.loads(answers[1])["rows"])
    if total != length // MINUTE * STACKS * TICKS * TICK:
        raise SystemExit(f"the first page sums to {total}")
    return seconds


def flame_graph(url: str, length: int) -> float:
    began = time.monotonic()
    get(f"{url}profile?since={END - length}&until={END}&where=service=service-0")
    return time.monotonic() - began


def hour_costs(store: Path) -> list[float]:
    with serve(store) as (url, _):
        return [first_page(url, HOUR), first_page(url, HOUR), flame_graph(url, HOUR)]


def compare_hours(hour: Path, week: Path) -> None:
    measures = [(hour_costs(hour), hour_costs(week)) for _ in rounds(9)]
    rows = []
    for i, name in enumerate(["First page, first time", "First page, again", "Flame graph"]):
        alone, within = ([pair[side][i] * 1000 for pair in measures] for side in (0, 1))
        ratio = Estimate.of(b / a for a, b in zip(alone, within))
        rows.append([name, Estimate.of(alone).text("ms"), Estimate.of(within).text("ms"),
                     ratio.text()])
    print_table("An hour", ["Query", "Store of an hour", "Store of a week", "Ratio"], rows)


def shared_mib(pid: int) -> float:
    """What the queries have left in the server's tables, which it never touches itself."""
    files = Path(f"/proc/{pid}/map_files").iterdir()
    return sum(file.stat().st_blocks for file in files if "/dev/zero" in os.readlink(file)) / 2048


def measure_week(week: Path) -> None:
    with serve(week) as (url, pid):
        first = first_page(url, WEEK)
        again = Estimate.of(first_page(url, WEEK) for _ in rounds(5))
        rows = [["First page, first time", f"{first:.1f} s"],
                ["First page, again", again.text("s")],
                ["Flame graph", f"{flame_graph(url, WEEK):.1f} s"]]
        own = int(fields(Path(f"/proc/{pid}/status"))["VmHWM"].split()[0]) / 1024
        with contextlib.suppress(PermissionError):
            rows.append(["Memory between queries", f"{own + shared_mib(pid):.0f} MiB"])
    print_table(f"The week: {WEEK // MINUTE:,} windows of {STACKS:,} stacks", ["Query", "Cost"],
                rows)


def main() -> None:
    check_machine()
    with tempfile.TemporaryDirectory() as name:
        hour, week = Path(name, "hour"), Path(name, "week")
        make_store(hour, HOUR)
        make_store(week, WEEK)
        compare_hours(hour, week)
        measure_week(week)


if __name__ == "__main__":
    main()
