"""`soak.py PYBPF MINUTES FOLDER`: records a busy host, and fails if pybpf grows or misses a window.

It runs in a PID namespace of its own, so that it sees no other process and leaves none behind.
FOLDER gets the store, the logs and every reading.
"""

import contextlib
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import gauges
import windows

HERE = Path(__file__).resolve().parent
PYTHONS = Path(os.environ.get("PYBPF_PYTHONS", "/var/cache/pybpf/pythons"))
WINDOW_SECONDS = 10
SECONDS_BETWEEN_READINGS = 3  # out of step with the windows
MOST_LOST = 0.02
NICENESS = 10  # of the workloads


def give_way() -> None:
    """Where the kernel groups tasks by session, only a session's niceness counts against others."""
    os.setsid()
    os.nice(NICENESS)
    with contextlib.suppress(OSError):
        Path("/proc/self/autogroup").write_text(str(NICENESS))


def wait_for_answer(port: int) -> None:
    with socket.create_connection(("127.0.0.1", port), timeout=120) as connection:
        connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
        while connection.recv(4096):
            pass


def start_workloads(folder: Path) -> list[subprocess.Popen[bytes]]:
    def python(version: str, *arguments: str) -> list[str | Path]:
        path = PYTHONS / version / "bin/python"
        return [path if path.exists() else sys.executable, HERE / "workloads.py", *arguments]

    with socket.create_server(("127.0.0.1", 0)) as listener, (folder / "load.log").open("w") as log:
        server = subprocess.Popen(
            ["gunicorn", "--bind", f"fd://{listener.fileno()}", "--workers", "3",
             "--max-requests", "100", "--max-requests-jitter", "50", "--chdir", HERE, "workloads"],
            pass_fds=[listener.fileno()], stderr=log, preexec_fn=give_way)
        wait_for_answer(listener.getsockname()[1])
        commands = [python("3.12", "client", str(listener.getsockname()[1])),
                    python("3.10", "pool"), python("3.13", "generate"), python("3.12", "storm")]
        return [server, *(subprocess.Popen(command, stderr=log, preexec_fn=give_way)
                          for command in commands)]


def record(pybpf: str, seconds: int, folder: Path) -> list[list[float]]:
    """Gives the readings."""
    readings = []
    with (folder / "readings.tsv").open("w") as table, subprocess.Popen(
            [pybpf, "record", "--all", "--every", f"{WINDOW_SECONDS}s", "--native", "--idle",
             "--store", folder / "store", "-d", f"{seconds}s"]) as recorder:
        print("Seconds", *gauges.ALLOWANCES, sep="\t", file=table)
        began = time.monotonic()
        while time.monotonic() < began + seconds - 2 * SECONDS_BETWEEN_READINGS:
            time.sleep(SECONDS_BETWEEN_READINGS)
            if recorder.poll() is not None:
                raise SystemExit(f"pybpf ended early, with status {recorder.returncode}")
            readings.append(gauges.read(recorder.pid))
            print(*(f"{value:g}" for value in [round(time.monotonic() - began), *readings[-1]]),
                  sep="\t", file=table, flush=True)
    if recorder.returncode:
        raise SystemExit(f"pybpf ended with status {recorder.returncode}")
    return readings


def judge_gauges(readings: list[list[float]]) -> list[str]:
    trends = gauges.trends(readings)
    print("\n|                       | After warm-up | At the end | Allowed rise | Peak |")
    print("|-----------------------|---------------|------------|--------------|------|")
    for trend in trends:
        print(f"| {trend.name:21} | {trend.early:13.1f} | {trend.late:10.1f} "
              f"| {trend.allowance:12g} | {trend.peak:4.0f} |")
    return [f"{trend.name} grew" for trend in trends if not trend.is_flat()]


def judge_store(pybpf: str, store: Path, expected_count: int) -> list[str]:
    stored = [windows.read(pybpf, path) for path in sorted(store.glob("*.pb.gz"))]
    kept = sum(window.samples() for window in stored)
    lost = sum(window.count("overrun", "torn", "unreadable") for window in stored)
    cut = sum(window.count("cut") for window in stored)
    print(f"\n{len(stored)} windows of {expected_count}, at most "
          f"{max(windows.gaps(stored), default=0) * 1000:.3f} ms apart; "
          f"{kept:,} samples kept, {lost:,} lost, {cut:,} cut")
    too_many_lost = [f"over {MOST_LOST:.0%} of samples were lost"] * (lost > MOST_LOST * kept)
    return windows.faults(stored, expected_count) + too_many_lost


def main(pybpf: str, minutes: int, folder: Path) -> None:
    folder.mkdir(parents=True)
    workloads = start_workloads(folder)
    readings = record(pybpf, minutes * 60, folder)
    faults = [f"{process.args!r} ended early" for process in workloads
              if process.poll() is not None]
    for process in workloads:
        process.terminate()
    faults += judge_gauges(readings)
    faults += judge_store(pybpf, folder / "store", minutes * 60 // WINDOW_SECONDS)
    if faults:
        raise SystemExit("\n".join([f"The soak failed; see {folder}:", *faults]))
    print("The soak passed.")


if __name__ == "__main__":
    if os.getpid() != 1:
        os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
        os.execvp("unshare", ["unshare", "--pid", "--kill-child", "--mount-proc", sys.executable,
                              *sys.argv])
    main(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
