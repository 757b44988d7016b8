"""crowds.py SHAPE OBJECTS [plain]: builds a heap of about so many objects, and prints "ready".

Each line of input is answered by a walk from inside: "COUNT BYTES CPU_SECONDS walked". Meanwhile
the shapes in BUSY keep replacing objects, and their sums stay the same. A plain walk, which is for
timing, takes only what the collector reports.
"""

import collections
import ctypes
import gc
import random
import select
import sys
import time
import types

RECORD_OBJECTS = 5
CHURNED = 48_000


class Record:
    __slots__ = ("name", "score", "tags")

    def __init__(self, number):
        self.name = f"record-{number:012}"
        self.score = number + 0.5
        self.tags = [number + 1000]


class Link:
    __slots__ = ("next",)

    def __init__(self, following):
        self.next = following


def ordered(objects):
    return [Record(number) for number in range(objects // RECORD_OBJECTS)]


def shuffled(objects):
    """Neither the records nor any of their parts lie in the order in which they are reached."""
    records = ordered(objects)
    for name in Record.__slots__:
        parts = [getattr(record, name) for record in records]
        random.shuffle(parts)
        for record, part in zip(records, parts):
            setattr(record, name, part)
    random.shuffle(records)
    return records


def chain(objects):
    head = None
    for _ in range(objects):
        head = Link(head)
    return head


def ring(objects):
    tail = head = Link(None)
    for _ in range(objects - 1):
        head = Link(head)
    tail.next = head
    return head


def nested(objects):
    inner = []
    for _ in range(objects):
        inner = [inner]
    return inner


def corrupt(objects):
    """Overwrites one word in each of many objects. Nothing here may touch them afterwards."""
    records = ordered(objects)
    victims = [id(part) for record in records[::20] for part in (record, record.name, record.tags)]
    values = [0, 1, 2**31, 2**40, 2**63, 2**64 - 8, id(records), id(list), id(type)]
    for address in victims:
        word = ctypes.c_uint64.from_address(address + 8 * random.randrange(5))
        word.value = random.choice([*values, random.choice(victims), random.getrandbits(44) * 8])
    return records


def churn():
    for number in range(10**6, 10**9):
        QUEUE.append(Record(number))
        del TABLE[number - CHURNED]
        TABLE[number] = Record(number)
        yield


def copy_anew():
    while True:
        STATE.records = STATE.records[:]
        yield


def walk(is_plain):
    """The collector reports neither the keys of some dicts nor the insides of code."""
    seen, stack, size = set(), [sys.modules], 0
    while stack:
        item = stack.pop()
        if id(item) in seen:
            continue
        seen.add(id(item))
        size += sys.getsizeof(item)
        stack += gc.get_referents(item)
        if is_plain:
            continue
        if isinstance(item, dict):
            stack += item
        elif isinstance(item, types.CodeType):
            stack += item.co_consts, item.co_names, item.co_name
    return len(seen), size


BUSY = {"churn": churn, "copy_anew": copy_anew}
SHAPE, OBJECTS = sys.argv[1], int(sys.argv[2])
random.seed(1)
gc.disable()
STATE = types.SimpleNamespace(records=(ordered if SHAPE in BUSY else globals()[SHAPE])(OBJECTS))
if SHAPE == "churn":
    QUEUE = collections.deque(map(Record, range(CHURNED)), CHURNED)
    TABLE = {number: Record(number) for number in range(10**6 - CHURNED, 10**6)}
STEPS = BUSY[SHAPE]() if SHAPE in BUSY else None
print("ready", flush=True)
while True:
    while STEPS and not select.select([sys.stdin], [], [], 0)[0]:
        for _ in range(1000 if SHAPE == "churn" else 1):
            next(STEPS)
    if not sys.stdin.readline():
        ctypes.CDLL(None)._exit(0)
    began = time.process_time()
    print(*walk("plain" in sys.argv), time.process_time() - began, "walked", flush=True)
