"""As holders.py, for numpy's arrays."""

import sys
import time

import numpy


def exact(name, *owned):
    print(f"exact __main__.{name}\t{len(owned)}\t{sum(map(sys.getsizeof, owned))}")


DTYPES = [numpy.dtype(name) for name in ("float32", "float64", "O")]  # which arrays share
GRID = numpy.ones((300, 500), dtype="float32", order="F")
exact("GRID", GRID)
UNTOUCHED = numpy.zeros(10**8)
exact("UNTOUCHED", UNTOUCHED)
VIEW = numpy.ones(10**6)[::1000]
exact("VIEW", VIEW, VIEW.base)
TEXTS = numpy.array([f"hunter2-{i}" for i in range(5000)], dtype=object).reshape(50, 100).copy()
exact("TEXTS", TEXTS, *TEXTS.flat)
RECORDS = numpy.array([(i, [i + 0.5]) for i in range(300)], dtype=[("id", "i8"), ("data", "O")])
print("holds __main__.RECORDS[…][…]\t300")
print("ready", flush=True)
time.sleep(300)
