"""awaits.py SECONDS IDLERS PART...: asyncio tasks that time themselves.

IDLERS tasks wait throughout, and each part runs for SECONDS beside them. At the end it prints
"took NAME SECONDS" for each thing that it timed.
"""
import asyncio
import collections
import contextlib
import random
import sys
import time

from pace import ready, say

took = collections.Counter()


@contextlib.contextmanager
def timed(name):
    began = time.perf_counter()
    yield
    took[name] += time.perf_counter() - began


def compute():
    end = time.thread_time() + 0.004
    while time.thread_time() < end:
        pass


async def cache():
    await asyncio.sleep(random.uniform(0.005, 0.015))


async def database():
    answered = asyncio.Event()
    asyncio.get_running_loop().call_later(random.uniform(0.02, 0.04), answered.set)
    await answered.wait()


async def request():
    with timed("cache"):
        await cache()
    with timed("compute"):
        compute()
    with timed("database"):
        await database()


async def client(end):
    with timed("request"):
        while time.perf_counter() < end:
            await request()


async def requests(end):
    await asyncio.gather(client(end), client(end))


async def brief(created):
    await asyncio.sleep(0.002)
    took["brief"] += time.perf_counter() - created


async def briefs(end):
    while time.perf_counter() < end:
        await asyncio.gather(*[brief(time.perf_counter()) for _ in range(4)])


async def piled(drained, created):
    await drained.wait()
    took["piled"] += time.perf_counter() - created


async def piles(end):
    """Makes sweeps dear for a part of the time."""
    while time.perf_counter() < end:
        drained = asyncio.Event()
        pile = asyncio.gather(*[piled(drained, time.perf_counter()) for _ in range(300)])
        await asyncio.sleep(0.04)
        drained.set()
        await pile
        await asyncio.sleep(0.1)


async def idler(finished, created):
    await finished.wait()
    took["idler"] += time.perf_counter() - created


async def main(seconds, idlers, parts):
    finished = asyncio.Event()
    waiting = [asyncio.ensure_future(idler(finished, time.perf_counter())) for _ in range(idlers)]
    await asyncio.sleep(0)
    say("waiting")
    end = time.perf_counter() + seconds
    await asyncio.gather(asyncio.sleep(seconds), *[globals()[part](end) for part in parts])
    finished.set()
    await asyncio.gather(*waiting)


ready()
asyncio.run(main(float(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]))
for name, seconds in took.items():
    say("took %s %f" % (name, seconds))
