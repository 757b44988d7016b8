# -*- coding: utf-8 -*-
"""Keeps values alive, and prints "NAME ADDRESS" for each."""
import collections
import os
import sys


class Thing(object):
    def __init__(self):
        self.a = 1
        self.b = "x"


class float(object):
    pass


cycle = [1]
cycle.append(cycle)
deep = []
for _ in range(100):
    deep = [deep]
wide = [0] * 50
for _ in range(12):
    wide = [wide] * 50
thinned = set([1, 2, 3])
thinned.remove(2)
holed = {1: 1, 2: 2, 3: 3}
del holed[2]
instance = Thing()

values = dict(
    none=None, yes=True, no=False, zero=0, negative=-5, large=2 ** 64 - 1, huge=2 ** 200,
    minus_huge=-2 ** 64, floats=[1.0, 0.1, -2.5e-7, 1e21, 1e300, 1e999, 1e999 - 1e999, 120.0],
    text='a"b\\\n\x1b\0', latin=u"café", wide_text=u"线程", emoji=u"🧵", surrogate=u"\udc80",
    long_text="x" * 10 ** 6, data=b"a\xff", empty=[(), [], {}, set()], pair=(1, "two"),
    nested={"k": [1, None, True]}, thinned=thinned, frozen=frozenset([7]), holed=holed,
    split=vars(instance), point=collections.namedtuple("Point", "x y")(1, 2), cycle=cycle,
    deep=deep, wide=wide, long_list=list(range(10 ** 5)), thing=instance, impostor=float(),
)
if sys.argv[1:] == ["hollow"]:
    hollow = dict.fromkeys(range(10 ** 5))
    for key in range(10 ** 5 - 1):
        del hollow[key]
    values.update(hollow=hollow, hollows=[hollow] * 50)
if sys.argv[1:] == ["remote"]:
    drained_set, drained_dict = set(range(400000)), dict.fromkeys(range(400000))
    for key in range(400000 - 1):
        drained_set.remove(key)
        del drained_dict[key]
    values.update(high=set(range(70000, 100000)), drained_set=drained_set,
                  drained_dict=drained_dict)
if sys.argv[1:] == ["numpy"]:
    import numpy
    values["numpy"] = [numpy.bool_(1), numpy.int8(-3), numpy.uint16(65535), numpy.int64(-2 ** 40),
                       numpy.float32(0.1), numpy.float64(2.5)]
rows = "".join("\n%s %d" % (name, id(value)) for name, value in values.items())
os.write(1, (rows + "\nready\n").encode())
sys.stdin.read()
