"""Forks 4 workers of 16 threads, of which one thread is stuck. Among the children is a shell, with
a Python of its own."""
import os
import subprocess
import sys
import threading

never = threading.Event()
started_reader, started_writer = os.pipe()


def serve():
    os.write(started_writer, b".")
    never.wait()


def stuck():
    os.write(started_writer, b".")
    never.wait()


def worker(number):
    for index in range(16):
        threading.Thread(target=stuck if (number, index) == (2, 9) else serve).start()
    never.wait()


for number in range(4):
    if os.fork() == 0:
        worker(number)
for _ in range(64):
    os.read(started_reader, 1)
grandchild = "import os; os.write(1, b'ready\\n'); os.read(0, 1)"
subprocess.call(["sh", "-c", '"$0" -c "$1"; exit', sys.executable, grandchild])
