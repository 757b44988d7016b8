"""Starts and ends threads without pause, and counts the signals that the test sends.

For each byte of input it prints the count so far, once every one of its workers has made progress.
"""
import os
import signal
import threading
import time

from pace import burn, say

turns = [0, 0]


def start_threads(index):
    while True:
        thread = threading.Thread(target=burn, args=(0.0002,))
        thread.start()
        thread.join()
        turns[index] += 1
        time.sleep(0.0005)


# Python merges signals before it runs their handler, but writes a byte here for each one.
delivered, wakeup = os.pipe2(os.O_NONBLOCK)
signal.set_wakeup_fd(wakeup)
signal.signal(signal.SIGRTMIN, lambda number, frame: None)
for worker in range(len(turns)):
    threading.Thread(target=start_threads, args=(worker,), daemon=True).start()

say("ready")
count = answers = 0
while os.read(0, 1):
    before = list(turns)
    while any(now == then for now, then in zip(turns, before)):
        time.sleep(0.001)
    try:
        count += len(os.read(delivered, 65536))
    except BlockingIOError:
        pass
    answers += 1
    say("answer %d: %d" % (answers, count))
os._exit(0)
