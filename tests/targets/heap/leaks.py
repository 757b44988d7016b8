"""leaks.py KIND STEADY [busy]: leaks through one kind of holder, beside STEADY idle records.

It leaks once for each line of its input, and then says "leaked". When busy, it leaks all the time
instead, between calls whose temporaries are far larger than the leak.
"""

import collections
import ctypes
import functools
import gc
import itertools
import random
import sys
import threading
import time

SECRET = "hunter2-in-a-value"
serials = itertools.count()


class Session:
    def __init__(self):
        self.serial = next(serials)
        self.cart = f"{SECRET} {self.serial:>900}"


class Slotted:
    __slots__ = ("kept",)


class Node:
    def __init__(self, following):
        self.next = following
        self.session = Session()


class Service:
    registry = []  # noqa: RUF012

    def __init__(self):
        self.history = []
        self.head = None


def make_closure():
    captured = []
    return lambda: captured.append(Session())


def collector():
    gathered = []
    while True:
        gathered.append((yield))


@functools.lru_cache(maxsize=None)
def cached(_):
    return Session()


def fail():
    session = Session()
    raise ValueError(session.serial)


def keep_error():
    try:
        fail()
    except ValueError as error:
        ERRORS.append(error)


async def hoarder(queue):
    backlog = []
    while True:
        backlog.append(await queue.get())


async def stuck(queue):
    session = Session()
    await queue.get()
    return session


def start_task(kind):
    import asyncio

    async def start():
        queue = asyncio.Queue()
        asyncio.ensure_future(hoarder(queue))  # noqa: RUF006
        started.append(queue)
        await asyncio.Event().wait()

    started = []
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_until_complete, args=(start(),), daemon=True).start()
    while not started:
        time.sleep(0.01)
    if kind == "tasks":
        return lambda: loop.call_soon_threadsafe(lambda: loop.create_task(stuck(started[0])))
    return lambda: asyncio.run_coroutine_threadsafe(started[0].put(Session()), loop).result()


def make_cycle():
    session = Session()
    session.itself = session


def link():
    SERVICE.head = Node(SERVICE.head)


def malloc():
    libc.memset(libc.malloc(8192), 1, 8192)


LIST, DICT, SET, DEQUE, ERRORS, BUFFER = [], {}, set(), collections.deque(), [], bytearray()
TENANTS = {name: Service() for name in range(20)}
SERVICE, SLOTTED, LOCAL, GENERATOR = Service(), Slotted(), threading.local(), collector()
SLOTTED.kept, LOCAL.seen = [], []
CLOSURE = make_closure()
next(GENERATOR)
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p
libc.memset.argtypes = [ctypes.c_void_p, ctypes.c_int, ctypes.c_size_t]

LEAKS = {
    "nothing": lambda: None,
    "list": lambda: LIST.append(Session()),
    "dict": lambda: DICT.update({f"{SECRET}-key-{next(serials)}": Session()}),
    "set": lambda: SET.add(Session()),
    "deque": lambda: DEQUE.append(Session()),
    "buffer": lambda: BUFFER.extend(bytes(1000)),
    "instance": lambda: SERVICE.history.append(Session()),
    "class": lambda: Service.registry.append(Session()),
    "slot": lambda: SLOTTED.kept.append(Session()),
    "nested": lambda: random.choice(TENANTS).history.append(Session()),
    "linked": link,
    "closure": lambda: CLOSURE(),
    "generator": lambda: GENERATOR.send(Session()),
    "traceback": keep_error,
    "lru_cache": lambda: cached(next(serials)),
    "thread_local": lambda: LOCAL.seen.append(Session()),
    "cycle": make_cycle,
    "refcount": lambda: ctypes.pythonapi.Py_IncRef(ctypes.py_object(Session())),
    "malloc": malloc,
}


def churn():
    scratch = [str(number) * 40 for number in range(random.randrange(40_000))]
    time.sleep(0.005)
    return len(scratch)


def serve(kind, is_busy):
    pending = []
    if kind == "variable":
        leak = None
    else:
        leak = start_task(kind) if kind in ("task", "tasks") else LEAKS[kind]
    print("ready", flush=True)
    began, done = time.monotonic(), 0
    while is_busy or sys.stdin.readline():
        churn()
        due = int(500 * (time.monotonic() - began)) if is_busy else done + 1000
        for _ in range(due - done):
            leak() if leak else pending.append(Session())
        done = due
        if not is_busy:
            print("leaked", done, flush=True)


STEADY = [{"id": number, "name": str(number)} for number in range(int(sys.argv[2]))]
if sys.argv[1] == "cycle":
    gc.disable()
serve(sys.argv[1], "busy" in sys.argv)
