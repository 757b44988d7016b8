"""Runs the package's schedules under real cron and systemd, and the DaemonSet's container.

It changes the whole system, so it runs only in the guest of `boot`.
"""

import glob
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import unittest

STORE = "/var/lib/pybpf"
LOCK = f"{STORE}/.pybpf-lock"
CRON = "/etc/cron.d/pybpf"
MAIL = "/tmp/mail"
PARANOID = "/proc/sys/kernel/perf_event_paranoid"
CONTAINER = "5a" * 32
SYSTEMD_RUN = ("systemd-run", "--quiet", "--collect", "--uid=nobody")
WORKER = ("/usr/bin/python3", "/guest/worker.py")
# The line of "Without a gap" in docs/fleet.md.
WITHOUT_END = ("-d 55", "--every 60s --stall 100ms")


def run(*command):
    done = subprocess.run(command, text=True, capture_output=True)
    if done.returncode:
        raise AssertionError(f"{command} gave {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def read(path):
    with open(path) as file:
        return file.read()


def write(path, text):
    with open(path, "w") as file:
        file.write(text)


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError(f"waited in vain; mail: {mail()}\n{run('journalctl', '-n', '20')}")
        time.sleep(1)


def wait_for_second(second):
    time.sleep((second - time.time()) % 60)


def mail():
    return read(MAIL) if os.path.exists(MAIL) else ""


def windows():
    return sorted(glob.glob(f"{STORE}/*.pb.gz"))


def is_recording():
    return os.path.exists(LOCK) and f":{os.stat(LOCK).st_ino} " in read("/proc/locks")


def unit(name):
    return run("systemctl", "show", "--value", "-p", name, "pybpf").strip()


def deaths():
    lines = run("pybpf", "report", "--incidents", "--json", STORE).splitlines()
    return [(one["pid"], one["signal"]) for one in map(json.loads, lines) if one["kind"] == "death"]


def burners(*keys):
    """The values of those labels in the samples of worker.py's burn()."""
    groups = [word for key in keys for word in ("--group-by", key)]
    stacks = run("pybpf", "report", STORE, *groups, "-f", "raw", "-o", "-").splitlines()
    return {" ".join(stack.split(";")[:len(keys)]) for stack in stacks if ";burn " in stack}


class Installed(unittest.TestCase):
    def setUp(self):
        run("dpkg", "--install", "/guest/pybpf.deb")
        self.addCleanup(shutil.rmtree, STORE, ignore_errors=True)
        self.addCleanup(wait_until, lambda: not is_recording())
        self.addCleanup(run, "dpkg", "--purge", "pybpf")

    def start_shop(self):
        """A service in a mount namespace of its own. Gives its standard input and output."""
        folder = self.enterContext(tempfile.TemporaryDirectory(dir="/run"))
        os.mkfifo(f"{folder}/in")
        os.mkfifo(f"{folder}/out")
        run(*SYSTEMD_RUN, "--unit=shop", "--setenv=OTEL_SERVICE_NAME=till", "-p", "PrivateTmp=yes",
            "-p", f"StandardInput=file:{folder}/in", "-p", f"StandardOutput=file:{folder}/out",
            *WORKER)
        return self.enterContext(open(f"{folder}/in", "w")), self.await_ready(open(f"{folder}/out"))

    def start_in_scope(self, name):
        worker = self.enterContext(subprocess.Popen(
            [*SYSTEMD_RUN, "--scope", f"--unit={name}", *WORKER],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        return worker.stdin, self.await_ready(worker.stdout)

    def await_ready(self, answers):
        self.assertEqual(self.enterContext(answers).readline(), "ready\n")
        return answers

    def burn(self, worker):
        commands, answers = worker
        print("burn 0.1", file=commands, flush=True)
        self.assertRegex(answers.readline(), "^done")

    def kill_shop(self):
        pid = int(run("systemctl", "show", "--value", "-p", "MainPID", "shop"))
        run("systemctl", "kill", "--signal=KILL", "shop")
        return pid, "SIGKILL"

    def assert_used_bpf(self):
        for window in windows():
            run("zgrep", "-aq", "pybpf.sampler=bpf", window)


class Cron(Installed):
    def setUp(self):
        super().setUp()
        write(MAIL, "")
        write("/usr/sbin/sendmail", f'#!/bin/sh\nletter=$(cat)\necho "$letter" >>{MAIL}\n')
        os.chmod("/usr/sbin/sendmail", 0o755)

    def switch_on(self, old="", new=""):
        write(CRON, read(CRON).replace("#* ", "* ").replace(old, new))

    def test_the_line_records_in_silence_and_mails_a_failure(self):
        shop = self.start_shop()
        time.sleep(130)
        self.assertFalse(os.path.exists(STORE))
        self.switch_on()
        wait_until(is_recording)
        wait_for_second(20)
        self.burn(shop)
        wait_until(windows)
        wait_for_second(20)
        death = self.kill_shop()
        wait_until(lambda: len(windows()) == 2)
        self.assertEqual(burners("service", "app"), {"service=shop.service app=till"})
        self.assertEqual(deaths(), [death])
        self.assert_used_bpf()
        self.assertEqual(mail(), "")

        write(CRON, read(CRON).replace("--keep 7d", "--keep 7"))
        wait_until(lambda: "--keep" in mail().partition("\n\n")[2])

    def test_a_removed_package_leaves_cron_silent(self):
        self.switch_on()
        run("dpkg", "--remove", "pybpf")
        time.sleep(130)
        self.assertIn("pybpf record", run("journalctl", "-t", "CRON", "--since=-70s"))
        self.assertEqual(mail(), "")

    def test_the_line_without_an_end_has_no_gap(self):
        self.start_shop()
        self.switch_on(*WITHOUT_END)
        wait_until(lambda: len(windows()) == 2)
        wait_for_second(58.5)
        death = self.kill_shop()
        # It outlives its line, which is why it is not the default.
        os.remove(CRON)
        time.sleep(130)
        run("fuser", "-k", "-TERM", LOCK)
        wait_until(lambda: not is_recording())
        self.assertEqual(deaths(), [death])
        self.assertEqual(mail(), "")


class Unit(Installed):
    def configure(self, options):
        write("/etc/default/pybpf", f'PYBPF_OPTIONS="{options}"\n')
        self.addCleanup(os.remove, "/etc/default/pybpf")

    def switch_on(self):
        run("systemctl", "enable", "--now", "pybpf")
        wait_until(is_recording)
        time.sleep(15)

    def test_it_records_and_keeps_the_last_window(self):
        self.assertEqual(run("systemd-analyze", "verify", "--man=no", "pybpf.service"), "")
        self.assertEqual((unit("UnitFileState"), unit("ActiveState")), ("disabled", "inactive"))
        self.configure("--label zone=eu --stall 100ms")
        shop = self.start_shop()
        self.switch_on()
        self.burn(shop)
        wait_until(windows)
        death = self.kill_shop()
        time.sleep(2)
        run_id = unit("InvocationID")
        run("systemctl", "stop", "pybpf")
        self.assertEqual(unit("Result"), "success")
        self.assertEqual(burners("service", "container", "zone"),
                         {"service=shop.service container=(none) zone=eu"})
        self.assertEqual(deaths(), [death])
        self.assert_used_bpf()
        self.assertEqual(os.stat(STORE).st_mode & 0o777, 0o700)
        self.assertEqual(run("journalctl", "-q", f"_SYSTEMD_INVOCATION_ID={run_id}"), "")

    def test_it_returns_after_a_kill_and_an_upgrade_and_goes_with_the_package(self):
        self.switch_on()
        run("systemctl", "kill", "--signal=KILL", "pybpf")
        wait_until(lambda: unit("NRestarts") == "1" and is_recording())
        run("dpkg", "--install", "/guest/pybpf.deb")
        wait_until(is_recording)
        self.assertEqual(os.readlink(f"/proc/{unit('MainPID')}/exe"), "/usr/bin/pybpf")
        run("dpkg", "--remove", "pybpf")
        self.assertFalse(is_recording())

    def test_it_takes_over_from_a_run_that_it_stepped_aside_for(self):
        command = re.search(r"argv\[\]=(.*?) \$", unit("ExecStart"))[1].split()
        with subprocess.Popen(command) as other:
            wait_until(is_recording)
            self.switch_on()
            other.terminate()
        wait_until(is_recording, 90)

    def test_a_usage_error_is_not_retried(self):
        self.configure("--no-such-option")
        run("systemctl", "start", "pybpf")
        wait_until(lambda: unit("ActiveState") == "failed")
        self.assertEqual((unit("ExecMainStatus"), unit("NRestarts")), ("2", "0"))
        run("systemctl", "reset-failed", "pybpf")


class DaemonSet(Installed):
    def start_container(self):
        """As a runtime would: with the image's root, the host's PIDs and those capabilities."""
        pod = json.loads(read("/guest/daemonset.json"))["spec"]["template"]["spec"]
        (container,), (volume,) = pod["containers"], pod["volumes"]
        self.assertEqual((pod["hostPID"], volume["hostPath"]["path"]), (True, STORE))
        added = container["securityContext"]["capabilities"]["add"]
        store = container["volumeMounts"][0]["mountPath"]
        script = f"""mkdir -p {STORE} && mount --bind /guest/image /mnt && cd /mnt &&
            mkdir -p proc sys dev .{store} && mount -t proc proc proc && mount --rbind /dev dev &&
            mount -t sysfs -o ro sysfs sys && mount -t cgroup2 -o ro none sys/fs/cgroup &&
            mount --bind {STORE} .{store} && exec python3 -c "$0" "$@" """
        enter = ("import ctypes, os, sys\n"
                 "libc = ctypes.CDLL(None)\n"
                 "assert libc.pivot_root(b'.', b'.') == 0 == libc.umount2(b'.', 2)\n"
                 f"for dropped in set(range(41)) - {self.numbers_of(added)}:\n"
                 "    assert libc.prctl(24, dropped) == 0  # PR_CAPBSET_DROP\n"
                 "os.execve('/pybpf', ['/pybpf'] + sys.argv[1:], {})")
        arguments = [word.replace("$(NODE)", "node-1") for word in container["args"]]
        return subprocess.Popen(
            ["systemd-run", "--quiet", "--scope", "--slice=kubepods-besteffort.slice", "unshare",
             "--mount", "--cgroup", "--net", "--uts", "--ipc", "sh", "-c", script, enter,
             *arguments])

    def numbers_of(self, capabilities):
        known = run("setpriv", "--list-caps").split()
        return {known.index(name.lower()) for name in capabilities}

    def test_its_container_names_the_units_and_the_pods(self):
        self.addCleanup(write, PARANOID, read(PARANOID))
        write(PARANOID, "2")
        os.makedirs(f"/var/log/containers/cart-0_prod_web-{CONTAINER}.log")
        workers = [self.start_shop(), self.start_in_scope(f"cri-containerd-{CONTAINER}")]
        with self.start_container() as pybpf:
            try:
                wait_until(is_recording, 60)
                time.sleep(15)
                for worker in workers:
                    self.burn(worker)
                wait_until(windows)
            finally:
                pybpf.terminate()
        self.assertEqual(pybpf.returncode, 0)
        self.assertEqual(burners("host", "service", "container", "pod"), {
            "host=node-1 service=shop.service container=(none) pod=(none)",
            f"host=node-1 service=worker.py container={CONTAINER[:12]} pod=cart-0"})
        self.assert_used_bpf()


if __name__ == "__main__":
    if "PYBPF_GUEST=1" not in read("/proc/cmdline"):
        sys.exit("this changes the system, so it runs only in a guest")
    unittest.main()
