"""Passes locks along rows of short-lived threads, until its input ends.

A thread asks for the lock only once the one before it has it, so while it waits no other can be
the holder. At the end it prints a line "LOCK WAITER HOLDER" for each such pair.
"""

import random
import sys
import threading
import time

ROWS = 4
LENGTH = 5
pairs = []
# Made at once and kept, so that no other lock ever has the address of one.
kept = [random.choice([threading.Lock, threading.RLock])() for _ in range(50_000)]
fresh = list(kept)
ending = threading.Event()


def pause():
    length = random.choice([0, 0.0002, 0.002, 0.01])
    if random.random() < 0.8:
        time.sleep(length)
        return
    end = time.monotonic() + length
    while time.monotonic() < end:
        pass


def hold(manager, has_it):
    with manager:
        has_it.set()
        pause()
        if random.random() < 0.3:
            raise KeyError


def run(manager, turn, has_it):
    turn.wait()
    try:
        hold(manager, has_it)
    except KeyError:
        pause()
    if random.random() < 0.5:
        hold(threading.Lock(), has_it)


def relay():
    while len(fresh) > ROWS and not ending.is_set():
        lock = fresh.pop()
        manager = random.choice([lock, threading.Condition(lock)])
        turns = [threading.Event() for _ in range(LENGTH + 1)]
        row = [threading.Thread(target=run, args=(manager, *turns[i : i + 2])) for i in range(LENGTH)]
        turns[0].set()
        for thread in row:
            thread.start()
        for thread in row:
            thread.join()
        for i in range(1, LENGTH):
            pairs.append(f"{id(lock)} {row[i].native_id} {row[i - 1].native_id}")


relays = [threading.Thread(target=relay) for _ in range(ROWS)]
for each in relays:
    each.start()
print("ready", flush=True)
sys.stdin.read()
ending.set()
for each in relays:
    each.join()
print("\n".join(pairs))
