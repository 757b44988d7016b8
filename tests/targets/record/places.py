"""Spends time at known places. The test finds their lines by the comments."""
import os
import sys
import threading
import zlib

from pace import burn, ready

SECONDS = 0.04
# Slow to compress, with little output: that is allocated and copied under the GIL.
NOISE = bytes(bytearray(byte & 1 for byte in bytearray(os.urandom(20000))))


class Service(object):
    def handle(self):  # first line of handle
        self.step = 1
        burn(SECONDS)  # in handle


def produce():
    yield 1
    burn(SECONDS)  # in produce
    yield 2


def compare(item):
    burn(SECONDS)  # in compare


def late():
    burn(SECONDS)  # in late


def compress():
    size = len(NOISE)
    zlib.compress(NOISE, 9)  # in compress
    return size


def step_back():
    for turn in range(2):
        if turn:
            burn(SECONDS)  # in step_back
        turn += 1


def main():
    Service().handle()  # calls handle
    list(produce())  # calls produce
    sorted([1], key=compare)  # calls compare
    compress()  # calls compress
    step_back()  # calls step_back
    thread = threading.Thread(target=late, name="latecomer")
    thread.start()
    thread.join()
    if sys.version_info >= (3,):
        exec(compile(FOREIGN, u"\u0444\u0430\u0439\u043b\U0001f40d.py", "exec"), globals())


# One name for each width in which CPython stores text, in a coroutine, far down its file.
FOREIGN = "\n" * 70000 + u"""\
def caf\xe9(): burn(SECONDS)
def \u51fd\u6570(): caf\xe9()
async def \U00020000(): \u51fd\u6570()
list(\U00020000().__await__())
"""

ready()
main()  # calls main
