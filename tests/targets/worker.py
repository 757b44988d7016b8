"""Obeys each line of its standard input, and answers "done N" to the Nth.

    burn SECONDS          uses that much CPU time
    fork COUNT SECONDS    so do COUNT children, one after another
"""

import os
import sys
import time

cpu_time = getattr(time, "process_time", None) or time.clock


def say(text):
    sys.stdout.write(text + "\n")
    sys.stdout.flush()


def burn(seconds):
    end = cpu_time() + float(seconds)
    while cpu_time() < end:
        for _ in range(2000):
            pass


def child(seconds):
    burn(seconds)
    os._exit(0)


def fork(count, seconds):
    for _ in range(int(count)):
        os.waitpid(os.fork() or child(seconds), 0)


def main():
    say("ready")
    for number, line in enumerate(iter(sys.stdin.readline, ""), 1):
        words = line.split()
        {"burn": burn, "fork": fork}[words[0]](*words[1:])
        say("done %d" % number)


if __name__ == "__main__":
    main()
