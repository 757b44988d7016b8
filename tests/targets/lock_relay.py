"""Passes locks along rows of short-lived threads, until its input ends.

A thread asks for the lock only once the one before it has it, so while it waits no other can be
the holder. At the end it prints a line "LOCK WAITER HOLDER" for each such pair.
"""

import contextlib
import random
import sys
import threading

ROWS = 24
LENGTH = 5
pairs = []
# Made at once and kept, so that no other lock ever has the address of one.
kept = [random.choice([threading.Lock, threading.RLock])() for _ in range(50_000)]
fresh = list(kept)
ending = threading.Event()


def pause(pace):
    ending.wait(pace * random.random())
    sum(range(random.choice([0, 20_000])))


def hold(manager, has_it, pace):
    with manager:
        has_it.set()
        pause(pace)
        if random.random() < 0.3:
            raise KeyError


def run(manager, turn, has_it, pace):
    turn.wait()
    try:
        hold(manager, has_it, pace)
    except KeyError:
        pause(pace)
    with contextlib.suppress(KeyError):
        hold(threading.Lock(), has_it, pace / 4)


def relay(pace):
    while len(fresh) > ROWS and not ending.is_set():
        lock = fresh.pop()
        manager = random.choice([lock, threading.Condition(lock)])
        turns = [threading.Event() for _ in range(LENGTH + 1)]
        row = [
            threading.Thread(target=run, args=(manager, turns[i], turns[i + 1], pace))
            for i in range(LENGTH)
        ]
        turns[0].set()
        for thread in row:
            thread.start()
        for thread in row:
            thread.join()
        for i in range(1, LENGTH):
            pairs.append(f"{id(lock)} {row[i].native_id} {row[i - 1].native_id}")


# From far quicker than a dump to slower, however loaded the machine is.
relays = [threading.Thread(target=relay, args=(0.01 * 1.35**i,)) for i in range(ROWS)]
for each in relays:
    each.start()
print("ready", flush=True)
sys.stdin.read()
ending.set()
for each in relays:
    each.join()
print("\n".join(pairs))
