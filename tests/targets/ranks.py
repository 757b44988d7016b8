"""ranks.py ROLE [NAME=VALUE...]: a process of a distributed job, until its input ends."""
import ctypes
import multiprocessing
import os
import subprocess
import sys
import time


def say(text):
    os.write(1, (text + "\n").encode())


def wait():
    os.read(0, 1)


def plain():
    """Sets the variables after its start."""
    os.environ.update(word.split("=") for word in sys.argv[2:])
    say("ready")
    wait()


def retitled():
    """Overwrites the environment that it was started with, as setproctitle does."""
    with open("/proc/self/stat") as stat:
        start, end = map(int, stat.read().split()[49:51])
    ctypes.memset(ctypes.c_void_p(start), 0, end - start)
    plain()


def load(started):
    started.send(None)
    time.sleep(1000)


def loaders():
    """Has workers as a DataLoader does, and runs a program."""
    ours, theirs = multiprocessing.Pipe()
    for method in ("fork", "spawn"):
        context = multiprocessing.get_context(method)
        worker = context.Process(target=load, args=(theirs,), daemon=True)
        worker.start()
        ours.recv()
        say("%s is %d" % (method, worker.pid))
    helper = subprocess.Popen([sys.executable, __file__, "plain"], stdout=subprocess.PIPE)
    helper.stdout.readline()
    plain()


def agent():
    """Starts two ranks, as torchrun does."""
    for rank in "01":
        environment = dict(os.environ, RANK=rank, WORLD_SIZE="8")
        subprocess.Popen([sys.executable, __file__, "plain"], env=environment,
                         stdout=subprocess.PIPE).stdout.readline()
    plain()


def compute(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass


def step():
    compute(0.08)


def augment():
    compute(0.15)


def stuck():
    wait()


def spawner():
    """On a line of input, forks five that set their own ranks, as under torch.multiprocessing."""
    say("ready")
    wait()
    ours, theirs = multiprocessing.Pipe()
    for rank in range(5):
        if not os.fork():
            os.environ.update(RANK=str(rank), WORLD_SIZE="5")
            theirs.send(None)
            stuck() if rank == 3 else wait()
            os._exit(0)
        ours.recv()
    say("all have ranks")
    for _ in range(5):
        os.wait()


def worker():
    say("ready")
    wait()
    step()
    if os.environ["PMI_RANK"] == "2":
        augment()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
