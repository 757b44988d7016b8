"""frameless.py SCENARIO [LIBRARY]: spends its time where there is no Python frame."""
import ctypes
import mmap
import os
import sys
import time

from pace import burn, cpu_time, ready, say, wait_for_test

kept = []


def idler_sleeps():
    """Its state changes before it leaves the CPU, but its system call shows only after."""
    for tid in os.listdir("/proc/self/task"):
        with open("/proc/self/task/%s/stat" % tid) as stat:
            if "(idler) S " in stat.read():
                with open("/proc/self/task/%s/syscall" % tid) as call:
                    return not call.read().startswith("running")
    return False


def delegating():
    library = ctypes.CDLL(sys.argv[2])
    library.start_idler()
    while not idler_sleeps():
        time.sleep(0.001)
    ready()
    burn(0.1)
    library.delegate(ctypes.c_double(0.4), (ctypes.c_double * 2)())


def staying():
    """An exit would wake the idler, which then runs, and may be the one to free the memory."""
    delegating()
    say("done")
    wait_for_test()


def feeding():
    library, waited = ctypes.CDLL(sys.argv[2]), ctypes.c_double()
    library.start_feeder(ctypes.byref(waited))
    ready()
    before, start = waited.value, time.time()
    while time.time() < start + 1.5:
        sum(range(500000))
    say("waited %f of %f" % (waited.value - before, time.time() - start))
    os._exit(0)


def much_to_finalise():
    kept.extend([i] for i in range(400000))
    say("ends at %f" % cpu_time())


def much_to_unmap():
    kept.append(mmap.mmap(-1, 1 << 29, mmap.MAP_PRIVATE))
    kept[0].madvise(mmap.MADV_NOHUGEPAGE)
    for offset in range(0, 1 << 29, 4096):
        kept[0][offset] = 1
    ready()
    say("ends at %f" % cpu_time())
    os._exit(0)


def reaped_late():
    if os.fork() == 0:
        much_to_unmap()
    os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOWAIT)
    time.sleep(0.3)
    usage = os.wait3(0)[2]
    say("used %f" % (usage.ru_utime + usage.ru_stime))
    os._exit(0)


def in_kernel():
    ready()
    end = cpu_time() + 0.5
    while cpu_time() < end:
        os.urandom(1 << 18)


globals()[sys.argv[1]]()
