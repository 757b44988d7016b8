"""Ends in the way that its argument names, once its input has a line. Runs on 2.7 too."""
import ctypes
import os
import signal
import sys
import threading
import time


class Clerk(threading.Thread):
    def __init__(self, name, work):
        self.desk = threading.Event()  # so that the name is not where it usually is
        self.work = work
        threading.Thread.__init__(self, name=name)
        self.daemon = True
        self.start()
        self.desk.wait()

    def run(self):
        self.work(self.desk)


def doze(desk):
    desk.set()
    time.sleep(600)


def await_line():
    os.write(1, b"ready\n")
    os.read(0, 1)


def touch_nothing():
    ctypes.string_at(8)


def wait():
    await_line()


def spin():
    await_line()
    os.write(1, b"spinning\n")
    while True:
        pass


def fault():
    def crash(desk):
        desk.set()
        await_line()
        touch_nothing()
    Clerk("crasher", crash)
    time.sleep(600)


def fault_with_handler():
    import faulthandler
    faulthandler.enable()
    fault()


def abort():
    await_line()
    os.abort()


def leave_on_signal(code):
    for number in signal.SIGTERM, signal.SIGABRT:
        signal.signal(number, lambda *_: sys.exit(int(code)))
    await_line()


def survive_signal():
    signal.signal(signal.SIGTERM, lambda *_: None)
    signal.siginterrupt(signal.SIGTERM, False)
    await_line()
    later()


def later():
    os.write(1, b"survived\n")
    time.sleep(600)


def leave(code):
    await_line()
    sys.exit(int(code))


def quit_at_once():
    await_line()
    os._exit(7)


def alarm():
    await_line()
    signal.setitimer(signal.ITIMER_REAL, 0.01)
    time.sleep(600)


def replace():
    await_line()
    os.execv(sys.executable, [sys.executable, __file__, "leave", "0"])


def hoard():
    await_line()
    kept = []
    while True:
        kept.append(b"x" * (1 << 20))


def routine_children():
    import multiprocessing
    import subprocess
    await_line()
    pool = multiprocessing.get_context("fork").Pool(2)
    for worker in multiprocessing.active_children():
        while not is_waiting_for_work(worker.pid):
            time.sleep(0.01)
    pool.terminate()
    subprocess.call(["sh", "-c", "kill -9 $$"])
    subprocess.call(["false"])
    try:
        subprocess.call(["/no/such/program"])
    except OSError:
        pass


def is_waiting_for_work(pid):
    with open("/proc/%d/wchan" % pid) as place:
        where = place.read()
    return "pipe" in where or "futex" in where


def brood(count):
    await_line()
    for _ in range(int(count)):
        if not os.fork():
            os.kill(os.getpid(), signal.SIGKILL)
        os.wait()


if sys.argv[1] not in ("routine_children", "brood"):
    Clerk("dozer", doze)
globals()[sys.argv[1]](*sys.argv[2:])
