"""pooled.py SCENARIO LIBRARY: hands work to copies of native/pool.c, and says how much CPU time
their threads took for each function."""
import ctypes
import os
import select
import shutil
import sys
import threading
import time

import pace
from pace import burn, say

worked = {}


def load(path="pool.so", threads=2, linger=0.0, alongside=False, kind=ctypes.CDLL):
    path = os.path.join(os.path.dirname(sys.argv[2]), "copies", path)
    if not os.path.isdir(os.path.dirname(path)):
        os.makedirs(os.path.dirname(path))
    shutil.copy(sys.argv[2], path)
    pool = kind(path)
    pool.pool_run.restype = ctypes.c_double
    pool.pool_start(threads, ctypes.c_double(linger), alongside)
    return pool


def ready():
    """The first ticks of native threads only wake pybpf. So after a first byte of input, such a
    thread is busy until the input ends."""
    warm = load("warm.so", 0)
    pace.ready()
    while not select.select([0], [], [], 0)[0]:
        warm.pool_warm_up()


def add(name, seconds):
    worked[name] = worked.get(name, 0) + seconds


def first(pool, seconds, meanwhile=None):
    add("first", pool.pool_run(pool.job_a, ctypes.c_double(seconds), meanwhile))


def second(pool, seconds):
    add("second", pool.pool_run(pool.job_b, ctypes.c_double(seconds), None))


def bystander(other, seconds):
    """Sleeps, runs Python, and runs another library's code without the GIL."""
    time.sleep(seconds)
    burn(seconds)
    other.job_b(ctypes.c_double(seconds))


def in_threads(*functions):
    threads = [threading.Thread(target=function) for function in functions]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def waiting():
    pool = load()
    ready()
    first(pool, 0.12)


def alongside(kind=ctypes.CDLL):
    pool = load(threads=1, alongside=True, kind=kind)
    ready()
    first(pool, 0.25)


def holding_the_gil():
    alongside(ctypes.PyDLL)


def in_assembly():
    pool = load()
    ready()
    add("first", pool.pool_run(pool.job_in_assembly, ctypes.c_double(0.15), None))


def in_quick_succession():
    pool, other = load(threads=1, linger=0.001, alongside=True), load("other.so", 0)
    ready()
    for _ in range(500):
        first(pool, 0.0006)
        second(pool, 0.0004)
        bystander(other, 0.0002)


def in_the_background():
    pool, other = load(threads=0), load("other.so", 0)
    pool.pool_start_background()
    ready()
    bystander(other, 0.15)
    pool.pool_nap(20)


def polling():
    pool = load()
    ready()
    first(pool, 0.12, pool.pool_poll)


def two_libraries():
    pool, other = load(), load("other.so")
    ready()
    in_threads(lambda: first(pool, 0.2), lambda: second(other, 0.15), lambda: burn(0.2))


def one_library():
    """The second caller comes when the first one's job has begun, and waits for its turn."""
    pool, begun = load(), threading.Event()
    ready()
    in_threads(lambda: begun.wait() and second(pool, 0.15),
               lambda: first(pool, 0.15, ctypes.CFUNCTYPE(None)(begun.set)))


def calling_back():
    """The job's own caller is in Python again, so only another thread looks like one."""
    pool, begun = load(), threading.Event()
    pool.pool_is_done.restype = ctypes.c_bool

    def callback():
        begun.set()
        while not pool.pool_is_done():
            time.sleep(0.02)

    ready()
    in_threads(lambda: first(pool, 0.15, ctypes.CFUNCTYPE(None)(callback)),
               lambda: begun.wait() and second(pool, 0.05))


def through_a_binding():
    pool = load("site-packages/ours.libs/pool.so")
    ours, theirs = (load("site-packages/%s/binding.so" % name, 0) for name in ("ours", "theirs"))
    ready()
    for function, binding in (await_in_package, ours), (await_elsewhere, theirs):
        function(pool, binding)


def await_in_package(pool, binding):
    pool.pool_submit(pool.job_a, ctypes.c_double(0.15))
    binding.pool_await(pool.pool_is_done)


def await_elsewhere(pool, binding):
    pool.pool_submit(pool.job_b, ctypes.c_double(0.1))
    binding.pool_await(pool.pool_is_done)


def beside_an_earlier_job():
    """A call has to wait behind a job that has been running with nobody waiting for it."""
    pool = load(threads=1)
    ready()
    start = time.process_time()
    pool.pool_submit(pool.job_of_many_parts, ctypes.c_double(0.12))
    while time.process_time() < start + 0.06:
        time.sleep(0.01)
    latecomer(pool)


def latecomer(pool):
    pool.pool_await(pool.pool_is_done)


def in_openmp():
    team = load(threads=0)
    ready()
    first_of_team(team)
    time.sleep(0.02)


def first_of_team(team):
    team.team_run.restype = ctypes.c_double
    for _ in range(30):
        add("first", team.team_run(ctypes.c_double(0.005)))


def serve(tenant, pool):
    first(pool, 0.1)


def for_tenants():
    pool = load()
    ready()
    for tenant in "ann", "bob":
        serve(tenant, pool)


def among_sleepers():
    pool, end = load(), threading.Event()
    for _ in range(60):
        threading.Thread(target=end.wait).start()
    ready()
    first(pool, 0.25)
    end.set()


globals()[sys.argv[1]]()
say("".join("%s took %f\n" % item for item in worked.items()))
os._exit(0)
