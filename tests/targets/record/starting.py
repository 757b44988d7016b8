"""starting.py SCENARIO...: starts other programs, and says how much CPU time each way took."""
import os
import resource
import subprocess
import sys
import threading

from pace import burn, cpu_time, ready, say

BUSY = os.path.join(sys.path[0], "busy.py")
LOOP = "i=0; while [ $i -lt 40000 ]; do i=$((i+1)); done"
SHELL = ["/bin/sh", "-c", LOOP]


def reaped():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def by_subprocess():
    subprocess.call(SHELL)


def by_subprocess_with_fork():
    subprocess.call(SHELL, preexec_fn=os.getpid)


def by_system():
    os.system(LOOP)


def by_posix_spawn():
    os.waitpid(os.posix_spawn(SHELL[0], SHELL, os.environ), 0)


def held_before_exec():
    """The child shares our memory until the test opens the other end."""
    opening = (os.POSIX_SPAWN_OPEN, 9, os.environ["FIFO"], os.O_RDONLY, 0)
    os.waitpid(os.posix_spawn(SHELL[0], SHELL[:2] + ["; ".join([LOOP] * 6)], os.environ,
                              file_actions=[opening]), 0)


def by_fork_and_exec():
    pid = os.fork()
    if not pid:
        os.execv(SHELL[0], SHELL)
    os.waitpid(pid, 0)


def in_thread():
    subprocess.call(SHELL)


def by_thread():
    thread = threading.Thread(target=in_thread, name="starter")
    thread.start()
    thread.join()


def pipeline():
    subprocess.call("head -c 4000000 /dev/urandom | gzip -9 > /dev/null", shell=True)


def long_pipeline():
    subprocess.call("head -c 20000000 /dev/urandom | gzip -9 > /dev/null", shell=True)


def threaded():
    subprocess.call("seq 600000 | sort -n --parallel=4 -S 200M > /dev/null", shell=True)


def brief():
    for _ in range(1000):
        subprocess.call(["true"])


def start_true():
    for _ in range(150):
        subprocess.call(["true"])


def start_false():
    for _ in range(150):
        subprocess.call(["false"])


def rivals():
    threads = [threading.Thread(target=each) for each in (start_true, start_false)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def scripted():
    subprocess.call([os.environ["SCRIPT"]])


def serve(tenant):
    os.system(LOOP)


def tenants():
    serve("north")
    serve("south")


def code_churn():
    """Fills pybpf's tables while a child runs."""
    child = subprocess.Popen(["/bin/sh", "-c", "while :; do :; done"])
    for number in range(3000):
        name = "f%d_%s" % (number, "x" * 4000)
        exec("def %s(): burn(0.0003)\n%s()" % (name, name))
    child.kill()
    child.wait()


def work():
    burn(0.1)


def work_and_exec():
    pid = os.fork()
    if not pid:
        work()
        os.execv(SHELL[0], SHELL)
    os.waitpid(pid, 0)


def wrapper():
    subprocess.call(["/bin/sh", "-c", LOOP + '; exec "$0" "$1" 0.1', sys.executable, BUSY])


def brief_pythons():
    for _ in range(40):
        subprocess.call([sys.executable, "-V"], stdout=subprocess.DEVNULL)


def after_a_flood():
    """Ticks with long stacks, and then events, fill the ring of a pybpf that is suspended."""
    def descend(depth):
        return descend(depth - 1) if depth else burn(0.4)

    at_start = reaped() + cpu_time()
    descend(400)
    subprocess.call(["/bin/sh", "-c", "i=0; while [ $i -lt 4000 ]; do (:); i=$((i+1)); done"])
    for _ in range(3):
        subprocess.call(SHELL)
    say("in all %f" % (reaped() + cpu_time() - at_start))


def orphan():
    """We have gone long before it is done."""
    script = 'for n in 1 2 3 4 5 6 7 8; do %s; done; read ns _ < /proc/$$/schedstat; echo "$0 $ns"'
    subprocess.Popen(["/bin/sh", "-c", script % LOOP, "nanoseconds"])


def daemon():
    subprocess.Popen(["sleep", "1000"])


def earlier():
    child = subprocess.Popen(["/bin/sh", "-c", "echo ready; read _; " + LOOP])
    child.wait()


if sys.argv[1] != "earlier":
    ready()
for scenario in sys.argv[1:]:
    before = reaped()
    globals()[scenario]()
    say("%s took %f" % (scenario, reaped() - before))
say("all done")
