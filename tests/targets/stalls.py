"""Runs a loop, and stalls it as its arguments say: LOOP ACT...

It prints "ready", waits for a line, and then prints "ACT SECONDS CPU_SECONDS" for each act.
"""
import asyncio
import atexit
import contextvars
import ctypes
import gc
import os
import sys
import threading
import time

LENGTH = float(os.environ.get("LENGTH", 0.3))
real_sleep = time.sleep


def spin(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def compute():
    spin(LENGTH)


def block():
    real_sleep(LENGTH)


def nap():
    real_sleep(0.0002)


def block_after_naps():
    for _ in range(40):
        nap()
    block()


def collect():
    end = time.monotonic() + LENGTH
    while time.monotonic() < end:
        gc.collect()


def nest():
    context = contextvars.copy_context()
    spin(LENGTH / 10)
    for _ in range(2):
        context.run(real_sleep, LENGTH * 0.4)
    spin(LENGTH / 10)


def switch():
    import greenlet
    spin(LENGTH / 3)
    greenlet.greenlet(spin).switch(LENGTH / 3)
    spin(LENGTH / 3)


def starve():
    """Yields its CPU to three children."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    for _ in range(3):
        if not os.fork():
            spin(LENGTH)
            os._exit(0)
    spin(LENGTH)


def hang():
    print("hanging", flush=True)
    real_sleep(1000)


def fork():
    if not os.fork():
        block()
        contextvars.copy_context().run(block)
        os._exit(0)


def fork_and_hang():
    if not os.fork():
        hang()


def hold_gil():
    ctypes.PyDLL(None).usleep(int(LENGTH * 1e6))


def timed(act):
    start, used = time.monotonic(), time.thread_time()
    act()
    seconds, used = time.monotonic() - start, time.thread_time() - used
    sys.stdout.write("%s %.6f %.6f\n" % (act.__name__, seconds, used))
    sys.stdout.flush()


async def step(act):
    timed(act)


async def wait_for_thread(act):
    thread = threading.Timer(0.05, timed, args=(act,))
    thread.start()
    while thread.is_alive():
        await asyncio.sleep(0.002)


async def crowd():
    async def brief():
        spin(LENGTH / 300)
    await asyncio.gather(*(brief() for _ in range(300)))


async def churn():
    end = time.monotonic() + LENGTH
    while time.monotonic() < end:
        spin(0.002)
        await asyncio.sleep(0)


async def four():
    for _ in range(4):
        timed(block)
        await asyncio.sleep(0)


async def callback():
    asyncio.get_running_loop().call_soon(timed, block)
    await asyncio.sleep(0.01)


async def executor():
    context = contextvars.copy_context()
    for act in (block, compute):
        await asyncio.get_running_loop().run_in_executor(None, context.run, act)


COROUTINES = {
    "crowd": crowd,
    "churn": churn,
    "four": four,
    "callback": callback,
    "executor": executor,
    "idle": lambda: asyncio.sleep(LENGTH),
    "gil": lambda: wait_for_thread(hold_gil),
}


async def perform(acts):
    for name in acts:
        await asyncio.sleep(0.02)
        work = COROUTINES[name]() if name in COROUTINES else step(globals()[name])
        await asyncio.get_running_loop().create_task(work, name="doing-" + name)


def run_asyncio(acts):
    asyncio.run(perform(acts))


def run_thread(acts):
    thread = threading.Thread(target=run_asyncio, args=(acts,), name="looper")
    thread.start()
    thread.join()


def run_uvloop(acts):
    import uvloop
    uvloop.run(perform(acts))


def run_bare_uvloop(acts):
    import uvloop
    loop = uvloop.new_event_loop()
    loop.run_until_complete(perform(acts))


def run_gevent(acts):
    import gevent

    def churn_greenlet():
        for _ in range(150):
            spin(LENGTH / 300)
            gevent.sleep(0)

    for name in acts:
        gevent.sleep(0.02)
        if name == "idle":
            gevent.sleep(LENGTH)
        elif name == "churn":
            gevent.joinall([gevent.spawn(churn_greenlet) for _ in range(2)])
        else:
            gevent.spawn(timed, globals()[name]).join()


def run_worker(acts):
    """The loop is in a child, and is its own."""
    if not os.fork():
        run_asyncio(acts)
        os._exit(0)
    os.wait()


def run_atexit(acts):
    """Acts in gevent's main greenlet, below no module's frame, and between switches to the hub."""
    import gevent

    def at_exit():
        for name in acts:
            globals()[name]()
            gevent.sleep(0.02)

    atexit.register(at_exit)
    gevent.sleep(LENGTH)


def run_hubless(acts):
    import gevent.hub
    for name in acts:
        gevent.hub.RawGreenlet(globals()[name]).switch()


def run_deep(_acts):
    """Loops that only wait, with stacks that soon fill a ring. The last wait ends at a line."""
    reader, writer = os.pipe()
    napped = threading.Semaphore(0)

    async def wait():
        for _ in range(20):
            await asyncio.sleep(0.001)
        readable = asyncio.Event()
        asyncio.get_running_loop().add_reader(reader, readable.set)
        napped.release()
        await readable.wait()

    def descend(depth):
        return descend(depth - 1) if depth else asyncio.run(wait())

    threads = [threading.Thread(target=descend, args=(800,)) for _ in range(30)]
    for thread in threads:
        thread.start()
    for _ in threads:
        napped.acquire()
    block()
    print("waiting", flush=True)
    sys.stdin.readline()
    os.close(writer)


def run_outside(acts):
    """Acts before, between and after two loops."""
    for _ in range(2):
        contextvars.copy_context().run(nap)
        for name in acts:
            globals()[name]()
        asyncio.run(asyncio.sleep(0.02))
    for name in acts:
        globals()[name]()


if __name__ == "__main__":
    heap = [[number] for number in range(100000 if "collect" in sys.argv else 0)]
    print("ready", flush=True)
    sys.stdin.readline()
    globals()["run_" + sys.argv[1]](sys.argv[2:])
