"""What must hold on every kernel and CPU. It runs as root in the virtual machine of `boot`."""
import ctypes
import glob
import json
import os
import platform
import re
import resource
import signal
import statistics
import subprocess
import sys
import time
import unittest
from subprocess import PIPE

import reuse

RECORD = ("record", "-f", "raw", "-o", "-", "--bare-names")
SUMMARY = re.compile(r"sampler (\w+), (\d+) samples kept, (\d+) lost")
FRAMELESS = r"\[(interpreter exit|native thread: python.*)\] "
FAMILIES = "call long callback init raise generator delegate throw coroutine".split()
OLD_REGISTERS = dict(os.environ, PYBPF_TEST_WITHOUT_TASK_PT_REGS="1")
KERNEL = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
PYTHONS = [sys.executable, *glob.glob("/usr/bin/python2.7")]
IN_PID_NAMESPACE = ("unshare", "--pid", "--fork", "--mount-proc")
IN_AND_OUT_OF_KERNEL = """
import os
def work(zeros):
    print("ready")
    while os.read(zeros, 16384):
        sum(range(50))
work(os.open("/dev/zero", os.O_RDONLY))
"""
NEW_PROGRAM = """
import time
def spin():
    end = time.process_time() + 0.3
    while time.process_time() < end:
        pass
spin()
"""
EXEC_ALONE = """
import os, sys
os.sched_setaffinity(0, {1})
os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
"""
SHORT_WAITS = """
import sys, threading, time
timed = {}
def quick(): time.sleep(0.0003)
def slow(): time.sleep(0.004)
def nap(): time.sleep(0.002)
def run(function):
    start = time.perf_counter()
    function()
    timed[function.__name__] = timed.get(function.__name__, 0) + time.perf_counter() - start
for _ in range(500):
    run(quick), run(slow)
    thread = threading.Thread(target=run, args=(nap,))
    thread.start(), thread.join()
for name in timed:
    print("timed", name, timed[name], file=sys.stderr)
"""
# Runs a script in new mount and cgroup namespaces, with no cgroups mounted.
CONTAINED = """
import ctypes, os, sys
assert ctypes.CDLL(None).unshare(0x20000 | 0x2000000) == 0
os.execvp("sh", ["sh", "-c", "umount /sys/fs/cgroup && " + sys.argv[1], "sh", *sys.argv[2:]])
"""
PRESENT_CPUS = len(glob.glob("/sys/devices/system/cpu/cpu[0-9]*"))
PR_CAPBSET_DROP = 24
CAP_SYS_PTRACE, CAP_SYS_ADMIN, CAP_SYS_RESOURCE, CAP_PERFMON, CAP_BPF = 19, 21, 24, 38, 39

AWAITED_JOB = """
import asyncio, pace
async def view(route): await asyncio.get_running_loop().run_in_executor(None, pace.burn, 1)
pace.ready()
asyncio.run(view("/a"))
"""
SWAP = "/dev/nvme0n1"
SWAPS_OUT = """
import ctypes, sys
def page_out(start, end):
    ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), 21)
kept = [b"x" * 60000 + b"%d" % n for n in range(400)]
for address in list(map(id, kept[40:-40])):
    page_out(address & ~16383, address + 60000)
print("ready", flush=True)
sys.stdin.readline()
for line in open("/proc/self/maps").readlines():
    if line.split()[1] == "rw-p":
        start, end = (int(address, 16) for address in line.split()[0].split("-"))
        page_out(start, end)
print(flush=True)
sys.stdin.readline()
"""
STARTS_CHILD = """
import pace, subprocess
def start(): subprocess.run(["sh", "-c", "/guest/bin/awk 'BEGIN { while (i++ < 300000); }'; :"])
pace.ready()
start()
"""


def samples(folded, pattern=""):
    return sum(int(line.split()[-1]) for line in folded.splitlines() if re.search(pattern, line))


def granting(*capabilities):
    """Gives options for a process that has only these, CAP_SYS_PTRACE and little locked memory."""
    def prepare():
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (65536, 65536))
        for capability in set(range(64)) - {CAP_SYS_PTRACE, *capabilities}:
            ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, capability, 0, 0, 0)
    return {"preexec_fn": prepare}


def allow_cores():
    resource.setrlimit(resource.RLIMIT_CORE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))


def write(path, text):
    with open(path, "w") as file:
        file.write(text)


def start_with_pid(pid, number):
    """Starts a Python that works in `inner_NUMBER` from now on."""
    said, saying = os.pipe()
    if not reuse.fork_as(pid):
        os.dup2(saying, 1)
        os.execv(sys.executable, ("python3", "-Suc", "print()" + reuse.LIFE.format(number, 600)))
    os.close(saying)
    with open(said) as lines:
        lines.readline()
    return pid


def count_timer_hangs():
    with open("/proc/timer_list") as timers:
        return sum(map(int, re.findall(r"nr_hangs\s*: (\d+)", timers.read())))


def status_kib(pid, field):
    with open(f"/proc/{pid}/status") as status:
        return int(re.search(rf"{field}:\s*(\d+)", status.read())[1])


def time_work(target):
    """Of fixed_work.py: its clock time and its CPU time."""
    print(file=target.stdin, flush=True)
    return tuple(map(float, target.stdout.readline().split()))


def remove_cgroups(*folders):
    """Their last processes may still be ending."""
    for folder in folders:
        while subprocess.call(("rmdir", folder), stderr=subprocess.DEVNULL):
            time.sleep(0.1)


def release(target):
    print(file=target.stdin, flush=True)


def end_child(pid):
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)


