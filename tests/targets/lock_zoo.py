"""Threads that wait for each kind of lock, among decoys.

Prints what each waiter waits for as one line of JSON, by thread name, and then "ready". With
"fork-lock", "fork-plain" or "fork-print" a child does so, for a lock that was held when it was
made. With "exit" the main thread ends, and waits for another.
"""

import concurrent.futures as futures
import contextlib
import functools
import importlib
import io
import json
import logging
import multiprocessing
import multiprocessing.pool
import os
import queue
import sys
import tempfile
import threading
import time
from threading import Barrier, Condition, Event, Lock, RLock, Semaphore

LONG = 1000
GONE = "(gone)"
OR_HEIR = " (or heir)"
ABANDONED = "(abandoned)"
expected = {}
rival_lock = Lock()
arrived = queue.Queue()
threading.stack_size(256 << 10)  # for a small core


def spawn(name, function, *arguments):
    thread = threading.Thread(target=function, args=arguments, name=name, daemon=True)
    thread.start()
    return thread


def rest():
    arrived.put(None)
    time.sleep(LONG)


def settle(name, function, *arguments):
    """Starts a thread, and waits until it has come to `rest`."""
    thread = spawn(name, function, *arguments)
    arrived.get()
    return thread


def expect(name, kind, holder=None, role=None, awaits="release", timeout=False):
    expected[name] = dict(kind=kind, holder=holder, role=role, awaits=awaits, timeout=timeout)


def waiter(name, function, kind, *arguments, **details):
    expect(name, kind, *arguments, **details)
    return spawn(name, function)


def until(condition):
    while not condition():
        time.sleep(0.001)


def innermost(thread):
    return sys._current_frames()[thread.ident].f_code.co_name


def inside(lock, then=rest):
    with lock:
        then()


def enter(lock):
    return lambda: inside(lock)


def bare(lock):
    lock.acquire()
    rest()


def after_with(lock):
    with lock:
        pass
    rest()


def after_raising(lock):
    try:
        with lock:
            raise KeyError
    except KeyError:
        rest()


def let_go(lock):
    with lock:
        lock.release()
        rest()


def deep_inside(lock):
    for _ in range(2):
        with Lock(), lock, io.StringIO():
            try:
                raise KeyError
            except KeyError:
                try:
                    [rest() for _ in range(2)]
                finally:
                    pass


@contextlib.contextmanager
def locked(lock):
    with lock:
        yield


@contextlib.contextmanager
def unlocked(lock):
    lock.release()
    yield
    lock.acquire()


class Unlocked:
    def __init__(self, lock):
        self.lock = lock

    def __enter__(self):
        self.lock.release()

    def __exit__(self, *exception):
        self.lock.acquire()


def through_stack(lock):
    with contextlib.ExitStack() as stack:
        stack.enter_context(lock)
        rest()


def held_locks():
    for kind, make in ("Lock", Lock), ("RLock", RLock):
        for way in inside, deep_inside, bare, through_stack:
            lock, name = make(), kind + " " + way.__name__
            settle(name + " past", after_with, lock)
            settle(name + " raised", after_raising, lock)
            settle(name, way, lock)
            holder = name if kind == "RLock" or way in (inside, deep_inside) else None
            if kind == "RLock" and way in (bare, through_stack) and sys.version_info < (3, 7):
                holder += OR_HEIR
            waiter(name + " with", enter(lock), kind, holder)
            waiter(name + " call", lock.acquire, kind, holder)
            timed = functools.partial(lock.acquire, True, LONG)
            waiter(name + " timed", timed, kind, holder, timeout=True)
    lock = Lock()
    settle("generator", inside, locked(lock))
    waiter("behind generator", enter(lock), "Lock", "generator")
    own = Lock()
    waiter("itself", lambda: inside(own, enter(own)), "Lock", "itself")


