"""Two threads compete for the GIL, while the main one waits for its standard input to close."""

import sys
import threading


def spin(step):
    total = 0
    while True:
        total += step


for _ in range(2):
    threading.Thread(target=spin, args=(1,), daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
