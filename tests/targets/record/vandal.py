"""vandal.py running|asleep: overwrites each word of its own frames and code objects, with each of
a few bad values. The interpreter survives because it does not look at a caller until it returns."""
import ctypes
import gc
import itertools
import os
import sys
import threading

from pace import burn, ready, say

WORD = 8
WORDS_TRIED = {"frame": 18, "generator": 18, "code": 26, "name": 8, "file": 8, "lines": 5}
VALUES = ["null", "ones", "huge", "unmapped", "askew", "itself", "stranger"]
DAMAGES = [(part, index, value) for part in sorted(WORDS_TRIED)
           for index in range(WORDS_TRIED[part]) for value in VALUES]

# The variables keep the words tried from reaching into the next frame.
VICTIMS = """
def victim_{0}(act, a=1, b="b", c=[], d=(), e=2.5, f=0, g=0, h=0, i=0, j=0):
    return act()

def generator(act, a=1, b="b", c=[], d=(), e=2.5, f=0, g=0, h=0, i=0, j=0):
    yield victim_{0}(act)
"""
serial = itertools.count()


def call_beneath_victims(act):
    """They are new each time, so that no profiler has seen them whole."""
    number, names = next(serial), {}
    eval(compile(VICTIMS.format(number), "victims-%d.py" % number, "exec"), names)
    return list(names["generator"](act))


def extent_of(frame, part):
    code = frame.f_code
    lines = code.co_linetable if sys.version_info >= (3, 10) else code.co_lnotab
    thing = {"frame": frame, "generator": frame.f_back, "code": code, "name": code.co_name,
             "file": code.co_filename, "lines": lines}[part]
    if isinstance(thing, type(frame)) and sys.version_info >= (3, 11):
        inner = ctypes.c_uint64.from_address(id(thing) + object.__basicsize__ + WORD)
        return inner.value, WORDS_TRIED[part] * WORD
    return id(thing), thing.__sizeof__()


def plan(frame, part, index, value):
    """Gives the word, and what it is to become."""
    start, size = extent_of(frame, part)
    word = ctypes.c_uint64.from_address(start + min(index, size // WORD - 1) * WORD)
    return word, {"null": 0, "ones": 2 ** 64 - 1, "huge": 2 ** 63 - 2 ** 31 - 1, "unmapped": 4096,
                  "askew": word.value + 3, "itself": start, "stranger": id(DAMAGES)}[value]


def running():
    def act():
        word, bad = plan(sys._getframe(1), *damage)
        good, word.value = word.value, bad
        burn(0.0004)
        word.value = good

    ready()
    for damage in DAMAGES:
        call_beneath_victims(act)
    burn(0.05)


def asleep():
    """Each damage has a thread of its own, which never wakes."""
    frames, parked, never = [], threading.Lock(), threading.Lock()

    def act():
        frames.append(sys._getframe(1))
        parked.release()
        never.acquire()

    never.acquire()
    parked.acquire()
    threading.stack_size(256 * 1024)
    for _ in DAMAGES:
        threading.Thread(target=call_beneath_victims, args=(act,)).start()
        parked.acquire()
    for word, bad in [plan(frame, *damage) for frame, damage in zip(frames, DAMAGES)]:
        word.value = bad
    ready()
    burn(0.05)
    os._exit(0)


gc.disable()
say("%d damages" % len(DAMAGES))
globals()[sys.argv[1]]()
