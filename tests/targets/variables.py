"""Sleeps beneath a method, a generator and a callback from C, with variables in each."""
import os
import threading


def leaf(count, label="plain", *rest):
    ratio = 0.25
    table = {"k": [1, None, True]}
    text = "x" * 1000
    numbers = list(range(1000))
    gone = (1, 2)
    del gone
    os.write(1, b"ready\n")
    os.read(0, 1)
    return ratio, table, text, numbers


def produce(limit):
    yield sorted([limit], key=leaf)


class Worker(object):
    def work(self, amount):
        for item in produce(amount):
            return item


def share(shared):
    def inner():
        return Worker().work(shared)
    return inner()


threading.current_thread()
share(7)
