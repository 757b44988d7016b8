"""waiters.py SCENARIO: threads that wait in different ways, each named after its function."""
import ctypes
import os
import sys
import threading
import time

from pace import burn, ready, say

never_released = threading.Lock()
never_released.acquire()
arrived = []


def sleeps():
    arrived.append(None)
    time.sleep(3600)


def locks():
    arrived.append(None)
    never_released.acquire()


def reads():
    silent, _ = os.pipe()
    arrived.append(None)
    os.read(silent, 1)


def awaits_child():
    pid = os.spawnlp(os.P_NOWAIT, "sleep", "sleep", "3600")
    arrived.append(None)
    os.waitpid(pid, 0)


def spins():
    while True:
        pass


def alternates():
    while True:
        burn(0.002)
        time.sleep(0.003)


def start(function):
    thread = threading.Thread(target=function, name=function.__name__)
    thread.daemon = True
    thread.start()
    say("%s is %d" % (thread.name, thread.ident))
    return thread


def put_to_sleep(*functions):
    for function in functions:
        start(function)
    while len(arrived) < len(functions):
        time.sleep(0.01)


def asleep():
    put_to_sleep(sleeps, locks, reads, awaits_child)
    ready()


def mixed():
    put_to_sleep(sleeps, locks, reads)
    start(spins)
    start(alternates)
    ready()


def contending():
    """Three busy threads share one core."""
    libc = ctypes.CDLL(None)
    cores = ctypes.create_string_buffer(128)
    core = libc.sched_getcpu()
    cores[core // 8] = bytes(bytearray([1 << core % 8]))
    libc.sched_setaffinity(0, len(cores), cores)
    for _ in range(3):
        start(spins)
    if sys.version_info < (3,):
        # By default 2.7 wakes its waiters every few microseconds, so they hardly sleep.
        sys.setcheckinterval(10 ** 7)
    ready()


def first_nap():
    time.sleep(0.2)


def second_nap():
    time.sleep(0.4)


def late_nap():
    time.sleep(0.2)


def moving():
    ready()
    first_nap()
    second_nap()
    start(late_nap).join()


def latecomer():
    """It stays, so its name can be read however late pybpf comes."""
    burn(0.04)
    say("burnt")
    never_released.acquire()


def late():
    ready()
    burn(0.04)
    start(latecomer).join()


def brief_nap():
    time.sleep(0.002)


def brief():
    """A second and a half of naps, each in a thread of its own."""
    ready()
    for _ in range(750):
        thread = threading.Thread(target=brief_nap)
        thread.start()
        thread.join()


def sleep_by_name(turn):
    turn.acquire()
    threading.current_thread().name = "named"
    time.sleep(1000)


def named_late():
    """Eight threads get their names as they fall asleep, just after all names have been read."""
    import _thread  # Python 2 runs the other scenarios, and lacks it.

    ready()
    turn = threading.Semaphore(0)
    for _ in range(8):
        _thread.start_new_thread(sleep_by_name, (turn,))
    time.sleep(0.3)
    threading.Thread(target=time.sleep, args=(1000,)).start()
    time.sleep(0.1)
    turn.release(8)
    time.sleep(2)


globals()[sys.argv[1]]()
os._exit(0)
