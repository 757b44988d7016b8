"""A loop that never rests, with chains that show when they are torn.

Usage: busy_loop.py TASKS [WORD...]. Each task goes through three families of coroutines, all of one
size, so each chain takes the addresses of the last. It prints the family, the level and the address
of each code object. A true chain is `work` and four levels of one family.

    uvloop    on that loop
    shared    the tasks share a Context
    nested    each step calls Context.run
    churn     short tasks come and go, eagerly where they can, so the set of all is resized
    threads   on two loops, each on a thread
    idle      beside a loop that is not running
    handover  two threads take turns at running one loop
    slow      each step computes for about 0.2 ms
"""

import asyncio
import contextvars
import sys
import threading
import types

WORDS = set(sys.argv[2:])
FAMILY = """
@types.coroutine
def {0}4():
    step()
    yield
async def {0}3(): await {0}4()
async def {0}2(): await {0}3()
async def {0}1(): await {0}2()
"""


def step():
    if "nested" in WORDS:
        contextvars.Context().run(contextvars.Context().run, int)
    if "slow" in WORDS:
        sum(range(10000))


def family(letter):
    names = {"types": types, "step": step}
    exec(compile(FAMILY.format(letter), letter + ".py", "exec"), names)
    for level in range(1, 5):
        print("code", letter, level, id(names[letter + str(level)].__code__))
    return names[letter + "1"]


a, b, c = map(family, "abc")


async def work():
    while True:
        await a()
        await b()
        await c()


async def brief():
    await asyncio.sleep(0)


async def churn(loop):
    eager = {"eager_start": True} if sys.version_info >= (3, 12) else {}
    while True:
        for count in (3, 40, 400):
            await asyncio.gather(*[asyncio.Task(brief(), loop=loop, **eager) for _ in range(count)])


def prepare():
    loop = __import__("uvloop").new_event_loop() if "uvloop" in WORDS else asyncio.new_event_loop()
    options = {"context": contextvars.Context()} if "shared" in WORDS else {}
    tasks = [loop.create_task(work(), name="work", **options) for _ in range(int(sys.argv[1]))]
    if "churn" in WORDS:
        tasks.append(loop.create_task(churn(loop)))
    loop.run_until_complete(asyncio.sleep(0))
    return loop, tasks


def take_turns(loop, mine, theirs):
    while mine.acquire():
        loop.run_until_complete(asyncio.sleep(0.02))
        theirs.release()


def main():
    loops = [prepare() for _ in range(2 if WORDS & {"threads", "idle"} else 1)]
    loop = loops[0][0]
    print("code - 0", id(work.__code__))
    print("ready", flush=True)
    if "threads" in WORDS:
        threading.Thread(target=loops[1][0].run_forever).start()
    if "handover" in WORDS:
        turns = threading.Semaphore(1), threading.Semaphore(0)
        threading.Thread(target=take_turns, args=(loop, *turns)).start()
        take_turns(loop, *turns[::-1])
    loop.run_forever()


main()
