"""Gathers with more links than a dump follows, beside tasks that keep the loop saturated.

Usage: gathers.py CHILDREN SHARERS SPINNERS. A spinner's label, callee and variables all follow from
its step, so they show when they are of different moments.
"""

import asyncio
import os
import sys

CHILDREN, SHARERS, SPINNERS = map(int, sys.argv[1:])


class State:
    parity = ""


async def leaf(event):
    await event.wait()


async def share(future):
    await future


async def own(future):
    await future


async def odd(negative):
    await asyncio.sleep(0)


async def even(negative):
    await asyncio.sleep(0)


async def spin():
    state, step = State(), 1000
    while True:
        step += 1
        state.parity = "odd" if step % 2 else "even"
        await (odd if step % 2 else even)(-step)


async def main():
    event = asyncio.Event()
    children = [asyncio.create_task(leaf(event)) for _ in range(CHILDREN)]
    shared, nested = asyncio.gather(*children), leaf(event)
    for _ in range(12):
        nested = asyncio.gather(nested)
    tasks = [asyncio.create_task(share(shared), name="sharer") for _ in range(SHARERS)]
    tasks += [asyncio.create_task(spin(), name="spin") for _ in range(SPINNERS)]
    tasks.append(asyncio.create_task(own(asyncio.gather(*children)), name="loner"))
    tasks.append(asyncio.create_task(own(nested), name="nested"))
    asyncio.get_running_loop().call_soon(os.write, 1, b"ready\n")
    await event.wait()


asyncio.run(main())
