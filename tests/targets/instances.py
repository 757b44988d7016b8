"""Has instances of every make in its variables. With "busy" it keeps replacing two of them."""
import os
import sys


class Plain(object):
    def __init__(self, owner, amount):
        self.owner = owner
        self.amount = amount


class Slotted(object):
    __slots__ = ("first", "unset", "__weakref__")


class Both(Slotted):
    __slots__ = ("second", "__dict__")


class Table(dict):
    pass


def wait(plain):
    os.write(1, b"ready\n")
    os.read(0, 1)


def hold():
    plain, sibling, replaced = Plain("alice", 7), Plain("bob", [1, 2]), Plain("gone", 0)
    sibling.peer = plain
    del sibling.owner
    replaced.__dict__ = {"new": 1, 2: 3, "__doc__": 4, "a\033[b": 5}
    both, table, wide = Both(), Table(key=1), Plain(0, 0)
    both.first, both.second, both.third = 1, "two", 3.5
    table.note = None
    for i in range(100):
        setattr(wide, "field%d" % i, i)
    module, kind = os, Plain
    wait(plain)
    return module, kind


def deposit(credit):
    for _ in range(300):
        pass


def borrow(debit):
    for _ in range(300):
        pass


def serve(lasting):
    os.write(1, b"ready\n")
    while True:
        deposit(Plain("alice", 100.5))
        borrow(Plain("hunter", -7.25))


serve(Plain("bank", [0])) if sys.argv[1:] else hold()
