"""The main thread sleeps with the GIL held. Once there is input, another thread wants the GIL."""
import ctypes
import os
import select
import threading

started = threading.Event()


def want_gil():
    os.write(1, ("waiter %s\n" % os.path.basename(os.readlink("/proc/thread-self"))).encode())
    started.set()
    select.select([0], [], [])


def hog():
    libc = ctypes.PyDLL(None)  # whose calls keep the GIL
    os.write(1, b"ready\n")
    libc.pause()


threading.Thread(target=want_gil, name="waiter").start()
started.wait()
hog()
