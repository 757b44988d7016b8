"""oddities.py SCENARIO: processes and code objects in unusual states. Each ends in `work`."""
import ctypes
import gc
import mmap
import os
import select
import signal
import sys
import threading
import time

from pace import burn, cpu_time, ready, say, wait_for_test

libc = ctypes.CDLL(None, use_errno=True)
libc_with_gil = ctypes.PyDLL(None)


def work(seconds=0.15):
    burn(seconds)


def asleep():
    ready()


def mapped_twice():
    with open(sys.executable, "rb") as file:
        copies = [mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, protection)
                  for protection in (mmap.PROT_READ, mmap.PROT_READ | mmap.PROT_EXEC)]
    # Once more, below the real one, where a search by address finds it first.
    libc.mmap.argtypes = [ctypes.c_size_t] * 2 + [ctypes.c_int] * 3 + [ctypes.c_size_t]
    libc.mmap(0x100000, 0x100000, mmap.PROT_READ | mmap.PROT_EXEC, mmap.MAP_PRIVATE,
              os.open(sys.executable, os.O_RDONLY), 0)
    ready()
    work()
    return copies


def main_thread_exits():
    def survivor():
        while open("/proc/%d/stat" % os.getpid()).read().rpartition(")")[2].split()[0] != "Z":
            time.sleep(0.01)
        ready()
        work()
        os._exit(0)

    threading.Thread(target=survivor).start()
    libc.pthread_exit(None)


def forked_by_c():
    """Python is not told of the fork, so its idea of the thread's id is the parent's."""
    ready()
    if libc_with_gil.fork() == 0:
        say("child %d" % os.getpid())
        work()
        os._exit(0)
    os.wait()


def collects_garbage():
    heap = [[] for _ in range(100000)]
    ready()
    end = cpu_time() + 0.1
    while cpu_time() < end:
        gc.collect()
    work()
    return heap


def subinterpreter():
    try:
        import _interpreters as interpreters
    except ImportError:
        import _xxsubinterpreters as interpreters
    other = interpreters.create()
    interpreters.run_string(other, "import sys; sys.path.append(%r)" % sys.path[0])
    interpreters.run_string(other, "from pace import burn\ndef inside(): burn(0.15)")
    ready()
    interpreters.run_string(other, "inside()")
    work()
    interpreters.destroy(other)


def cut_line_table():
    def damaged():
        work()

    damaged.__code__ = damaged.__code__.replace(co_linetable=b"\xf0\x7f")
    ready()
    damaged()


def absurd_name_length():
    def damaged():
        work()

    name = "".join(["dam", "aged!"])
    damaged.__code__ = damaged.__code__.replace(co_name=name, co_qualname=name)
    ctypes.c_ssize_t.from_address(id(name) + object.__basicsize__).value = 1 << 60
    ready()
    damaged()
    os._exit(0)


def frame_cycle():
    """Up to 3.10, f_back follows a frame's variable-size header."""
    ready()
    frame = sys._getframe()
    back = ctypes.c_size_t.from_address(id(frame) + object.__basicsize__ + 8)
    caller, back.value = back.value, id(frame)
    burn(0.1)
    back.value = caller
    work()


def raw_epoll_wait():
    """Prints what a system call that is never restarted gave, and which signals came."""
    def forever():
        while True:
            work()

    signals = []
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, lambda number, frame: signals.append(number))
    threading.Thread(target=forever, daemon=True).start()
    poller = select.epoll()
    poller.register(0, select.EPOLLIN)
    say("ready")
    result = libc.epoll_wait(poller.fileno(), ctypes.create_string_buffer(64), 1, -1)
    say("epoll_wait gave %d, signals %s" % (result, signals))
    os._exit(0)


def uninterruptible():
    """A parent waits in state D for a child made with CLONE_VFORK."""
    clone = {"x86_64": 56, "aarch64": 220}[os.uname()[4]]
    clone_vfork = 0x4000
    if libc_with_gil.syscall(clone, clone_vfork | signal.SIGCHLD, 0, 0, 0, 0) == 0:
        ready()
        os._exit(0)
    work()


def many_threads():
    never = threading.Event()
    for _ in range(300):
        threading.Thread(target=never.wait, daemon=True).start()
    ready()
    work()
    say("done")
    wait_for_test()


def hostile_names():
    def victim():
        work()

    text = "a;b<script>&\"'\n\x1b[2J\U0001f40d\ud800z"
    victim.__code__ = victim.__code__.replace(co_name=text, co_qualname=text, co_filename=text)
    thread = threading.Thread(target=victim, name=text)
    ready()
    thread.start()
    thread.join()


globals()[sys.argv[1]]()
