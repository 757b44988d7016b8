"""Spins in early(), then in late(); each ends at a line of input, or with --timed after a second.

Other arguments are file names: it runs inside code that claims to come from each of them.
--chroot first makes the working directory its root.
"""

import functools
import os
import sys
import threading
import time

wanted = threading.Event()


def spin():
    while not wanted.is_set():
        pass
    wanted.clear()


def early():
    spin()


def late():
    spin()


def conduct():
    for _ in range(2):
        time.sleep(1) if "--timed" in sys.argv else sys.stdin.readline()
        wanted.set()
        while wanted.is_set():
            time.sleep(0.01)


def main():
    threading.Thread(target=conduct, name="conductor").start()
    print("ready", flush=True)
    early()
    late()


if "--chroot" in sys.argv:
    os.chroot(".")
run = main
for path in sys.argv[1:]:
    if not path.startswith("--"):
        run = functools.partial(eval(compile("lambda inner: inner()", path, "eval")), run)
run()
