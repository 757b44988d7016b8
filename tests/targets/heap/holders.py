"""Plants data behind each kind of holder, prints what a look must find, then "ready", and sleeps.

    exact PATH<tab>COUNT<tab>BYTES   by gc.get_referents and sys.getsizeof
    holds PATH<tab>COUNT             at least so many objects, under that very path
"""

import array
import asyncio
import collections
import contextvars
import ctypes
import decimal
import functools
import gc
import io
import logging
import os
import queue
import sys
import threading
import time
import types
import weakref

N = 300
SECRET = "hunter" + "2"


class Leaf:
    __slots__ = ("__weakref__",)


class Slotted:
    __slots__ = ("first", "second")

    def __init__(self, first, second):
        self.first, self.second = first, second


class Plain:
    shared = []

    def __init__(self, **attributes):
        for name, value in attributes.items():
            setattr(self, name, value)


class Pair(tuple):
    pass


class Code(int):
    pass


class Ring:
    pass


class Lost:
    __slots__ = ()


def leaves(count=N):
    return [Leaf() for _ in range(count)]


def text(i, prefix="text"):
    return f"{prefix}-{SECRET}-{i}"


def holds(path, count=N):
    print(f"holds {path}\t{count}")


def measure(root):
    seen, stack, size = set(), [root], 0
    while stack:
        item = stack.pop()
        if id(item) not in seen and not isinstance(item, type):
            seen.add(id(item))
            size += sys.getsizeof(item)
            stack += gc.get_referents(item)
            if isinstance(item, dict):
                stack += item
    return len(seen), size


def with_holes(container, remove):
    for i in range(0, 3000, 3):
        remove(container, text(i))
    return container


def rotated():
    items = collections.deque(text(i) for i in range(3000))
    for _ in range(100):
        items.popleft()
    return items


FLOATS = [i + 0.5 for i in range(5000)]
INTS = [(-3) ** (i % 200 + 20) + i for i in range(N)]
TEXTS = [text(i, prefix) for i in range(N) for prefix in ("a", "é", "€", "😀", "x" * 600)]
BUFFERS = [make(i) for i in range(2, N) for make in (bytes, lambda n: array.array("d", [0.0] * n))]
TUPLES = tuple((text(i), (i + 0.5,)) for i in range(2000))
DICTS = [{text(j): j + 0.5 for j in range(i)} for i in range(1, 40)] + [{0.5 * N: 1.5 * N}]
TABLE = with_holes({text(i): i + 0.5 for i in range(3000)}, dict.pop)
SETS = [with_holes({text(i) for i in range(3000)}, set.remove), frozenset({text(1)}), set()]
DEQUE = rotated()
ORDERED = collections.OrderedDict((text(i), i + 0.5) for i in range(2000))
SLOTS = [Slotted(text(i), i + 0.5) for i in range(N)]
DECIMALS = [decimal.Decimal("7" * 10 * i) for i in range(1, N)]
EXACT = "FLOATS INTS TEXTS BUFFERS TUPLES DICTS TABLE SETS DEQUE ORDERED SLOTS DECIMALS"
for exact in EXACT.split():
    print("exact __main__.{}\t{}\t{}".format(exact, *measure(globals()[exact])))

SESSIONS = {text(i): Plain(cart=[Leaf()]) for i in range(N)}
holds("__main__.SESSIONS[…].cart[…]")
holds("__main__.SESSIONS.keys()")
OPENED = Plain(inner=leaves())
vars(OPENED)[text(0).replace("-", "_")] = leaves()
holds("__main__.OPENED.inner[…]")
holds("__main__.OPENED.__dict__[…][…]")
PAIR = Pair((1, 2))
PAIR.note = leaves()
holds("__main__.PAIR.note[…]")
ZERO, NEGATIVE = Code(0), Code(-(1 << 100))
ZERO.note, NEGATIVE.note = leaves(), leaves()
holds("__main__.ZERO.note[…]")
holds("__main__.NEGATIVE.note[…]")
STATS = [os.stat("/") for _ in range(N)]
holds("__main__.STATS[…].st_mtime")
DEVICE = io.FileIO(os.devnull, "r+")
FILES = [make(DEVICE, 5000) for make in (io.BufferedReader, io.BufferedWriter, io.BufferedRandom)]
for file in FILES:
    vars(file)  # some versions make it only when asked
