"""Hangs in the way that argv[1] names. argv[2] is a folder for files, and for lockers.so."""
import ctypes
import fcntl
import mmap
import os
import struct
import sys
import threading
import time

libc = ctypes.CDLL(None)
libc_with_gil = ctypes.PyDLL(None)
kept = []


def say(*words):
    os.write(1, (" ".join(str(word) for word in words) + "\n").encode())


def lockers():
    return ctypes.CDLL(os.path.join(sys.argv[2], "lockers.so"))


def new_mutex():
    kept.append((ctypes.c_long * 8)())
    return kept[-1]


def start(name, function, *arguments):
    thread = threading.Thread(target=function, name=name, args=arguments)
    thread.daemon = True
    thread.start()
    return thread


def rest():
    say("ready")
    sys.stdin.readline()
    os._exit(0)


def hold(name, take, *arguments):
    """Returns once a new thread has taken a lock, which it keeps."""
    taken = threading.Event()

    def keep():
        take(*arguments)
        taken.set()
        time.sleep(1000)

    start(name, keep)
    taken.wait()


def cross(take_a, take_b, names=("left", "right")):
    has_a, has_b = threading.Event(), threading.Event()

    def in_order(first, has_first, has_second, second):
        first()
        has_first.set()
        has_second.wait()
        second()

    left = start(names[0], in_order, take_a, has_a, has_b, take_b)
    start(names[1], in_order, take_b, has_b, has_a, take_a)
    has_a.wait()
    has_b.wait()
    return left


def taker(mutex):
    return lambda: libc.pthread_mutex_lock(mutex)


def deadline():
    return (ctypes.c_long * 2)(int(time.time()) + 1000, 0)


def lock_file(name, take=fcntl.flock, how=fcntl.LOCK_EX):
    kept.append(open(os.path.join(sys.argv[2], name), "a+"))
    take(kept[-1], how)


def lock_open_file(file, _):
    set_and_wait = 38  # F_OFD_SETLKW
    fcntl.fcntl(file, set_and_wait, struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0))


def fork(function, *arguments):
    """Gives the pid of a child that has called the function, and stays."""
    done, tell = os.pipe()
    child = os.fork()
    if not child:
        function(*arguments)
        os.write(tell, b".")
        time.sleep(1000)
    os.read(done, 1)
    return child


def mutexes():
    a, b = new_mutex(), new_mutex()
    cross(taker(a), taker(b))
    start("queued", taker(a))
    start("idle", threading.Event().wait)
    rest()


def rlocks():
    a, b = threading.RLock(), threading.RLock()
    start("joiner", cross(a.acquire, b.acquire).join)
    rest()


def twice():
    cross(taker(new_mutex()), taker(new_mutex()))
    say("first")
    sys.stdin.readline()
    cross(taker(new_mutex()), taker(new_mutex()), ("up", "down"))
    rest()


def itself():
    take = taker(new_mutex())
    start("again", lambda: take() + take())
    rest()


def nested_with():
    lock = threading.Lock()

    def again():
        with lock:
            with lock:
                pass

    start("again", again)
    rest()


def timed():
    a, b = new_mutex(), new_mutex()
    cross(taker(a), lambda: libc.pthread_mutex_timedlock(b, deadline()))
    rest()


def join():
    take = taker(new_mutex())
    start("parent", lambda: (take(), start("child", take).join()))
    rest()


def gil(work=lambda: time.sleep(0.001)):
    mutex = new_mutex()
    taken = threading.Event()

    def keep():
        libc.pthread_mutex_lock(mutex)
        taken.set()
        while True:
            work()

    start("owner", keep)
    taken.wait()
    say("ready")
    libc_with_gil.pthread_mutex_lock(mutex)


def gil_later():
    gil(lambda: os.read(0, 1))


def native():
    a, b = new_mutex(), new_mutex()
    libc.pthread_mutex_lock(a)
    say("locker", lockers().start_locker(b, a))
    say("ready")
    libc.pthread_mutex_lock(b)


