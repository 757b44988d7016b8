"""A master with 20 MB of its own, and three forks. At a line of input, the last of them leaks."""

import os
import signal
import sys

PRELOADED = [bytes([number % 256]) * 10_000 for number in range(2000)]
CACHE = []


def work(is_leaky, done):
    os.write(done, b".")
    if is_leaky:
        sys.stdin.readline()
        CACHE.extend(b"x" * size for size in [2000] * 1000)
        os.write(1, b"leaked by %d\n" % os.getpid())
    signal.pause()


readable, writable = os.pipe()
for index in range(3):
    if not os.fork():
        work(index == 2, writable)
    os.read(readable, 1)
print("ready", flush=True)
signal.pause()
