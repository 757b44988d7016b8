"""busy.py SECONDS [STATUS]: uses that much CPU time in `work`."""
import sys

from pace import burn, ready, say


def work():
    burn(float(sys.argv[1]))


ready()
work()
say("done")
sys.exit(int(sys.argv[2]) if len(sys.argv) > 2 else 0)
