"""gil_cases.py NAME: threads whose dealings with the GIL are known. Runs until its input ends."""
import ctypes
import gc
import hashlib
import os
import sys
import threading
import time

keeping_gil = ctypes.PyDLL(None)


def start(name, function, *arguments):
    thread = threading.Thread(target=function, args=arguments, name=name)
    thread.daemon = True
    thread.start()


def spin():
    while True:
        for _ in range(1000):
            pass


def digest():
    data = b"x" * (32 << 20)
    while True:
        hashlib.sha256(data).digest()


def take(lock):
    lock.acquire()


def long_call():
    keeping_gil.usleep(100000)


def hog():
    while True:
        long_call()
        time.sleep(0.05)


def nap():
    while True:
        time.sleep(0.001)


def collect():
    heap = [[] for _ in range(200000)]
    while heap:
        gc.collect()


def spinners():
    for i in range(4):
        start("spinner-%d" % i, spin)


def hashers():
    for i in range(2):
        start("hasher-%d" % i, digest)


def locked():
    lock = threading.Lock()
    lock.acquire()
    start("locked", take, lock)
    start("spinner", spin)


def long_calls():
    """Each call keeps the napper waiting for 100 ms."""
    start("hog", hog)
    start("napper", nap)


def long_calls_beside_spinner():
    start("hog", hog)
    start("spinner", spin)


def convoy():
    """After each nap, the napper waits for one switch interval."""
    start("spinner", spin)
    start("napper", nap)


def collector():
    start("collector", collect)
    start("napper", nap)


def spin_in_own_interpreter():
    source = "def spin_alone():\n    while True: pass\nspin_alone()"
    if sys.version_info < (3, 13):
        module = __import__("_xxsubinterpreters")
    else:
        module = __import__("_interpreters")
    interpreter = module.create()
    module.run_string(interpreter, "import os; os.write(1, b'isolated\\n')\n" + source)


def interpreters():
    start("isolated", spin_in_own_interpreter)
    long_calls()


globals()[sys.argv[1]]()
os.write(1, b"ready\n")
os.read(0, 1)
os._exit(0)
