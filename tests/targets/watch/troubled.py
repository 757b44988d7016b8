"""Obeys each line of its standard input, and answers "done N" to the Nth.

Each trouble happens in a function called NAME. A * in it stands for a new number each time, and
"hostile" for text that a terminal or a page would act on. "huge" stands for 25 nested functions
with new names of 4 KB.

    burn NAME COUNT SECONDS    uses CPU time, and prints "NAME took SECONDS" by the wall clock
    rest NAME COUNT SECONDS    sleeps, and prints the same
    stall NAME COUNT SECONDS   sleeps in a task of an event loop
    die NAME COUNT SIGNAL      children send themselves that signal, one after another
"""

import asyncio
import functools
import os
import sys
import time
import types

HOSTILE = '\x1b[31m"</script>\n\u202e\u202c'
codes = []  # kept, since code at one address is told apart only by the end of its name


def named(name, action):
    def function(argument):
        return action(argument)

    if name == "huge":
        return functools.reduce(lambda inner, _: named("*" + "x" * 4000, inner), range(25), action)
    name = name.replace("*", str(len(codes))).replace("hostile", HOSTILE)
    names = {key: name for key in ("co_name", "co_qualname") if hasattr(function.__code__, key)}
    codes.append(function.__code__.replace(**names))
    return types.FunctionType(codes[-1], {}, closure=function.__closure__)


def spin(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass


def timed(action):
    def command(name, count, seconds):
        began = time.monotonic()
        for _ in range(count):
            named(name, action)(seconds)
        print(name, "took", time.monotonic() - began)

    return command


async def block(name, count, seconds):
    for _ in range(count):
        await asyncio.sleep(0.05)
        named(name, time.sleep)(seconds)
    await asyncio.sleep(0.05)


def stall(name, count, seconds):
    asyncio.run(block(name, count, seconds))


def die(name, count, signal):
    for _ in range(count):
        function = named(name, lambda number: os.kill(os.getpid(), number))
        os.waitpid(os.fork() or function(int(signal)), 0)


def main():
    commands = {"burn": timed(spin), "rest": timed(time.sleep), "stall": stall, "die": die}
    print("ready", flush=True)
    for number, line in enumerate(sys.stdin, 1):
        command, name, count, amount = line.split()
        commands[command](name, int(count), float(amount))
        print("done", number, flush=True)


main()
