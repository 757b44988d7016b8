"""Greenlets that do nothing but switch. Each has functions of its own, and calls one of them
through a builtin of its own, so a stack that mixes two is recognised."""
import itertools
import os
import time

import greenlet
from pace import ready


def a0():
    while True:
        list(map(a1, [0]))


def a1(_):
    a2()


def a2():
    main.switch()


def b0():
    while True:
        b1()


def b1():
    list(filter(b2, [0]))


def b2(_):
    main.switch()


def m0():
    end = time.process_time() + 1
    while time.process_time() < end:
        list(itertools.starmap(m1, others))


def m1(other):
    other.switch()


main = greenlet.getcurrent()
others = [(greenlet.greenlet(run),) for run in (a0, b0)] * 500
ready()
m0()
os._exit(0)