del file
size = sum(map(sys.getsizeof, [FILES, *FILES, *map(vars, FILES)]))
print(f"exact __main__.FILES\t7\t{size}")
Plain.shared += leaves()
holds("__main__.Plain.shared[…]")
IN_SLOT = Slotted(None, leaves())
holds("__main__.IN_SLOT.second[…]")
GROUPS = collections.defaultdict(list, {SECRET: leaves()})
holds("__main__.GROUPS[…][…]")
SPACE = types.SimpleNamespace(items=leaves())
holds("__main__.SPACE.items[…]")
BOUND = functools.partial(print, leaves())
holds("__main__.BOUND.args[…][…]")
METHOD = leaves().append
holds("__main__.METHOD.__self__[…]")
QUEUE, SIMPLE = queue.Queue(), queue.SimpleQueue()
for _ in range(N):
    QUEUE.put(Leaf())
    SIMPLE.put(Leaf())
holds("__main__.QUEUE.queue[…]")
holds("__main__.SIMPLE[…]")
RAW = [bytearray(100_000), io.BytesIO(bytes(100_000)), io.StringIO("x" * 100_000), io.StringIO()]
RAW[-1].write(text(0) * 10_000)


def remember(item, seen=leaves()):  # noqa: B008
    seen.append(item)


def make_counter():
    unused, kept = Leaf(), leaves()
    return lambda: (kept, unused)


def produce():
    pending = leaves()
    yield len(pending)


def fail():
    payload = [Leaf()]
    raise ValueError(len(payload))


def catch():
    try:
        fail()
    except ValueError as error:
        return error


@functools.lru_cache(maxsize=None)
def unbounded(key):
    return Leaf()


@functools.lru_cache(maxsize=2 * N)
def bounded(key):
    return [Leaf()]


holds("__main__.remember.__defaults__[…][…]")
COUNTER = make_counter()
holds("__main__.COUNTER.<closure>.kept[…]")
PRODUCER = produce()
next(PRODUCER)
holds("__main__.PRODUCER __main__.produce().pending[…]")
ERRORS = [catch() for _ in range(N)]
holds("__main__.ERRORS[…].__traceback__ __main__.fail().payload[…]")
for number in range(N):
    unbounded(text(number))
    bounded(text(number))
holds("__main__.unbounded.<cache>[…]")
holds("__main__.bounded.<cache>[…][…]")

NAMED = [type(name.format(SECRET), (), {})() for name in ("Page[Literal[{!r}]]", "a.b {}")]

CHAIN = None
for _ in range(N + 1):
    CHAIN = Plain(next=CHAIN)
holds("__main__.CHAIN.next")

# The nearest holder wins, the user's before a library's, and a weak one is none.
WEAK = weakref.WeakSet()
ORDERS = [Plain(customer=Leaf()) for _ in range(2000)]
CUSTOMERS = [order.customer for order in ORDERS]
holds("__main__.CUSTOMERS[…]", 2000)
SERVICE = Plain(part=Plain(cache=leaves()))
WEAK.update(SERVICE.part.cache)
logging.also_held = SERVICE.part.cache
holds("__main__.SERVICE.part.cache[…]")
logging.only_held = leaves()
holds("logging.only_held[…]")
logging.getLogger(SECRET).handlers.extend(leaves())
holds("logging.Logger.manager.loggerDict[…].handlers[…]")

LOCAL = threading.local()
VARIABLE = contextvars.ContextVar("variable")
STARTED = threading.Barrier(4)


def work(given):
    LOCAL.cart = leaves()
    batch = leaves()
    for _ in leaves():
        STARTED.wait()
        time.sleep(len(batch) + len(given))


async def fetch():
    body = leaves()
    await asyncio.sleep(len(body))


async def handle():
    await fetch()


async def serve():
    asyncio.get_running_loop().create_task(handle())
    await asyncio.sleep(0)
    STARTED.wait()
    await asyncio.sleep(N)


for _ in range(2):
    threading.Thread(target=work, args=(leaves(),), daemon=True).start()
threading.Thread(target=lambda: asyncio.run(serve()), daemon=True).start()
holds("__main__.LOCAL.cart[…]", 2 * N)
holds("<thread> __main__.work().batch[…]", 2 * N)
holds("<thread> __main__.work().given[…]", 2 * N)
holds("<thread> __main__.work().<stack>", N)  # stale slots of other frames may take some
holds("<task> __main__.handle() __main__.fetch().body[…]")
VARIABLE.set(leaves())  # only now, since a new thread may take a copy of the context
holds("<thread>.<{}Context>[…]".format("_contextvars." * (sys.version_info >= (3, 10))))


def abandon():
    for _ in range(N):
        ring = Ring()
        ring.itself = ring
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(Lost()))
    for _ in range(20):
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(bytes(200_000)))


gc.collect()
gc.disable()
abandon()
# A stale pointer in a C variable may lead to one or two.
holds("<unrooted> __main__.Ring", N - 3)
holds("<unrooted> __main__.Lost", N - 3)
holds("<unrooted> bytes", 18)
STARTED.wait()
print("ready", flush=True)
time.sleep(N)
