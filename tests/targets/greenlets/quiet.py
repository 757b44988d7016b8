"""Greenlets that stand still, on two threads. For each that has something to show it prints
"expect THREAD NAME FRAMES", from gr_frame.

With "varied", some have many different functions.
With "large", one is too large for pymalloc. With "forked", it prints the pid of a child that shares
them, beside much data and a mapping that was never touched. With "threaded" too, the parent has a
thread with greenlets, which the child lacks.
"""

import mmap
import os
import sys
import threading
import time

from greenlet import getcurrent, greenlet

KEPT = []
MIB = 1 << 20


class Worker(greenlet):
    pass


class Courier(Worker):
    pass


def pause(*_):
    marker = "paused"
    getcurrent().parent.switch()
    return marker


def descend(depth, then):
    return descend(depth - 1, then) if depth else then()


def descend_through_c(depth, then):
    return sorted([depth - 1], key=lambda left: descend_through_c(left, then) if left else then())


def generate():
    try:
        raise ValueError
    except ValueError:
        yield pause()


def relay():
    yield from generate()


class Built:
    def __init__(self):
        pause()


def start(run, kind=greenlet, name=None):
    started = kind(run)
    if name:
        started.name = name
    started.switch()
    KEPT.append(started)
    return started


def expect(suspended, name):
    frames, frame = [], suspended.gr_frame
    while frame:
        frames.insert(0, f"{frame.f_code.co_name}:{frame.f_lineno}")
        frame = frame.f_back
    print("expect", threading.current_thread().name, name, ";".join(frames), flush=True)


def through_distinct_functions(count):
    """Enough to collide in any small table, each with its name on another page."""
    names = {"step_0": pause}
    for i in range(1, count):
        exec(f"def step_{i}():\n    step_{i - 1}()\n", names)
        KEPT.append([f"fill_{j}" for j in range(200)])
    return names[f"step_{count - 1}"]


def populate():
    if "varied" in sys.argv:
        for name in "abcdefgh":
            expect(start(through_distinct_functions(300), name=name), name)
    expect(start(pause), "greenlet")
    expect(start(lambda: descend(300, pause), Worker), "Worker")
    expect(start(lambda: descend_through_c(3, pause), Courier), "Courier")
    expect(start(lambda: list(relay()), Courier, "générateur"), "générateur")
    expect(start(lambda: [Built() for _ in range(50)], Worker, "builder"), "builder")
    if "large" in sys.argv:
        large = type("Large", (greenlet,), {"__slots__": [f"slot_{i}" for i in range(100)]})
        expect(start(pause, large), "Large")
    KEPT.append(greenlet(pause))
    start(pause).switch()
    for _ in range(100):
        start(pause, Worker)
    del KEPT[-100:]


def rest(then):
    """The main greenlet comes back from further out, so none of its stack is saved."""
    getcurrent().parent.switch()
    expect(getcurrent().parent, "main")
    print("expect", threading.current_thread().name, "resting running", flush=True)
    then()
    time.sleep(3600)


def work(then):
    populate()
    descend_through_c(10, lambda: start(lambda: rest(then), name="resting"))
    KEPT[-1].switch()


def fork():
    KEPT.extend([b"x" * (256 * MIB), mmap.mmap(-1, 256 * MIB)])
    child = os.fork()
    if child:
        print("child", child)
        print("ready", flush=True)


def stay_behind(is_there):
    start(pause)
    start(lambda: (is_there.set(), time.sleep(3600)))


def main():
    ended = threading.Thread(target=start, args=(pause,))
    ended.start()
    ended.join()
    if "threaded" in sys.argv:
        is_there = threading.Event()
        threading.Thread(target=stay_behind, args=(is_there,), daemon=True).start()
        is_there.wait()
    if "forked" in sys.argv:
        work(fork)
    is_resting = threading.Event()
    threading.Thread(target=work, args=(is_resting.set,), name="second", daemon=True).start()
    is_resting.wait()
    work(lambda: print("ready", flush=True))


main()