def released_locks():
    """Each is taken, by a call, from under a `with`."""
    ways = {
        "call": let_go,
        "generator": lambda lock: inside(lock, enter(unlocked(lock))),
        "class": lambda lock: inside(lock, enter(Unlocked(lock))),
    }
    for name, way in ways.items():
        lock = Lock()
        settle("released by " + name, way, lock)
        lock.acquire()
        waiter("behind released by " + name, enter(lock), "Lock")


class Rival:
    def __init__(self, lock):
        self.lock = lock

    def run(self):
        self.lock.acquire()
        rest()


def take_global():
    rival_lock.acquire()
    rest()


def rivals():
    """Each is released where no frame shows it, and then taken by a call in another thread."""
    ways = {
        "variable": (Lock(), lambda lock: bare(lock)),
        "closure": (Lock(), lambda lock: (lambda: (lock.acquire(), rest()))()),
        "attribute": (Lock(), lambda lock: Rival(lock).run()),
        "global": (rival_lock, lambda lock: take_global()),
    }
    for name, (lock, take) in ways.items():
        settle("robbed by " + name, inside, lock)
        lock.release()
        settle("rival by " + name, take, lock)
        waiter("behind rival by " + name, enter(lock), "Lock")


def await_notice(condition):
    with condition:
        arrived.put(None)
        condition.wait()


def conditions():
    for kind, make in ("Lock", Lock), ("RLock", RLock):
        condition, name = Condition(make()), "Condition " + kind
        settle(name + " notified", await_notice, condition)
        settle(name + " idle", await_notice, condition)
        settle(name, inside, condition, lambda c=condition: (c.notify(), rest()))
        expect(name + " notified", kind, name, "Condition")
        expect(name + " idle", "Condition.wait", awaits="work")
        waiter(name + " with", enter(condition), kind, name, "Condition")
    condition = Condition(Lock())
    settle("sole with", await_notice, condition)
    expect("sole with", "Condition.wait", awaits="work")
    condition.acquire()
    waiter("behind sole with", enter(condition), "Lock", None, "Condition")

    class Stuck(queue.Queue):
        def _put(self, item):
            rest()

    stuck = Stuck()
    settle("putter", stuck.put, 1)
    waiter("behind putter", stuck.get, "Lock", "putter", "Queue")


def idlers():
    waiter("get", queue.Queue().get, "Queue.get", awaits="work")
    waiter("event", Event().wait, "Event.wait", awaits="work")
    waiter("timed event", lambda: Event().wait(LONG), "Event.wait", awaits="work", timeout=True)
    waiter("semaphore", Semaphore(0).acquire, "Semaphore")
    waiter("barrier", Barrier(2).wait, "Barrier.wait", awaits="result")
    waiter("future", futures.Future().result, "Future.result", awaits="result")
    full = queue.Queue(1)
    full.put(1)
    waiter("put", lambda: full.put(2), "Queue.put", awaits="result")
    joined = settle("joined", rest)
    waiter("join", joined.join, "Thread.join", "joined", awaits="result")
    if sys.version_info >= (3, 7):
        waiter("simple", queue.SimpleQueue().get, "SimpleQueue.get", awaits="work")


def pools():
    kind = "SimpleQueue.get" if sys.version_info >= (3, 7) else "Queue.get"
    executor, pool = futures.ThreadPoolExecutor(1), multiprocessing.pool.ThreadPool(1)
    executor.submit(threading.current_thread).result().name = "executor"
    pool.apply(threading.current_thread).name = "pool"
    pool._task_handler.name = "pool's tasks"
    pool._result_handler.name = "pool's results"
    expect("executor", kind, role="idle pool", awaits="work")
    expect("pool", kind, role="idle pool", awaits="work")
    expect("pool's tasks", kind, awaits="work")
    expect("pool's results", kind, awaits="work")
    context = multiprocessing.get_context("fork")
    shared = context.Lock()
    shared.acquire()
    waiter("shared", enter(shared), "SemLock")
    waiter("shared event", context.Event().wait, "Event.wait", awaits="work")
    return executor, pool