def ended():
    take = taker(new_mutex())
    start("leaver", take).join()
    while len(os.listdir("/proc/self/task")) > 1:
        time.sleep(0.001)
    start("first", take)
    start("second", take)
    rest()


def forked():
    take = taker(new_mutex())
    hold("owner", take)
    child = os.fork()
    if not child:
        take()
    say("child", child)
    rest()


def forked_by_owner():
    """The child's first thread is the owner under another id, and could still release it."""
    take = taker(new_mutex())
    take()
    if not os.fork():
        start("waiter", take)
        say("child", os.getpid())
        rest()
    os.wait()


def kinds():
    for kind in ("plain", "recursive", "checked", "adaptive", "inheriting", "tough"):
        mutex = new_mutex()
        lockers().init_mutex(mutex, ord(kind[0]))
        hold("has " + kind, taker(mutex))
        start("wants " + kind, taker(mutex))
    mutex = new_mutex()
    say("locker", lockers().start_locker(mutex, None))
    start("wants native", taker(mutex))
    rest()


def shared():
    kept.append(mmap.mmap(-1, 4096))
    mutex = (ctypes.c_long * 8).from_buffer(kept[-1])
    lockers().init_mutex(mutex, ord("s"))
    say("child", fork(taker(mutex)))
    start("waiter", taker(mutex))
    rest()


def lookalikes():
    start("semaphore", libc.sem_wait, new_mutex())
    mutex = new_mutex()
    start("condition", lambda: (taker(mutex)(), libc.pthread_cond_wait(new_mutex(), mutex)))
    # As an arena of malloc's, whose flag in the place of an owner is a container's first thread.
    arena = (ctypes.c_int * 16)(1, 0, os.getpid())
    start("low-level", libc["__lll_lock_wait_private"], arena)
    stream = ctypes.c_void_p.in_dll(libc, "stderr")
    hold("has stream", libc.flockfile, stream)
    start("stream", libc.flockfile, stream)
    rest()


def files():
    for name, take in (("flock", fcntl.flock), ("posix", fcntl.lockf), ("ofd", lock_open_file)):
        say(name, fork(lock_file, name, take))
    for _ in range(2):
        say("reader", fork(lock_file, "shared", fcntl.flock, fcntl.LOCK_SH))
    if not os.fork():
        lock_file("inherited")
        say("heir", fork(time.time))
        os._exit(0)
    os.wait()
    start("posix", lock_file, "posix", fcntl.lockf)
    start("ofd", lock_file, "ofd", lock_open_file)
    for name in ("flock", "shared", "inherited"):
        start(name, lock_file, name)
    rest()


def flocks(beside=threading.Event().wait):
    has_b, tell = os.pipe()
    go, let_go = os.pipe()
    child = os.fork()
    if not child:
        start("beside", beside)
        lock_file("b")
        os.write(tell, b".")
        os.read(go, 1)
        lock_file("a")
    lock_file("a")
    os.read(has_b, 1)
    os.write(let_go, b".")
    say("child", child)
    say("ready")
    lock_file("b")


def flocks_beside_a_sleeper():
    flocks(lambda: time.sleep(1000))


def contended():
    a, b, lock = new_mutex(), new_mutex(), threading.RLock()
    contend = lockers().contend

    def turn_about(first, second):
        """Opposite orders are safe inside a third lock, and look like a cycle if read piecemeal."""
        while True:
            with lock:
                contend(first, second, 3)

    def repeat(function, *arguments):
        while True:
            function(*arguments)

    def with_gil():
        libc_with_gil.pthread_mutex_lock(inner)
        libc_with_gil.pthread_mutex_unlock(inner)
        lock_file("busy")
        kept.pop().close()

    outer, inner = new_mutex(), new_mutex()
    for _ in range(2):
        start("ab", turn_about, a, b)
        start("ba", turn_about, b, a)
        start("a", repeat, contend, a, new_mutex(), 3)
        start("b", repeat, contend, b, new_mutex(), 3)
        start("in order", repeat, contend, outer, inner, 10)
    start("with gil", repeat, with_gil)
    rest()


globals()[sys.argv[1]]()
