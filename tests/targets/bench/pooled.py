"""pooled.py LIBRARY alone|waiting|alongside SLEEPERS CORE: 30 functions deep, runs Python beside 64
idle native threads, or keeps them busy. A caller that works alongside them does so on that core."""
import ctypes
import os
import sys
import threading

DEPTH = 30
library, scenario, sleepers, core = sys.argv[1:]
pool = ctypes.CDLL(library)
pool.pool_start(64, ctypes.c_double(0), scenario == "alongside")


def work():
    print("ready", flush=True)
    while scenario == "alone":
        pass
    pool.pool_run(pool.job_a, ctypes.c_double(3600), None)


for i in range(DEPTH):
    exec(f"def a_{i}(): {f'a_{i + 1}' if i < DEPTH - 1 else 'work'}()")
for _ in range(int(sleepers)):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
if scenario == "alongside":
    os.sched_setaffinity(0, {int(core)})
globals()["a_0"]()
