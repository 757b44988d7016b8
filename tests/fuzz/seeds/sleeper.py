# -*- coding: utf-8 -*-
"""Sleeps in two threads, beneath each kind of frame, with each kind of value in its variables."""
import os
import sys
import threading


class Thing(object):
    def __init__(self):
        self.a = 1

    def work(self, shared):
        def inner():
            return list(produce(shared))
        return inner()


def leaf(_):
    if sys.argv[1] == "scalars":
        a, b, c, d, e, f = None, True, -5, 2 ** 70, [0.1, 1e21, 1e300], 1e999
        g, h, i, j = 'a"\n\x1b' * 50, u"café", [u"线", u"🧵"], b"a\xff"
    else:
        a, b, c, d, e = ([], ()), {"k": [1], 2: 3}, set([1, 2]), frozenset([7]), vars(Thing())
        f, g, h, i, j = [1], Thing(), list(range(50)), set(), {}
        c.remove(2)
        f.append(f)
    os.write(1, b"ready\n")
    os.read(0, 1)
    os._exit(0)
    return a, b, c, d, e, f, g, h, i, j


def produce(limit):
    yield sorted([limit], key=leaf)


def wait():
    started.release()
    never.acquire()


started, never = threading.Lock(), threading.Lock()
started.acquire()
never.acquire()
threading.Thread(target=wait, name="waiter").start()
started.acquire()
Thing().work(7)
