"""timed.py SCENARIO [cpu|wall]: does two kinds of work, `first` and `second`, and times them.

It ends its work by printing "timed FIRST SECOND ALL" in seconds, by the CPU or by the clock, and
then waits for the test. ALL is the CPU time of the process and its children since it was released,
or the lifetimes of its threads.
"""
import ctypes
import os
import resource
import select
import sys
import threading
import time

from pace import cpu_time, ready, say, wait_for_test

clock = time.time if sys.argv[2:] == ["wall"] else cpu_time
spent = {"first": 0, "second": 0}


def spin(seconds):
    end = cpu_time() + seconds
    while cpu_time() < end:
        pass


def timed(function, work, *arguments):
    start = clock()
    function(work, *arguments)
    spent[function.__name__] += clock() - start


def first(work, *arguments):
    work(*arguments)


def second(work, *arguments):
    work(*arguments)


def leaves(depth):
    if depth:
        for _ in range(2):
            for leaf in leaves(depth - 1):
                yield leaf
    else:
        yield depth


class Node(object):
    def __init__(self, depth):
        self.children = [Node(depth - 1) for _ in range(3 if depth else 0)]

    def size(self):
        return sum(map(Node.size, self.children)) + len(list(leaves(1)))


def flat():
    total = 0
    for i in range(150000):
        total += i


def calls():
    """A stack that changes with every microsecond, beside one that never does."""
    while sum(spent.values()) < 0.7:
        timed(first, lambda: Node(7).size())
        timed(second, flat)


def restless():
    while True:
        Node(6).size()


def bursts(burst, wait):
    select.select([], [], [], wait)
    spin(burst)


def waits(burst, wait, rounds):
    for _ in range(rounds):
        timed(first, bursts, burst, wait)
        timed(second, bursts, 3 * burst, wait)


def short_waits():
    waits(0.0002, 0.00005, 800)


def long_waits():
    waits(0.003, 0.01, 60)


def threads():
    for _ in range(30):
        thread = threading.Thread(target=timed, args=(first, spin, 0.02))
        thread.start()
        thread.join()
        timed(second, spin, 0.02)


def children():
    for _ in range(30):
        if not os.fork():
            first(spin, 0.02)
            os._exit(0)
        os.wait()
        spent["first"] += 0.02
        timed(second, spin, 0.02)


def pool():
    """Each of its threads runs for less than a tick."""
    jobs, done = [threading.Semaphore(0) for _ in range(200)], threading.Semaphore(0)

    def serve(job):
        while job.acquire():
            timed(first, spin, 0.002)
            done.release()

    for job in jobs:
        threading.Thread(target=serve, args=(job,), daemon=True).start()
    for job in 3 * jobs:
        job.release()
        done.acquire()
        timed(second, spin, 0.002)


def orphans():
    ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER
    for _ in range(3):
        if not os.fork():
            first(time.sleep, 0.06) if os.fork() else second(spin, 0.25)
            os._exit(0)
        os.wait()
        os.wait()


def queue():
    """Four processes take turns on one CPU."""
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    for _ in range(4):
        if not os.fork():
            first(spin, 0.2)
            os._exit(0)
    for _ in range(4):
        os.wait()


def shell():
    os.system("ulimit -t 1; while :; do :; done")
    timed(first, spin, 0.2)


def closes_itself():
    timed(first, spin, 0.3)
    ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)  # PR_SET_DUMPABLE
    timed(second, spin, 0.3)


def process_time():
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


ready()
whole_clock = process_time if clock is cpu_time else clock
began = whole_clock()
globals()[sys.argv[1]]()
whole = whole_clock() - began
if sys.argv[1:] == ["threads", "wall"]:
    whole += spent["first"]
say("timed %f %f %f" % (spent["first"], spent["second"], whole))
wait_for_test()
