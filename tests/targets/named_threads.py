# -*- coding: utf-8 -*-
"""Threads whose names are stored in different ways. Prints "IDENT TID NAME" for each."""
import os
import sys
import threading

NAMES = ["plain", "café", "线程", "🧵", "has-a-dict", "many-attributes", "subclass"]
reported = threading.Semaphore(0)
never = threading.Event()


class Subclass(threading.Thread):
    pass


def report(name):
    tid = os.path.basename(os.readlink("/proc/thread-self"))
    os.write(1, ("%d %s " % (threading.current_thread().ident, tid)).encode()
             + (name.encode("utf-8") if sys.version_info[0] > 2 else name) + b"\n")


def run(name):
    report(name)
    reported.release()
    never.wait()


for name in NAMES:
    thread = (Subclass if name == "subclass" else threading.Thread)(target=run, args=(name,))
    thread.name = name
    thread.daemon = True
    if name == "has-a-dict":
        vars(thread)
    if name == "many-attributes":
        for number in range(300):
            setattr(thread, "attribute%d" % number, number)
    thread.start()
    reported.acquire()
report("MainThread")
if sys.argv[1:] == ["impostors"]:
    impostor = Subclass.__new__(Subclass)
    vars(impostor).update(("a%d" % number, 0) for number in range(10 ** 5))
    threading._active.update(dict.fromkeys(range(10 ** 5), impostor))
os.write(1, b"ready\n")
sys.stdin.read()
