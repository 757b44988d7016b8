"""Saturates event loops with short tasks, each in a function of its own, at the same addresses.

A task in job_X is named "name of job_X ☃", and one in plain_X keeps its default name.

stepping.py stock|uvloop|threads|forked SECONDS [LENGTH]
stepping.py endless | renamed | series | blocked | bridge
"""

import sys
import threading
import time

from pace import burn, cpu_time, ready, say

MODE = sys.argv[1]
LENGTH = int(sys.argv[3]) if len(sys.argv) > 3 else 1
if MODE not in ("blocked", "endless"):
    ready()

import asyncio  # noqa: E402 - after the profiler has attached


def spin():
    for _ in range(500 * LENGTH):
        pass


async def steps():
    spin()
    await asyncio.sleep(0)
    spin()


async def job_a():
    await steps()


async def job_b():
    await steps()


async def plain_a():
    await steps()


async def plain_b():
    await steps()


async def job_eager():
    await steps()


async def job_starter():
    spin()
    if sys.version_info >= (3, 12):
        await asyncio.Task(job_eager(), loop=asyncio.get_running_loop(), eager_start=True,
                           name="name of job_eager ☃")


def callback():
    spin()


class Subclass(asyncio.Task):
    pass


def start(function):
    named = {"name": f"name of {function.__name__} ☃"} if "job" in function.__name__ else {}
    return (Subclass if function is job_b else asyncio.Task)(function(), **named)


async def plain_driver(seconds):
    end = cpu_time() + seconds
    while cpu_time() < end:
        for function in (job_a, plain_a, job_b, plain_b, job_starter):
            asyncio.get_running_loop().call_soon(callback)
            await start(function)


def saturate(seconds, make_loop=asyncio.new_event_loop):
    make_loop().run_until_complete(plain_driver(seconds))


def stock():
    saturate(float(sys.argv[2]))


def endless():
    say("ready")
    saturate(float("inf"))


def uvloop():
    from uvloop import new_event_loop
    saturate(float(sys.argv[2]), new_event_loop)


def threads():
    sys.setswitchinterval(0.0002)
    for _ in range(4):
        threading.Thread(target=saturate, args=(float(sys.argv[2]) / 4,)).start()


def forked():
    """A worker that a task starts has that task's frames, but is no part of it."""
    import multiprocessing

    async def plain_parent():
        worker = multiprocessing.get_context("fork").Process(target=stock)
        worker.start()
        worker.join()

    asyncio.new_event_loop().run_until_complete(plain_parent())


def renamed():
    async def rename():
        for name in ["first", "second", "Task-7"] * 10:
            asyncio.current_task().set_name(name)
            burn(0.004)

    asyncio.run(rename())


def series():
    import uuid

    async def work():
        burn(0.0005)

    async def serve():
        for number in range(200):
            for name in (f"request-{uuid.uuid4()}", f"worker-{number % 20}"):
                await asyncio.create_task(work(), name=name)

    asyncio.run(serve())


def blocked():
    async def job_blocked():
        say("ready")
        time.sleep(600)

    async def main():
        await start(job_blocked)

    threading.Thread(target=asyncio.run, args=(asyncio.sleep(600),), daemon=True).start()
    asyncio.run(main())


def bridge():
    """Each function in_X runs in SQLAlchemy's greenlet for the task in X."""
    from greenlet import greenlet
    from sqlalchemy.util import await_only, greenlet_spawn

    def query():
        spin()
        await_only(asyncio.sleep(0))
        spin()

    def in_job_orm():
        query()

    def in_plain_orm():
        query()

    async def job_orm():
        await greenlet_spawn(in_job_orm)

    async def plain_orm():
        await greenlet_spawn(in_plain_orm)
        greenlet(callback).switch()  # which has no part in the task's context

    async def plain_main():
        end = cpu_time() + 0.5
        while cpu_time() < end:
            await asyncio.gather(start(job_orm), start(plain_orm))

    asyncio.new_event_loop().run_until_complete(plain_main())


globals()[MODE]()
