"""crowd.py IDLE [asyncio]: starts that many interpreters that wake once a second, from a sleep or
in an event loop, and two that never rest."""

import subprocess
import sys

IDLE = "import time\nprint(flush=True)\nwhile True: time.sleep(1); sum(range(100))"
LOOP = """
import asyncio
async def main():
    print(flush=True)
    while True: await asyncio.sleep(1); sum(range(100))
asyncio.run(main())
"""
BUSY = """
def descend(depth):
    return descend(depth - 1) if depth else sum(range(10000))
print(flush=True)
while True: descend(30)
"""


def start(code):
    child = subprocess.Popen([sys.executable, "-S", "-c", code], stdout=subprocess.PIPE)
    with child.stdout:
        child.stdout.readline()
    return child


idle = LOOP if "asyncio" in sys.argv else IDLE
children = [start(code) for code in [idle] * int(sys.argv[1]) + [BUSY] * 2]
print("ready", flush=True)
sys.stdin.read()
for child in children:
    child.kill()
    child.wait()
