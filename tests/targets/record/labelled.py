# -*- coding: utf-8 -*-
"""Serves short requests in turn, each in a function of its own. A path leads to each kind of value.

labelled.py busy SECONDS [LENGTH] | asleep | classes | many | odd
"""

import collections
import functools
import gc
import random
import sys
import threading
import time

from pace import burn, cpu_time, ready


class Plain(object):
    def __init__(self, name):
        self.first = 1
        self.name = name


class Base(object):
    __slots__ = ("other", "plain")


class Slotted(Base):
    __slots__ = ("unused",)


class Computed(object):
    @property
    def name(self):
        return "computed"


def spin(length):
    for _ in range(1000 * length):
        pass


def view_0(work):
    work()


def view_1(work):
    work()


def view_2(work):
    work()


def make_request(number):
    """All is new, so that the next request has the same addresses."""
    request = Slotted()
    request.plain = Plain("tenant-%d" % number)
    request.other = Plain("materialised-%d" % number)
    vars(request.other)["late"] = functools.partial(spin, "argument-%d" % number)
    return request


def handle(request, args, shared, view, work):
    def closure():
        return shared

    computed = Computed()
    nothing = None
    view(work)
    return closure, computed, nothing


def serve(number, work):
    args = collections.OrderedDict((str(key), key) for key in range(number))
    args["".join(["ki", "nd"])] = "kind-%d" % number
    args["list"] = [0, (-(2**40) - number, number == 1, b"bytes-" + str(number).encode())]
    args["wide"] = "größe-☃-%d" % number
    view = (view_0, view_1, view_2)[number]
    handle(make_request(number), args, "shared-%d" % number, view, work)


def job(name):
    burn(0.0003)


def remake_classes():
    """Each class takes the addresses of the one before it, with its attributes in another order."""
    for number in range(60):
        kind = type("Kind", (object,), {})
        thing = kind()
        for name in ("right", "wrong")[::1 if number % 2 else -1]:
            setattr(thing, name, name)
        for _ in range(10):
            job(thing)
        del kind, thing
        gc.collect()


def run_jobs():
    for number in range(1500):
        job("job-%d" % number)


def use_odd_names():
    for name in "a;b\n\x1b[2J<c>", "x" * 5000, 1.5, 2**64, "":
        for _ in range(100):
            job(name)


def fall_asleep():
    arrived = threading.Semaphore(0)

    def sleep():
        arrived.release()
        time.sleep(1000)

    for number in range(3):
        thread = threading.Thread(target=serve, args=(number, sleep), name="server-%d" % number)
        thread.daemon = True
        thread.start()
        arrived.acquire()


def keep_serving(seconds, length=1):
    end = cpu_time() + seconds
    while cpu_time() < end:
        for number in range(3):
            serve(number, functools.partial(spin, random.randint(1, int(length))))


if sys.argv[1] == "asleep":
    fall_asleep()
ready()
if sys.argv[1] == "busy":
    keep_serving(*map(float, sys.argv[2:]))
elif sys.argv[1] != "asleep":
    {"classes": remake_classes, "many": run_jobs, "odd": use_odd_names}[sys.argv[1]]()
