"""A task forks two workers, of which one runs a loop of its own. Usage: forked_pool.py LOOP."""

import asyncio
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor

HOUR = 3600
forking = multiprocessing.get_context("fork")
both = forking.Barrier(2)


async def in_parent():
    await asyncio.sleep(HOUR)


async def in_child():
    await asyncio.sleep(HOUR)


def work(has_loop):
    both.wait()
    if has_loop:
        asyncio.run(in_child())
    time.sleep(HOUR)


async def main():
    tasks = [asyncio.create_task(in_parent()) for _ in range(3)]
    await asyncio.sleep(0)
    pool = ProcessPoolExecutor(2, forking)
    jobs = [asyncio.get_running_loop().run_in_executor(pool, work, flag) for flag in (False, True)]
    print("ready", flush=True)
    await asyncio.gather(*tasks, *jobs)


__import__(sys.argv[1]).run(main())
