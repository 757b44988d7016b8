"""Reads AT_ONCE and TOTAL, forks so many children, and prints how each died.

Each has two threads in functions that no tick has seen, and the ways of dying take turns.
"""
import ctypes
import os
import resource
import signal
import sys
import threading

WAYS = "SIGKILL", "SIGTERM", "SIGSEGV", "SIGABRT"


def beside(ready):
    os.write(ready, b".")
    threading.Event().wait()


def doomed(depth, way, ready, gate):
    if depth:
        return doomed(depth - 1, way, ready, gate)
    threading.Thread(target=beside, args=(ready,), daemon=True).start()
    os.read(gate, 1)
    if way == "SIGSEGV":
        ctypes.string_at(8)


def brood(first, count):
    (readiness, ready), (gate, opener) = os.pipe(), os.pipe()
    children = {}
    for number in range(first, first + count):
        way = WAYS[number % len(WAYS)]
        pid = os.fork()
        if not pid:
            signal.signal(signal.SIGABRT, lambda *_: os._exit(1))
            doomed(30, way, ready, gate)
            os._exit(0)
        children[pid] = way
    for _ in children:
        os.read(readiness, 1)
    killed = [pid for pid in children if children[pid] != "SIGSEGV"]
    for pid in killed:
        os.kill(pid, getattr(signal, children[pid]))
    for pid in killed:
        os.waitpid(pid, 0)
    os.write(opener, b"." * count)
    for pid, way in children.items():
        if way == "SIGSEGV":
            os.waitpid(pid, 0)
        print(pid, way)
    for descriptor in readiness, ready, gate, opener:
        os.close(descriptor)
    sys.stdout.flush()


resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
print("ready", flush=True)
at_once, total = map(int, sys.stdin.readline().split())
for first in range(0, total, at_once):
    brood(first, at_once)
