"""Works on one CPU for SECONDS of clock time: quota.py alone|queued|woken SECONDS.

Unless it is alone, a child spins beside it, and so often uses up their quota while this process is
queued, or asleep. It starts after "ready", so that it is in the same cgroup."""
import os
import sys
import time

import pace


def spin(end):
    while time.monotonic() < end:
        pass


def nap(end):
    while time.monotonic() < end:
        time.sleep(0.001)


def main(how, seconds):
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    pace.ready()
    end = time.monotonic() + seconds
    if how != "alone" and not os.fork():
        spin(end)
    else:
        (nap if how == "woken" else spin)(end)
    os._exit(0)


main(sys.argv[1], float(sys.argv[2]))