def wait_for_cpu(pid, seconds):
    clock = ~pid << 3 | 2  # what clock_getcpuclockid gives
    end = time.clock_gettime(clock) + seconds
    while time.clock_gettime(clock) < end:
        time.sleep(0.05)


def set_online(cpu, is_online):
    write(f"/sys/devices/system/cpu/cpu{cpu}/online", str(int(is_online)))


def count_timer_interrupts():
    """By CPU, on x86-64."""
    with open("/proc/interrupts") as table:
        return list(map(int, re.findall(r"\d+", re.search(r"LOC:.*", table.read())[0])))


def obey(target, command, answers=None):
    """Of lives.py. Gives what it said."""
    print(command, file=target.stdin, flush=True)
    said = ""
    for line in answers or target.stdout:
        said += line
        if line.startswith("done "):
            return said
    raise EOFError(said)


class Guest(unittest.TestCase):
    """What the checks share."""

    def start(self, argv, until, **options):
        """Gives a process that has said `until`. What it has said is in `said`."""
        process = subprocess.Popen(argv, stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True, **options)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        process.said = ""
        for line in process.stderr if "pybpf" in argv else process.stdout:
            process.said += line
            if until in line:
                return process
        self.fail(process.said + process.stderr.read())

    def target(self, *argv, python=sys.executable, **options):
        return self.start((python, *argv), "ready", **options)

    def spinner(self):
        target = self.target("busy.py", "600")
        print(file=target.stdin, flush=True)
        return target

    def pybpf(self, *arguments, **options):
        return self.start(("pybpf", *arguments), "ampling ", **options)

    def output(self, pybpf):
        pybpf.stdin.close()
        out = pybpf.stdout.read()
        pybpf.said += pybpf.stderr.read()
        self.assertEqual(pybpf.wait(), 0, pybpf.said)
        return out

    def finish(self, pybpf, sampler="bpf"):
        out = self.output(pybpf)
        used, kept, lost = SUMMARY.search(pybpf.said).groups()
        self.assertEqual(used, sampler, pybpf.said)
        self.assertLess(int(lost), int(kept), pybpf.said)
        return out

    def attach(self, target, *flags, seconds="2", **options):
        return self.pybpf(*RECORD, "-p", str(target.pid), "-d", seconds, *flags, **options)

    def dump(self, *arguments):
        out = subprocess.check_output(("pybpf", "dump", "--json", *arguments))
        return {thread["thread_name"]: thread for thread in json.loads(out)}

    def on_each_python(self, check):
        for python in PYTHONS:
            with self.subTest(python):
                check(python)
            self.doCleanups()

    def check_truth(self, python):
        target = self.target("families.py", "4", python=python)
        pybpf = self.pybpf(*RECORD, "-p", str(target.pid), "-r", "500")
        possible = set(target.communicate("\n")[0].splitlines())
        folded = self.finish(pybpf)
        for line in folded.splitlines():
            if not re.match(FRAMELESS, line):
                self.assertTrue(re.sub(r"(:\d+)?\) \d+$", "", line) in possible, line)
        self.assertLess(samples(folded, r"^\[native"), samples(folded) / 100, folded)
        for family in FAMILIES[:6] if python.endswith("2.7") else FAMILIES:
            self.assertRegex(folded, rf"\({family}_[ab]\.py:")
        self.assertGreater(samples(folded, "^work "), 100)
        self.assertGreater(samples(folded, "^<module> "), 100)

    def check_tasks(self):
        target = self.target("busy_loop.py", "100")
        tasks = self.dump("--tasks", "-p", str(target.pid))["MainThread"]["tasks"]
        self.assertGreaterEqual(len(tasks), 97)
        for task in (task for task in tasks if not task["running"]):
            chain = " ".join(frame["name"] for frame in task["frames"])
            self.assertRegex(chain, r"^([abc])4 (\1)3 (\1)2 (\1)1 work$")
            self.assertEqual(task["awaits"]["kind"], "turn")

    def check_workers(self, scenario):
        target = self.target("pooled.py", scenario, "/guest/pool.so")
        pybpf = self.pybpf(*RECORD, "-v", "-r", "500", "-p", str(target.pid))
        print(file=target.stdin, flush=True)
        next(line for line in pybpf.stderr if "whose callers are sought" in line)
        target.stdin.close()
        target.wait()
        folded = self.finish(pybpf)
        below = samples(folded, r";first \([^;]*;\[workers: pool.so\]")
        self.assertGreater(below, 20, folded)
        self.assertEqual(below, samples(folded, r"\[workers: pool.so\]"), folded)

    def throttle(self, target, root, quota):
        """Runs quota.py below a cgroup with that many ms in each 100. Gives the seconds lost."""
        is_unified = os.path.exists(f"{root}/cgroup.controllers")
        os.makedirs(f"{root}/limited/inner")
        write(f"{root}/limited/" + ("cpu.max" if is_unified else "cpu.cfs_quota_us"), f"{quota}000")
        if is_unified:
            write(f"{root}/limited/cgroup.subtree_control", "+cpu")
        write(f"{root}/limited/inner/cgroup.procs", str(target.pid))
        target.communicate("\n")
        with open(f"{root}/limited/cpu.stat") as stat:
            counts = {key: int(count) for key, count in map(str.split, stat)}
        remove_cgroups(f"{root}/limited/inner", f"{root}/limited")
        return counts["throttled_usec"] / 1e6 if is_unified else counts["throttled_time"] / 1e9


