"""Tasks that wait in every shape that `dump --tasks` folds. Prints their ids.

`busy` keeps the loop saturated beside them, and `forks` repeats it all in a child.
"""
import asyncio
import os
import sys
import threading
import time

HOUR = 3600
DEPTH = 3000
kept = []


def start(coroutine, name=None):
    kept.append(asyncio.get_running_loop().create_task(coroutine, name=name))
    return kept[-1]


async def audit(lock, number, kind="write"):
    async with lock:
        pass


async def alone():
    lock = asyncio.Lock()
    await lock.acquire()
    await lock.acquire()


async def nap(delay):
    await asyncio.sleep(delay)


async def shard(event):
    await event.wait()


async def fan_out(event):
    await asyncio.gather(*(shard(event) for _ in range(500)))


async def link(depth):
    await start(link(depth - 1) if depth else bottom())


async def bottom():
    await asyncio.Queue().get()


async def ping(pair):
    await pair[1]


async def pong(pair):
    await pair[0]


async def onlooker(task):
    await task


async def stranded():
    await asyncio.Event().wait()


def hold_up(entered):
    entered.set()
    time.sleep(HOUR)


async def blocker(entered):
    hold_up(entered)


async def spin():
    while True:
        await asyncio.sleep(0)


async def main():
    lock = asyncio.Lock()
    await lock.acquire()
    print("lock", id(lock))
    for number in range(175):
        start(audit(lock, number))
    for _ in range(20):
        start(alone())
    start(nap(HOUR), 'odd\n\x1b[2J"<é>')
    start(nap(2 * HOUR))
    print("fan", id(start(fan_out(asyncio.Event()), "fan")))
    start(link(DEPTH), "top")
    for number in range(3):
        pair = []
        pair += [start(ping(pair), "ping-%d" % number), start(pong(pair), "pong-%d" % number)]
    start(onlooker(pair[0]), "onlooker")
    for _ in range(DEPTH + 5):
        await asyncio.sleep(0)
    for _ in range(10 if "busy" in sys.argv else 0):
        start(spin())
    if child:
        os.read(child_is_ready, 1)
    # Once this task is suspended too.
    asyncio.get_running_loop().call_soon(os.write, ready, b"ready\n")
    await asyncio.Future()


child, ready = 0, 1
if "forks" in sys.argv:
    child_is_ready, to_parent = os.pipe()
    child = os.fork()
    ready = 1 if child else to_parent
sys.stdout.reconfigure(line_buffering=True)
stopped = asyncio.new_event_loop()
kept.append(stopped.create_task(stranded(), name="stranded"))
stopped.run_until_complete(asyncio.sleep(0))
is_in = threading.Event()
threading.Thread(target=asyncio.run, args=[blocker(is_in)], name="second", daemon=True).start()
is_in.wait()
asyncio.run(main())
