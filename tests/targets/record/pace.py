"""How the programs here keep step with their tests. Like them, it runs on every Python."""
import os
import time

cpu_time = getattr(time, "thread_time", None) or getattr(time, "process_time", None) or time.clock


def say(text):
    os.write(1, (text + "\n").encode("utf-8"))


def wait_for_test():
    """Returns when the test sends a byte or closes our input."""
    os.read(0, 1)


def ready():
    say("ready")
    wait_for_test()


def burn(seconds):
    end = cpu_time() + seconds
    while cpu_time() < end:
        for _ in range(500):
            pass
