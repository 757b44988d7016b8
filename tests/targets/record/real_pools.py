"""real_pools.py SCENARIO LIBRARY...: runs Polars, DuckDB, OpenBLAS or PyTorch on four threads,
and says how much CPU time each function took, by the process's clock."""
import os
import sys
import threading
import time
import zlib

from pace import burn, ready, say

THREADS = 4
for name in "POLARS_MAX_THREADS", "OMP_NUM_THREADS":
    os.environ[name] = str(THREADS)
NOISE = os.urandom(1 << 18)


def polars_job():
    import polars as pl
    frame = pl.select(n=pl.int_range(400000)).with_columns(key=pl.col("n").hash() % 50000)
    query = frame.lazy().group_by("key").agg(pl.col("n").median()).sort("n")
    return query.collect


def duckdb_job():
    import duckdb
    database = duckdb.connect(config={"threads": THREADS})
    database.execute("create table t as select hash(range) % 50000 as key from range(2000000)")
    return lambda: database.cursor().execute("select count(distinct key) from t").fetchall()


def openblas_job():
    import numpy as np
    import threadpoolctl  # OpenBLAS takes no more threads from the environment than there are CPUs
    threadpoolctl.threadpool_limits(THREADS)
    matrix = np.ones((900, 900))
    return lambda: matrix @ matrix


def pytorch_job():
    import torch
    torch.set_num_threads(THREADS)
    matrix = torch.rand(700, 700)
    return lambda: (matrix @ matrix).tanh().sum()


def repeat(name, job, seconds, clock=time.process_time):
    start = clock()
    while clock() < start + seconds:
        job()
    used[name] = used.get(name, 0) + clock() - start


def heavy(job):
    repeat("heavy", job, 1)


def light(job):
    repeat("light", job, 0.4)


def bystander():
    """Sleeps, runs Python, and runs another library without the GIL, while workers spin on."""
    time.sleep(0.05)
    burn(0.03)
    zlib.compress(NOISE)


def one_caller(job):
    for _ in range(2):
        heavy(job)
        bystander()
        light(job)
        bystander()


def first(job):
    repeat("first", job, 3)


def second(job):
    repeat("second", job, 3)


def two_callers(one, other):
    thread = threading.Thread(target=second, args=(other,))
    thread.start()
    first(one)
    thread.join()


def beside_an_idle_team(job):
    """Another thread has made a team of OpenMP's, which spins on while this one's works."""
    def make_team():
        before = set(os.listdir("/proc/self/task"))
        light(job)
        for tid in set(os.listdir("/proc/self/task")) - before:
            with open("/proc/self/task/%s/comm" % tid, "w") as comm:
                comm.write("other_team")
        made.set()
        time.sleep(3600)

    made = threading.Event()
    threading.Thread(target=make_team).start()
    made.wait()
    heavy(job)


used = {}
jobs = [globals()[name + "_job"]() for name in sys.argv[2:]]
for job in jobs:
    job()
ready()
globals()[sys.argv[1]](*jobs)
say("".join("%s took %f\n" % item for item in used.items()))
os._exit(0)
