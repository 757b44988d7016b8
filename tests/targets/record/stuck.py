"""stuck.py WHAT: one pointer leads to a page that waits for a userfaultfd handler, and none runs.

The process itself never follows it. It spins in `spin` beside a thread that sleeps in `doze`.
SIGUSR1 puts the pointer back and ends the wait. SIGUSR2 execs busy.py, and does not end it.
"""
import ctypes
import fcntl
import gc
import mmap
import os
import signal
import struct
import sys
import threading
import time

from pace import ready

UFFDIO_API, UFFDIO_REGISTER = 0xC018AA3F, 0xC020AA00


def spin():
    ready()
    while True:
        pass


def doze():
    time.sleep(3600)


def slot_of(owner, value):
    words = (ctypes.c_size_t * 20).from_address(id(owner))
    return ctypes.c_size_t.from_address(id(owner) + 8 * list(words).index(id(value)))


def file_name():
    return slot_of(spin.__code__, spin.__code__.co_filename)


def thread_name():
    """The pointer to the type of an object in threading's table of threads."""
    threading._active[1] = object()
    return ctypes.c_size_t.from_address(id(threading._active[1]) + 8)


def thread_list():
    ctypes.pythonapi.PyThreadState_Get.restype = ctypes.c_size_t
    return ctypes.c_size_t.from_address(ctypes.pythonapi.PyThreadState_Get() + 8)


def interpreter_list():
    ctypes.pythonapi.PyInterpreterState_Get.restype = ctypes.c_size_t
    words = (ctypes.c_size_t * 200).in_dll(ctypes.pythonapi, "_PyRuntime")
    index = list(words).index(ctypes.pythonapi.PyInterpreterState_Get())
    return ctypes.c_size_t.from_address(ctypes.addressof(words) + 8 * index)


def release(*_):
    slot.value = original
    os.close(faults)


def become_busy(*_):
    busy = os.path.join(os.path.dirname(__file__), "busy.py")
    os.execv(sys.executable, [sys.executable, busy, "0.5"])


gc.disable()
threading.Thread(target=doze, daemon=True).start()
faults = ctypes.CDLL(None).syscall({"x86_64": 323, "aarch64": 282}[os.uname()[4]], 0)
page = mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE)
address = ctypes.addressof(ctypes.c_char.from_buffer(page))
fcntl.ioctl(faults, UFFDIO_API, struct.pack("3Q", 0xAA, 0, 0))
fcntl.ioctl(faults, UFFDIO_REGISTER, struct.pack("4Q", address, mmap.PAGESIZE, 1, 0))
signal.signal(signal.SIGUSR1, release)
signal.signal(signal.SIGUSR2, become_busy)
slot = globals()[sys.argv[1]]()
original, slot.value = slot.value, address
spin()
