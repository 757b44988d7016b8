"""generated.py LIBRARY SEED: runs the seed's program, and says where its time went.

It has lasting threads, brief ones and native ones. Each repeats a few steps, and a step computes
or sleeps, for 50 us to 50 ms, at some depth. The lines "time NAME CPU CLOCK" are in seconds.
"""
import ctypes
import os
import random
import sys
import threading
import time

from pace import ready, say

DURATION = 1.2
library = ctypes.CDLL(sys.argv[1])
chance = random.Random(int(sys.argv[2]))
times = []


def compute(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(200):
            pass


def delegate(seconds):
    clocks = (ctypes.c_double * 2)()
    made = time.perf_counter()
    library.delegate(ctypes.c_double(seconds), clocks)
    times.append(("cruncher", clocks[0], clocks[1]))
    times.append(("cruncher_at_most", 0, time.perf_counter() - made))


def descend(depth, action, seconds):
    """Every step waits on the same line, so only its outer frames tell it from another."""
    if depth:
        descend(depth - 1, action, seconds)
    else:
        action(seconds)


STEP = """
def {name}():
    clock, cpu = time.perf_counter(), time.thread_time()
    descend({depth}, {action}, {seconds})
    times.append(("{name}", time.thread_time() - cpu, time.perf_counter() - clock))
"""


def make_step(name, action):
    seconds = 50e-6 * 1000 ** chance.random()
    depth = chance.choice((0, 3, 30, 150))
    exec(STEP.format(name=name, depth=depth, action=action, seconds=seconds), globals())
    return globals()[name]


def make_steps(prefix):
    actions = ["compute", "time.sleep"]
    actions += chance.choices(["compute", "time.sleep", "delegate"], k=chance.randrange(3))
    chance.shuffle(actions)
    return [make_step(f"step_{prefix}{i}", action) for i, action in enumerate(actions)]


def once(steps):
    for step in steps:
        step()


def in_thread(work, *arguments):
    """A thread's life is at least what it times itself, and at most what its maker does."""
    def live():
        start = time.perf_counter()
        work(*arguments)
        times.append(("life", 0, time.perf_counter() - start))

    def finish():
        thread.join()
        times.append(("life_at_most", 0, time.perf_counter() - made))
    thread, made = threading.Thread(target=live), time.perf_counter()
    thread.start()
    return finish


def repeat(steps, is_brief, end):
    while time.perf_counter() < end:
        if is_brief:
            in_thread(once, steps)()
        else:
            once(steps)


def await_release():
    ready()
    return time.process_time()


def main():
    plans = [(make_steps(prefix), chance.random() < 0.4) for prefix in "abc"[:chance.randint(1, 3)]]
    library.start_idler()
    cpu = await_release()
    start = time.perf_counter()
    end = start + DURATION
    for finish in [in_thread(repeat, steps, is_brief, end) for steps, is_brief in plans]:
        finish()
    sums = {}
    for name, *clocks in times:
        sums[name] = [a + b for a, b in zip(sums.get(name, (0, 0)), clocks)]
    sums["main"] = (0, time.perf_counter() - start)
    sums["before"] = (cpu, 0)
    for name, (cpu, clock) in sorted(sums.items()):
        say(f"time {name} {cpu:.6f} {clock:.6f}")
    os._exit(0)


main()