class OneCpu(Guest):
    def test_a_first_load_passes_the_verifier(self):
        # Tests run by name. This one shows the end of the verifier's log.
        pid = str(self.target("busy.py", "0").pid)
        labels = ("--endpoints", "--tests", "--tasks", "--label-from", "a=b.c:d[e][0]")
        dear = ("--native", "--kernel", "--split-io", "-s", *labels)
        store = ("record", "--store", "/tmp/verified", "--stall", "50ms")
        last = ("watch", "--last", "5s", "-o", "/tmp/last", "--native", "--endpoints")
        for mode in (RECORD, (*store, *dear), ("gil",), ("watch",), last):
            with self.subTest(mode):
                argv = ("pybpf", *mode, "-v", "--sampler", "bpf", "-d", "0.1", "-p", pid)
                run = subprocess.run(argv, capture_output=True, text=True)
                self.assertIn("sampler bpf", run.stderr[-6000:])

    def test_no_stack_is_torn(self):
        self.on_each_python(self.check_truth)

    def test_labels_are_those_of_the_request(self):
        target = self.target("labelled.py", "busy", "1")
        pybpf = self.pybpf(*RECORD, "-p", str(target.pid), "-r", "500",
                           "--label-from", "a=handle:request.other.late.args[0]",
                           "--label-from", "b=handle:args[list][1][0]")
        target.communicate("\n")
        folded = self.finish(pybpf)
        right = sum(samples(folded, rf"^a=argument-{n};b={-2**40 - n};.*;view_{n} ")
                    for n in range(3))
        self.assertGreater(right, 50, folded)
        self.assertEqual(right, samples(folded, ";view_"), folded)

    def test_a_worker_thread_has_the_label_of_the_task_that_awaits_it(self):
        target = self.target("-c", AWAITED_JOB)
        pybpf = self.pybpf(*RECORD, "-p", str(target.pid), "--endpoints",
                           "--label-from", "endpoint=view:route")
        target.communicate("\n")
        folded = self.finish(pybpf)
        self.assertGreater(samples(folded, r"^endpoint=/a;.*;burn "), 50, folded)

    def test_a_sample_has_the_label_of_the_running_task(self):
        target = self.target("stepping.py", "stock", "1.5", "4")
        pybpf = self.pybpf(*RECORD, "-p", str(target.pid), "-r", "500", "--tasks")
        target.communicate("\n")
        folded = self.finish(pybpf)
        right = samples(folded, r"^task=(name of )?(\w+_[ab])\b[^;]*;(.*;)?\2 .*;spin ")
        self.assertGreater(right, 50, folded)
        self.assertEqual(right, samples(folded, r"(^|;)(job|plain)_[ab] .*;spin "), folded)
        self.assertEqual(0, samples(folded, r"^task=.*;callback "), folded)

    def death_of(self, arguments, cause, python=sys.executable, **options):
        """Has `cause` end victim.py. Gives the death, with a text for each of its threads."""
        target = self.target("victim.py", *arguments, python=python, **options)
        watch = ("pybpf", "watch", "--sampler", "bpf", "--json", "-p", str(target.pid))
        pybpf = self.start(watch, "watching for")
        cause(target)
        death, = map(json.loads, self.output(pybpf).splitlines())
        return death, [f"{'*' * thread['culprit']}{thread['name']}: {thread['stack'][-1]}"
                       for thread in death["threads"]]

    def check_kill(self, python):
        death, threads = self.death_of(["wait"], subprocess.Popen.terminate, python)
        self.assertEqual((death["signal"], death["exit_code"], death["oom"], death["sender"]),
                         ("SIGTERM", None, False, {"pid": os.getpid(), "comm": "python3"}))
        self.assertRegex("\n".join(threads), r"^MainThread: await_line .*\ndozer: doze .*$")

    def test_a_death_by_a_signal_has_its_sender_and_stacks(self):
        self.on_each_python(self.check_kill)

    def test_a_death_by_a_fault_has_its_culprit(self):
        for way in ("fault", "fault_with_handler"):
            death, threads = self.death_of([way], release)
            self.assertEqual((death["signal"], death["sender"]), ("SIGSEGV", None))
            self.assertRegex("\n".join(threads),
                             r"^\*crasher: string_at .*\nMainThread: fault .*\ndozer: doze .*$")

    def test_a_death_after_a_handled_signal_has_its_stack(self):
        death, threads = self.death_of(["leave_on_signal", "1"],
                                       lambda target: target.send_signal(signal.SIGABRT))
        self.assertEqual((death["signal"], death["exit_code"], death["sender"]["pid"]),
                         ("SIGABRT", 1, os.getpid()))
        self.assertRegex(threads[0], r"^\*MainThread: await_line ")

    def test_a_death_by_an_exit_has_the_other_threads(self):
        death, threads = self.death_of(["quit_at_once"], release)
        self.assertEqual((death["signal"], death["exit_code"]), (None, 7))
        self.assertRegex(threads[-1], r"^dozer: doze ")

    def test_a_death_by_the_oom_killer_is_called_that(self):
        write("/sys/fs/cgroup/cgroup.subtree_control", "+memory")
        self.addCleanup(write, "/sys/fs/cgroup/cgroup.subtree_control", "-memory")
        os.mkdir("/sys/fs/cgroup/tight")
        self.addCleanup(os.rmdir, "/sys/fs/cgroup/tight")
        write("/sys/fs/cgroup/tight/memory.max", "32M")
        death, threads = self.death_of(
            ["hoard"], release, preexec_fn=lambda: write("/sys/fs/cgroup/tight/cgroup.procs", "0"))
        self.assertEqual((death["signal"], death["oom"], death["sender"]), ("SIGKILL", True, None))
        self.assertAlmostEqual(death["rss"] / 2**20, 36, delta=10)
        self.assertRegex("\n".join(threads), r"^\*MainThread: hoard .*\ndozer: doze .*$")

    def test_swapped_pages_stay_in_swap(self):
        if not os.path.exists(SWAP):
            self.skipTest("this kernel has no driver for the disk")
        subprocess.run(("mkswap", SWAP), check=True, capture_output=True)
        subprocess.run(("swapon", SWAP), check=True)
        self.addCleanup(subprocess.run, ("swapoff", SWAP))
        target = self.target("-c", SWAPS_OUT)
        pid = ("-p", str(target.pid))

        def brought_back(*command):
            before = status_kib(target.pid, "VmSwap")
            self.assertGreater(before, 16384)
            run = subprocess.run(("pybpf", *command), capture_output=True, text=True, check=True)
            kib = before - status_kib(target.pid, "VmSwap")
            print(f"{command[0]} brought back {kib} KiB of {before}", flush=True)
            return kib, run.stdout + run.stderr

        kib, said = brought_back("heap", *pid)
        self.assertEqual(kib, 0)
        self.assertRegex(said, "swap")
        # Now the interpreter goes too, and stacks cannot be read without a little of it.
        print(file=target.stdin, flush=True)
        target.stdout.readline()
        for command in (("heap", *pid), ("ps",), ("dump", "-ll", "--tasks", *pid),
                        (*RECORD, "--idle", "--native", "-d", "0.3", *pid),
                        ("top", "--batch", "1", *pid), ("gil", "-d", "0.3", *pid),
                        ("watch", "-d", "0.3", *pid)):
            with self.subTest(command):
                kib, said = brought_back(*command)
                self.assertLess(kib, 512)
                if command[0] == "heap":
                    self.assertRegex(said, "swap")

    def test_a_stall_has_its_cause_and_stack(self):
        target = self.target("stalls.py", "asyncio", "block", "compute",
                             env=dict(os.environ, LENGTH="1.5"))
        watch = ("pybpf", "watch", "--sampler", "bpf", "--json", "--stall", "1s")
        pybpf = self.start((*watch, "-p", str(target.pid)), "watching for")
        target.communicate("\n")
        stalls = [stall for stall in map(json.loads, self.output(pybpf).splitlines())
                  if not stall["ongoing"]]
        self.assertEqual([stall["task"] for stall in stalls], ["doing-block", "doing-compute"])
        for stall, cause, leaf in zip(stalls, ("blocking", "computing"), ("block", "spin")):
            self.assertEqual(stall["cause"], cause, stall)
            self.assertRegex(stall["stack"][-1], rf"^{leaf} ")
            self.assertAlmostEqual(stall["seconds"], 1.5, delta=0.3)

    def test_child_programs_go_below_the_line_that_started_them(self):
        target = self.target("-c", STARTS_CHILD)
        pybpf = self.pybpf(*RECORD, "-s", "-p", str(target.pid))
        target.communicate("\n")
        folded = self.finish(pybpf)
        self.assertGreater(samples(folded, r";start \(.*;\[child: awk\]"), 10, folded)

    def test_native_workers_go_below_their_caller(self):
        self.check_workers("waiting")

    def test_a_process_that_is_being_torn_down_is_not_read(self):
        script = ("import os\n"
                  "for _ in range(100):\n"
                  "    os.fork() or os._exit(0)\n"
                  "    os.wait()")
        pybpf = self.pybpf(*RECORD, "-s", "--kernel", "-r", "2000", "--", "python3", "-c", script)
        folded = self.finish(pybpf)
        self.assertGreater(samples(folded, ";copy_process "), 0)
        self.assertEqual(samples(folded, ";exit_mmap "), 0)

    def check_lookalikes(self, python):
        target = self.target("lookalikes.py", "in_one_process", python=python)
        pybpf = self.pybpf(*RECORD, "-p", str(target.pid), "-r", "1000")
        target.communicate("\n")
        pairs = set(re.findall(r"caller_(\d) [^;]*;made_(\d)", self.finish(pybpf)))
        self.assertEqual(pairs, {(kind, kind) for kind in "0123456"})

    def test_reused_addresses_take_no_other_functions_name(self):
        self.on_each_python(self.check_lookalikes)

    def test_a_process_that_changes_its_cgroup_changes_its_label(self):
        os.mkdir("/sys/fs/cgroup/job.service")
        target = self.target("busy.py", "0.5")
        pybpf = self.pybpf("record", "-o", "/tmp/moved.pb.gz", "-p", str(target.pid))
        with open("/sys/fs/cgroup/job.service/cgroup.procs", "w") as members:
            members.write(str(target.pid))
        target.communicate("\n")
        self.finish(pybpf)
        folded = subprocess.check_output(("pybpf", "report", "/tmp/moved.pb.gz", "--group-by",
                                          "service", "-f", "raw", "-o", "-"), text=True)
        self.assertGreater(samples(folded, "^service=job.service;.*burn"), 10)

    def test_idle_threads_are_counted_by_what_they_wait_for(self):
        folded = self.finish(self.attach(self.target("waiters.py", "mixed"), "--idle", "--states"))
        waits = dict(sleeps="sleep", locks="lock", reads="io: read", alternates="gil wait")
        for function, wait in waits.items():
            self.assertRegex(folded, rf";{function} \(waiters.py:.*\[{wait}\]")
        for function in ("sleeps", "spins"):
            self.assertAlmostEqual(samples(folded, f";{function} "), 200, delta=50, msg=folded)

    def check_native(self, **options):
        flags = ("--native", "--keep-cpython-evals", "--kernel")
        target = self.target("-uc", IN_AND_OUT_OF_KERNEL)
        folded = self.finish(self.attach(target, *flags, **options))
        self.assertGreater(samples(folded, r";work .*\(lib(c|pthread).*;vfs_read "), 20, folded)
        whole = samples(folded, r"^(?!\[).*__libc_start_main.*;Py_RunMain .*;<module> .*;work ")
        self.assertGreater(whole, 0.9 * samples(folded), folded[:3000])

    def test_native_frames_reach_the_start_of_the_program(self):
        self.check_native()

    def check_gil(self, python=sys.executable, **options):
        pid = str(self.target("waiters.py", "mixed", python=python).pid)
        pybpf = self.pybpf("gil", "--json", "-p", pid, "-d", "2", "-r", "100", **options)
        report = json.loads(self.output(pybpf))
        self.assertEqual(report["sampler"], "bpf", pybpf.said)
        threads = {thread["name"]: thread for thread in report["threads"]}
        self.assertGreater(threads["spins"]["held_s"], 0.5)
        self.assertGreater(threads["alternates"]["waits"], 5)
        self.assertEqual(threads["sleeps"]["waits"], 0)
        self.assertEqual(threads["locks"]["waits"], 0)

    def test_gil_waits_are_timed(self):
        self.on_each_python(self.check_gil)

    def test_registers_are_found_without_the_helper(self):
        self.check_native(env=OLD_REGISTERS)
        self.doCleanups()
        self.check_gil(env=OLD_REGISTERS)

    def test_all_finds_a_process_that_starts_later(self):
        later = 'exec 3<&0; (read go <&3; python3 busy.py 1 >&2; kill -INT $$) & exec "$@"'
        command = (*IN_PID_NAMESPACE, "sh", "-c", later, "sh", "pybpf", *RECORD, "--all")
        folded = self.finish(self.start(command, "ampling "))
        self.assertGreater(samples(folded, ";work .busy.py:"), 50)

    def test_idle_time_is_sampled_inside_a_pid_namespace(self):
        command = (*IN_PID_NAMESPACE, "pybpf", *RECORD, "--idle", "--", "python3", "busy.py", "1")
        folded = self.finish(self.start(command, "ampling "))
        self.assertGreater(samples(folded, ";work .busy.py:"), 50)

    def check_dump(self, threads, pid):
        self.assertEqual(threads["MainThread"]["os_thread_id"], pid)
        self.assertEqual(len({thread["os_thread_id"] for thread in threads.values()}), 6)
        for name in ("sleeps", "locks", "reads", "spins"):
            self.assertEqual(threads[name]["frames"][0]["name"], name)
            self.assertIsNone(threads[name]["caveat"])

    def test_dump_gives_each_thread_its_own_stack(self):
        pid = self.target("waiters.py", "mixed").pid
        for flags in (("--locals", "--sampler", "bpf"), ("--blocking",)):
            threads = self.dump("-p", str(pid), *flags)
            self.check_dump(threads, pid)
            self.assertIn("pipe", threads["reads"]["wait"]["object"])

    def test_waits_have_their_lengths_and_causes(self):
        target = self.target("awaiting.py")
        known = dict(re.findall(r"(\w+)=([\d.]+)", target.said))
        time.sleep(3)
        least = time.monotonic() - float(known["slept_at"])
        threads = self.dump("-p", str(target.pid))
        most = time.monotonic() - float(known["slept_at"])
        waits = {name: thread["wait"] for name, thread in threads.items()}
        self.assertTrue(least - 0.05 < waits["MainThread"]["seconds"] < most, (least, most, waits))
        for name in ("poll", "ppoll", "select", "epoll"):
            self.assertIn("unix @awaiting", waits[name]["descriptors"][0]["object"])
        self.assertEqual(waits["read"]["descriptors"][0]["peers"][0]["pid"], int(known["writer"]))
        own = waits["own"]["descriptors"][0]
        self.assertEqual((own["peer_count"], own["peers"][0]["pid"]), (1, target.pid))
        self.assertEqual(waits["wait4"]["children"][0]["pid"], int(known["silent"]))
        dead = self.dump("-s", "-p", str(target.pid))["MainThread"]["dead_children"]
        self.assertEqual([(child["exit_status"], child["signal"]) for child in dead],
                         [(3, None), (None, "SIGKILL")])
        for child in ("writer", "reader", "silent"):
            os.kill(int(known[child]), signal.SIGKILL)

    def test_a_freezer_of_version_1_is_named(self):
        subprocess.run(["mount", "-t", "tmpfs", "none", "/sys/fs/cgroup"], check=True)
        self.addCleanup(subprocess.run, ["umount", "-l", "/sys/fs/cgroup"], check=True)
        freezer = "/sys/fs/cgroup/freezer"
        os.mkdir(freezer)
        subprocess.run(["mount", "-t", "cgroup", "-o", "freezer", "none", freezer], check=True)
        os.mkdir(f"{freezer}/cold")
        target = self.spinner()
        write(f"{freezer}/cold/cgroup.procs", str(target.pid))
        write(f"{freezer}/cold/freezer.state", "FROZEN")
        self.addCleanup(write, f"{freezer}/cold/freezer.state", "THAWED")
        time.sleep(0.5)
        (thread,) = self.dump("-p", str(target.pid)).values()
        self.assertEqual(thread["stopped_by"], "freezer")

    def test_tasks_are_dumped(self):
        self.check_tasks()

    def test_cores_are_read(self):
        target = self.target("waiters.py", "mixed", preexec_fn=allow_cores)
        target.send_signal(signal.SIGABRT)
        target.wait()
        self.addCleanup(os.remove, "core")
        self.check_dump(self.dump("--core", "core"), target.pid)

    def test_polling_takes_over_without_btf(self):
        subprocess.run(["mount", "-t", "tmpfs", "none", "/sys/kernel/btf"], check=True)
        self.addCleanup(subprocess.run, ["umount", "/sys/kernel/btf"], check=True)
        pybpf = self.attach(self.spinner(), seconds="0.5")
        self.assertIn(";work (busy.py:", self.finish(pybpf, "poll"))
        self.assertRegex(pybpf.said, "no BTF.*polling instead")

    def test_what_debians_kernel_asks_beyond_the_least_capabilities_is_named(self):
        target = self.spinner()
        enough = (CAP_BPF, CAP_PERFMON, CAP_SYS_RESOURCE, CAP_SYS_ADMIN)
        for count, lacking, sampler in (
            (2, "CAP_SYS_RESOURCE" if KERNEL < (5, 11) else "CAP_SYS_ADMIN", "poll"),
            (3, "CAP_SYS_ADMIN", "poll"),
            (4, "", "bpf"),
        ):
            pybpf = self.attach(target, seconds="0.3", **granting(*enough[:count]))
            self.assertIn(";work (busy.py:", self.finish(pybpf, sampler))
            self.assertIn(lacking, pybpf.said)

    def test_dear_ticks_lower_the_rate_before_they_do_harm(self):
        target = self.target("fixed_work.py", "900")
        alone, _ = time_work(target)
        hangs_before = count_timer_hangs()
        pybpf = self.attach(target, "-r", "5000", seconds="600")
        _, used = time_work(target)
        pybpf.send_signal(signal.SIGINT)
        folded = self.finish(pybpf)
        hangs = count_timer_hangs() - hangs_before
        print(f"lost {1 - alone / used:.0%} of its time, {hangs} hangs", flush=True)
        self.assertIn("so the rate is lowered", pybpf.said)
        # Until the rate has been lowered, three timers in a row may be overdue by chance.
        self.assertLessEqual(hangs, 2)
        self.assertLess(1 - alone / used, 1 / 3)
        lost = int(SUMMARY.search(pybpf.said)[3])
        self.assertAlmostEqual((samples(folded, ";work ") + lost) / 5000 / used, 1, delta=0.03)
        self.assertLess(lost, 0.1 * 5000 * used, pybpf.said)

    def test_short_waits_and_brief_threads_get_their_own_time(self):
        pybpf = self.pybpf(*RECORD, "--idle", "-r", "200", "--", "python3", "-Sc", SHORT_WAITS)
        folded = self.finish(pybpf)
        for name, seconds in re.findall(r"timed (\w+) (\S+)", pybpf.said):
            due = float(seconds) * 200
            error = 0.1 * due + 4 * due**0.5
            self.assertAlmostEqual(samples(folded, f";{name} "), due, delta=error)
        self.assertIn("timed nap", pybpf.said)

    def test_a_memory_cgroup_too_small_for_the_ring_is_named(self):
        write("/sys/fs/cgroup/cgroup.subtree_control", "+memory")
        os.mkdir("/sys/fs/cgroup/small")
        write("/sys/fs/cgroup/small/memory.max", "48M")
        inside = {"preexec_fn": lambda: write("/sys/fs/cgroup/small/cgroup.procs", "0")}
        target = self.target("busy.py", "0", **inside)
        pybpf = self.attach(target, "--native", "-r", "50000", seconds="0.01", **inside)
        self.output(pybpf)
        self.assertIsNone(target.poll())
        if KERNEL >= (5, 11):  # before that, maps are not charged to it
            self.assertRegex(pybpf.said, "Cannot allocate memory.*memory.max.*polling instead")

    def check_scope(self, cgroup, seen_as, *prefix):
        os.mkdir(cgroup)
        inside = {"preexec_fn": lambda: write(f"{cgroup}/cgroup.procs", "0")}
        target = self.target("lives.py", **inside)
        pybpf = self.start((*prefix, "pybpf", *RECORD, "-v", "-r", "300", "-p", str(target.pid)),
                           "ampling ", **inside)
        due = 300 * float(re.search(r"took (\S+)", obey(target, "brief threads 0.1"))[1])
        target.stdin.close()
        self.assertGreater(samples(self.finish(pybpf), ";brief "), due / 2, pybpf.said)
        self.assertIn(f"timers are shared by {seen_as}\n", pybpf.said)

    def test_shared_timers_find_the_cgroup_in_any_hierarchy(self):
        # Until some controller is enabled, new cgroups lack that of perf events too.
        write("/sys/fs/cgroup/cgroup.subtree_control", "+memory")
        self.check_scope("/sys/fs/cgroup/plain", "/sys/fs/cgroup/plain/")
        self.check_scope("/sys/fs/cgroup/contained", "/sys/fs/cgroup/", "python3", "-c", CONTAINED,
                         'mount -t cgroup2 none /sys/fs/cgroup && exec "$@"')
        self.check_scope("/sys/fs/cgroup/unmounted", "every process", "python3", "-c", CONTAINED,
                         'exec "$@"')
        os.mkdir("/tmp/perf")
        subprocess.run("mount -t cgroup -o perf_event none /tmp/perf".split(), check=True)
        self.check_scope("/tmp/perf/job", "/tmp/perf/job/")

    def test_throttled_time_is_that_of_cpu_stat(self):
        ways = ("alone", "queued", "woken")
        first, second = ([self.target("quota.py", how, "2.5") for how in ways] for _ in range(2))
        crowded = self.target("quota.py", "queued", "0.3")
        pids = (f"--pid={target.pid}" for target in (*first, *second, crowded))
        pybpf = self.pybpf(*RECORD, "--states", "--threads", *pids)
        os.mkdir("/tmp/cpu")
        subprocess.run(("mount", "-t", "cgroup", "-o", "cpu", "none", "/tmp/cpu"), check=True)
        due = {target: self.throttle(target, "/tmp/cpu", 20) for target in first}
        # The controller is in one version at a time, and takes a moment to come back.
        time.sleep(1)
        subprocess.run(("umount", "/tmp/cpu"), check=True)
        while subprocess.call(("grep", "-qw", "cpu", "/sys/fs/cgroup/cgroup.controllers")):
            time.sleep(0.1)
        write("/sys/fs/cgroup/cgroup.subtree_control", "+cpu")
        self.addCleanup(write, "/sys/fs/cgroup/cgroup.subtree_control", "-cpu")
        due.update({target: self.throttle(target, "/sys/fs/cgroup", 20) for target in second})
        due[crowded] = self.throttle(crowded, "/sys/fs/cgroup", 1000)
        folded = self.finish(pybpf)
        for target, seconds in due.items():
            shown = samples(folded, rf"thread \({target.pid}\).*;\[runnable\];\[throttled\] ") / 100
            print(f"{target.args[2]}: {shown} s of {seconds:.3f} s", flush=True)
            with self.subTest(target.args):
                self.assertAlmostEqual(shown, seconds, delta=0.1 * seconds, msg=folded)
                self.assertEqual(seconds > 1, target is not crowded)
        self.assertGreater(samples(folded, rf"thread \({crowded.pid}\).*;\[runnable\] "), 0)
        self.assertIn("cgroup /limited was throttled", pybpf.said)

    def test_waits_for_io_are_split(self):
        subprocess.run(("ip", "link", "set", "lo", "up"), check=True)
        os.mkdir("/tmp/peers")
        target = self.target("peers.py", "late", "/tmp/peers")
        pybpf = self.pybpf(*RECORD, "--split-io", "-p", str(target.pid))
        target.communicate("\n")
        folded = self.finish(pybpf)
        for function, frame in re.findall(r"(\w+)=(.*)", target.said):
            # These have names only if their one wait was copied, which is left to chance.
            if function == "asks_locally" or (function == "writes_file" and KERNEL < (5, 14)):
                continue
            end = "tmp/peers/a" if function == "writes_file" else r"\]"
            self.assertRegex(folded, rf";{function} .*;\[io: {re.escape(frame)}{end}")


