"""Greenlets that never rest, with chains that show when they are torn.

Usage: switching.py COUNT greenlets [gevent].
Each goes through three families of functions, whose frames
take each other's places. It prints the family, the level and the address of each code object. A
true chain is `work` and four levels of one family.
"""

import sys

import greenlet

FAMILY = """
def {0}4(): pause()
def {0}3(): {0}4()
def {0}2(): {0}3()
def {0}1(): {0}2()
"""
if "gevent" in sys.argv:
    import gevent

    hub = gevent.get_hub()
    pause = hub.switch
else:
    pause = greenlet.getcurrent().switch


def family(letter):
    names = {"pause": pause}
    exec(compile(FAMILY.format(letter), letter + ".py", "exec"), names)
    for level in range(1, 5):
        print("code", letter, level, id(names[letter + str(level)].__code__))
    return names[letter + "1"]


a, b, c = map(family, "abc")


def work(schedule):
    while True:
        schedule()
        a()
        schedule()
        b()
        schedule()
        c()


class Worker(greenlet.greenlet):
    pass


def run_bare(count):
    workers = [Worker(work) for _ in range(count)]
    for worker in workers:
        worker.name = "work"
        worker.switch(int)
    print("ready", flush=True)
    while True:
        for worker in workers:
            worker.switch()


def run_gevent(count):
    def schedule():
        hub.loop.run_callback(greenlet.getcurrent().switch)

    for _ in range(count):
        gevent.spawn(work, schedule).name = "work"
    gevent.sleep(0.05)
    print("ready", flush=True)
    gevent.sleep(3600)


print("code - 0", id(work.__code__))
(run_gevent if "gevent" in sys.argv else run_bare)(int(sys.argv[1]))
