"""tree.py SCENARIO [ARGUMENT]: starts other processes."""
import os
import subprocess
import sys

from pace import burn, ready, say

BUSY = os.path.join(sys.path[0], "busy.py")


def in_child(function, *arguments):
    pid = os.fork()
    if pid == 0:
        function(*arguments)
        os._exit(0)
    return pid


def parent():
    burn(0.1)


def grandchild():
    burn(0.1)


def child():
    burn(0.1)
    os.waitpid(in_child(grandchild), 0)


def generations():
    ready()
    parent()
    os.waitpid(in_child(child), 0)


def born_earlier():
    pid = in_child(lambda: (ready(), child()))
    os.waitpid(pid, 0)


def execs():
    ready()
    parent()
    os.execv(sys.argv[2], [sys.argv[2], BUSY, "0.15"])


def through_shell():
    ready()
    script = 'for i in 1 2 3 4 5 6 7 8 9; do /bin/true; done; "$0" "$1" 0.15; exit'
    subprocess.check_call(["sh", "-c", script, sys.executable, BUSY])


def orphan():
    def outlive(pid):
        while os.getppid() == pid:
            pass
        grandchild()

    ready()
    ended, alive = os.pipe()
    os.waitpid(in_child(lambda: in_child(outlive, os.getpid())), 0)
    os.close(alive)
    os.read(ended, 1)


def churn():
    """Forty children live for 20 ms each, amid others that exit at once. None is reaped."""
    ready()
    ended, alive = os.pipe()
    for _ in range(40):
        in_child(os._exit, 0)
        in_child(os.execv, "/bin/true", ["true"])
        say("child %d" % in_child(burn, 0.02))
        burn(0.005)
    os.close(alive)
    os.read(ended, 1)


def brief_programs():
    ready()
    for _ in range(10):
        subprocess.check_call([sys.executable, "-S", BUSY, "0.04"])


globals()[sys.argv[1]]()
