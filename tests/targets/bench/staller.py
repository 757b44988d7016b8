"""staller.py KIND SECONDS COUNT BUSY: after a line of input, stalls a loop that many times.

Between stalls the loop sleeps, or with BUSY=1 makes short steps. It prints each stall's two ends.
"""
import asyncio
import random
import sys
import time


def computing(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


async def churn():
    while True:
        computing(0.0002)
        await asyncio.sleep(0)


async def main(act, seconds, count, is_busy):
    others = [asyncio.ensure_future(churn()) for _ in range(is_busy)]
    for _ in range(count):
        await asyncio.sleep(random.uniform(0.03, 0.05))
        began = time.time()
        act(seconds)
        print(began, time.time(), flush=True)
    await asyncio.sleep(0.03)
    return others


print("ready", flush=True)
sys.stdin.readline()
asyncio.run(main(computing if sys.argv[1] == "computing" else time.sleep, float(sys.argv[2]),
                 int(sys.argv[3]), int(sys.argv[4])))
