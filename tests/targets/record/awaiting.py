"""Threads that wait for descriptors and children. Prints what it knows of them as NAME=NUMBER."""
import ctypes
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time

libc = ctypes.CDLL(None)


class PollFd(ctypes.Structure):
    _fields_ = [("fd", ctypes.c_int), ("events", ctypes.c_short), ("revents", ctypes.c_short)]


def start(name, function, *arguments):
    threading.Thread(target=function, args=arguments, name=name, daemon=True).start()


def poller(kind, *descriptors):
    waiter = kind()
    for descriptor in descriptors:
        waiter.register(descriptor, select.POLLIN)
    return waiter.poll


def child(**pipes):
    return subprocess.Popen(["sleep", "1000"], **pipes)


def leave_dead(process):
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    return process


def run_then_sleep():
    """Its last turn on a CPU is long, and no part of its wait."""
    sum(range(3000000))
    print(f"slept_at={time.monotonic()}\nready", flush=True)
    sys.stdin.readline()


listener = socket.socket(socket.AF_UNIX)
listener.bind(f"\0awaiting-{time.time()}")
listener.listen()
writer, reader, silent = child(stdout=subprocess.PIPE), child(stdin=subprocess.PIPE), child()
assert writer.stdout and reader.stdin
own_pipe = os.pipe()[0]
exited = leave_dead(subprocess.Popen(["sh", "-c", "exit 3"]))
killed = child()
os.kill(killed.pid, signal.SIGKILL)
leave_dead(killed)

start("read", os.read, writer.stdout.fileno(), 1)
start("write", os.write, reader.stdin.fileno(), bytes(1 << 21))
start("own", os.read, own_pipe, 1)
start("poll", poller(select.poll, listener, writer.stdout))
start("ppoll", libc.ppoll, (PollFd * 2)((-1, 1), (listener.fileno(), 1)), 2, None, None)
start("select", select.select, [listener], [reader.stdin], [])
start("epoll", poller(select.epoll, listener))
start("many", poller(select.poll, *(os.dup(listener.fileno()) for _ in range(20))))
start("pidfd", poller(select.poll, os.pidfd_open(silent.pid)))
start("wait4", os.waitpid, silent.pid, 0)
start("waitid", os.waitid, os.P_PID, writer.pid, os.WEXITED)
start("any", os.waitid, os.P_ALL, 0, os.WCONTINUED)
print(f"writer={writer.pid} reader={reader.pid} silent={silent.pid}",
      f"exited={exited.pid} killed={killed.pid}")
run_then_sleep()
