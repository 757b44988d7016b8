"""Threads that run two families of calls without a pause, while other threads come and go. A true
stack has functions of one family only."""
import os
import threading


def red_leaf():
    return sum([index for index in range(20)])


def blue_leaf():
    return sum([index for index in range(20)])


def red_generator():
    for _ in range(5):
        yield red_leaf()


def blue_generator():
    for _ in range(5):
        yield blue_leaf()


def red(depth):
    return red(depth - 1) if depth else list(red_generator())


def blue(depth):
    return blue(depth - 1) if depth else list(blue_generator())


def spin():
    while True:
        red(10)
        blue(10)


def churn():
    while True:
        thread = threading.Thread(target=red, args=(3,))
        thread.start()
        thread.join()


for function in (spin, churn):
    thread = threading.Thread(target=function, name=function.__name__)
    thread.daemon = True
    thread.start()
os.write(1, b"ready\n")
os.read(0, 1)
