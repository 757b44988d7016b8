"""Burns CPU in one function until its standard input closes."""

import select
import sys


def burn():
    while not select.select([sys.stdin], [], [], 0)[0]:
        sum(range(20000))


print("ready", flush=True)
burn()
