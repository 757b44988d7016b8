# -*- coding: utf-8 -*-
"""busy_and_waiting.py [odd]: one thread spins and one waits for a lock, until input ends.

With `odd`, the spinning thread and its function have names that could upset a terminal.
"""
import os
import sys
import threading


def spin():
    while True:
        pass


def work():
    spin()


def wait(lock):
    lock.acquire()


def start(name, function, *arguments):
    thread = threading.Thread(name=name, target=function, args=arguments)
    thread.daemon = True
    thread.start()
    while function.__name__ not in names_on_stack(thread):
        pass
    return thread


def names_on_stack(thread):
    frame = sys._current_frames()[thread.ident]
    while frame:
        yield frame.f_code.co_name
        frame = frame.f_back


def main():
    name = "spinner"
    if sys.argv[1:] == ["odd"]:
        name = u"名前\x1b[2J🐍\nend"
        spin.__code__ = spin.__code__.replace(co_name=name, co_qualname=name)
    lock = threading.Lock()
    lock.acquire()
    waiter = start("waiter", wait, lock)
    start(name, work)
    sys.stdout.write("waiter %d\nready\n" % waiter.ident)
    sys.stdout.flush()
    sys.stdin.read()
    os._exit(0)


main()