def logs():
    class Slow(logging.Handler):
        def emit(self, record):
            rest()

    log, lock = logging.getLogger("slow"), Lock()
    log.addHandler(Slow())
    settle("emitter", log.error, "first")
    expect("logger", "RLock", "emitter", "logging handler")
    logger = spawn("logger", inside, lock, lambda: log.error("second"))
    until(lambda: innermost(logger) in ("acquire", "handle") and lock.locked())
    waiter("behind logger", enter(lock), "Lock", "logger")

    class Unborn(logging.Logger):
        def __init__(self, name):
            rest()

    logging.setLoggerClass(Unborn)
    settle("namer", logging.getLogger, "new")
    namer = "namer" if sys.version_info >= (3, 13) else "namer" + OR_HEIR
    waiter("behind namer", lambda: logging.getLogger("slow"), "RLock", namer, "logging module")


def stuck_writer():
    """Gives a file whose buffer's lock "writer" holds."""
    reading, writing = os.pipe()
    stream = os.fdopen(writing, "w")
    spawn("writer", stream.write, "x" * (1 << 21))
    os.read(reading, 1)
    return stream


def print_to(stream):
    print("more", file=stream, flush=True)


def buffers():
    stream = stuck_writer()
    role = "descriptor %d" % stream.fileno()
    waiter("printer", lambda: print_to(stream), "I/O buffer", "writer", role)


def imports():
    with tempfile.TemporaryDirectory() as folder:
        with open(os.path.join(folder, "slow_module.py"), "w") as file:
            file.write("import __main__\n__main__.rest()\n")
        sys.path.append(folder)
        settle("importer", __import__, "slow_module")
    expect("behind importer", "import lock", "importer", "slow_module")
    second = spawn("behind importer", __import__, "slow_module")
    until(lambda: innermost(second) == "acquire")

    class Finder:
        def find_spec(self, *arguments):
            rest()

    sys.meta_path.insert(0, Finder())
    settle("finder", importlib.import_module, "unfound")
    waiter("behind finder", lambda: __import__("other"), "global import lock", "finder")


def end_with(lock):
    """Gives the ident of a thread that took the lock and has ended."""
    before = len(os.listdir("/proc/self/task"))
    thread = spawn("ended", lock.acquire)
    thread.join()
    until(lambda: len(os.listdir("/proc/self/task")) == before)
    return thread.ident


def heirs():
    lock = RLock()
    ident = end_with(lock)
    assert settle("heir", bare, Lock()).ident == ident
    waiter("behind heir", enter(lock), "RLock", "heir" + OR_HEIR)


def orphans():
    """No thread may start after this."""
    lock, go = RLock(), Event()
    waiter("orphan", lambda: (go.wait(), lock.acquire()), "RLock", GONE)
    end_with(lock)
    go.set()


def report():
    os.write(1, ("%d %s\nready\n" % (os.getpid(), json.dumps(expected))).encode())


def fork(scene):
    lock, stream = Lock() if scene == "fork-plain" else RLock(), stuck_writer()
    settle("holder", inside, lock)
    if os.fork():
        time.sleep(LONG)
    if scene == "fork-print":
        expect("MainThread", "I/O buffer", GONE, "descriptor %d" % stream.fileno())
        report()
        print_to(stream)
    expect("MainThread", *(("Lock", ABANDONED) if scene == "fork-plain" else ("RLock", GONE)))
    report()
    lock.acquire()


def leave():
    settle("daemon", rest)
    threading.Thread(target=time.sleep, args=(LONG,), name="survivor").start()
    expect("MainThread", "Thread.join", "survivor", awaits="result")
    report()


def main():
    if sys.argv[1:] in (["fork-lock"], ["fork-plain"], ["fork-print"]):
        fork(sys.argv[1])
    if sys.argv[1:] == ["exit"]:
        return leave()
    scenes = [held_locks, heirs, released_locks, rivals, conditions, idlers]
    scenes += [pools, logs, buffers, imports]
    kept = [scene() for scene in scenes]
    last = settle("last", rest)
    orphans()
    expect("MainThread", "Thread.join", "last", awaits="result")
    report()
    last.join()
    return kept


main()
