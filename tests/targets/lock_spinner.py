"""One thread computes inside `with lock` and another waits for it. A third did so before."""

import threading
import time

lock = threading.Lock()
inside = threading.Event()


def step(n):
    return sum(range(n))


def work(is_holder):
    with lock:
        while is_holder:
            inside.set()
            step(1000)
    inside.set()
    while True:
        step(1000)


for name in "past holder", "holder", "waiter":
    threading.Thread(target=work, args=(name == "holder",), name=name, daemon=True).start()
    inside.wait()
    inside.clear()
print("ready", flush=True)
time.sleep(1000)
