"""Has sys.modules move its table all the time, as imports do now and then."""

import itertools
import sys
import time

KEPT = [number + 0.5 for number in range(1000)]
scratch = []
print("ready", flush=True)
for number in itertools.count():
    for _ in range(30):
        sys.modules["passing"] = None
        del sys.modules["passing"]
    scratch.append(b"\xff" * (1500 + number % 7 * 400))  # takes the place of an old table
    del scratch[:-50]
    time.sleep(0.001)
