"""The explorer on an hour of 1,000 hosts in ClickHouse, through `serve --from`.

The rows take some minutes to make, and 4 GB. They are kept beside the servers for the next run.
"""

import concurrent.futures
import contextlib
import hashlib
import json
import os
import re
import shutil
import statistics
import subprocess
import tempfile
import threading
import time
import urllib.parse
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterator

import fleet_data
from clickhouse import INSTALLED, Server, current_release, debian_release
from harness import PYBPF, ROOT, check_machine, cpu_seconds, fields, print_table, rounds

SINCE = fleet_data.START // 10**6
FEW_MINUTES = 5  # without sums, the whole hour takes minutes
BUSIEST = "service=service-0"
ROWS = fleet_data.HOSTS * fleet_data.MINUTES * fleet_data.ROWS


@dataclass
class Explorer:
    pid: int
    address: str
    period: dict[str, int]

    def get(self, route: str, **parameters: Any) -> bytes:
        query = urllib.parse.urlencode(parameters, doseq=True)
        with urllib.request.urlopen(f"{self.address}{route}?{query}") as answer:
            return bytes(answer.read())

    def sums(self, **parameters: Any) -> bytes:
        return self.get("sums", **self.period, step=60_000, **parameters)

    def ranking(self) -> bytes:
        """The page's own requests, up to where it draws the strip and the services."""
        self.get("")
        self.get("arrivals")
        return self.sums(by=["service", "app"], limit=30)

    def first_page(self) -> object:
        """It then asks for the rest side by side."""
        answers = [self.ranking()]
        with concurrent.futures.ThreadPoolExecutor() as pool:
            rest = [pool.submit(self.sums, by=["service", "app", "endpoint"], limit=200),
                    pool.submit(self.get, "incidents", **self.period)]
            keys = pool.submit(self.get, "labels", **self.period)
        answers += [request.result() for request in rest]
        return [*map(json.loads, answers), sorted(json.loads(keys.result())["keys"])]

    def flame_graph(self) -> object:
        """Gives nothing to compare, since the order of its stacks is the server's."""
        self.get("profile", **self.period, where=[BUSIEST, "mode=cpu"])
        return None


@contextlib.contextmanager
def serve(server: Server, minutes: int = fleet_data.MINUTES) -> Iterator[Explorer]:
    with tempfile.NamedTemporaryFile("w+") as output, subprocess.Popen(
            [PYBPF, "serve", "--from", server.url], stdout=output, stderr=output) as pybpf:
        try:
            while not (found := re.search(r"(http://\S+/)\n", Path(output.name).read_text())):
                if pybpf.poll() is not None:
                    raise SystemExit(Path(output.name).read_text())
                time.sleep(0.01)
            yield Explorer(pybpf.pid, found[1], {"since": SINCE, "until": SINCE + minutes * 60_000})
        finally:
            pybpf.terminate()


def family_mib(pid: int) -> float:
    """The peak resident memory of a process and of each descendant that lives, added up."""
    try:
        children = [child for thread in Path(f"/proc/{pid}/task").iterdir()
                    for child in (thread / "children").read_text().split()]
        own = int(fields(Path(f"/proc/{pid}/status"))["VmHWM"].split()[0]) / 1024
    except (OSError, KeyError):
        return 0
    return own + sum(family_mib(int(child)) for child in children)


@dataclass
class Cost:
    seconds: float
    server_seconds: float
    mib: float
    answer: object


def measure_once(server: Server, action: Callable[[Explorer], object], minutes: int) -> Cost:
    """Each time in a new pybpf, which can have remembered nothing."""
    with serve(server, minutes) as explorer:
        peaks, done = [0.0], threading.Event()

        def watch() -> None:
            while not done.wait(0.02):
                peaks.append(family_mib(explorer.pid))

        threading.Thread(target=watch, daemon=True).start()
        began, used = time.monotonic(), cpu_seconds(server.pid)
        answer = action(explorer)
        done.set()
        return Cost(time.monotonic() - began, cpu_seconds(server.pid) - used, max(peaks), answer)


