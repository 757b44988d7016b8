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


def digest(data):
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


def collect(heap):
    while heap:
        gc.collect()


def spin_after(gate):
    os.read(gate, 1)
    spin()


def spinners():
    """They start last, since on 2.7 they may keep the GIL from the main thread for good."""
    if sys.version_info < (3,):  # which would otherwise let go every few microseconds
        sys.setcheckinterval(200000)
    gate, opener = os.pipe()
    for i in range(4):
        start("spinner-%d" % i, spin_after, gate)
    os.write(1, b"ready\n")
    os.close(opener)
    os.read(0, 1)
    os._exit(0)


def hashers():
    for i in range(2):
        start("hasher-%d" % i, digest, b"x" * (32 << 20))


def others_sleep():
    others = set(os.listdir("/proc/self/task")) - {str(os.getpid())}
    return all(") S " in open("/proc/self/task/%s/stat" % tid).read() for tid in others)


def locked():
    lock = threading.Lock()
    lock.acquire()
    start("locked", take, lock)
    while not any(frame.f_code is take.__code__ for frame in sys._current_frames().values()):
        time.sleep(0.001)
    while not others_sleep():  # it may have been preempted on its way
        time.sleep(0.001)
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
    start("collector", collect, [[] for _ in range(200000)])
    start("napper", nap)


class Finalised(object):
    def __del__(self):
        os.write(1, b"collecting\n")
        keeping_gil.pause()


def stuck_collector():
    """Once there is input, the main thread stays in a collection for good."""
    gc.disable()
    start("sleeper", time.sleep, 3600)
    os.write(1, b"ready\n")
    os.read(0, 1)
    cycle = [Finalised()]
    cycle.append(cycle)
    del cycle
    gc.collect()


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
