"""What the soak profiles: `workloads.py NAME`, and `application` under gunicorn.

Each works to a budget of CPU time, and together they take about half a core.
"""

import itertools
import json
import multiprocessing
import os
import resource
import subprocess
import sys
import threading
import time
import urllib.request
import zlib
from typing import Callable, Iterable

SHORT_PYTHON = """
import time
def short_life():
    end = time.process_time() + 0.03
    while time.process_time() < end:
        pass
short_life()
"""


def burn(seconds: float) -> None:
    """In Python, in a built-in module and in a shared library."""
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        zlib.compress(json.dumps([str(number) for number in range(100)]).encode())


def cpu_used() -> float:
    """By this process and the children that it has waited for."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def repeat(step: Callable[[int], object], share_of_core: float) -> None:
    for number in itertools.count():
        before, began = cpu_used(), time.monotonic()
        step(number)
        time.sleep(max(0, (cpu_used() - before) / share_of_core - (time.monotonic() - began)))


def application(_: object, start_response: Callable[..., object]) -> Iterable[bytes]:
    burn(0.003)
    start_response("200 OK", [])
    return [b"done"]


def client(port: str) -> None:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    repeat(lambda _: opener.open(f"http://127.0.0.1:{port}/").read(), 0.02)


def pool_task(_: int) -> None:
    burn(0.01)


def pool() -> None:
    """Workers are replaced, and so is the pool with its threads."""
    def run_pool(_: int) -> None:
        with multiprocessing.get_context("fork").Pool(3, maxtasksperchild=3) as workers:
            workers.map(pool_task, range(15), chunksize=1)
            workers.close()
            workers.join()

    repeat(run_pool, 0.1)


def generate() -> None:
    """Every function has a new name, in a new folder, and runs in a new thread."""
    def run_new_code(number: int) -> None:
        source = f"def generated_{number}():\n    burn(0.002)\ngenerated_{number}()"
        code = compile(source, f"/generated/{number}/module.py", "exec")
        thread = threading.Thread(target=exec, args=(code, {"burn": burn}))
        thread.start()
        thread.join()

    repeat(run_new_code, 0.1)


def storm() -> None:
    def run_programs(_: int) -> None:
        subprocess.run([sys.executable, "-S", "-c", SHORT_PYTHON], check=True)
        subprocess.run(["sh", "-c", "for i in $(seq 20); do /bin/true; done"], check=True)
        subprocess.run(["env", sys.executable, "-V"], check=True, stdout=subprocess.DEVNULL)
        if not (child := os.fork()):
            os._exit(0)
        os.waitpid(child, 0)

    repeat(run_programs, 0.15)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
