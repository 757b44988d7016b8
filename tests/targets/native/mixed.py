"""mixed.py FOLDER SCENARIO: Python and C in turn. FOLDER holds the extensions."""
import os
import re
import sys
import threading
import time

sys.path.insert(0, sys.argv[1])
cpu_time = getattr(time, "thread_time", None) or getattr(time, "process_time", None) or time.clock


def ready():
    os.write(1, b"ready\n")
    os.read(0, 1)


def repeat(work, seconds=0.2):
    end = cpu_time() + seconds
    while cpu_time() < end:
        work()


def load_hops():
    global hops
    import hops


def first():
    second()


def second():
    hops.hop(third)


def third():
    for _ in fourth():
        pass


def fourth():
    yield hops.hop(fifth)


def fifth():
    getattr(hops, leaf)()


def chain():
    ready()
    load_hops()  # so the library is opened after the recording began
    repeat(first)


def loaded_chain():
    load_hops()
    chain()


def trampolined():
    sys.activate_stack_trampoline("perf")
    os.unlink("/tmp/perf-%d.map" % os.getpid())
    chain()


def asleep():
    global leaf
    leaf = "nap"
    load_hops()
    first()


def in_thread():
    thread = threading.Thread(target=chain)
    thread.start()
    thread.join()


def awkward():
    load_hops()
    ready()
    repeat(hops.read_clock)
    repeat(hops.spin_in_handler)


def gaps():
    load_hops()
    ready()
    repeat(lambda: hops.hop_far(first))
    repeat(lambda: hops.hop_generated(first))


def builtins():
    numbers = [i * 7919 % 10007 for i in range(20000)]
    pattern = re.compile("(a|b)*c")
    ready()
    repeat(lambda: numbers[:].sort())
    repeat(lambda: pattern.match("ab" * 10000))


def foreign_thread():
    load_hops()
    hops.start_worker()
    ready()
    repeat(first)


def system_calls():
    zero = os.open("/dev/zero", os.O_RDONLY)
    ready()
    repeat(lambda: os.read(zero, 1 << 22))


def brief_naps():
    ready()
    repeat(lambda: (time.sleep(0.00001), sum(range(3000))))


def with_numpy():
    import numpy
    numbers = numpy.random.rand(200000)
    ready()
    repeat(lambda: numpy.sort(numbers), 0.4)


def with_cython():
    import crunch
    ready()
    repeat(lambda: crunch.call_back(lambda: crunch.spin_up()))


def children():
    load_hops()
    ready()
    for number in range(60):
        if os.fork() == 0:
            repeat(first, 0.01)
            if number % 3 == 0:
                os.execv(sys.executable, [sys.executable, "-c", "import zlib"])
            os._exit(0)
        os.wait()


leaf = "spin"
globals()[sys.argv[2]]()
