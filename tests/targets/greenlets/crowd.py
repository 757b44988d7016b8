"""10,000 gevent greenlets wait for one Event, five frames deep. Usage: crowd.py MIB_OF_DATA."""

import sys

import gevent.event

never = gevent.event.Event()


def descend(depth):
    return descend(depth - 1) if depth else never.wait()


waiters = [gevent.spawn(descend, 4) for _ in range(10000)]
data = [b"x" * (64 << 20) for _ in range(int(sys.argv[1]) // 64)]
while never.linkcount() < len(waiters):
    gevent.sleep(0.01)
print("ready", flush=True)
gevent.sleep(3600)
