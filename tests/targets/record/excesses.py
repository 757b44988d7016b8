"""excesses.py SCENARIO: goes past one of pybpf's limits."""
import _thread
import os
import sys
import threading

from pace import burn, ready, say, wait_for_test


def call(function):
    function()


def like_call(**changes):
    return type(call)(call.__code__.replace(**changes), {})


def nest(functions, innermost):
    """Runs `innermost` under a frame of each function, the last outermost."""
    for function in functions:
        innermost = function.__get__(innermost)
    innermost()


def work():
    burn(0.1)


def much_code():
    ready()
    for batch in range(5):
        work()
        for number in range(100):
            name = "%s_%d_%d" % ("n" * 4000, batch, number)
            like_call(co_name=name, co_qualname=name)(lambda: burn(0.001))


def huge_names():
    name = "\N{SNAKE}" * 1000000
    function = like_call(co_name=name, co_qualname=name, co_filename="f" * 1000000)
    threading.current_thread().name = "t" * 1000000
    ready()
    function(work)


def with_line_table(size):
    return call.__code__.co_linetable + bytes(size)


def huge_line_table():
    function = like_call(co_linetable=with_line_table(9 << 20))
    ready()
    function(work)


def shared_line_table():
    """They would take 3.5 GiB, if each were copied."""
    table = with_line_table(7 << 20)
    nest([like_call(co_linetable=table) for _ in range(500)], ready)


def many_threads():
    """The oldest, which works, is the last in CPython's list."""
    threading.stack_size(64 * 1024)
    started, never = threading.Semaphore(0), threading.Lock()
    never.acquire()

    def park():
        started.release()
        never.acquire()

    for _ in range(int(sys.argv[2])):
        _thread.start_new_thread(park, ())
        started.acquire()
    ready()
    work()
    say("worked")
    wait_for_test()
    os._exit(0)


def descend(depth):
    if depth:
        return descend(depth - 1)
    ready()
    work()
    os._exit(0)


def deep_stack():
    sys.setrecursionlimit(2000000)
    descend(1000000)


def three_children():
    ready()
    for _ in range(3):
        if not os.fork():
            os._exit(0)
        os.wait()
    work()


def deep_native_stack(depth=400):
    """Each call goes through C."""
    if depth:
        return any(map(deep_native_stack, [depth - 1]))
    ready()
    work()


def many_variables():
    names = " = ".join("v%d" % number for number in range(5000))
    exec("def hoard():\n %s = 1\n ready()\nhoard()" % names, {"ready": ready})


def ancestors():
    ready()
    for _ in range(40):
        if os.fork():
            os._exit(os.wait()[1])
    work()


globals()[sys.argv[1]]()
