"""Usage: sleeping_tasks.py COUNT [SECONDS...]. So many tasks sleep, five frames deep. For each of
the times, sixteen lanes make tasks that sleep that long, with random pauses between them. Twenty
times a second it prints the time, and how long the tasks of each kind have lived in all.
"""

import asyncio
import random
import sys
import time

SHORT = "async def short_{}(delay): await asyncio.sleep(delay)"
LANES = 16


class Clock:
    def __init__(self):
        self.alive, self.offset = 0, 0.0

    def change(self, by):
        self.alive += by
        self.offset -= by * time.monotonic()


async def query():
    await asyncio.sleep(3600)


async def fetch():
    await query()


async def view():
    await fetch()


async def request():
    await view()


async def timed(coroutine, clock):
    clock.change(+1)
    await coroutine
    clock.change(-1)


async def lane(kind, delay, clock):
    names = {"asyncio": asyncio}
    exec(SHORT.format(kind), names)
    while True:
        await asyncio.sleep(random.uniform(0, 2 * delay))
        await asyncio.create_task(timed(names[f"short_{kind}"](delay), clock))


async def main():
    delays = [float(word) for word in sys.argv[2:]]
    clocks = [Clock() for _ in delays]
    tasks = [asyncio.create_task(request()) for _ in range(int(sys.argv[1]))]
    tasks += [asyncio.create_task(lane(kind, delay, clocks[kind]))
              for kind, delay in enumerate(delays) for _ in range(LANES)]
    await asyncio.sleep(0.01)
    print("ready", flush=True)
    while True:
        await asyncio.sleep(0.05 if delays else 3600)
        now = time.monotonic()
        print(now, *(clock.offset + clock.alive * now for clock in clocks), flush=True)


asyncio.run(main())