def measure(server: Server, action: Callable[[Explorer], object]) -> Cost:
    costs = [measure_once(server, action, fleet_data.MINUTES) for _ in rounds(5)]
    return Cost(statistics.median(cost.seconds for cost in costs),
                statistics.median(cost.server_seconds for cost in costs),
                max(cost.mib for cost in costs), costs[0].answer)


@contextlib.contextmanager
def without_sums(server: Server) -> Iterator[None]:
    server.query("RENAME TABLE pybpf_sums TO hidden_sums")
    try:
        yield
    finally:
        server.query("RENAME TABLE hidden_sums TO pybpf_sums")


def fill(server: Server) -> None:
    with tempfile.TemporaryDirectory() as empty:
        subprocess.run([PYBPF, "push", "-q", empty, server.url], check=True)
    for statement in fleet_data.statements():
        server.query(statement)


def digest_of_rows() -> str:
    """Of the statements that make the tables and their rows."""
    schemas = [re.sub("--.*\n", "", (ROOT / f"user/servers/clickhouse/{name}.sql").read_text())
               for name in ("clickhouse", "sums")]
    return hashlib.sha256("".join([*schemas, *fleet_data.statements()]).encode()).hexdigest()


@contextlib.contextmanager
def filled(start: Callable[[Path], contextlib.AbstractContextManager[Server]]) -> Iterator[Server]:
    """Makes the rows anew unless the last run made these very ones and ended well."""
    folder = INSTALLED / "fleet-bench" / start.__name__
    mark, digest = folder / "filled", digest_of_rows()
    is_kept = mark.exists() and mark.read_text() == digest
    if not is_kept:
        shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    with start(folder) as server:
        if not is_kept:
            fill(server)
            mark.write_text(digest)
        with contextlib.suppress(OSError):  # a run that was killed left it so
            server.query("RENAME TABLE hidden_sums TO pybpf_sums")
        while int(server.query("SELECT count() FROM system.merges")):
            time.sleep(1)
        yield server


def check_total(server: Server) -> None:
    """The hour's endpoints add up to its samples."""
    with serve(server) as explorer:
        rows = json.loads(explorer.sums(by=["service", "app", "endpoint"], limit=200))["rows"]
    total = int(server.query("SELECT sum(nanoseconds) FROM pybpf_samples"))
    if sum(row[-1] for row in rows) != total:
        raise SystemExit(f"the first page does not add up to the samples' {total} ns")


def rows_of(server: Server) -> Iterator[list[str]]:
    release = ".".join(server.query("SELECT version()").split(".")[:2])
    actions: dict[str, Callable[[Explorer], object]] = {
        "First page: services and apps": Explorer.ranking,
        "First page: with endpoints": Explorer.first_page,
        "The busiest service's flame graph": Explorer.flame_graph}
    for name, action in actions.items():
        summed = measure(server, action)
        with without_sums(server):
            plain = measure_once(server, action, FEW_MINUTES)
        if plain.answer != measure_once(server, action, FEW_MINUTES).answer:
            raise SystemExit(f"{name} on {release}: the sums and the samples disagree")
        yield [release, name, f"{summed.seconds:.2f} s", f"{summed.server_seconds:.2f} s",
               f"{summed.mib:.0f} MiB", f"{plain.seconds:.1f} s", f"{plain.mib:.0f} MiB"]


def table_sizes(server: Server) -> str:
    sizes = server.query("SELECT table, sum(bytes_on_disk) FROM system.parts WHERE active "
                         "AND database = 'bench' GROUP BY table ORDER BY table").split()
    return ", ".join(f"{table} {int(size) / 1e6:,.0f} MB"
                     for table, size in zip(sizes[::2], sizes[1::2]))


def main() -> None:
    check_machine()
    rows: list[list[str]] = []
    for start in (current_release, debian_release):
        with filled(start) as server:
            check_total(server)
            rows += rows_of(server)
            print(f"{start.__name__}: {table_sizes(server)}", flush=True)
    print_table(f"{ROWS:,} rows of samples, {fleet_data.STACKS:,} stacks, on "
                f"{len(os.sched_getaffinity(0))} cores with the server",
                ["ClickHouse", "What", "Time", "The server's CPU", "pybpf's memory",
                 f"{FEW_MINUTES} minutes without sums", "pybpf's memory then"], rows)


if __name__ == "__main__":
    main()