class SeveralCpus(Guest):
    """These run by the host's clock, so they may count on CPU time only, and loosely."""

    def test_tasks_are_dumped_from_another_cpu(self):
        self.check_tasks()

    def test_no_stack_is_torn(self):
        self.on_each_python(self.check_truth)

    def test_native_workers_go_below_a_caller_that_runs(self):
        self.check_workers("alongside")

    def test_a_new_program_is_sampled_before_its_first_switch(self):
        # Nothing may take the program's CPU from it.
        write("/proc/sys/kernel/sched_rt_runtime_us", "-1")
        alone = ("python3", "-Sc", EXEC_ALONE, "-Sc", NEW_PROGRAM)
        for _ in range(2):
            command = ("taskset", "-c", "0", "pybpf", *RECORD, "-r", "200", "--", *alone)
            folded = self.finish(self.start(command, "ampling "))
            self.assertGreater(samples(folded, ";spin "), 10, folded)

    def test_each_owner_of_a_pid_has_only_its_own_samples(self):
        parent = self.target("reuse.py", "100")
        pybpf = self.pybpf("record", "-f", "perf-script", "-o", "-", "-s", "-r", "300",
                           "-p", str(parent.pid))
        said = parent.communicate("\n")[0]
        lives = [tuple(map(float, line.split())) for line in said.splitlines()]
        self.assertEqual(len(lives), 100)
        seen, last_owner, last_moment = set(), None, 0
        for sample in self.finish(pybpf).split("\n\n"):
            owners = set(map(int, re.findall(r"(?:inner|outer)_(\d+)", sample)))
            self.assertLessEqual(len(owners), 1, sample)
            for owner in owners:
                born, died = lives[owner]
                moment = float(re.search(r" (\d+\.\d+):", sample)[1])
                # A sample that counts for several ticks is repeated, a period apart.
                is_repeat = owner == last_owner and abs(moment - last_moment - 1 / 300) < 2e-6
                self.assertTrue(is_repeat or born <= moment <= died, (born, died, sample))
                last_owner, last_moment = owner, moment
            seen |= owners
        self.assertGreater(len(seen), 30)

    def check_stranger(self, sampler, *flags):
        # A second target, which keeps the recording going.
        witness = self.target("busy.py", "0")
        pid = start_with_pid(reuse.PID, 1)
        self.addCleanup(end_child, pid)
        pybpf = self.attach(witness, "-p", str(pid), *flags, seconds="600")
        wait_for_cpu(pid, 0.5)
        pybpf.send_signal(signal.SIGSTOP)
        os.waitpid(pybpf.pid, os.WUNTRACED)
        end_child(pid)
        start_with_pid(pid, 2)
        pybpf.send_signal(signal.SIGCONT)
        wait_for_cpu(pid, 0.5)
        pybpf.send_signal(signal.SIGINT)
        folded = self.output(pybpf)
        self.assertIn(f"sampler {sampler},", pybpf.said)
        self.assertIn(";inner_1 ", folded)
        self.assertNotIn("_2 ", folded)

    def test_a_stranger_that_gets_a_targets_pid_is_not_sampled(self):
        for sampler, *flags in (("bpf",), ("bpf", "--idle"), ("poll", "--sampler", "poll"),
                                ("ptrace", "--blocking")):
            with self.subTest(flags):
                self.check_stranger(sampler, *flags)
            self.doCleanups()


