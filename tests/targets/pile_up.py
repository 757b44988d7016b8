"""pile_up.py: tasks pile up on a lock, as it is told, until input ends.

A line with a number adds that many, and 0 lets them all through. One oddly named task waits
throughout.
"""
import asyncio
import os

ODD_NAME = "<img src=x>\x1b[2J"


async def write_log(lock):
    async with lock:
        pass


async def audit(lock):
    await write_log(lock)


async def main():
    loop = asyncio.get_running_loop()
    lock, lines = asyncio.Lock(), asyncio.Queue()
    loop.add_reader(0, lambda: lines.put_nowait(os.read(0, 100)))
    asyncio.current_task().set_name(ODD_NAME)
    await lock.acquire()
    pile = []
    print("ready", flush=True)
    while line := await lines.get():
        pile += [loop.create_task(audit(lock)) for _ in range(int(line))]
        if not int(line):
            lock.release()
            await asyncio.gather(*pile)
            await lock.acquire()
        await asyncio.sleep(0)
        print("done", flush=True)


asyncio.run(main())
