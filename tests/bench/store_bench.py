"""The bytes that a window takes in the store and in ClickHouse, from which a fleet is sized."""

import tempfile
from pathlib import Path

from clickhouse import Server, debian_release
from harness import PYBPF, ROOT, installed, measure, print_table, target

WINDOWS = 3
# A tenth of a minute at ten times the usual rate has the samples of a minute.
SECONDS, RATE = 6, 1000


def table_size(server: Server, table: str) -> list[int]:
    """Rows and bytes on disk, once copies are merged away."""
    server.query(f"OPTIMIZE TABLE {table} FINAL")
    sql = f"SELECT sum(rows), sum(bytes) FROM system.parts WHERE active AND table = '{table}'"
    return [int(number) for number in server.query(sql).split()]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        store = Path(name, "store")
        with target([installed("3.12"), ROOT / "tests/targets/bench/varied.py"]) as program:
            measure([PYBPF, "record", "-p", str(program.pid), "-r", str(RATE), "--store", store,
                     "-d", str(WINDOWS * SECONDS), "--every", f"{SECONDS}s"])
        stored = sum(path.stat().st_size for path in store.glob("*.pb.gz"))
        with debian_release(Path(name)) as server:
            measure([PYBPF, "push", store, server.url])
            rows, sample_bytes = table_size(server, "pybpf_samples")
            stacks, stack_bytes = table_size(server, "pybpf_stacks")
            samples = int(server.query("SELECT sum(samples) FROM pybpf_samples"))

    print_table(
        f"As in a minute at 100 Hz: {samples // WINDOWS:,} samples in {rows // WINDOWS:,} stacks",
        ["Where", "Bytes a window", "Bytes a stack"],
        [["The store", f"{stored // WINDOWS:,}", f"{stored / rows:.0f}"],
         ["ClickHouse samples", f"{sample_bytes // WINDOWS:,}", f"{sample_bytes / rows:.0f}"],
         ["ClickHouse stacks", "once a day", f"{stack_bytes / stacks:.0f}"]])


if __name__ == "__main__":
    main()