class ManyCpus(Guest):
    """They run by the host's clock. Each starts with two CPUs online."""

    def setUp(self):
        for cpu in range(2, PRESENT_CPUS):
            set_online(cpu, False)

    def check_hotplug(self, target, pybpf, how, answers=None):
        def work_on_last_cpu(name):
            set_online(PRESENT_CPUS - 1, True)
            obey(target, f"pin {PRESENT_CPUS - 1}", answers)
            said = obey(target, f"{name} {how}", answers)
            set_online(PRESENT_CPUS - 1, False)
            return 100 * float(re.search(r"took (\S+)", said)[1])

        obey(target, f"before {how}", answers)
        due = {name: work_on_last_cpu(name) for name in ("plugged", "replugged")}
        if not answers:
            target.stdin.close()
        folded = self.finish(pybpf)
        print(how, {name: f"{samples(folded, f';{name} ')} of {due[name]:.0f}" for name in due})
        for name in due:
            self.assertGreater(samples(folded, f";{name} "), due[name] / 2, pybpf.said)
            self.assertLess(samples(folded, f";{name} "), due[name] * 2, pybpf.said)

    def test_tasks_are_dumped_from_another_cpu(self):
        self.check_tasks()

    def test_a_cpu_that_comes_online_is_followed(self):
        for how in ("steady 1", "threads 0.2"):
            with self.subTest(how):
                target = self.target("lives.py")
                self.check_hotplug(target, self.attach(target, seconds="600"), how)

    def test_a_cpu_that_comes_online_is_followed_under_all(self):
        beside = 'exec 3<&0; (python3 lives.py <&3 >&2; kill -INT $$) & exec "$@"'
        command = (*IN_PID_NAMESPACE, "sh", "-c", beside, "sh", "pybpf", *RECORD, "--all")
        pybpf = self.start(command, "ampling ")
        self.check_hotplug(pybpf, pybpf, "steady 1", pybpf.stderr)

    def test_libraries_are_followed_on_a_cpu_that_comes_online(self):
        target = self.target("lives.py")
        pybpf = self.attach(target, "--native", "--keep-cpython-evals", seconds="600")
        set_online(PRESENT_CPUS - 1, True)
        deadline = time.monotonic() + 60
        rings = 0
        while rings != 3 and time.monotonic() < deadline:
            obey(target, "work steady 0.2")
            with open(f"/proc/{pybpf.pid}/maps") as maps:
                rings = maps.read().count("[perf_event]")
        self.assertEqual(rings, 3)
        obey(target, "after steady 0.5")
        target.stdin.close()
        self.assertRegex(self.finish(pybpf), r"__libc_start_main.*;after ")

    def test_other_cpus_take_no_interrupts_and_no_descriptors(self):
        for cpu in range(2, PRESENT_CPUS):
            set_online(cpu, True)
        few = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (82, 82))}
        target = self.target("lives.py")
        obey(target, "pin 1")
        pybpf = self.attach(target, "-r", "500", seconds="600", **few)
        before, began = count_timer_interrupts(), time.monotonic()
        obey(target, "work steady 2")
        rates = [(now - then) / (time.monotonic() - began)
                 for now, then in zip(count_timer_interrupts(), before)]
        self.assertLess(statistics.median(rates[2:]), 50, rates)
        pybpf.send_signal(signal.SIGINT)
        self.assertIn(";work ", self.output(pybpf))
        self.assertIn("sampler bpf", pybpf.said)
        print("work steady 600", file=target.stdin, flush=True)
        dump = ("pybpf", "dump", "--locals", "--sampler", "bpf", "-p", str(target.pid))
        self.assertIn(b"burn", subprocess.check_output(dump, **few))
        self.assertIn(b"its timers open", subprocess.check_output(("pybpf", "doctor"), **few))


