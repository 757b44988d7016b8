"""Quiet tasks in every place that one can be, each named after its place. After "ready", each line
of input damages the list of tasks in the way that it names, and is answered with "damaged"."""

import asyncio
import ctypes
import sys
import threading

ELSEWHERE = """
import asyncio
async def wait(): await asyncio.sleep(3600)
loop = asyncio.new_event_loop()
task = loop.create_task(wait(), name="other interpreter")
loop.run_until_complete(asyncio.sleep(0))
"""
CROWD = 3000
WORD = ctypes.c_uint64
kept = []


async def wait():
    await asyncio.sleep(3600)


def loop_with(*names, kind=asyncio.Task):
    loop = asyncio.new_event_loop()
    kept.extend(kind(wait(), loop=loop, name=name) for name in names)
    loop.run_until_complete(asyncio.sleep(0))
    return loop


def start_interpreter():
    for module, run in (("_interpreters", "exec"), ("_xxsubinterpreters", "run_string")):
        try:
            interpreters = __import__(module)
        except ImportError:
            continue
        kept.append(interpreters.create())
        getattr(interpreters, run)(kept[-1], ELSEWHERE)
        return


def previous_link(task):
    """From 3.14 a task's node is its last two words, but for a thread's id without a GIL."""
    return WORD.from_address(id(task) + asyncio.Task.__basicsize__ - 8)


def damage(way, tasks):
    if sys.version_info < (3, 14):
        references = asyncio.tasks._scheduled_tasks.data
        if way == "circle":
            references.add(references.__class__)
        else:
            WORD.from_address(id(references) + 40).value = 8  # the table
    elif way == "circle":
        previous_link(tasks[100]).value = previous_link(tasks[200]).value
    else:
        previous_link(tasks[300]).value = 8
        WORD.from_address(ctypes.addressof(previous_link(tasks[10])) - 8).value = 8


def main():
    loop_with(*["crowd"] * CROWD)
    crowd = kept[:]
    loop_with("pure Python", kind=asyncio.tasks._PyTask)
    stopped = loop_with("stopped loop")
    kept.append(stopped.create_task(asyncio.sleep(0), name="finished"))
    stopped.run_until_complete(kept[-1])
    ended = threading.Thread(target=loop_with, args=["ended thread"])
    ended.start()
    ended.join()
    running, started = loop_with("running loop"), threading.Event()
    running.call_soon(started.set)
    threading.Thread(target=running.run_forever, daemon=True).start()
    started.wait()
    start_interpreter()
    print("ready", flush=True)
    for count, line in enumerate(sys.stdin):
        damage(line.strip(), crowd)
        print("damaged", count, flush=True)


main()
