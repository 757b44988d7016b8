# cython: language_level=3
"""Cython functions of each kind, which call each other."""


cdef double sum_up(int count):
    cdef double total = 0
    cdef int i
    for i in range(count): total += i  # in sum_up
    return total


def first():
    pass


def call_back(callback):
    return callback()  # calls back


def spin_up():
    return sum_up(200000)  # calls sum_up