class Lockdown(Guest):
    """It cannot be undone, so this comes last."""

    def test_lockdown_is_named_where_it_forbids_bpf(self):
        target = self.spinner()
        write("/sys/kernel/security/lockdown", "integrity")
        self.assertIn(";work (busy.py:", self.finish(self.attach(target, seconds="0.3")))
        write("/sys/kernel/security/lockdown", "confidentiality")
        for is_hidden in (False, True):
            if is_hidden:
                subprocess.run(["umount", "/sys/kernel/security"], check=True)
            pybpf = self.attach(target, seconds="0.3")
            self.assertIn(";work (busy.py:", self.finish(pybpf, "poll"))
            self.assertRegex(pybpf.said, "kernel lockdown forbids.*polling instead")
            self.assertIn(b"kernel lockdown forbids", subprocess.check_output(("pybpf", "doctor")))


if "PYBPF_GUEST" not in os.environ:
    sys.exit("this hides BTF from every process, so leave it to `make test-kernels`")
print("Linux", platform.release(), platform.machine(), f"with {resource.getpagesize()}-byte pages,",
      *platform.libc_ver(), "and Python", platform.python_version(), flush=True)
unittest.main(defaultTest=["OneCpu", "Lockdown"] if PRESENT_CPUS == 1 else
              ["SeveralCpus"] if PRESENT_CPUS <= 8 else ["ManyCpus"])
