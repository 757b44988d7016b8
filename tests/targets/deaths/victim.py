"""Ends in the way that its argument names, once its input has a line. Runs on 2.7 too."""
import os
import resource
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
    import ctypes
    ctypes.string_at(8)


def wait():
    await_line()


def flood():
    """Makes large samples for 0.3 s of CPU, and then waits in code that none of them had."""
    def descend(depth):
        if depth:
            return descend(depth - 1)
        end = time.process_time() + 0.3
        while time.process_time() < end:
            pass
    await_line()
    descend(900)
    later()


def chain():
    """Waits below more functions than a tick brings the names of."""
    scope = {"link_200": await_line}
    for n in range(200):
        exec("def link_%d(): link_%d()" % (n, n + 1), scope)
    scope["link_0"]()


def crowd(count):
    threading.stack_size(1 << 16)
    for n in range(int(count)):
        Clerk("clerk %d" % n, doze)
    await_line()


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


def extension(folder, handler):
    import faulthandler
    sys.path.insert(0, folder)
    import crasher
    if handler == "faulthandler":
        faulthandler.enable()
    await_line()
    crasher.crash()


def abort():
    await_line()
    os.abort()


def leave_on_signal(code):
    for number in signal.SIGTERM, signal.SIGABRT:
        signal.signal(number, lambda *_: sys.exit(int(code)))
    await_line()


def survive_signal():
    signal.signal(signal.SIGTERM, lambda *_: later())
    await_line()


def later():
    os.write(1, b"later\n")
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
    while True:
        pass


def replace():
    await_line()
    os.execv(sys.executable, [sys.executable, __file__, "successor"])


def successor():
    later()


def hoard():
    await_line()
    kept = []
    while True:
        kept.append(b"x" * (1 << 20))


def routine_children():
    """Of all that end here, only the last is an incident."""
    import multiprocessing
    import subprocess
    await_line()
    started, has_started = os.pipe()
    pool = multiprocessing.get_context("fork").Pool(2, os.write, (has_started, b"."))
    os.read(started, 1), os.read(started, 1)
    for worker in multiprocessing.active_children():
        while not is_asleep(worker.pid):
            time.sleep(0.01)
    pool.terminate()
    subprocess.call(["sh", "-c", "kill -9 $$"])
    subprocess.call(["false"])
    try:
        subprocess.call(["/no/such/program"])
    except OSError:
        pass
    if not os.fork():
        os.abort()
    os.wait()


def pools():
    """Each ends workers that are starting or leaving. Only the three processes were at work."""
    import multiprocessing
    await_line()
    for method, count in ("fork", 20), ("forkserver", 3), ("spawn", 1):
        for _ in range(count):
            with multiprocessing.get_context(method).Pool(3) as pool:
                pool.map(abs, range(10))
    forks = multiprocessing.get_context("fork")
    begun, has_begun = os.pipe()
    toiler = forks.Process()
    toiler.run = lambda: toil(has_begun)
    waiters = [forks.Process(target=time.sleep, args=[600]),
               forks.Process(target=os.read, args=[os.pipe()[0], 1])]
    for worker in [toiler] + waiters:
        worker.start()
    os.read(begun, 1)
    while not all(is_asleep(worker.pid) for worker in waiters):
        time.sleep(0.01)
    for worker in [toiler] + waiters:
        worker.terminate()
        worker.join()


def toil(has_begun):
    os.write(has_begun, b".")
    while True:
        pass


def is_asleep(pid):
    with open("/proc/%d/stat" % pid) as stat:
        return stat.read().rpartition(") ")[2][0] == "S"


def brood(count):
    await_line()
    for _ in range(int(count)):
        if not os.fork():
            os.kill(os.getpid(), signal.SIGKILL)
        os.wait()


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.argv[1] not in ("routine_children", "pools", "brood"):
        Clerk("dozer", doze)
    globals()[sys.argv[1]](*sys.argv[2:])
